"""What one run of one check has shown."""

from typing import Literal

from ..bus.model import Value

Status = Literal["passed", "failed", "skipped", "blocked"]
"""`blocked` is a file that cannot be loaded, or a set-up of tests that fails. The tests behind it have not run."""


class Case(Value):
    """One test's result."""

    file: str = ""
    """From the repository's root. Empty where the runner does not say."""
    title: str = ""
    status: Status
    output: str = ""
    error: str = ""
    """Of a case that is `blocked`: the line of its output that says why. Unlike the output, it is remembered."""
    in_source: bool = False
    """It lies in the file that it tests, as most do in Rust."""

    @property
    def fails(self) -> bool:
        return self.status in ("failed", "blocked")

    @property
    def ran(self) -> bool:
        return self.status in ("passed", "failed")


class Outcome(Value):
    cases: dict[str, Case] = {}
    """By name."""
    broken: bool = False
    """The check failed in a way that no named test accounts for, or that may have kept something from running."""
    empty: bool = False
    """The check is a test runner and nothing else, and it found no test."""
    observed: bool = True
    """False for a run without our hooks."""
    cause: Literal["check", "setup", "missing", "overtime"] = "check"
    command: str = ""
    """What ran last, which is a step of the set-up if that failed."""
    log: str = ""
    flaky: tuple[str, ...] = ()
    seconds: float = 0.0
    """What finding it out has cost, which is nothing if it was remembered."""
    took: float | None = None
    """The seconds of one run of the check."""

    @property
    def failing(self) -> list[str]:
        return [name for name, case in self.cases.items() if case.fails]

    @property
    def green(self) -> bool:
        return not self.broken and not self.failing

    @property
    def judges_by_test(self) -> bool:
        """Whether its failures, if any, can be excused one by one. They cannot if no test got to run."""
        return self.green or (not self.broken and any(case.ran for case in self.cases.values()))
