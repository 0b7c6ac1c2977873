"""Checks a worktree as a node does."""

import tempfile
from pathlib import Path

from callboard.bus.jobs import Check
from callboard.checks.judging import judge
from callboard.checks.memory import Memory
from callboard.processes import Cancel


def check_job(commit, run="r1", **more):
    return Check(id="check", run=run, reply_to="", agent="", seat="", conversation="", commit=commit, **more)


def run_check(worktree, tooling, cancel=None):
    """The check of the commit that the worktree is at, with nothing excused and nothing remembered."""
    commit = worktree.folder.contents.commit
    with tempfile.TemporaryDirectory() as folder:
        return judge(check_job(commit), worktree, tooling, Memory(Path(folder)), cancel or Cancel())
