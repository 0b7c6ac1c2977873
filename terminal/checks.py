"""Describes what the checks have found: on the base, on each task, and over a whole run."""

from itertools import accumulate

from ..bus.checks import CheckResult
from ..bus.views import RunView
from ..bus.work import task_name
from ..sandbox.explanations import explanations_in
from .output import Line, field
from .wording import some

MOST_NAMES = 10
MOST_CHARACTERS = 400


def baseline_lines(baseline: CheckResult | None, expected: str) -> list[Line]:
    """For plan approval. `expected` is what the check will be, until its first result names it."""
    if baseline is None:
        waiting = "still running on the base commit"
        return field("Check", f"{expected} ({waiting})" if expected else waiting)
    if not baseline.command:
        return field("Check", "none was found, so the work may land unchecked", "yellow")
    if baseline.is_clean:
        lines = field("Check", f"{baseline.command} (passes on the base commit)")
    elif baseline.gates_tasks:
        lines = field("Check", baseline.command) + _unjudged(baseline)
    else:
        red = "already fails on the base commit, so it judges only the final tree"
        lines = field("Check", f"{baseline.command} ({red})", "yellow")
    return lines + _excused(baseline) + _flaky(baseline.flaky)


def findings_lines(view: RunView) -> list[Line]:
    """For a run's status and its summary."""
    lines: list[Line] = []
    if view.baseline and not view.proposal:  # else the plan has just said it
        fixed = _fixed(view, view.baseline)
        still_failing = tuple(name for name in view.baseline.excused if name not in fixed)
        lines += _unjudged(view.baseline) + _excused(view.baseline.but(excused=still_failing))
        if fixed:
            lines += field("Tests", f"these failed on the base commit, and no longer do: {_names(fixed)}", "green")
    results = [each for each in (view.baseline, *(task.check for task in view.tasks)) if each]
    lines += _flaky(tuple(dict.fromkeys([*view.flaky, *(name for each in results for name in each.flaky)])))
    for task in view.tasks:
        if task.check and task.state not in ("dispensed", "undone"):
            lines += _evidence(task_name(task.id), task.check)
    return lines


def _fixed(view: RunView, baseline: CheckResult) -> tuple[str, ...]:
    """The excused tests that no longer fail on the final tree. Where a list was cut short, nothing can be said."""
    results = [each for each in (view.final, *(task.check for task in view.tasks)) if each]
    if not view.final or not view.final.passed or any(each.unlisted for each in results):
        return ()
    others = {*view.final.excused, *view.final.flaky}
    others.update(name for each in results for name in each.evidence.no_longer_run)
    return tuple(name for name in baseline.excused if name not in others)


def _unjudged(baseline: CheckResult) -> list[Line]:
    why = "already fails on the base commit, and not only in named tests, so it judges only the final tree"
    return [line for command in baseline.unjudged for line in field("Check", f"{command} {why}", "yellow")]


def _excused(baseline: CheckResult) -> list[Line]:
    if not baseline.excused:
        return []
    names = _names(baseline.excused, baseline.unlisted.get("excused", 0))
    lines = field("Excused", f"already failing on the base commit: {names}", "yellow")
    return lines + [line for said in explanations_in(baseline.output) for line in field("Sandbox", said, "yellow")]


def _flaky(names: tuple[str, ...]) -> list[Line]:
    return field("Flaky", f"failed, and passed when run again: {_names(names)}", "yellow") if names else []


def _evidence(task: str, check: CheckResult) -> list[Line]:
    evidence = check.evidence
    lines: list[Line] = []
    if evidence.added:
        lines += field("Tests", f"{task} adds {_names(evidence.added, check.unlisted.get('added', 0))}")
    if evidence.fail_without and evidence.fail_without == evidence.added:
        lines += field("", f"{'each of them' if evidence.added[1:] else 'it'} fails without its change", "green")
    elif evidence.fail_without:
        names = _names(evidence.fail_without, check.unlisted.get("fail_without", 0))
        lines += field("", f"these fail without its change: {names}", "green")
    elif evidence.fail_without is not None:
        lines += field("", "none of them fails without its change")
    if evidence.no_longer_run:
        names = _names(evidence.no_longer_run, check.unlisted.get("no_longer_run", 0))
        lines += field("Tests", f"after {task}, these no longer run: {names}", "yellow")
    if check.altered:
        lines += field("Check", f"{task} passes only with its own change to {_names(check.altered)}", "yellow")
    if check.unloadable:
        names = _names(check.unloadable)
        lines += field("Tests", f"{task} edits {names}, which cannot be loaded, so that edit has not run", "yellow")
    return lines


def _names(names: tuple[str, ...], unlisted: int = 0) -> str:
    fitting = sum(length <= MOST_CHARACTERS for length in accumulate(map(len, names[:MOST_NAMES])))
    return some(names, max(fitting, 1), unlisted)
