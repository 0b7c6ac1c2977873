"""Runs a check in a worktree."""

from ..bus.checks import CheckResult
from ..processes import Cancel
from ..workspace.tooling import Tooling
from ..workspace.worktree import Worktree


def check(worktree: Worktree, tooling: Tooling, cancel: Cancel | None = None) -> CheckResult:
    """Judges the files that would land, and leaves them as they were."""
    with worktree.lock:
        if not (command := worktree.commands(tooling)[1]):
            return CheckResult(passed=True)
        if not (ready := worktree.ready_for_check(tooling, cancel)).passed:
            return ready
        # Under CI, test runners don't wait for a key or write new snapshots.
        result = worktree.run(command, tooling, cancel, {"CI": "true", **worktree.environment(tooling)})
        worktree.tidy(tooling)
        return result if result.passed else result.but(output=f"{result.output}\n{ready.output}".rstrip("\n"))
