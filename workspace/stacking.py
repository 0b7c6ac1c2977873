"""Stacks changes into the commits that will land, each on top of the last."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..processes import Cancel
from ..text import printable
from .committing import Committer
from .git import Git, listing
from .pool import Cleaned, Pool
from .records import exclusive
from .replay import replay
from .tooling import Tooling


@dataclass(frozen=True)
class Entry:
    """The change from `base` to `commit`, and the message that it will land with."""

    base: str
    commit: str
    message: str


@dataclass(frozen=True)
class Stacked:
    commit: str
    tree: str
    empty: bool
    """The entry added nothing, so `commit` is the one before it."""


@dataclass(frozen=True)
class Problem:
    cause: Literal["conflict", "hook"]
    commit: str
    """A private commit on top of the last stacked one, with conflict markers or with what a hook rewrote."""
    files: tuple[str, ...]
    output: str


@dataclass(frozen=True)
class Stack:
    commits: tuple[Stacked, ...]
    problem: Problem | None = None
    """About the first entry that has no commit."""


class Stacker:
    def __init__(self, root: Path, env: Mapping[str, str], scratch: Path, records: Path) -> None:
        self._root = root
        self._env = env
        self._scratch = scratch
        self._records = records
        self._git = Git(root, env, "quiet")

    def stack(self, onto: str, entries: Sequence[Entry], tooling: Tooling, cancel: Cancel | None = None) -> Stack:
        """One commit for each entry, each on top of the last, up to the first that conflicts or that a hook refuses."""
        committer = Committer(self._root, self._env)
        commits: list[Stacked] = []
        for entry in entries:
            result = self._stack_one(
                committer, commits[-1].commit if commits else onto, entry, tooling, cancel or Cancel()
            )
            if isinstance(result, Problem):
                return Stack(tuple(commits), result)
            commits.append(result)
        return Stack(tuple(commits))

    def _stack_one(
        self, committer: Committer, parent: str, entry: Entry, tooling: Tooling, cancel: Cancel
    ) -> Stacked | Problem:
        git, message = self._git, entry.message
        replayed = replay(git, parent, entry.base, entry.commit)
        if not replayed.clean:
            marked = git.private_commit(replayed.tree, [parent], "Conflicts to resolve")
            return Problem("conflict", marked, replayed.conflicts, replayed.output)
        if replayed.empty:
            return Stacked(parent, replayed.tree, empty=True)
        if committer.hooks:
            candidate = git.private_commit(replayed.tree, [parent], "For the commit hooks")
            pool = self._hook_pool()
            with exclusive(self._scratch):
                hooked = committer.run_hooks(pool, candidate, parent, message, tooling, cancel)
                pool.release("")
            if hooked.tree != replayed.tree:
                files = tuple(printable(delta.path) for delta in git.deltas(replayed.tree, hooked.tree))
                output = f"{hooked.refusal or ''}\nA commit hook rewrote {listing(files)}. Its version is in the tree."
                rewritten = git.private_commit(hooked.tree, [parent], "Rewritten by a commit hook")
                return Problem("hook", rewritten, files, output.strip())
            if hooked.refusal:
                return Problem("hook", candidate, (), hooked.refusal)
            message = hooked.message
        return Stacked(committer.commit(replayed.tree, parent, message), replayed.tree, empty=False)

    def _hook_pool(self) -> Pool:
        return Pool(self._root, self._scratch / "hooks", self._records)

    def clean(self) -> list[Cleaned]:
        """Removes the worktree in which hooks run. What it holds is only ever a copy, so nothing is saved."""
        if not (self._scratch / "hooks").is_dir():
            return []
        with exclusive(self._scratch):
            return self._hook_pool().clean(self._env, save=False)
