"""Stands between a check and `go test` or `cargo test`, and reports each test's result."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .callboard_report import Report
else:
    from callboard_report import Report

MOST_PANICS = 5

_GO_STATUS = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_CARGO_STATUS = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


class Program:
    def __init__(self, command: list[str]) -> None:
        self._process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace"
        )

    def lines(self) -> Iterator[str]:
        yield from self._process.stdout or ()

    def wait(self) -> int:
        code = self._process.wait()
        return code if code >= 0 else 128 - code


def go_test(arguments: list[str], report: Report) -> int:
    """Reads the events of `-json`. A panic ends a package's tests, so the rest of them are run without that one."""
    added = ["-json"]
    if report.only:
        names = sorted({test["title"].rpartition(" > ")[2].partition("/")[0] for test in report.only})
        added.append(f"-run=^({'|'.join(map(re.escape, names))})$")
    after = arguments.index("test") + 1
    own = [word for word in arguments[after:] if word != "-failfast"]
    shown = "json" if "-json" in own else "all" if "-v" in own else "failures"
    panicked: set[str] = set()
    while True:
        skipped = [f"-skip=^({'|'.join(map(re.escape, sorted(panicked)))})$"] if panicked else []
        program = Program(["go", *arguments[:after], *added, *skipped, *own])
        events = GoEvents(report, shown)
        for line in program.lines():
            events.read(line)
        code = program.wait()
        if not events.panicked - panicked or len(panicked) >= MOST_PANICS:
            break
        panicked |= events.panicked
    report.save()
    return 0 if code == 1 and events.explain_the_exit() else code


class GoEvents:
    def __init__(self, report: Report, shown: str) -> None:
        self._report = report
        self._shown = shown
        self._output: dict[tuple[str, str], list[str]] = {}
        self._running: set[tuple[str, str]] = set()
        self._with_failed_tests: set[str] = set()
        self._suspects: set[tuple[str, str]] = set()
        self._unexplained = False
        self.panicked: set[str] = set()

    def explain_the_exit(self) -> bool:
        return bool(self._with_failed_tests) and not (self._unexplained or self._running or self.panicked)

    def read(self, line: str) -> None:
        event: dict[str, str] = json.loads(line) if line.startswith('{"') else {"Output": line}
        package = event.get("Package", "")
        test = event.get("Test", "")
        action = event.get("Action", "")
        text = event.get("Output", "")
        if self._shown == "json":
            sys.stdout.write(line)
        elif self._shown == "all" or not test:
            sys.stdout.write(text)
        self._output.setdefault((package, test), []).append(text)
        self._unexplained |= not test and bool(re.match(r"FAIL\s.*\[(build|setup) failed\]", text))
        if text.startswith("panic: ") and test and "test timed out" not in text:
            self.panicked.add(test.partition("/")[0])
            self._suspects.add((package, test))
        if action == "run" and not test.startswith("Benchmark"):
            self._running.add((package, test))
        elif action in _GO_STATUS and test:
            self._end(package, test, action)
        elif action == "fail":
            # A panic in a goroutine ends the package with no word on the test that was running.
            for _, suspect in [each for each in self._suspects if each[0] == package]:
                self._end(package, suspect, "fail")
            self._unexplained |= package not in self._with_failed_tests

    def _end(self, package: str, test: str, action: str) -> None:
        self._running.discard((package, test))
        output = "".join(self._output.pop((package, test), ()))
        self._report.add("", f"{package} > {test}", _GO_STATUS[action], output if action == "fail" else "")
        if action == "fail":
            self._suspects.discard((package, test))
            self._with_failed_tests.add(package)
            if self._shown == "failures":
                sys.stdout.write(output)


def cargo_test(arguments: list[str], report: Report) -> int:
    """Stable Rust has no report for programs to read, so this reads the lines that it prints for each test."""
    own = [word for word in arguments if word not in ("-q", "--quiet", "--no-fail-fast", "--nocapture", "--no-capture")]
    own.insert(own.index("test") + 1, "--no-fail-fast")
    os.environ.update(CARGO_TERM_COLOR="never", CARGO_TERM_QUIET="false")
    program = Program(["cargo", *own])
    explained = _read_cargo(program.lines(), report)
    code = program.wait()
    report.save()
    return 0 if code == 101 and explained else code


def _read_cargo(lines: Iterable[str], report: Report) -> bool:
    """Whether each target that cargo says has failed ran to its end, and named the tests that failed."""
    target = ""
    shown = ""
    seen: Counter[str] = Counter()
    titles: dict[str, str] = {}
    failures = 0
    failed_targets = 0
    explained_targets = 0
    for line in lines:
        sys.stdout.write(line)
        if found := re.match(r"\s+(?:Running (?:unittests )?(\S+) \(.*/(.+)-\w+\)|(Doc-tests \S+))$", line):
            target = found[3] or f"{found[2]} ({found[1]})"
            shown = ""
            failures = 0
        elif found := re.match(r"---- (.+) stdout ----$", line):
            shown = titles.get(found[1], "")
        elif line.startswith(("failures:", "successes:", "test result: ")):
            shown = ""
            explained_targets += line.startswith("test result: FAILED") and f"; {failures} failed;" in line
        elif shown:
            report.add("", shown, "failed", line)
        elif found := re.match(r"test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)", line):
            # An example in the documentation is named by its line, which any edit above it changes.
            title = f"{target} > {re.sub(r' [(]line [0-9]+[)]$', '', found[1])}"
            seen[title] += 1
            titles[found[1]] = title if seen[title] == 1 else f"{title} #{seen[title]}"
            report.add("", titles[found[1]], _CARGO_STATUS[found[2]], in_source="(tests/" not in target)
            failures += found[2] == "FAILED"
        elif re.match(r"error: (test|doctest) failed", line):
            failed_targets += 1
    return report.has_failures() and failed_targets == explained_targets


if __name__ == "__main__":
    sys.exit({"go": go_test, "cargo": cargo_test}[sys.argv[1]](sys.argv[2:], Report()))
