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

from ..errors import from_a_newer_release
from ..processes import start_time
from .git import Blocked

FORMAT = 2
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
    path: str = ""
    """Where the files are."""
    commit: str = ""
    """What git last put there. Empty until the worktree is whole."""
    submodules: dict[str, list[str]] = field(default_factory=dict[str, list[str]])
    """The address and the commit of each, by path."""
    git_dir: str = ""
    """Release 0.1 kept each worktree's git folder in the user's repository. Empty once it has been taken out."""

    job: str = ""
    """The writing job that was begun last, until any other job begins."""
    start: str = ""
    unsaved: bool = False
    """Whether `job` may have written something that no ref holds."""
    saved_tree: str = ""
    """Of the last snapshot."""
    asked: list[str] = field(default_factory=list[str])
    """The left-out files that `job` was given back."""
    caused: list[str] = field(default_factory=list[str])
    """Those of `patches` that follow from the earlier turns of the task of `job`."""
    parked: dict[str, str] = field(default_factory=dict[str, str])
    """The files of jobs that others displaced, by job and start."""
    branch: str = ""
    """The agent's branch in the user's repository."""
    branch_tip: str = ""

    setting_up: bool = False
    """While this is set, whatever differs from `commit` is the set-up's."""
    setup_key: str = ""
    """Of the last set-up's commands, copies and lock files."""
    fingerprint: str = ""
    """Of all else that it read. Empty if it failed."""
    read_files: list[str] = field(default_factory=list[str])
    installed_from: dict[str, str] = field(default_factory=dict[str, str])
    """The mode and the id of each file that the last whole set-up read."""
    read_folders: list[str] = field(default_factory=list[str])
    words: list[str] = field(default_factory=list[str])
    """Those in its commands and scripts, which may be the names of files that it looks for."""
    copy_of: str = ""
    """The id of the kept set-up that it is a copy of, if it is one."""
    copies: list[str] = field(default_factory=list[str])
    outputs: list[str] = field(default_factory=list[str])
    """The files and folders that it made or changed, copies included."""
    patches: dict[str, str] = field(default_factory=dict[str, str])
    """What it did to tracked files."""
    teardown: str = ""
    port: int = 0
    sandbox: str | None = None
    """The settings under which the set-up ran, as JSON, for the teardown."""


def _from_format_1(data: dict[str, Any], file: Path) -> dict[str, Any]:
    """Its set-up is not taken over, but what that made must still not land."""
    kept = {name: data[name] for name in ("git_dir", "job", "start", "unsaved", "parked", "copies", "patches")}
    outputs = sorted({*data["outputs"], *data["copies"], *data["folders"]})
    path = str(file.with_name(f"callboard-{file.stem}"))
    return {**kept, "outputs": outputs, "path": path, "setting_up": data["before_setup"] is not None}


Record = TypeVar("Record")


def load(file: Path, kind: type[Record]) -> Record:
    try:
        data: dict[str, Any] = json.loads(file.read_bytes())
        version = data.pop("format")
        if version > FORMAT:
            raise Blocked(from_a_newer_release(file))
        return kind(**(_from_format_1(data, file) if version == 1 and kind is Contents else data))
    except FileNotFoundError:
        return kind()
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Blocked(f"{file} is damaged. Save what you need from the worktree beside it, and delete both.") from None


def store(file: Path, record: object) -> None:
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


def held_paths(folder: Path) -> dict[str, str]:
    """Where the files are of each seat that holds one of a pool's worktrees."""
    seats = {load(file, Owner).seat: file.with_suffix(".contents") for file in folder.glob("*.owner")}
    return {seat: load(file, Contents).path for seat, file in seats.items() if seat}
