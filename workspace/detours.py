"""Notices that an agent has gone back to an older commit, and so has lost the work that its turn began with."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..bus.work import LeftOut
from ..text import headline, printable
from . import scratch
from .folder import WorktreeFolder
from .git import Git
from .replay import replay
from .scratch import Move

_REMOVAL = "The removal of earlier work"
_PUT_BACK = "it came from going back to an older commit, so that work is in place again; edit its files if it must go"


class Mended(NamedTuple):
    tree: str
    left_out: tuple[LeftOut, ...] = ()


def with_earlier_work(folder: WorktreeFolder, git: Git, tree: str, base: str) -> Mended:
    """Puts that work back into `tree`. A file in which it conflicts stays as the agent left it, and is named."""
    if not (moves := scratch.moves(folder.path)):
        return Mended(tree)
    start = folder.contents.commit
    head = scratch.read_refs(folder.path).get("HEAD", start)
    # Neither a commit, amended or not, nor a new history changes the files.
    if head not in _reached(start, moves, lambda _: True) - _reached(start, moves, lambda verb: verb == "commit"):
        return Mended(tree)
    # To reset its own branch is to discard its own earlier turns. To leave that branch is not.
    has_left = head not in _reached(start, moves, lambda verb: verb != "checkout")
    earlier = start if has_left else base
    fork = scratch.merge_base(folder.path, git, head, earlier) or git.stand_in()
    if fork == earlier or (not has_left and _holds_most(git, tree, fork, earlier)):
        return Mended(tree)
    replayed = replay(git, earlier, fork, git.private_commit(tree, [fork], "The agent's files"))
    if replayed.clean:
        told = () if replayed.tree == tree else (LeftOut(path=_REMOVAL, why=_PUT_BACK, may_be_work=True),)
        return Mended(replayed.tree, told)
    names = headline(", ".join(replayed.conflicts), 300)
    why = f"{_PUT_BACK}. It may still be missing from {names}: compare with commit {earlier[:12]}"
    mended = _with_own_versions(git, replayed.tree, tree, replayed.conflicts)
    return Mended(mended, (LeftOut(path=_REMOVAL, why=why, may_be_work=True),))


def _reached(start: str, moves: Iterable[Move], counts: Callable[[str], bool]) -> set[str]:
    """The commits to which moves of some kinds have led from `start`."""
    commits = {start}
    for move in moves:
        if move.old in commits and counts(move.verb):
            commits.add(move.new)
    return commits


def _holds_most(git: Git, tree: str, fork: str, earlier: str) -> bool:
    """Of the work since `fork`. A soft reset or a rebase keeps it, and then the rest is the agent's own doing."""
    work = {delta.path for delta in git.deltas(fork, earlier)}
    return 2 * len(work & {delta.path for delta in git.deltas(earlier, tree)}) < len(work)


def _with_own_versions(git: Git, merged: str, own: str, conflicts: tuple[str, ...]) -> str:
    deltas = (delta for delta in git.deltas(merged, own) if printable(delta.path) in conflicts)
    return git.tree_with(merged, {delta.path: (delta.new_mode, delta.new_id) for delta in deltas})
