"""Reads `git status`: one look at a worktree that tells all that differs."""

from dataclasses import dataclass, field

from .git import Git, fields

_PATH_COLUMN = {"1": 8, "u": 10}


@dataclass
class Status:
    head: str | None = None
    branch: str | None = None
    staged: list[str] = field(default_factory=list[str])
    changed: list[str] = field(default_factory=list[str])
    """Tracked files that differ from the index."""
    untracked: list[str] = field(default_factory=list[str])


def read_status(git: Git, *options: str) -> Status:
    status = Status()
    command = ("--no-optional-locks", "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames")
    for line in fields(git(*command, *options)):
        kind, _, rest = line.partition(" ")
        if kind == "#":
            key, _, value = rest.partition(" ")
            if key == "branch.oid" and value != "(initial)":
                status.head = value
            elif key == "branch.head" and value != "(detached)":
                status.branch = value
        elif kind in _PATH_COLUMN:
            _, states, *_, path = line.split(" ", _PATH_COLUMN[kind])
            if states[0] != ".":
                status.staged.append(path)
            if states[1] != ".":
                status.changed.append(path)
        elif kind == "?":
            status.untracked.append(rest)
    return status
