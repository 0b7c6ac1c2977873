"""Describes a run: its plan, its status, and its summary at the end."""

import contextlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..bus.views import RunView, TaskView
from ..bus.work import Action
from ..errors import BadInput
from ..text import headline
from .checks import baseline_lines, findings_lines
from .output import Line, Span, field, paragraph, table
from .wording import count, dollars, duration, some, spent, state, who

if TYPE_CHECKING:
    from ..client import Client
    from ..workspace.history import FileChange

MOST_FILES = 15
MOST_TASKS = 30


class Standing(NamedTuple):
    """What a run's own view cannot tell: how it stands among other runs, and in the repository."""

    actions: Sequence[Action]
    latest: bool
    fate: str
    """Of its landing; see `Project.fate`."""
    check: str
    """What its check will be, until the first result names it."""


def standing_of(client: "Client", view: RunView, local: bool = True) -> Standing:
    """Without `local`, the repository is not at hand."""
    check = ""
    if local and view.proposal and view.baseline is None:
        with contextlib.suppress(BadInput):  # the settings were broken after the run had read them
            check = client.project.expected_check()
    fate = client.project.fate(view) if local and view.outcome == "landed" else ""
    return Standing(client.approvals(), client.history(1)[0].run == view.run, fate, check)


def plan_report(view: RunView, standing: Standing) -> list[Line]:
    lines: list[Line] = [[], [("Plan", "bold")]]
    if not view.tasks:  # else the plan's words are about the work that is done
        lines += [*paragraph(view.plan.strip(), lead=["  "]), []]
    for number, task in enumerate(view.proposal, 1):
        order = f"after {', '.join(task.needs)}" if task.needs else "can start at once"
        lines.append([f"  {number:>2}. ", (task.id, "bold"), "  ", who(task.agent), (f"  {order}", "dim")])
        lines += paragraph(task.task, lead=["      "])
        if task.why:
            lines += paragraph(f"Why this agent: {task.why}", "dim", ["      "])
    estimate = "none yet, since no earlier run here had a price"
    if view.estimate_usd is not None:
        estimate = f"about {dollars(view.estimate_usd)}, going by earlier runs"
    return [
        *lines,
        [],
        *baseline_lines(view.baseline, standing.check),
        *field("Cap", f"{count(view.cap, 'agent')} at once"),
        *field("Budget", f"{dollars(view.budget_usd)}; spent so far: {spent(view.spend)}"),
        *field("Estimate", estimate),
        [],
    ]


def status_report(view: RunView, standing: Standing) -> list[Line]:
    outcome = state(view.outcome) if view.outcome else (f"live, in its {view.phase} phase", "blue")
    lines: list[Line] = [[(f"Run {view.run}", "bold"), "  ", outcome, *_caveats(view, standing)]]
    lines += paragraph(headline(view.request, 200)) if view.request else []
    if view.reason and view.reason != view.question:
        lines += [[], *paragraph(view.reason, "yellow")]
    if view.question:
        lines += [[], *paragraph(view.question, "yellow")]
    lines += plan_report(view, standing) if view.proposal else [[]]
    lines += [*_tasks(view.tasks), []] if view.tasks else []
    lines += findings_lines(view)
    lines += field("Branch", f"{view.branch}, for {view.target}") + _totals(view)
    areas = [f"{area.key} {spent(area.spend)}" for area in view.areas if area.spend.turns]
    if len(areas) > 1:
        lines += field("By area", ", ".join(areas))
    if view.spend.cost_usd is not None:
        lines += field("By agent", ", ".join(f"{name} {spent(spend)}" for name, spend in view.agents.items()))
    if view.rating:
        lines += field("Rating", f"{view.rating} of 5" + f": {view.note}" * bool(view.note))
    return lines + next_steps(view, standing)


def summary_report(view: RunView, standing: Standing, files: "Sequence[FileChange]") -> list[Line]:
    mark, title, colour = {
        "landed": ("✓", f"Landed on {view.target}", "green"),
        "ready": ("✓", "Pull request opened" if view.url else f"Ready to land on {view.target}", "green"),
        "answered": ("✓", "Done, with nothing to change", "green"),
        "failed": ("✗", f"Failed; {view.target} is untouched", "red"),
        "waiting": ("?", "Waiting for you", "yellow"),
        "stopped": ("■", "Stopped; the work is kept", "yellow"),
        None: ("▸", "Still going", "blue"),
    }[view.outcome]
    head: Line = [(f"{mark} {title}", f"bold {colour}"), *_caveats(view, standing), (f"  run {view.run}", "dim")]
    lines: list[Line] = [[], head]
    if view.summary and view.outcome in ("landed", "ready", "answered"):
        lines += paragraph(re.sub(r"(?m)^SUMMARY: *", "", view.summary.strip()), lead=["  "])
    lines.append([])
    if view.tasks:
        worst_first = sorted(view.tasks, key=lambda task: task.state != "failed")
        lines += _tasks(view.tasks if len(view.tasks) <= MOST_TASKS else worst_first[:MOST_TASKS])
        lines += [*_more(len(view.tasks) - MOST_TASKS), []]
    if files and (view.outcome == "landed" or view.tip != view.base):  # else they are of an earlier landing
        lines += [*_files(files), []]
    if view.url:
        lines += field("Address", view.url)
    elif view.reason and view.outcome in ("landed", "answered") and not view.unchecked:
        lines += field("Note", view.reason, "yellow")
    return lines + findings_lines(view) + _totals(view)


def _caveats(view: RunView, standing: Standing) -> list[Span]:
    holds = {"unchecked: no check was found": view.unchecked, "undone since": standing.fate == "undone"}
    return [(f"  {caveat}", "bold yellow") for caveat in holds if holds[caveat]]


def _tasks(tasks: Sequence[TaskView]) -> list[Line]:
    def verdicts(task: TaskView) -> Span:
        passed = all(verdict.passed for verdict in task.verdicts.values())
        marks = " ".join(f"{gate} {'✓' if verdict.passed else '✗'}" for gate, verdict in task.verdicts.items())
        return marks, "green" if passed else "red"

    def last(task: TaskView) -> str:
        if task.blocked_by:
            return f"needs {some(task.blocked_by)}"
        return headline(" ".join(task.reason.split()), 200) if task.state == "failed" and task.reason else task.title

    priced = any(task.spend.cost_usd for task in tasks)
    judged = any(task.verdicts for task in tasks)
    rows: list[list[Span]] = [
        [
            (headline(task.id, 24), "bold"),
            who(task.agent),
            state("blocked" if task.blocked_by else task.state),
            *[verdicts(task)] * judged,
            *[spent(task.spend) if task.spend.turns else ""] * priced,
            last(task),
        ]
        for task in tasks
    ]
    return table(rows, indent="  ")


def _files(files: "Sequence[FileChange]") -> list[Line]:
    rows: list[list[Span]] = [
        [
            (f"+{file.added}" * bool(file.added), "green"),
            (f"-{file.removed}" * bool(file.removed), "red"),
            file.path + f" ({file.status})" * (file.status in ("deleted", "renamed")),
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
    used = count(spend.turns, "turn") + f", {count(spend.tokens, 'token')}" * bool(spend.tokens)
    budget = f" of {dollars(view.budget_usd)}" if spent(spend).endswith(tuple("0123456789")) else ""
    return field("Time", duration(view.seconds)) + field("Spend", f"{spent(spend)}{budget} ({used})")


def next_steps(view: RunView, standing: Standing) -> list[Line]:
    steps: list[tuple[str, str]] = []
    say = 'say "…"' if standing.latest else f'say --run {view.run} "…"'
    for action in standing.actions:
        if action.run == view.run or action.type == "raise_max_parallel":
            steps += [(f"diff {action.id}", "see the change that waits for you")] * bool(action.commit)
            steps.append((f"approve {action.id}", "the plan" if action.type == "plan" else action.summary))
    unlanded = view.tip != view.base
    if view.question:
        steps.append((say, "answer the question"))
    elif view.outcome is None:
        steps.append((f"resume {view.run}", "follow it"))
    elif view.outcome in ("waiting", "stopped", "failed"):
        steps.append((f"resume {view.run}", "try the failed tasks again" if view.outcome == "failed" else "go on"))
    if view.proposal:
        steps.append((say, "change the plan"))
    if unlanded and view.outcome and not view.url:
        steps += [(f"diff {view.run}", "see what passed"), (f"merge {view.run}", "land it")]
    if view.outcome in ("landed", "ready") and standing.fate != "undone":
        steps.append((say, "ask for changes"))
    if standing.fate == "last":
        steps.append(("undo", "take it back"))
    rows = table(
        [[(f"callboard {command}", "bold"), (headline(why, 200), "dim")] for command, why in steps], (), " " * 12
    )
    return [[("  Next      ", "dim"), *line[1:]] if n == 0 else line for n, line in enumerate(rows)]
