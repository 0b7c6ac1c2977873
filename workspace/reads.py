"""Sees which of a worktree's files a set-up reads, so that it runs again when they change and not before."""

import ctypes
import os
import struct
import sys
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

GIT_INDEX = ".git/index"
GIT_OBJECTS = ".git/objects/info/alternates"
"""A scratch repository borrows its objects, so git opens this before it reads any."""

_ACCESS = 0x1
_OPEN = 0x20
_OVERFLOW = 0x4000
_IS_FOLDER = 0x40000000
_EVENT = struct.Struct("iIII")


@dataclass
class Reads:
    files: set[str] = field(default_factory=set[str])
    listed: set[str] = field(default_factory=set[str])
    """Folders. The root is the empty path, as in git."""
    complete: bool = False
    """False where the system cannot tell, or lost count."""


@contextmanager
def watching(root: Path, folders: Iterable[str]) -> Generator[Reads]:
    """Its value is filled in on leaving. It uses Linux's inotify, which sees every process."""
    reads = Reads()
    libc = ctypes.CDLL(None)
    handle: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
    if handle < 0:
        yield reads
        return
    try:
        masks = dict.fromkeys(folders, _ACCESS | _OPEN)
        masks |= dict.fromkeys(map(os.path.dirname, (GIT_INDEX, GIT_OBJECTS)), _OPEN)
        watched = {libc.inotify_add_watch(handle, os.fsencode(root / name), mask): name for name, mask in masks.items()}
        yield reads
        reads.complete = -1 not in watched
        with suppress(BlockingIOError):
            while True:
                _note(os.read(handle, 1 << 20), watched, reads)
    finally:
        os.close(handle)


def _note(events: bytes, watched: dict[int, str], reads: Reads) -> None:
    position = 0
    while position < len(events):
        watch, mask, _, length = _EVENT.unpack_from(events, position)
        position += _EVENT.size + length
        name = os.fsdecode(events[position - length : position].rstrip(b"\0"))
        if mask & _OVERFLOW:
            reads.complete = False
        elif mask & _IS_FOLDER and mask & _ACCESS and not name:
            reads.listed.add(watched[watch])
        elif name and not mask & _IS_FOLDER:
            reads.files.add(os.path.join(watched[watch], name))
