"""Describes a run: its plan, its status, and its summary at the end."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..bus.causes import Offer
from ..bus.timing import TimeSplit
from ..bus.views import RunView, TaskView
from ..bus.work import LeftOut, Note, task_name
from ..errors import BadInput
from ..text import headline
from .checks import baseline_lines, findings_lines
from .offers import offer_lines
from .output import Line, Span, field, paragraph, table
from .wording import count, dollars, duration, moment, some, spent, state, who

if TYPE_CHECKING:
    from ..client import Client
    from ..workspace.history import FileChange

MOST_FILES = 15
MOST_TASKS = 30
SAYS_WHY = ("failed", "blocked", "unchanged", "dispensed")


class Standing(NamedTuple):
    """What a run's own view cannot tell, since it depends on the repository or on other runs."""

    offers: Sequence[Offer]
    check: str
    """What its check will be, until the first result names it."""


def standing_of(client: "Client", view: RunView, local: bool = True) -> Standing:
    """Without `local`, the repository is not at hand."""
    check = ""
    if local and view.proposal and view.baseline is None:
        with contextlib.suppress(BadInput):  # the settings were broken after the run had read them
            check = client.project.expected_check()
    others = (
        Offer(order="approve", purpose=action.summary, run="", action=action.id)  # no run rests until these are decided
        for action in client.approvals()
        if action.type == "raise_max_parallel" or (action.type == "permission" and action.run == view.run)
    )
    return Standing((*others, *client.offers(view)), check)


def plan_report(view: RunView, standing: Standing) -> list[Line]:
    lines: list[Line] = [[], [("Plan", "bold")]]
    for words in filter(None, (view.plan.strip(), view.remarks.strip())):
        lines += [*paragraph(words, lead=["  "]), []]
    for number, task in enumerate(view.proposal, 1):
        order = f"after {', '.join(task.needs)}" if task.needs else "can start at once"
        lines.append([f"  {number:>2}. ", (task.id, "bold"), "  ", who(task.agent), (f"  {order}", "dim")])
        lines += paragraph(task.title, "bold", ["      "]) if task.title else []
        lines += paragraph(task.task, lead=["      "])
        if task.why:
            lines += paragraph(f"Why this agent: {task.why}", "dim", ["      "])
    estimate = "none yet, since no run with a price has passed here"
    if view.estimate_usd is not None:
        estimate = f"about {dollars(view.estimate_usd)}, going by earlier runs"
    return [
        *lines,
        [],
        *baseline_lines(view.baseline, standing.check),
        *_notes(view),
        *field("Cap", f"{count(view.cap, 'agent')} at once"),
        *field("Budget", f"{dollars(view.budget_usd)}; spent so far: {spent(view.spend)}"),
        *field("Estimate", estimate),
        [],
    ]


def status_report(view: RunView, standing: Standing) -> list[Line]:
    outcome = state(view.outcome) if view.outcome else (f"live, in its {view.phase} phase", "blue")
    lines: list[Line] = [[(f"Run {view.run}", "bold"), "  ", outcome, *_caveats(view)]]
    lines += paragraph(headline(view.request, 200)) if view.request else []
    if view.reason:
        lines += [[], *paragraph(view.reason, "yellow")]
    if view.question and view.question not in view.reason:
        lines += [[], *paragraph(view.question, "yellow")]
    lines += plan_report(view, standing) if view.proposal else [[]]
    lines += [*_tasks(view.tasks), []] if view.tasks else []
    # Not wrapped, so that a path can be copied.
    placed: list[Line] = [
        [(f"  {task_name(task.id)} works in {task.worktree}", "dim")] for task in view.tasks if task.worktree
    ]
    lines += [*placed, []] if placed else []
    for wait in view.waits:
        lines += field("Waiting", f"{wait.agent} tries again at {moment(wait.until)}. {wait.reason}", "yellow")
    lines += findings_lines(view) + _asides(view)
    lines += field("Branch", f"{view.branch}, for {view.target}") + _totals(view)
    areas = [f"{area.key} {spent(area.spend)}" for area in view.areas if area.spend.turns]
    if len(areas) > 1:
        lines += field("By area", ", ".join(areas))
    if view.spend.cost_usd is not None:
        lines += field("By agent", ", ".join(f"{name} {spent(spend)}" for name, spend in view.agents.items()))
    return lines + rating_lines(view) + offer_lines(standing.offers)


def rating_lines(view: RunView) -> list[Line]:
    note = f": {view.note}" if view.note else ""
    return field("Rating", f"{view.rating} of 5{note}") if view.rating else []


def summary_report(view: RunView, files: "Sequence[FileChange]") -> list[Line]:
    title, colour = _title(view)
    lines: list[Line] = [[], [(title, f"bold {colour}"), *_caveats(view), (f"  run {view.run}", "dim")]]
    if view.summary and view.outcome in ("landed", "ready", "answered"):
        lines += paragraph(view.summary.strip(), lead=["  "])
    lines.append([])
    if view.tasks:
        worst_first = sorted(view.tasks, key=lambda task: task.state != "failed")
        lines += _tasks(view.tasks if len(view.tasks) <= MOST_TASKS else worst_first[:MOST_TASKS])
        lines += [*_more(len(view.tasks) - MOST_TASKS), []]
    if files and (view.outcome == "landed" or view.tip != view.base):  # else they are of an earlier landing
        lines += [*_files(files), []]
    if view.url:
        lines += field("Address", view.url)
    elif view.reason and view.outcome in ("landed", "answered", "undone"):
        lines += field("Note", view.reason, "yellow")
    return lines + findings_lines(view) + _asides(view) + _totals(view)


def unchanged_report(view: RunView) -> list[Line]:
    """After a lead has only answered the user."""
    title, colour = _title(view)
    return [[], [("Nothing has changed: ", "dim"), (title, colour), (f"  run {view.run}", "dim")]]


def _caveats(view: RunView) -> list[Span]:
    shown = view.unchecked and view.outcome in ("landed", "ready")
    return [("  unchecked: no check was found", "bold yellow")] if shown else []


def _title(view: RunView) -> tuple[str, str]:
    """With its colour."""
    kind = view.cause and view.cause.kind
    match view.outcome:
        case "landed":
            return f"✓ {'Partly landed' if kind == 'partly_landed' else 'Landed'} on {view.target}", "green"
        case "ready":
            return "✓ Pull request opened" if kind == "pull_request" else f"✓ Ready to land on {view.target}", "green"
        case "answered":
            return "✓ Answered" if kind == "answered" else "✓ Done, with nothing to change", "green"
        case "undone":
            return f"↩ Undone on {view.target}", "yellow"
        case "failed" if any(task.landed for task in view.tasks):
            return f"✗ Failed; part of its work landed on {view.target} earlier", "red"
        case "failed":
            return f"✗ Failed; {view.target} is untouched", "red"
        case "waiting":
            return "? Waiting for you", "yellow"
        case "stopped":
            return "■ Stopped; the work is kept", "yellow"
        case None:
            return "▸ Still going", "blue"


def _notes(view: RunView) -> list[Line]:
    return [line for note in view.notes for line in field("Note", f"{_speaker(note)}: {note.text}", "yellow")]


def _speaker(note: Note) -> str:
    return f"{note.agent}, on {task_name(note.task)}" if note.task else note.agent


def _asides(view: RunView) -> list[Line]:
    """All that the user should know beside the outcome."""
    lines = _notes(view)
    lines += _left_out(view.tasks)
    for denied in list(dict.fromkeys(action.summary for action in view.denied))[:MOST_FILES]:
        lines += field("Denied", denied, "yellow")
    return lines


def _left_out(tasks: Sequence[TaskView]) -> list[Line]:
    """Files that were left out together, and for one reason, share a line."""
    owners: dict[LeftOut, tuple[str, ...]] = {}
    for task in tasks:
        for each in task.left_out:
            owners[each] = (*owners.get(each, ()), task_name(task.id))
    groups: dict[tuple[LeftOut, tuple[str, ...]], list[LeftOut]] = {}
    for each in sorted(owners, key=lambda each: not each.may_be_work):
        common = each.but(path="", saved=each.saved.removesuffix(each.path))
        groups.setdefault((common, owners[each]), []).append(each)
    lines: list[Line] = []
    for (common, names), files in list(groups.items())[:MOST_FILES]:
        what = some([each.path for each in files], MOST_FILES) + (f", of {some(names)}" if len(tasks) > 1 else "")
        place = common.saved if files[1:] else files[0].saved
        saved = f". Saved in {place}" if place else ""
        lines += field("Left out", f"{what}: {common.why.rstrip('.')}{saved}", "yellow" if common.may_be_work else "")
    return lines + _more(sum(map(len, list(groups.values())[MOST_FILES:])))


def _tasks(tasks: Sequence[TaskView]) -> list[Line]:
    def verdicts(task: TaskView) -> Span:
        passed = all(verdict.passed for verdict in task.verdicts.values())
        marks = " ".join(f"{gate} {'✓' if verdict.passed else '✗'}" for gate, verdict in task.verdicts.items())
        return marks, "green" if passed else "red"

    def last(task: TaskView) -> str:
        if task.blocked_by:
            return f"needs {some(task.blocked_by)}"
        return headline(task.reason, 200) if task.state in SAYS_WHY and task.reason else task.title

    priced = any(task.spend.cost_usd for task in tasks)
    judged = any(task.verdicts for task in tasks)
    rows: list[list[Span]] = []
    for task in tasks:
        row = [(headline(task_name(task.id), 24), "bold"), who(task.agent), state(_shown_state(task))]
        if judged:
            row.append(verdicts(task))
        if priced:
            row.append(spent(task.spend) if task.spend.turns else "")
        rows.append([*row, last(task)])
    return table(rows, indent="  ")


def _shown_state(task: TaskView) -> str:
    """Of work that is only on the run branch, "merged" would read as if it had landed."""
    if task.blocked_by:
        return "blocked"
    return "passed" if task.state == "merged" and not task.landed else task.state


def _files(files: "Sequence[FileChange]") -> list[Line]:
    rows: list[list[Span]] = [
        [
            (f"+{file.added}" if file.added else "", "green"),
            (f"-{file.removed}" if file.removed else "", "red"),
            f"{file.path} ({file.status})" if file.status in ("deleted", "renamed") else file.path,
        ]
        for file in files[:MOST_FILES]
    ]
    return [
        [(f"  {count(len(files), 'file')} changed", "dim")],
        *table(rows, indent="  "),
        *_more(len(files) - MOST_FILES),
    ]


def _more(number: int) -> list[Line]:
    return [[(f"  and {number:,} more", "dim")]] if number > 0 else []


def _totals(view: RunView) -> list[Line]:
    spend = view.spend
    used = count(spend.turns, "turn") + (f", {count(spend.tokens, 'token')}" if spend.tokens else "")
    budget = f" of {dollars(view.budget_usd)}" if spent(spend).endswith(tuple("0123456789")) else ""
    # The time of a run that was killed is not added up until it is resumed.
    killed = view.cause is not None and view.cause.kind == "interrupted"
    lines = [] if killed else field("Time", f"{duration(view.seconds)}{_split(view.time)}")
    lines += field("Spend", f"{spent(spend)}{budget} ({used})")
    if killed:
        lines += field("", "A turn that was cut short may not be counted until the run is resumed.")
    if (wasted := view.wasted_ahead).turns:
        cost = f" ({spent(wasted)})" if wasted.cost_usd else ""
        lines += field("Of that", f"{count(wasted.turns, 'turn')}{cost} went to starting ahead on work that came back")
    return lines


def _split(time: TimeSplit | None) -> str:
    if time is None:
        return ""
    parts = {"model": time.model, "set-up": time.setup, "check": time.check, "Callboard": time.callboard}
    return f" ({', '.join(f'{name} {duration(seconds)}' for name, seconds in parts.items())})"
