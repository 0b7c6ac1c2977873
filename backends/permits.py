"""Decides what an agent program may do unasked, and what goes to the user."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from ..sandbox.outside import acts_outside
from ..sandbox.protocol import Policy, within
from .protocol import Access


@dataclass(frozen=True)
class Request:
    """What a program asks to do, as far as it says."""

    tool: str
    detail: str
    command: str | None = None
    edits: Sequence[str] = ()
    """The files, if it only edits files."""
    reads: Sequence[str] = ()
    """The files, if it only reads files."""
    harmless: bool = False
    """It can do nothing that a command in the sandbox could not, as when it reads a web page."""
    insisted: bool = False
    """A rule of the user's or of the project's says to ask."""


class Ruling(Enum):
    ALLOW = auto()
    DENY = auto()
    BLOCKED = auto()
    """It edits what the sandbox would not let it, whatever the user said."""
    IF_LISTED = auto()
    """Only if `allow` covers the command. Leads and reviewers ask nobody."""
    ASK = auto()


def rule(request: Request, access: Access, worktree: Path, policy: Policy | None) -> Ruling:
    """`policy` is the sandbox that the program's commands run in, if there is one."""
    edits = real_paths(request.edits, worktree)
    reads = real_paths(request.reads, worktree)
    if edits and access == "read":
        return Ruling.DENY
    if policy and not all(map(policy.may_write, edits)):
        return Ruling.BLOCKED
    if access == "all":
        return Ruling.ALLOW
    if policy:
        ordinary = request.harmless or bool(edits) or (bool(reads) and all(_readable(path, policy) for path in reads))
        ordinary |= request.command is not None and not acts_outside(request.command)
    else:
        ordinary = _in_worktree(edits or reads, worktree)
    if ordinary and not request.insisted:
        return Ruling.ALLOW
    if access == "read":
        return Ruling.DENY if request.command is None else Ruling.IF_LISTED
    return Ruling.ASK


def real_paths(names: Sequence[str], worktree: Path) -> list[str]:
    return [os.path.realpath(worktree / name) for name in names]


def _readable(path: str, policy: Policy) -> bool:
    """A search of a folder reads all that lies in it. The program's own variables can be read in /proc."""
    if within(path, ["/proc"]):
        return False
    return policy.may_read(path) and not any(within(hidden, [path]) for hidden in policy.hidden)


def _in_worktree(paths: Sequence[str], worktree: Path) -> bool:
    """Whether there are files, and all of them are the worktree's own."""
    root = worktree.resolve()
    return bool(paths) and all(
        path.is_relative_to(root) and ".git" not in map(str.lower, path.relative_to(root).parts)
        for path in map(Path, paths)
    )
