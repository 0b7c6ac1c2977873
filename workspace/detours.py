"""Notices that an agent has gone back to the user's branch, and so has lost the work that its task builds on."""

from pathlib import Path

from ..bus.work import LeftOut
from . import scratch
from .git import Git
from .replay import replay

REMOVAL = LeftOut(
    path="The removal of other tasks' work",
    why="it came from going back to an earlier commit, so that work is in place again; edit its files if it must go",
    may_be_work=True,
)


def with_needed_work(folder: Path, git: Git, tree: str, *, start: str, base: str, run_base: str) -> str:
    """`tree`, with what `base` adds to `run_base` put back, if the agent's HEAD has parted from `base` before that."""
    head = scratch.read_refs(folder).get("HEAD", start)
    if head == start:
        return tree
    (fork,) = git.resolve(run_base)
    if not fork or fork == base or scratch.merge_base(folder, git, head, base) != fork:
        return tree
    replayed = replay(git, base, fork, git.private_commit(tree, [fork], "The agent's files"))
    return replayed.tree if replayed.clean else tree
