"""Reads the reports of test runners: those of our own hooks, JUnit XML and TAP."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .outcomes import Case, Status

MAX_REPORT_BYTES = 64_000_000

_NEVER_REPORTS = {".git", "node_modules", ".venv", "venv", "test-classes", "classes", "resources", "debug", "release"}
_TAP_POINT = re.compile(r"( *)(not )?ok\b *\d* *(?:- )?(.*?)(?: *(?<!\\)# *(?i:(skip|todo)).*| # time=.*)?")
_MEASURED = re.compile(r"(?<=\bms=)\d+\.\d{3,}|\b\d+\.\d{3,}(?= ?ms\b)")
"""A test that puts its own time into its title is the same test in the next run."""


class Unreadable(Exception):
    """A report that is cut short, or too large."""


class Tap(NamedTuple):
    cases: list[Case]
    whole: bool
    """It holds as many tests as its plans say."""


def read_text(path: Path) -> str:
    return _read_bytes(path).decode(errors="replace")


def _read_bytes(path: Path) -> bytes:
    """A check wrote it, so it may be a link to a file that the check itself is not allowed to read."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_REPORT_BYTES:
        raise Unreadable(f"{path.name} is not a plain file of at most {MAX_REPORT_BYTES:,} bytes")
    return path.read_bytes()


def from_hook(path: Path, root: Path) -> list[Case]:
    if path.suffix == ".tap":
        return from_tap(read_text(path)).cases
    try:
        cases = [Case.model_validate(test) for test in json.loads(read_text(path))["tests"]]
    except (ValueError, KeyError, TypeError) as error:
        raise Unreadable(f"{path.name} is cut short") from error
    return [case.but(file=_from_root(case.file, root)) for case in cases]


def _from_root(file: str, root: Path) -> str:
    return file.removeprefix(f"{root}/") if file.startswith(f"{root}/") else ""


def new_xml(folder: Path, since_ns: int) -> Iterator[Path]:
    """The XML files that have been written since then, wherever a runner may keep its reports."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(set(folders) - _NEVER_REPORTS)
        paths = [Path(parent, name) for name in sorted(files) if name.lower().endswith(".xml")]
        yield from (path for path in paths if path.lstat().st_ctime_ns >= since_ns)


def is_junit(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"<testsuite" in file.read(2000)


def from_junit(path: Path) -> list[Case]:
    from junitparser import JUnitXml, JUnitXmlError, TestCase

    try:
        report: Any = JUnitXml.fromstring(_read_bytes(path))
    except (SyntaxError, ValueError, LookupError, JUnitXmlError) as error:
        raise Unreadable(f"{path.name} is not JUnit XML: {error}") from error
    loose = [_junit_case(None, test) for test in report.iterchildren(TestCase)]
    return loose + [_junit_case(suite.name, test) for suite in report for test in suite]


def _junit_case(suite: str | None, test: Any) -> Case:
    title = " > ".join(dict.fromkeys(filter(None, (test.classname or suite, test.name))))
    if not (test.is_failure or test.is_error):
        return Case(title=title, status="skipped" if test.is_skipped else "passed")
    texts = [text for result in test.result for text in (result.message, result.text)]
    output = "\n".join(filter(None, (*texts, test.system_out, test.system_err)))
    of_its_class = test.name in (None, "", test.classname, "initializationError", "classMethod")
    return Case(title=title, status="blocked" if of_its_class else "failed", output=output)


def from_tap(text: str) -> Tap:
    """A point's title has the comments that head it, since tape and its like name only the assertion."""
    cases: list[Case] = []
    outputs: list[list[str]] = []
    headings: dict[int, str] = {}
    planned: list[int] = []
    counted = 0
    in_block = False
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip(" "))
        if in_block or (indent and line.strip() == "---"):
            in_block = line.strip() != "..."
        elif plan := re.fullmatch(r"1\.\.(\d+)( *#.*)?", line):
            planned.append(int(plan[1]))
            continue
        elif point := _TAP_POINT.fullmatch(line):
            counted += not indent
            titles = [heading for depth, heading in sorted(headings.items()) if depth <= indent]
            status: Status = "skipped" if point[4] else "failed" if point[2] else "passed"
            cases.append(Case(title=" > ".join(dict.fromkeys([*titles, point[3] or "unnamed"])), status=status))
            outputs.append([line])
            continue
        elif (heading := re.fullmatch(r" *# (?:Subtest: (.*)|(.*))", line)) and (
            heading[1] or (text.startswith("TAP version") and _heads_a_group(cases, outputs))
        ):
            headings = {depth: title for depth, title in headings.items() if depth < indent}
            headings[indent] = heading[1] or heading[2]
            continue
        if outputs:
            outputs[-1].append(line)
    cases = [
        case.but(output="\n".join(lines)) if case.fails else case for case, lines in zip(cases, outputs, strict=True)
    ]
    whole = bool(planned) and sum(planned) == counted and not re.search(r"^Bail out!", text, re.M)
    return Tap(cases if planned else [], whole)


def _heads_a_group(cases: list[Case], outputs: list[list[str]]) -> bool:
    """After a failure, a plain comment may as well be its diagnosis, which is no name to go by."""
    return not cases or not cases[-1].fails or outputs[-1][-1].strip() == "..."


def by_name(cases: Iterable[Case]) -> dict[str, Case]:
    """A name that comes again, as when a suite is run in a second time zone, is numbered."""
    named: dict[str, Case] = {}
    seen: Counter[str] = Counter()
    for case in cases:
        separator = "::" if case.file.endswith(".py") else " > "
        name = separator.join(filter(None, (case.file, _MEASURED.sub("…", case.title)))) or "unnamed"
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} (repeat {seen[name]})"] = case
    return named
