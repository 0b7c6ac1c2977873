"""Reads the user's checkout, and never writes to it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import BadInput
from ..text import printable
from .git import Git
from .status import read_status

MAX_COPY_BYTES = 16_000_000

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer/todo": "cherry-pick",
}
_IN_REFTABLE = ("CHERRY_PICK_HEAD", "REVERT_HEAD")
"""These are no files in a repository that keeps its refs in that format."""


@dataclass(frozen=True)
class Survey:
    branch: str
    base: str
    uncommitted: tuple[str, ...]


def operation_under_way(git: Git, git_dir: Path) -> str | None:
    """The git command that is waiting for `--continue` or `--abort` in a worktree."""
    marks = {name for name in _OPERATIONS if (git_dir / name).exists()}
    if (git_dir / "reftable").exists():
        marks |= {name for name, id in zip(_IN_REFTABLE, git.resolve(*_IN_REFTABLE), strict=True) if id}
    return next((command for name, command in _OPERATIONS.items() if name in marks), None)


def finish_first(command: str, folder: Path) -> str:
    return f"A git {command} is in progress in {folder}. Finish it, or end it with `git {command} --abort`."


def survey(root: Path, env: Mapping[str, str], detached: bool = False) -> Survey:
    """Where a run starts from, and the files that its agents will not see. With `detached`, it needs no branch."""
    git = Git(root, env, "quiet")
    if command := operation_under_way(git, git.own_dir()):
        raise BadInput(finish_first(command, root))
    status = read_status(git, "--untracked-files=normal", "--ignore-submodules=untracked")
    if status.branch is None and not detached:
        raise BadInput(
            "HEAD is detached, so there is no branch to land on. Make one with `git switch -c NAME`, "
            "or give --pr or --no-merge."
        )
    uncommitted = sorted({printable(path) for path in (*status.staged, *status.changed, *status.untracked)})
    return Survey(status.branch or "", status.head or git.stand_in(), tuple(uncommitted))


def read_copies(root: Path, patterns: Iterable[str]) -> dict[str, bytes]:
    """The files that the `copy` setting names, by their paths. A pattern may be a glob or a folder."""
    copies: dict[str, bytes] = {}
    room = MAX_COPY_BYTES
    for pattern in patterns:
        for path in _matches(root, pattern.strip()):
            name = path.relative_to(root).as_posix()
            if name in copies or ".git" in name.lower().split("/"):
                continue
            if not path.resolve().is_relative_to(root.resolve()):
                raise BadInput(f'copy: "{name}" is a link that leaves the repository. Put the file itself there.')
            try:
                if (room := room - path.stat().st_size) < 0:
                    raise BadInput(
                        f'copy: with "{pattern}" the files are over the limit of {MAX_COPY_BYTES:,} bytes. '
                        "Have `setup` fetch or build the large ones."
                    )
                copies[name] = path.read_bytes()
            except OSError as error:
                raise BadInput(f'copy: cannot read "{name}": {error.strerror}.') from None
    return copies


def named_copies(root: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in _matches(root, pattern.strip())]


def _matches(root: Path, pattern: str) -> list[Path]:
    parts = PurePosixPath(pattern).parts
    if not parts or parts[0] == "/" or ".." in parts:
        raise BadInput(f'copy: "{pattern}" is not inside the repository. Give a path from its root, such as ".env".')
    try:
        found = [root / pattern] if os.path.lexists(root / pattern) else list(root.glob(pattern))
    except ValueError as error:
        raise BadInput(f'copy: "{pattern}": {error}.') from None
    return sorted(file for path in found for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())
