"""Finds the Claude Code processes that the user started elsewhere. It reads no process's environment."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import psutil

from ..bus.model import Value
from ..places import state_home
from .transcripts import Entry, Transcript, lines

SEND_SECONDS = 0.5
SCAN_SECONDS = 2.0
NEWEST_TRANSCRIPTS = 100
PEEK_BYTES = 200_000
CLOCK_SLACK_SECONDS = 1.0
"""Linux gives a process's start from a boot time in whole seconds."""
CLAUDE = re.compile(r"(^|/)claude(\.exe)?$|/claude-code/cli\.js$|/claude/versions/[^/]+$")


class External(Value):
    id: str
    """Its conversation."""
    pid: int
    folder: str
    started: float


class Update(Value):
    agents: tuple[External, ...]
    entries: dict[str, list[Entry]]
    """What is new, by the agent's id."""


class Stored(NamedTuple):
    path: Path
    changed: float
    began: float
    slugs: frozenset[str]
    """Where it began and where it last was. A conversation resumed elsewhere stays in its first folder."""


class Running(NamedTuple):
    pid: int
    folder: str
    started: float
    arguments: str


def slug(folder: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", folder)


@lru_cache(2 * NEWEST_TRANSCRIPTS)
def _peek(path: Path, changed: float, size: int) -> Stored:
    with path.open("rb") as file:
        first = next(lines(file.read(PEEK_BYTES)), None)
        file.seek(max(0, size - PEEK_BYTES))
        last = next(lines(b"\n".join(reversed(file.read().split(b"\n")))), None)
    slugs = {path.parent.name, *(slug(line.cwd) for line in (first, last) if line)}
    return Stored(path, changed, first.timestamp.timestamp() if first else changed, frozenset(slugs))


class Externals:
    """Watches the conversations under the home folder that `env` names."""

    def __init__(self, env: Mapping[str, str]) -> None:
        home = Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))
        self._projects, self._own = home / "projects", state_home(env)
        self._agents: dict[External, Transcript] = {}
        self._sent: tuple[External, ...] | None = None
        self._next_scan = 0.0

    def update(self) -> Update | None:
        """What has changed since the last call, if anything."""
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + SCAN_SECONDS
            self._agents = {agent: self._agents.get(agent) or Transcript(path) for agent, path in self._pairs()}
        entries = {agent.id: new for agent, transcript in self._agents.items() if (new := transcript.read())}
        if not entries and tuple(self._agents) == self._sent:
            return None
        self._sent = tuple(self._agents)
        return Update(agents=self._sent, entries=entries)

    def _pairs(self) -> Iterator[tuple[External, Path]]:
        free = self._stored()
        running = list(self._running({name for stored in free for name in stored.slugs})) if free else []
        # One that names its conversation chooses first. Then the youngest does: it can own the fewest.
        running.sort(key=lambda one: (any(stored.path.stem in one.arguments for stored in free), one.started))
        for one in reversed(running):
            since = one.started - CLOCK_SLACK_SECONDS
            here = [stored for stored in free if slug(one.folder) in stored.slugs and stored.changed >= since]
            named = [stored for stored in free if stored.path.stem in one.arguments]
            if chosen := named or [stored for stored in here if stored.began >= since] or here:
                path = chosen[0].path
                free.remove(chosen[0])
                yield External(id=path.stem, pid=one.pid, folder=one.folder, started=one.started), path

    def _stored(self) -> list[Stored]:
        """Newest first."""
        found: list[tuple[float, int, Path]] = []
        for path in self._projects.glob("*/*.jsonl"):
            with suppress(OSError):
                stat = path.stat()
                found.append((stat.st_mtime, stat.st_size, path))
        stored: list[Stored] = []
        for changed, size, path in sorted(found, reverse=True)[:NEWEST_TRANSCRIPTS]:
            with suppress(OSError):
                stored.append(_peek(path, changed, size))
        return stored

    def _running(self, slugs: set[str]) -> Iterator[Running]:
        for pid in psutil.pids():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                # The folder comes first, so that nothing more is read of a process that has no transcript here.
                if process.uids().real != os.getuid() or slug(folder := process.cwd()) not in slugs:
                    continue
                command = process.cmdline()
                if _is_claude(command) and not Path(folder).is_relative_to(self._own) and not _under_node(process):
                    yield Running(pid, folder, process.create_time(), " ".join(command))


def _is_claude(command: list[str]) -> bool:
    script = command[1:2] if command and Path(command[0]).name in ("node", "bun") else []
    return any(CLAUDE.search(word.strip()) for word in (*command[:1], *script))


def _under_node(process: psutil.Process) -> bool:
    """A Callboard with another state folder keeps its worktrees elsewhere, but is still its agents' parent."""
    with suppress(psutil.Error):
        if parent := process.parent():
            return any(word.startswith("callboard.actors.") for word in parent.cmdline())
    return False
