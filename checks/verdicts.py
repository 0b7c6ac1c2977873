"""Decides what outcomes mean: what is flaky, what is excused, and what a change does to the tests."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..bus.checks import CheckResult, Evidence
from ..sandbox.explanations import explanations_in
from ..text import clip
from .outcomes import Case, Outcome

MOST_NAMES = 300
"""In each list of a result, which goes into the journal."""
MOST_OUTPUT = 16_000
MOST_FAILURES_SHOWN = 8

_PASSING_DETAIL = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?|(?<= at )0x[\da-f]+|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")


class Finding(NamedTuple):
    """One check's outcome, held against its outcome on the base."""

    outcome: Outcome
    new: tuple[str, ...] = ()
    """The tests that fail, and are not excused."""
    excused: tuple[str, ...] = ()
    unjudged: bool = False
    """It fails on the base in a way that cannot be judged by test, and is not mended."""
    lost_its_tests: bool = False
    unloadable: tuple[str, ...] = ()
    """The files that the work edits, and that fail to load just as they do on the base."""
    inherited: bool = False
    """It fails, but in no way that it does not fail beneath the work too."""

    @property
    def passed(self) -> bool:
        return self.inherited or not (self.new or self.outcome.broken or self.unjudged or self.lost_its_tests)

    @property
    def as_before(self) -> bool:
        return self.unjudged and not self.new


def settled(first: Outcome, second: Outcome) -> Outcome:
    """Two runs of one tree as one outcome. What has passed in either of them is flaky."""
    seconds = first.seconds + second.seconds
    if second.broken and (not first.broken or not second.cases or second.cause != "check"):
        return first.but(seconds=seconds)
    cases = dict(second.cases)
    flaky = [name for name in first.failing if _is_mended(second.cases.get(name), second.broken)]
    if not flaky and first.broken and not second.broken:
        flaky.append(first.command)
    for name in second.failing:
        if name in first.cases and first.cases[name].status == "passed":
            cases[name] = first.cases[name]
            flaky.append(name)
    return second.but(cases=cases, flaky=tuple(dict.fromkeys([*first.flaky, *flaky])), seconds=seconds)


def _is_mended(again: Case | None, broken: bool) -> bool:
    """A file that could not be loaded, like a subtest, has a result only while it fails."""
    return again.status == "passed" if again else not broken


def _is_part(name: str, cases: Collection[str]) -> bool:
    """Whether it is a subtest in Python, whose name is that of its test with its parameters added."""
    return ".py::" in name and " " in name and name.partition(" ")[0] in cases


def on_base(outcome: Outcome) -> Finding:
    if outcome.judges_by_test:
        return Finding(outcome, excused=tuple(outcome.failing))
    return Finding(outcome, unjudged=outcome.cause in ("check", "overtime"))


def against_base(outcome: Outcome, base: Outcome | None, edited: Collection[str]) -> Finding:
    """`base` is None for a check that the work adds. `edited` holds the files that differ from the base."""
    if base is None or outcome.green:
        lost = outcome.empty and base is not None and any(case.ran for case in base.cases.values())
        return Finding(outcome, new=tuple(outcome.failing), lost_its_tests=lost)
    excused = tuple(name for name in outcome.failing if _is_excused(outcome.cases[name], base.cases.get(name), edited))
    new = tuple(name for name in outcome.failing if name not in excused)
    unjudged = on_base(base).unjudged and not outcome.judges_by_test and outcome.cause in ("check", "overtime")
    blocked = (outcome.cases[name].file for name in excused if outcome.cases[name].status == "blocked")
    return Finding(outcome, new, excused, unjudged, unloadable=tuple(file for file in blocked if file in edited))


def against_beneath(finding: Finding, beneath: Outcome, edited: Collection[str]) -> Finding:
    """Of a failure: only what the work itself adds to the outcome on the commit that it stands on."""
    own = against_base(finding.outcome, beneath, edited)
    new = tuple(name for name in finding.new if name in own.new)
    breaks_it = own.lost_its_tests or (finding.outcome.broken and not own.unjudged)
    return finding._replace(new=new, inherited=not (new or breaks_it))


def _is_excused(now: Case, before: Case | None, edited: Collection[str]) -> bool:
    """A file that fails to load for a new reason, once it is edited, is its author's to mend."""
    if before is None or before.status != now.status:
        return False
    return now.file not in edited or now.error == before.error


def turned_since(old: Outcome, new: Outcome) -> str | None:
    """Of two outcomes on the base: what to tell the user, if the new one fails where the old one did not."""
    finding = against_base(new, old, ())
    if finding.passed:
        return None
    return (
        f"`{new.command}` now fails on the base commit where it had passed, so the cause lies outside the repository. "
        "A service may be down, or a check of the work may have changed a shared database. Mend it and resume. "
        f"If you resume without that, the failure counts as an old one.\n\n{_account(finding, one_of_several=False)}"
    )


def evidence(before: Outcome, now: Outcome) -> Evidence:
    """A check that broke off, or ran without our hooks, may have left any test out of its report."""
    if not now.observed:
        return Evidence()
    whole = before.observed and not before.broken
    blocked = {case.file for case in before.cases.values() if case.status == "blocked"}
    new = [name for name, case in now.cases.items() if case.ran and name not in before.cases and whole]
    added = [name for name in new if now.cases[name].file not in blocked and not _is_part(name, now.cases)]
    running = {name for name, case in now.cases.items() if case.ran}
    gone = [name for name, case in before.cases.items() if case.ran and name not in running]
    gone = [name for name in gone if not _is_part(name, running)]
    # A name that holds the time or an address differs from run to run, and is still the same test.
    unmatched = defaultdict[str, list[str]](list)
    for name in added:
        unmatched[_PASSING_DETAIL.sub("", name)].append(name)
    pairs = {
        name: alike.pop()
        for name in gone
        if name not in now.cases and (alike := unmatched[_PASSING_DETAIL.sub("", name)])
    }
    same = {*pairs, *pairs.values()}
    return Evidence(
        added=tuple(name for name in added if name not in same),
        no_longer_run=tuple(name for name in gone if name not in same),
    )


def failing_without(added: dict[str, Case], without: Outcome) -> tuple[str, ...] | None:
    """Which of the `added` tests fail in a run that lacks the rest of the change. None if it does not show that."""
    if without.cause != "check":
        return None
    blocked = {case.file for case in without.cases.values() if case.status == "blocked"}
    parents = {name.partition(" ")[0] for name in without.failing if _is_part(name, without.cases)}
    absent = [name for name in added if name not in without.cases]
    # A test that does not compile, or whose file cannot be loaded, has no result of its own.
    unloaded = {name for name in absent if without.broken or added[name].file in blocked}
    failing = {*without.failing, *parents, *unloaded}
    found = tuple(name for name in added if name in failing)
    return found if found or not absent else None


def passes_as_it_was(finding: Finding, added: Collection[str], new_files: Collection[str]) -> bool:
    """The tests that a change adds may well need the settings that it adds."""
    cases = finding.outcome.cases
    old = [
        name
        for name in finding.new
        if name not in added and not (cases[name].status == "blocked" and cases[name].file in new_files)
    ]
    return finding._replace(new=tuple(old)).passed


def joined(parts: Sequence[Evidence]) -> Evidence:
    tried = [part.fail_without for part in parts if part.added]
    failing = tuple(name for names in tried for name in names or ())
    return Evidence(
        added=tuple(name for part in parts for name in part.added),
        no_longer_run=tuple(name for part in parts for name in part.no_longer_run),
        fail_without=failing if failing or (tried and None not in tried) else None,
    )


def result_of(findings: Sequence[Finding], shown: Evidence) -> CheckResult:
    failed = [finding for finding in findings if not finding.passed]
    unusable = [finding for finding in failed if finding.outcome.cause in ("setup", "missing")]
    judging = [finding for finding in findings if not finding.inherited]
    named = unusable[:1] or [finding for finding in judging if not (finding.passed and finding.outcome.empty)]
    lists = {
        "excused": tuple(name for finding in findings for name in finding.excused),
        "flaky": tuple(name for finding in findings for name in finding.outcome.flaky),
        "added": shown.added,
        "no_longer_run": shown.no_longer_run,
        "fail_without": shown.fail_without or (),
    }
    lists = {field: _without_repeats(names) for field, names in lists.items()}
    kept = {field: names[:MOST_NAMES] for field, names in lists.items()}
    blamed = unusable[:1] or failed
    accounts = [clip(_account(finding, len(named) > 1), MOST_OUTPUT // len(blamed)) for finding in blamed]
    return CheckResult(
        passed=not failed,
        command=" && ".join(finding.outcome.command for finding in named),
        output="\n\n".join(accounts or [clip(_log(finding), MOST_OUTPUT // len(judging)) for finding in judging]),
        cause=blamed[0].outcome.cause if blamed else "check",
        seconds=sum(finding.outcome.seconds for finding in findings),
        excused=kept["excused"],
        flaky=kept["flaky"],
        evidence=Evidence(
            added=kept["added"],
            no_longer_run=kept["no_longer_run"],
            fail_without=None if shown.fail_without is None else kept["fail_without"],
        ),
        unjudged=tuple(finding.outcome.command for finding in findings if finding.unjudged),
        as_before=bool(failed) and all(finding.as_before for finding in failed),
        names_tests=any(finding.outcome.cases for finding in findings),
        inherited=tuple(finding.outcome.command for finding in findings if finding.inherited),
        unlisted={field: len(names) - MOST_NAMES for field, names in lists.items() if len(names) > MOST_NAMES},
    )


def _without_repeats(names: tuple[str, ...]) -> tuple[str, ...]:
    """A test that the check runs several times is listed once."""
    listed = set(names)
    repeats = {name for name in names if (first := re.fullmatch(r"(.*) \(repeat \d+\)", name)) and first[1] in listed}
    return tuple(name for name in names if name not in repeats)


def _log(finding: Finding) -> str:
    """Of a pass. What the excused tests print may show the user how to mend them."""
    outputs = [clip(finding.outcome.cases[name].output, 1500) for name in finding.excused[:MOST_FAILURES_SHOWN]]
    return "\n".join([*outputs, *explanations_in(finding.outcome.log)]) if any(outputs) else finding.outcome.log


def _account(finding: Finding, one_of_several: bool) -> str:
    """What an author must hear."""
    outcome = finding.outcome
    parts = [f"$ {outcome.command}"] if one_of_several else []
    if finding.lost_its_tests:
        parts.append("The check finds no test any more, and it found some on the base commit.")
    shown = finding.new[:MOST_FAILURES_SHOWN]
    for name in shown:
        case = outcome.cases[name]
        what = "FAILED" if case.status == "failed" else "COULD NOT BE RUN"
        parts.append(f"{what}: {name}\n{clip(case.output.strip(), min(4000, 12_000 // len(shown)))}")
    if rest := finding.new[len(shown) :]:
        parts.append(f"{len(rest):,} more fail:\n{clip(chr(10).join(rest), 2000)}")
    if outcome.broken and finding.excused:
        parts.append("Tests that failed before are excused, and are not the cause. Something else in this log fails:")
    if outcome.broken or not finding.new or not any(outcome.cases[name].output for name in shown):
        parts.append(outcome.log)
    else:
        parts += explanations_in(outcome.log)
    return "\n\n".join(parts)
