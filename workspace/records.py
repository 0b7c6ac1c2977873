"""What is kept on disk beside each worktree: who holds it, and what its files are."""

import fcntl
import json
import os
import socket
import time
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ..processes import start_time
from .git import Blocked

FORMAT = 1
HEARTBEAT_LAPSE = 120
"""Seconds without a heartbeat after which an owner on another machine counts as dead."""


@dataclass
class Owner:
    """The file's modification time is the heartbeat."""

    seat: str = ""
    """Empty while the worktree is free."""
    agent: str = ""
    machine: str = ""
    process: int = 0
    started: str | None = None

    @classmethod
    def here(cls, seat: str, agent: str) -> "Owner":
        return cls(seat, agent, socket.gethostname(), os.getpid(), start_time(os.getpid()))

    def is_us(self) -> bool:
        return self.process == os.getpid() and self.started == start_time(self.process)

    def lives(self, file: Path) -> bool:
        # A laptop's name changes with its network, so the process is looked for under any name.
        if self.started is not None and start_time(self.process) == self.started:
            return True
        elsewhere = self.machine not in ("", socket.gethostname())
        return elsewhere and time.time() - file.stat().st_mtime < HEARTBEAT_LAPSE


@dataclass
class Contents:
    git_dir: str = ""
    """Empty until the worktree is whole."""
    job: str = ""
    """The writing job that was begun last, until any other job begins."""
    start: str = ""
    unsaved: bool = False
    """Whether `job` may have written something that no ref holds."""
    parked: dict[str, str] = field(default_factory=dict[str, str])
    """The files of jobs that others displaced, by job and start."""

    fingerprint: str = ""
    """Of the last set-up that succeeded."""
    copies: list[str] = field(default_factory=list[str])
    outputs: list[str] = field(default_factory=list[str])
    """Untracked files and ignored folders that set-up left."""
    folders: list[str] = field(default_factory=list[str])
    """Empty folders that it left."""
    patches: dict[str, str] = field(default_factory=dict[str, str])
    """What it did to tracked files."""
    seal: str = ""
    """Of the copies and the outputs, as set-up left them."""
    before_setup: list[str] | None = None
    """While a set-up is under way: the paths that differed before it began."""


Record = TypeVar("Record", Owner, Contents)


def load(file: Path, kind: type[Record]) -> Record:
    try:
        data: dict[str, Any] = json.loads(file.read_bytes())
        if data.pop("format") > FORMAT:
            raise Blocked(f"{file} was written by a newer Callboard. Upgrade Callboard.")
        return kind(**data)
    except FileNotFoundError:
        return kind()
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Blocked(f"{file} is damaged. Save what you need from the worktree beside it, and delete both.") from None


def store(file: Path, record: Owner | Contents) -> None:
    draft = file.with_name(f"{file.name}.draft")
    draft.write_text(json.dumps({"format": FORMAT, **vars(record)}))
    draft.replace(file)


@contextmanager
def exclusive(folder: Path) -> Generator[None]:
    """Shuts out other threads and processes that ask for the same folder. It dies with its holder."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(handle, fcntl.LOCK_UN)
        os.close(handle)
