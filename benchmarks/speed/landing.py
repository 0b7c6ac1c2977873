"""From the end of a turn that wrote one file until it is on the user's branch, in a large repository."""

import time

from .figures import bounded, spread
from .stage import CALLBOARD, Stage, timed


def measure(plan):
    files = 2000 if plan.quick else 20_000
    with Stage(files=files, work=1.1, gates=()) as stage:
        stage.call("git", "worktree", "add", "-q", "-b", "plain", stage.folder / "plain")
        ours = [_callboard(stage) for _ in range(2 * plan.repeats + 2)]
        stage.end_processes()
        plain = [_plain_git(stage, number) for number in range(2 * plan.repeats + 2)]
    beside = f"`git add`, `commit` and `merge --ff-only`: {spread(plain[1:], 'ms')}"
    yield bounded(f"Commit and land one file, {files:,} files", ours[1:], "ms", 125, beside)


def _callboard(stage):
    stage.order([])
    stage.call(CALLBOARD, "run", "--agent", "backend-dev", "Write main.txt")
    return ((stage.repo / ".git/refs/heads/main").stat().st_mtime - stage.turns()[-1].ended) * 1000


def _plain_git(stage, number):
    worktree = stage.folder / "plain"
    stage.call("git", "-C", worktree, "reset", "-q", "--hard", "main")
    (worktree / "main.txt").write_text(f"{number}\n")
    time.sleep(1.1)  # as long as the turn: git reads again each file that is as new as its index

    def land():
        stage.call("git", "-C", worktree, "add", "-A")
        stage.call("git", "-C", worktree, "commit", "-q", "-m", "Write main.txt")
        stage.call("git", "merge", "-q", "--ff-only", "plain")

    return timed(land) * 1000
