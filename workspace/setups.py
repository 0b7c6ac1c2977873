"""Keeps one finished set-up for each set of lock files, and gives worktrees a copy of their own."""

import fcntl
import mmap
import os
import stat
import time
from collections.abc import Collection, Generator, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.util import source_from_cache
from pathlib import Path

from ..processes import Cancel
from . import records
from .disk import copy, empty_trash, make_room, move_to_trash, remove, under
from .git import Blocked
from .ref_files import text_of
from .walking import walk

MOST_KEPT = 3
"""The set-ups that were used longest ago give way, but never that of the user's HEAD."""
_OF_HEAD = "setup-of-head"
"""The file that holds the key of that one."""


@dataclass
class Kept:
    id: str = ""
    """Empty unless it is kept."""
    made_in: str = ""
    """The name of the worktree. Empty if there is no such set-up."""
    shared: bool = False
    """False if the set-up does its work outside the worktree, so that each worktree must run it."""
    fingerprint: str = ""
    read_files: list[str] = field(default_factory=list[str])
    installed_from: dict[str, str] = field(default_factory=dict[str, str])
    read_folders: list[str] = field(default_factory=list[str])
    words: list[str] = field(default_factory=list[str])
    outputs: list[str] = field(default_factory=list[str])
    patches: dict[str, str] = field(default_factory=dict[str, str])
    naming: list[str] = field(default_factory=list[str])
    """The files and links that hold `made_in`, such as a virtual environment's scripts."""
    failed_at: float = 0.0
    """When an attempt to make or to keep it last came to nothing."""
    failures: dict[str, str] = field(default_factory=dict[str, str])
    """That attempt's result, as JSON, by its commit."""


class KeptSetup:
    """Its files are read and written only under one of its locks."""

    def __init__(self, folder: Path, key: str) -> None:
        self._all = folder
        self._place = folder / key
        self._record = self._place / "record.json"
        self._files = self._place / "files"

    @contextmanager
    def locked(self, cancel: Cancel | None, *, alone: bool) -> Generator[Kept]:
        while not (handle := _try_lock(self._place, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)):
            if cancel and cancel.is_set():
                raise Blocked("The set-up was stopped.")
            time.sleep(0.01)
        try:
            os.utime(self._place)
            yield records.load(self._record, Kept)
        finally:
            _unlock(handle)

    def keep(self, worktree: Path, kept: Kept) -> None:
        """Takes a copy of the outputs. Without room for one, each worktree just runs the set-up itself."""
        remove(self._record)
        remove(self._files)
        try:
            if kept.shared:
                present = [path for path in kept.outputs if os.path.lexists(worktree / path)]
                copy(worktree, self._files, present)
                kept.naming = _to_rename(list(holding(self._files, present, os.fsencode(kept.made_in))))
            records.store(self._record, kept)
        except (Blocked, OSError):
            remove(self._files)
            self.note_failure(Kept(), {})
        newest = sorted(self._all.glob("*"), key=_last_used, reverse=True)
        if (of_head := self._all / text_of(self._all.with_name(_OF_HEAD))) in newest:
            newest.remove(of_head)
            newest.insert(0, of_head)
        free(newest[MOST_KEPT:])
        empty_trash(self._all.parent, seconds=0)

    def is_that_of_head(self) -> bool:
        return text_of(self._all.with_name(_OF_HEAD)) == self._place.name

    def note_as_that_of_head(self) -> None:
        with suppress(OSError):
            self._all.with_name(_OF_HEAD).write_text(self._place.name)

    def note_failure(self, kept: Kept, failures: dict[str, str]) -> None:
        with suppress(OSError):
            records.store(self._record, replace(kept, failed_at=time.time(), failures=failures))

    def copy_to(self, worktree: Path, kept: Kept, outputs: Collection[str]) -> None:
        for path in outputs:
            if os.path.lexists(self._files / path):
                copy(self._files, worktree, [path])
            else:
                make_room(worktree, path)
        rename(worktree, kept, outputs, kept.made_in)


def folder_in(shared: Path) -> Path:
    return shared / "setups"


def rename(worktree: Path, kept: Kept, outputs: Collection[str], old_name: str) -> None:
    """Makes these outputs name `worktree`, wherever they name the one that they came from."""
    places = set(outputs)
    for path in kept.naming:
        if under(path, places):
            rename_in(worktree / path, old_name, worktree.name)


def is_being_made(folder: Path) -> bool:
    """Whether any process is running a set-up that it means to keep there."""
    for place in folder.glob("*"):
        if not (handle := _try_lock(place, fcntl.LOCK_SH)):
            return True
        _unlock(handle)
    return False


def free(places: Iterable[Path]) -> None:
    """Removes those of these kept set-ups that nobody is using."""
    for place in places:
        if handle := _try_lock(place, fcntl.LOCK_EX):
            try:
                remove(place / "record.json")
                move_to_trash(place, place.parent.parent)
            finally:
                _unlock(handle)


def _last_used(place: Path) -> float:
    try:
        return place.stat().st_mtime
    except FileNotFoundError:  # another process has freed it
        return 0


def _try_lock(place: Path, kind: int) -> int | None:
    try:
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle = os.open(place, os.O_RDONLY)
    except (FileNotFoundError, FileExistsError):
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(handle, kind | fcntl.LOCK_NB)
        # It may have been freed between the opening and the locking.
        if os.path.samestat(os.fstat(handle), place.stat()):
            return handle
    os.close(handle)
    return None


def _unlock(handle: int) -> None:
    fcntl.flock(handle, fcntl.LOCK_UN)
    os.close(handle)


def holding(root: Path, paths: Iterable[str], name: bytes) -> Iterable[str]:
    for path, facts in walk(root, paths):
        if stat.S_ISLNK(facts.st_mode) and name in os.fsencode(os.readlink(f"{root}/{path}")):
            yield path
        elif stat.S_ISREG(facts.st_mode) and facts.st_size >= len(name):
            with open(f"{root}/{path}", "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(name) >= 0:
                    yield path


def _to_rename(paths: list[str]) -> list[str]:
    """Bytecode names its own source, and Python corrects that on import. Left alone, its blocks stay shared."""
    named = set(paths)

    def mends_itself(path: str) -> bool:
        try:
            return path.endswith(".pyc") and source_from_cache(path) not in named
        except ValueError:  # not Python's own cache
            return False

    return [path for path in paths if not mends_itself(path)]


def rename_in(place: Path, old: str, new: str) -> None:
    """The names have one length, so that binary files stay whole."""
    if place.is_symlink():
        target = os.readlink(place).replace(old, new)
        place.unlink()
        place.symlink_to(target)
        return
    facts = place.stat()
    place.chmod(facts.st_mode | stat.S_IWUSR)
    with place.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        position = 0
        while (position := content.find(old.encode(), position)) >= 0:
            content[position : position + len(old)] = new.encode()
            position += len(old)
    place.chmod(facts.st_mode)
    os.utime(place, ns=(facts.st_atime_ns, facts.st_mtime_ns))
