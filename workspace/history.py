"""Lands commits in the user's repository, shows them, and drops the refs that are no longer needed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..text import printable
from .git import PRIVATE_REFS, Git, encode, ref_name
from .landing import Landing, land
from .patches import Status, changed_files
from .records import exclusive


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

    def drop_refs(self, prefix: str) -> None:
        """Deletes the refs that are, or lie under, `prefix` among Callboard's private ones."""
        if refs := self._git("for-each-ref", "--format=%(refname)", PRIVATE_REFS + ref_name(prefix)).splitlines():
            self._git.set_refs(dict.fromkeys(refs))

    def land(self, branch: str, base: str, tip: str) -> Landing:
        """Fast-forwards `branch` from `base` to `tip`. If it has moved, nothing is touched."""
        self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        with exclusive(self._scratch):
            return land(self._root, self._env, self._scratch, branch, base, tip)

    def files(self, base: str, tip: str) -> tuple[FileChange, ...]:
        files = changed_files(self._git, base, tip)
        return tuple(FileChange(printable(file.path), file.status, file.added, file.removed) for file in files)

    def diff(self, base: str, tip: str) -> str:
        """For people to read."""
        if base == tip:
            return ""
        return encode(self._git("diff-tree", "-r", "-M", "-p", base, tip, "--")).decode(errors="replace") + "\n"
