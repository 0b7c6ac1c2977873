"""The hub's hands in the repository: it lands commits, shows them, and keeps or drops refs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..text import printable
from .git import PRIVATE_REFS, Git, read_deltas, ref_name
from .landing import Landing, land
from .records import exclusive

Status = Literal["added", "modified", "deleted", "renamed"]
_STATUSES: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}


@dataclass(frozen=True)
class FileChange:
    path: str
    status: Status
    added: int
    removed: int
    """Lines. Both are 0 for a binary file."""


class History:
    """Only `land` touches the user's files."""

    def __init__(self, root: Path, env: Mapping[str, str], scratch: Path) -> None:
        self._root = root
        self._env = env
        self._scratch = scratch
        self._git = Git(root, env, "quiet")

    def keep(self, ref: str, commit: str) -> None:
        """Guards a commit from garbage collection. A `ref` that is not a full name goes under refs/callboard/."""
        self._git.set_refs({_private(ref): commit})

    def drop_refs(self, prefix: str) -> None:
        """Deletes the refs that are, or lie under, `prefix`. A branch that is checked out stays."""
        listed = self._git("for-each-ref", "--format=%(refname) %(worktreepath)", _private(prefix)).splitlines()
        if refs := [line.strip() for line in listed if not line.partition(" ")[2]]:
            self._git.set_refs(dict.fromkeys(refs))

    def land(self, branch: str, base: str, tip: str) -> Landing:
        """Fast-forwards `branch` from `base` to `tip`. If it has moved, nothing is touched."""
        self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        with exclusive(self._scratch):
            return land(self._root, self._env, self._scratch, branch, base, tip)

    def files(self, base: str, tip: str) -> tuple[FileChange, ...]:
        deltas, rest = read_deltas(self._git("diff-tree", "-r", "-M", "-z", "--raw", "--numstat", base, tip))
        counts = re.findall(r"(\d*)-?\t(\d*)-?\t(?:\0[^\0]*\0)?[^\0]*\0", rest)
        return tuple(
            FileChange(printable(delta.path), _STATUSES.get(delta.status, "modified"), int(plus or 0), int(minus or 0))
            for delta, (plus, minus) in zip(deltas, counts, strict=True)
        )

    def diff(self, base: str, tip: str) -> str:
        return self._git.diff(base, tip, "-p") + "\n" if base != tip else ""


def _private(ref: str) -> str:
    return ref if ref.startswith("refs/") else PRIVATE_REFS + ref_name(ref.rstrip("/"))
