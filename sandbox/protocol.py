"""What a sandbox is asked to do. Each system has its own way, in a file of its own."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # each command probes the sandbox, and need not load the process runner for that
    from ..processes import Process, Spawn

OWN_CODE = tuple(os.path.realpath(each) for each in (sys.prefix, sys.base_prefix, Path(__file__).parent.parent))
"""The folders of Callboard and its Python."""


def within(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


@dataclass(frozen=True)
class Policy:
    """What a process and its descendants may touch. Paths are absolute, and lead through no symbolic link."""

    write: tuple[str, ...]
    """May be changed and read, and sockets there may be reached."""
    shared: tuple[str, ...] = ()
    """May be changed and read, but the sockets there are other programs'."""
    hidden: tuple[str, ...] = ()
    """May not be read. Everything else may."""
    read: tuple[str, ...] = ()
    """Exceptions to `hidden`."""
    sockets: tuple[str, ...] | None = None
    """Where other programs' Unix sockets may be reached. None is anywhere."""
    signals: bool = False
    """Whether it may signal processes that it did not start."""
    locks: tuple[str, ...] = ()
    """Where empty folders may be made and removed, which some programs use as locks."""
    nested_sockets: tuple[str, ...] | None = None
    """Where `sockets` is None: all the places in which a sandbox that is made inside this one may reach them."""

    def may_read(self, path: str) -> bool:
        return not within(path, self.hidden) or within(path, (*self.read, *self.write))

    def may_write(self, path: str) -> bool:
        return within(path, (*self.write, *self.shared))


class Sandbox(Protocol):
    name: str
    nests: bool
    """Whether a confined process can confine its own children further."""

    def start(self, policy: Policy, argv: Sequence[str], spawn: "Spawn") -> "Process":
        """Has `spawn` start the program, confined. Raises OSError if it cannot be."""
        ...

    def prefix(self, policy: Policy, file: Path) -> list[str]:
        """Words that confine the command which follows them, for another program to start. They may need `file`."""
        ...

    def gaps(self) -> list[str]:
        """What it lets through on this machine, and would stop on a newer one."""
        ...
