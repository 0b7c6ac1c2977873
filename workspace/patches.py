"""Reads commits for a person to review: which there are, what files each touches, and each file's hunks."""

import re
from dataclasses import dataclass
from typing import Literal

from ..text import printable
from .git import Git, read_deltas

Status = Literal["added", "modified", "deleted", "renamed"]
_STATUSES: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}


@dataclass(frozen=True)
class ChangedFile:
    path: str
    old_path: str
    status: Status
    modes: tuple[str, str]
    binary: bool
    added: int
    removed: int


@dataclass(frozen=True)
class Described:
    id: str
    subject: str
    files: tuple[ChangedFile, ...]
    """Against its first parent."""


def commits_between(git: Git, base: str, tip: str) -> list[str]:
    """Oldest first. A merge stands for all that it brings in."""
    return git("rev-list", "--reverse", "--first-parent", f"{base}..{tip}", "--").split()


def describe(git: Git, commit: str) -> Described:
    subject = git("rev-list", "-1", "--no-commit-header", "--format=%s", commit, "--")
    return Described(commit, printable(subject), changed_files(git, commit))


def _changes(git: Git, *arguments: str, paths: tuple[str, ...] = ()) -> str:
    against_parent = ("--root", "--diff-merges=first-parent", "--no-commit-id")
    return git("--literal-pathspecs", "diff-tree", "-r", "-M", *against_parent, *arguments, "--", *paths)


def changed_files(git: Git, *commits: str) -> tuple[ChangedFile, ...]:
    """Between two commits, or between one and its first parent."""
    deltas, rest = read_deltas(_changes(git, "-z", "--raw", "--numstat", *commits))
    counts = re.findall(r"(\d*)-?\t(\d*)-?\t(?:\0[^\0]*\0)?[^\0]*\0", rest)
    return tuple(
        ChangedFile(
            path=delta.path,
            old_path=delta.old_path,
            status=_STATUSES.get(delta.status, "modified"),
            modes=(delta.old_mode, delta.new_mode),
            binary=not plus,
            added=int(plus or 0),
            removed=int(minus or 0),
        )
        for delta, (plus, minus) in zip(deltas, counts, strict=True)
    )


def patch(git: Git, commit: str, place: int) -> tuple[str, str]:
    """The path and the patch of the commit's file at `place`. A path need not be text that a page can send back."""
    file = changed_files(git, commit)[place]
    return file.path, _changes(git, "-p", commit, paths=(file.old_path, file.path))
