"""Lets the first turns of a run hear what fails on its base, although they were briefed before that was known."""

import re
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path

from ..bus.checks import CheckResult

SECONDS_FOR_TESTS = 5.0
SECONDS_FOR_OTHERS = 0.25
_RUNS_TESTS = re.compile(
    r"pytest|unittest|jest|vitest|mocha|rspec|--test\b|\b(npm|pnpm|yarn|bun|cargo|go|make)( run)? test\b"
)


class Baselines:
    """An author who is not told spends its turn on failures that are not its own, so a short wait can pay."""

    def __init__(self, folder: Path) -> None:
        self._futile = folder / "no-wait-for-the-base"
        """Exists if the last base was green, or its check too slow to wait for."""
        self._by_run: dict[str, Future[CheckResult | None]] = {}

    def expect(self, run: str) -> Future[CheckResult | None]:
        """Whoever checks the base sets the result, which is None if there is nothing to tell."""
        coming = Future[CheckResult | None]()
        coming.add_done_callback(self._learn)
        self._by_run[run] = coming
        return coming

    def forget(self, run: str) -> None:
        self._by_run.pop(run, None)

    def of(self, run: str, command: Callable[[], str], *, may_wait: bool) -> CheckResult | None:
        coming = self._by_run.get(run)
        if coming is None:
            return None
        if may_wait and not coming.done() and not self._futile.exists():
            wait([coming], SECONDS_FOR_TESTS if _RUNS_TESTS.search(command()) else SECONDS_FOR_OTHERS)
        return coming.result() if coming.done() else None

    def _learn(self, done: Future[CheckResult | None]) -> None:
        if (base := done.result()) is None:
            return
        with suppress(OSError):  # it is only a hint
            # A base that fails is run twice, and afterwards only its failed tests are.
            if (base.excused or base.unjudged) and base.seconds <= 2 * SECONDS_FOR_TESTS:
                self._futile.unlink(missing_ok=True)
            else:
                self._futile.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._futile.touch()
