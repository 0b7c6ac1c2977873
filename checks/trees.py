"""Reads the commits that a check is about, and makes the variants of them that evidence needs."""

from collections.abc import Mapping
from functools import cache

from ..workspace.entries import in_tree
from ..workspace.git import Delta, Git
from ..workspace.remembered import Remembered
from .running import MOST_SCRIPT_BYTES

Entry = tuple[str, str]
"""A file's mode and its blob. A mode of 000000 means that there is no such file."""

_trees = Remembered[str, str](500)
"""By the commit's id."""


class Trees:
    def __init__(self, git: Git) -> None:
        self._git = git
        self.deltas = cache(self._deltas)
        self.text = cache(self._text)
        self.paths = cache(self._paths)

    def tree(self, commit: str) -> str:
        return _trees.get(commit) or _trees.put(commit, self._git("rev-parse", f"{commit}^{{tree}}"))

    def _deltas(self, old: str, new: str) -> dict[str, Delta]:
        return {} if old == new else {delta.path: delta for delta in self._git.deltas(old, new)}

    def _text(self, blob: str) -> str | None:
        size = self._git.attempt("cat-file", "-s", blob)
        if size.code or int(size.out) > MOST_SCRIPT_BYTES:
            return None
        return self._git("cat-file", "-p", blob).removeprefix("\ufeff").replace("\r\n", "\n") + "\n"

    def _paths(self, commit: str) -> list[str]:
        return list(in_tree(self._git, commit))

    def has(self, commit: str, path: str) -> bool:
        return self._git.resolve(f"{commit}:{path}") != [None]

    def blob(self, text: str) -> str:
        return self._git("hash-object", "-w", "--stdin", stdin=text)

    def variant(self, commit: str, entries: Mapping[str, Entry]) -> str:
        """A commit like `commit` but for these files. No ref holds it."""
        return self._git.private_commit(self._git.tree_with(commit, entries), [commit], "A variant to check")
