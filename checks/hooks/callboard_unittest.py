"""Reports each test's result from inside unittest's runner, which Django's builds on."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import callboard_report
else:
    import callboard_report


def install(module: Any) -> None:
    run = module.TextTestRunner.run

    def run_and_report(runner: Any, suite: Any) -> Any:
        if not callboard_report.is_wanted():
            return run(runner, suite)
        report = callboard_report.Report()
        try:
            return _report_on(run, runner, suite, report)
        finally:
            report.close()

    module.TextTestRunner.run = run_and_report


def _report_on(run: Any, runner: Any, suite: Any, report: callboard_report.Report) -> Any:
    if report.only is not None:
        _select(suite, {test["title"] for test in report.only})
    make_result = runner._makeResult

    def make_watched_result() -> Any:
        result = make_result()
        start = result.startTest

        def start_test(test: Any) -> None:
            if not _is_stand_in(test):
                report.add(*_place(test), "passed")
            start(test)

        result.startTest = start_test
        return result

    runner._makeResult = make_watched_result
    runner.failfast = False
    result = run(runner, suite)
    del runner._makeResult
    for test, _ in (*result.skipped, *result.expectedFailures):
        if not hasattr(test, "test_case"):  # a test of which one subtest is skipped has still run
            report.add(*_place(test), "skipped")
    unexpected = [(test, "It was expected to fail, and passed.") for test in result.unexpectedSuccesses]
    for test, output in (*result.failures, *result.errors, *unexpected):
        report.add(*_place(test), "blocked" if _is_stand_in(test) else "failed", output)
    report.save()
    if not result.shouldStop:
        result.failures = []
        result.errors = []
        result.unexpectedSuccesses = []
        result.testsRun = result.testsRun or 1  # since Python 3.12, none is a failure too
    return result


def _select(suite: Any, titles: set[str]) -> None:
    def is_kept(test: Any) -> bool:
        return hasattr(test, "__iter__") or _is_stand_in(test) or _place(test)[1] in titles

    if hasattr(suite, "_tests"):
        suite._tests = [test for test in suite._tests if is_kept(test)]
        for inner in suite._tests:
            _select(inner, titles)


def _is_stand_in(test: Any) -> bool:
    """unittest reports a module that cannot be imported, or a class that cannot be set up, as a test of its own."""
    return type(test).__name__ in ("_FailedTest", "_ErrorHolder")


def _place(test: Any) -> tuple[str, str]:
    """A subtest goes by its own name, so that an old failure in one excuses no other."""
    title: str = test.id()
    if _is_stand_in(test):
        title = title.replace("unittest.loader._FailedTest.", "")
        return _file_of(title.rpartition("(")[2].rstrip(")")), title
    module = type(getattr(test, "test_case", test)).__module__
    return _file_of(module), title[len(module) + 1 :] if title.startswith(f"{module}.") else title


def _file_of(dotted: str) -> str:
    while dotted:
        loaded: str | None = getattr(sys.modules.get(dotted), "__file__", None)
        unloaded = (os.path.join(folder, *dotted.split(".")) + ".py" for folder in sys.path)
        file = loaded or next(filter(os.path.isfile, unloaded), None)
        if file:
            return os.path.abspath(file)
        dotted = dotted.rpartition(".")[0]
    return ""
