"""Stacks changes into the commits that will land, each on top of the last."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..processes import Cancel
from ..text import printable
from .committing import Committer
from .findings import Findings
from .git import Git, listing
from .hooks import PRE_COMMIT, Hooks
from .pool import Cleaned, Pool
from .records import exclusive
from .replay import Replay, replay
from .tooling import Tooling


@dataclass(frozen=True)
class Entry:
    """The change from `base` to `commit`, and the message that it will land with."""

    base: str
    commit: str
    message: str
    by_hand: bool = False
    """A person made it, so it keeps its own author and message, and meets no hook."""
    refused_before: bool = False
    """Its author has had a turn on a hook's refusal already."""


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
    def __init__(
        self, root: Path, env: Mapping[str, str], scratch: Path, records: Path, worktrees: Path | None = None
    ) -> None:
        self._root = root
        self._env = env
        self._scratch = scratch
        self._pool = Pool(root, scratch / "hooks", records, worktrees)
        self._git = Git(root, env, "quiet")

    def stack(
        self,
        onto: str,
        entries: Sequence[Entry],
        tooling: Tooling,
        cancel: Cancel | None = None,
        *,
        branch: str = "",
        signoff: bool | None = None,
    ) -> Stack:
        """One commit for each entry, up to the first that conflicts or that a hook refuses.

        Hooks see `branch` as the current one. A `signoff` of None leaves that to git's format.signOff.
        """
        committer = Committer(self._root, self._env, signoff)
        hooks = Hooks(self._git, committer, self._pool, branch, tooling, cancel or Cancel())
        commits: list[Stacked] = []
        for entry in entries:
            parent = commits[-1].commit if commits else onto
            if entry.by_hand:
                result = self._stack_by_hand(committer, parent, entry)
            else:
                message = committer.signed_off(entry.message) if committer.signs_off else entry.message
                result = self._stack_one(committer, hooks, parent, replace(entry, message=message), tooling)
            if isinstance(result, Problem):
                return Stack(tuple(commits), result)
            commits.append(result)
        return Stack(tuple(commits))

    def _stack_one(
        self, committer: Committer, hooks: Hooks, parent: str, entry: Entry, tooling: Tooling
    ) -> Stacked | Problem:
        replayed = replay(self._git, parent, entry.base, entry.commit)
        if not replayed.clean and PRE_COMMIT in hooks.names:
            replayed = self._replay_formatted(hooks, parent, entry, replayed)
        if not replayed.clean:
            return self._conflict(parent, replayed)
        if replayed.empty:
            return Stacked(parent, replayed.tree, empty=True)
        if not hooks.names:
            return Stacked(committer.commit(replayed.tree, parent, entry.message), replayed.tree, empty=False)
        with self._hook_worktree():
            hooked = hooks.judge(replayed.tree, parent, entry.message, refused_before=entry.refused_before)
        objections = [hooked.refusal] if hooked.refused_by else []
        rewritten: tuple[str, ...] = ()
        if hooked.tree != replayed.tree:
            # A hook may run what the agent wrote. What needs the user's eye must not get past it that way.
            rewrite = Findings(self._git, replayed.tree, hooked.tree).change(entry.commit, tooling, "", ())
            rewritten = rewrite.files
            if objections or rewrite.protected or rewrite.secrets:
                objections.append(f"A commit hook rewrote {listing(rewritten)}. Its version is in the tree.")
        if objections:
            refused = self._git.private_commit(hooked.tree, [parent], "As the commit hooks left it")
            return Problem("hook", refused, rewritten, "\n".join(objections))
        if rewritten and hooked.tree == self._git("rev-parse", f"{parent}^{{tree}}"):
            return Stacked(parent, hooked.tree, empty=True)
        return Stacked(committer.commit(hooked.tree, parent, hooked.message), hooked.tree, empty=False)

    def _stack_by_hand(self, committer: Committer, parent: str, entry: Entry) -> Stacked | Problem:
        git = self._git
        if entry.base == parent and git.contains(entry.commit, parent):
            return Stacked(entry.commit, git("rev-parse", f"{entry.commit}^{{tree}}"), empty=entry.commit == parent)
        replayed = replay(git, parent, entry.base, entry.commit)
        if not replayed.clean:
            return self._conflict(parent, replayed)
        if replayed.empty:
            return Stacked(parent, replayed.tree, empty=True)
        shown = git("rev-list", "-n", "1", "--no-commit-header", "--format=%an%x00%ae%x00%aI%x00%B", entry.commit)
        name, email, date, message = shown.split("\0", 3)
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
        return Stacked(committer.commit(replayed.tree, parent, message, author), replayed.tree, empty=False)

    def _conflict(self, parent: str, replayed: Replay) -> Problem:
        marked = self._git.private_commit(replayed.tree, [parent], "Conflicts to resolve")
        return Problem("conflict", marked, replayed.conflicts, replayed.output)

    def _replay_formatted(self, hooks: Hooks, parent: str, entry: Entry, conflicted: Replay) -> Replay:
        """The work may build on text that a formatter has since rewritten. Formatted alike, it fits."""
        git = self._git
        with self._hook_worktree():
            old, new = (self._formatted(hooks, side, conflicted.conflicts) for side in (entry.base, entry.commit))
        touched = {printable(delta.path) for delta in git.deltas(old, new)}
        if touched != {printable(delta.path) for delta in git.deltas(entry.base, entry.commit)}:
            return conflicted
        base = git.private_commit(old, [], "The base, formatted")
        replayed = replay(git, parent, base, git.private_commit(new, [base], "The change, formatted"))
        return replayed if replayed.clean else conflicted

    def _formatted(self, hooks: Hooks, commit: str, paths: Sequence[str]) -> str:
        """The tree of `commit` once these files have met the hook, which looks only at what is staged."""
        git = self._git
        tree = git.tree_with(commit, dict.fromkeys(paths, ("000000", "0" * len(commit))))
        without = git.private_commit(tree, [], "Without the files to format")
        return hooks.formatted(git("rev-parse", f"{commit}^{{tree}}"), without)

    @contextmanager
    def _hook_worktree(self) -> Generator[None]:
        with exclusive(self._scratch):
            try:
                yield
            finally:
                self._pool.release("")

    def clean(self) -> list[Cleaned]:
        """Removes the worktree in which hooks run. What it holds is only ever a copy, so nothing is saved."""
        with exclusive(self._scratch):
            return self._pool.clean(self._env, save=False)
