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
from pydantic import BaseModel, ValidationError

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
    key: str
    """Changes when the process begins another conversation. Two processes may have the same one open."""
    id: str
    """Its conversation."""
    pid: int
    folder: str
    started: float


class Session(BaseModel):
    """What Claude Code keeps about one of its processes, in sessions/PID.json."""

    sessionId: str
    startedAt: float
    """In milliseconds."""


class Update(Value):
    agents: tuple[External, ...]
    entries: dict[str, list[Entry]]
    """What is new, by the agent's key."""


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
        self._projects = home / "projects"
        self._sessions = home / "sessions"
        self._own = state_home(env)
        self._agents: dict[External, Transcript] = {}
        self._sent: tuple[External, ...] | None = None
        self._next_scan = 0.0

    def update(self) -> Update | None:
        """What has changed since the last call, if anything."""
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + SCAN_SECONDS
            self._agents = {agent: self._agents.get(agent) or Transcript(path) for agent, path in self._pairs()}
        entries = {agent.key: new for agent, transcript in self._agents.items() if (new := transcript.read())}
        if not entries and tuple(self._agents) == self._sent:
            return None
        self._sent = tuple(self._agents)
        return Update(agents=self._sent, entries=entries)

    def _pairs(self) -> Iterator[tuple[External, Path]]:
        stored = self._stored()
        running = list(self._running({name for each in stored for name in each.slugs})) if stored else []
        paths = {each.path.stem: each.path for each in stored}
        stated = {one: session for one in running if (session := self._session_of(one))}
        chosen = {one: paths[session] for one, session in stated.items() if session in paths}
        free = [each for each in stored if each.path not in chosen.values()]
        chosen |= self._guesses([one for one in running if one not in stated], free)
        for one, path in sorted(chosen.items(), key=lambda pair: pair[0].started):
            key = f"{one.pid} {path.stem}"
            yield External(key=key, id=path.stem, pid=one.pid, folder=one.folder, started=one.started), path

    def _session_of(self, one: Running) -> str | None:
        try:
            session = Session.model_validate_json((self._sessions / f"{one.pid}.json").read_bytes())
        except (OSError, ValidationError):
            return None
        # A process that was killed leaves its file to the next with that pid.
        return session.sessionId if session.startedAt / 1000 >= one.started - CLOCK_SLACK_SECONDS else None

    def _guesses(self, running: list[Running], free: list[Stored]) -> dict[Running, Path]:
        """For releases that keep no such file. A process owns the first conversation that began after it did."""
        had = {agent.pid: transcript.path for agent, transcript in self._agents.items()}

        def known(one: Running) -> list[Stored]:
            return [each for each in free if each.path.stem in one.arguments or each.path == had.get(one.pid)]

        chosen: dict[Running, Path] = {}
        # One whose conversation is known chooses first. Then the youngest does: it can own the fewest.
        for one in sorted(running, key=lambda one: (bool(known(one)), one.started), reverse=True):
            since = one.started - CLOCK_SLACK_SECONDS
            here = [each for each in free if slug(one.folder) in each.slugs and each.changed >= since]
            begun = sorted((each for each in here if each.began >= since), key=lambda each: each.began)
            if candidates := known(one) or begun or here:
                free.remove(candidates[0])
                chosen[one] = candidates[0].path
        return chosen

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
