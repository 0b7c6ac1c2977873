"""Notices that an agent has gone back to the user's branch, and so has lost the work that its turn began with."""

from typing import NamedTuple

from ..bus.work import LeftOut
from ..text import headline, printable
from . import scratch
from .folder import WorktreeFolder
from .git import Git
from .replay import replay

_REMOVAL = "The removal of earlier work"
_PUT_BACK = "it came from going back to an older commit, so that work is in place again; edit its files if it must go"


class Mended(NamedTuple):
    tree: str
    left_out: tuple[LeftOut, ...] = ()


def with_earlier_work(
    folder: WorktreeFolder, git: Git, tree: str, *, branch: str | None, base: str, run_base: str
) -> Mended:
    """Puts that work back into `tree`. A file in which it conflicts stays as the agent left it, and is named."""
    start = folder.contents.commit
    refs = scratch.read_refs(folder.path)
    if (head := refs.get("HEAD", start)) == start:
        return Mended(tree)
    # To reset its own branch is to discard its own earlier turns. To leave that branch is not.
    earlier = base if branch and scratch.is_on(folder.path, branch) else start
    (fork,) = git.resolve(run_base)
    if not fork or fork == earlier or scratch.merge_base(folder.path, git, head, earlier) != fork:
        return Mended(tree)
    replayed = replay(git, earlier, fork, git.private_commit(tree, [fork], "The agent's files"))
    if replayed.clean:
        told = () if replayed.tree == tree else (LeftOut(path=_REMOVAL, why=_PUT_BACK, may_be_work=True),)
        return Mended(replayed.tree, told)
    names = headline(", ".join(replayed.conflicts), 300)
    why = f"{_PUT_BACK}. It may still be missing from {names}: compare with commit {earlier[:12]}"
    mended = _with_own_versions(git, replayed.tree, tree, replayed.conflicts)
    return Mended(mended, (LeftOut(path=_REMOVAL, why=why, may_be_work=True),))


def _with_own_versions(git: Git, merged: str, own: str, conflicts: tuple[str, ...]) -> str:
    deltas = (delta for delta in git.deltas(merged, own) if printable(delta.path) in conflicts)
    return git.tree_with(merged, {delta.path: (delta.new_mode, delta.new_id) for delta in deltas})
