"""What a check has found."""

from typing import Literal

from .model import Value

Scope = Literal["base", "task", "queue", "final"]
"""The run's base commit, one task's work, a batch in the merge queue, or the tree that is to land."""
CheckCause = Literal["check", "setup", "missing", "overtime"]
"""What has failed, if anything has."""


class Evidence(Value):
    """What one task does to the tests."""

    added: tuple[str, ...] = ()
    no_longer_run: tuple[str, ...] = ()
    """Deleted, skipped or marked."""
    fail_without: tuple[str, ...] | None = None
    """The added tests that fail without the rest of the change. None if that was not tried."""


class CheckResult(Value):
    passed: bool
    """No test fails but those in `excused`, and nothing was kept from running."""
    command: str = ""
    """Empty when there was no check to run."""
    output: str = ""
    """What an author must hear: each new failure with its own output, or else the end of the log."""
    cause: CheckCause = "check"
    seconds: float = 0.0
    excused: tuple[str, ...] = ()
    """The tests that fail on the run's base too."""
    flaky: tuple[str, ...] = ()
    evidence: Evidence = Evidence()
    altered: tuple[str, ...] = ()
    """The check's own files that the work changes, if it passes only thanks to that. The user must approve."""
    unloadable: tuple[str, ...] = ()
    """Test files that the work edits, and that cannot be loaded, as on the base. The user must approve."""
    unjudged: tuple[str, ...] = ()
    """The commands that fail on the run's base in a way that cannot be judged by test. They gate the final tree."""
    others_judge: bool = False
    """Beside those in `unjudged`, there is a check that can judge tasks."""
    as_before: bool = False
    """Nothing fails but the commands in `unjudged`, and no test in them is newly failing. The user may accept it."""
    names_tests: bool = False
    """It reports test by test, so a task's evidence takes a result for the tree beneath the task too."""
    partial: bool = False
    """Some check was left for the final tree, so this pass cannot stand for that."""
    inherited: tuple[str, ...] = ()
    """The commands that fail just as they do beneath the work, where earlier work has broken them unnoticed."""
    unlisted: dict[str, int] = {}
    """For a list of tests here or in `evidence` that was too long to keep whole: how many names are left out."""
    evidence_by_task: dict[str, Evidence] = {}
    """Of a pass that tasks share. It is empty if only a check of each alone can say what each one does."""
    checked_with: tuple[str, ...] | None = None
    """If the work was checked on top of the run branch, the unmerged tasks that were in that tree too."""

    @property
    def was_run(self) -> bool:
        """Otherwise there was no check, or this is an earlier pass of the same tree."""
        return bool(self.command and self.seconds)

    @property
    def is_clean(self) -> bool:
        """It has passed with no test excused."""
        return self.passed and not self.excused

    @property
    def for_approval(self) -> tuple[str, ...]:
        """The files that keep work which passes from landing unasked."""
        return (*self.altered, *self.unloadable)

    @property
    def why_approval(self) -> str:
        reasons = ["It changes the check, and does not pass the check as that was."] if self.altered else []
        for file in self.unloadable:
            reasons.append(f"{file} cannot be loaded, just as on the base commit, so the change to it has not run.")
        return "\n".join(reasons)

    @property
    def gates_tasks(self) -> bool:
        """Of the result on a run's base: whether tasks and the merge queue are to be checked."""
        return self.passed or self.others_judge
