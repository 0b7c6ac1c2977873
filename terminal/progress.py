"""Tells a run's events as lines."""

import json
import re
from pathlib import Path

from ..bus import events as e
from ..bus.work import task_name
from ..config import PROMPTS_FOLDER, SETTINGS_FILE
from ..sandbox.explanations import explanations_in
from ..sandbox.probe import NoSandbox
from ..text import clip, headline, printable
from .output import WIDEST, Line, Span, columns, paragraph
from .wording import clock, count, duration, some, time_of_day, who

GOOD = ("✓", "green")
BAD = ("✗", "red")
AGAIN = ("↻", "yellow")
BEGUN = ("▸", "blue")
ASKS = ("?", "bold yellow")
ASIDE = ("·", "dim")
ALERT = ("!", "bold yellow")
LEAD_STEPS = {
    "plan": "is planning",
    "assign": "is assigning the work",
    "map": "is drawing the module map",
    "decide": "is deciding what to do",
    "validate": "is validating the whole",
    "chat": "is replying",
}
_CHECKED = {"base": "on the base commit", "queue": "on the work put together", "final": "on the tree that lands"}
_OUTPUT_LINES = 6
_ISSUES = 8
_MARGIN = 12
_FAILURE = re.compile(r"\b(fail(ed|ing|ures?)?|not ok|panicked)\b|errors?\b", re.IGNORECASE)

Told = tuple[Span, str, str, list[str]]
"""A mark, who it is about, what happened, and details."""


class Narrator:
    """Stamps each line with the time since the first. Without `plans`, it leaves plans and questions to the caller."""

    def __init__(self, plans: bool = True) -> None:
        self.phase = ""
        self._plans = plans
        self._start = 0.0

    def lines(self, event: e.Event) -> list[Line]:
        self._start = self._start or event.time
        if isinstance(event, e.RunStarted):
            return _opening(event)
        if isinstance(event, e.TeamPhase):
            self.phase = event.phase
        planning = self.phase in ("create", "design") and isinstance(event, e.TeamChat) and event.to == "user"
        planning |= self.phase == "design" and isinstance(event, e.TeamSelected)
        planning |= isinstance(event, e.ApprovalNeeded) and event.action == "plan"
        if not (told := _told(event)) or (planning and not self._plans):
            return []
        mark, agent, text, details = told
        stamp = f"{clock(event.time - self._start):>5} "
        margin = " " * (len(stamp) + 2)
        first, *rest = paragraph(f"{agent} {text}".strip(), lead=[(stamp, "dim"), mark, " "])
        words = first[-1][0]
        if agent and words.startswith(agent):
            first[-1:] = [who(agent), words.removeprefix(agent)]
        return [first, *rest, *(line for detail in details for line in paragraph(detail, "dim", [margin + "  "]))]


def _opening(event: e.RunStarted) -> list[Line]:
    lines: list[Line] = [[(f"Run {event.run}", "bold"), (f" on {event.branch}", "dim")]]
    if event.request:
        lines += paragraph(headline(event.request, 200))
    # Settings and prompts are read from the checkout, so they count uncommitted too.
    own = Path(PROMPTS_FOLDER).parts[0]
    if unseen := [path for path in event.uncommitted if path.partition("/")[0] not in (SETTINGS_FILE, own)]:
        lines += paragraph(f"Agents will not see your uncommitted files: {some(unseen)}", "yellow")
    return [*lines, []]


def _told(event: e.Event) -> Told | None:
    event = event.but(task=task_name(event.task))
    return _of_tasks(event) or _of_judging(event) or _of_control(event)


def _of_tasks(event: e.Event) -> Told | None:
    match event:
        case e.AgentStatus(status="working") if event.step in LEAD_STEPS:
            about = f" about {event.task}" if event.step == "decide" and event.task else ""
            return ASIDE, event.agent, LEAD_STEPS[event.step] + about, []
        case e.TeamSelected() if event.picks:
            picks = event.picks[:_ISSUES]
            shown = [f"{p.agent}: {headline(p.task)}" + (f" ({headline(p.why)})" if p.why else "") for p in picks]
            if more := len(event.picks) - len(picks):
                shown.append(f"and {more:,} more")
            return ASIDE, event.agent, ("assigned" if event.agent else "who does what") + _because(event.why), shown
        case e.TeamChat(kind="status") if event.agent != "user":
            return ASIDE, event.agent, ("says: " if event.agent else "") + clip(event.text.strip(), 4000), []
        case e.NoteLeft():
            return ALERT, event.agent, f"notes: {clip(event.text, 2000)}", []
        case e.PullRequestRevised():
            return ASIDE, "", f"the pull request brings {_news(event)}", []
        case e.PullRequestPushed(answers=answers) if answers:
            return GOOD, "", f"pushed, and answered {count(answers, 'comment')}", []
        case e.TaskBlocked():
            return ASKS, "", f"{event.task} is blocked until you answer, with `callboard say --run {event.run}`", []
        case e.TaskStarted():
            return BEGUN, event.agent, f"started {event.task}: {event.title}", []
        case e.TaskDone(state="dispensed"):
            return ASIDE, "", f"{event.task} is dropped{_because(event.summary)}", []
        case e.TaskDone(state="unchanged"):
            return ASIDE, event.agent, f"finished {event.task} without changing a file{_because(event.summary)}", []
        case e.TaskDone():
            return GOOD, event.agent, f"finished {event.task}{_because(event.summary)}", []
        case e.TaskFailed():
            return BAD, event.agent, f"failed {event.task}{_because(event.reason, 400)}", []
        case e.TaskRetrying(until=float(until)):
            return AGAIN, event.agent, f"waits until {time_of_day(until)}{_because(event.reason)}", []
        case e.TaskRetrying(cause="check" | "review"):
            return AGAIN, event.agent, f"is fixing {event.task} after the {event.cause}", []
        case e.TaskRetrying(cause="user"):
            return AGAIN, event.agent, f"takes up {event.task} again, as you asked", []
        case e.TaskRetrying(cause="conflict"):
            said = [line for line in event.reason.split("\n") if line.lower().startswith("conflict")]
            return AGAIN, event.agent, f"is resolving a conflict in {event.task}", said[:_ISSUES]
        case e.TaskRetrying():
            return AGAIN, event.agent, f"tries {event.task or 'it'} again{_because(event.reason or event.cause)}", []
        case _:
            return None


def _news(event: e.PullRequestRevised) -> str:
    parts = {
        count(event.commits, "new commit"): event.commits,
        count(event.comments, "comment"): event.comments,
        f"failed CI ({some(event.failures)})": event.failures,
        f"conflicts with its base in {some(event.conflicts)}": event.conflicts,
    }
    return ", ".join(text for text, present in parts.items() if present)


def _of_judging(event: e.Event) -> Told | None:
    match event:
        case e.CheckFinished() if event.command and not _is_routine(event):
            where = _CHECKED.get(event.scope) or f"on {event.task}"
            if event.passed:
                took = f" ({duration(event.seconds)})" if event.seconds >= 1 else ""
                but = f", but for the excused {some(event.excused, 3)}" if event.excused else ""
                return GOOD, "", f"check passed {where}{took}{but}", [f"flaky: {name}" for name in event.flaky[:3]]
            what = "set-up" if event.cause == "setup" else "check"
            return BAD, "", f"{what} failed {where}: {headline(event.command)}", _gist(event.output)
        case e.GateVerdict():
            issues = [f"{n}. {headline(issue, 300)}" for n, issue in enumerate(event.issues[:_ISSUES], 1)]
            if event.passed:
                return GOOD, "", f"{event.gate} passed {event.task}", []
            return BAD, "", f"{event.gate} failed {event.task}", issues
        case _:
            return None


def _is_routine(check: e.CheckFinished) -> bool:
    """A pass in the merge queue is told only if the user has had to wait for it."""
    return check.passed and check.scope == "queue" and check.seconds < 1


def _of_control(event: e.Event) -> Told | None:
    match event:
        case e.ApprovalNeeded(action="parallelize"):
            how = f"Work goes on at the cap meanwhile. To allow more: callboard approve {event.id}"
            return ASKS, "", f"{event.action} needs your approval{_because(event.summary)}", [how]
        case e.ApprovalNeeded():
            return ASKS, "", f"{event.action} needs your approval ({event.id}){_because(event.summary)}", []
        case e.ApprovalDecided(action="permission", approved=False):
            return BAD, "", f"permission denied ({event.by}){_because(event.summary)}", []
        case e.ApprovalDecided():
            verb = "approved" if event.approved else "denied"
            return GOOD if event.approved else BAD, "", f"{event.action} {verb} ({event.by})", []
        case e.LimitReached():
            return ALERT, "", f"{event.limit} reached{_because(event.detail)}", []
        case e.SandboxMissing():
            return ALERT, "", str(NoSandbox(event.why)), []
        case e.ActorRestarted():
            return AGAIN, "", f"{event.actor} was restarted{_because(event.reason)}", []
        case e.NodeLost():
            return ALERT, "", f"node {event.node} was lost; its work moves on", []
        case _:
            return None


def _gist(output: str) -> list[str]:
    """The last lines that speak of failure, and else the last of all: a suite may end in a coverage table."""
    explained = explanations_in(printable(output))
    lines = [line for line in printable(output).split("\n") if any(map(str.isalnum, line)) and line not in explained]
    ranked = sorted(range(len(lines)), key=lambda n: bool(_FAILURE.search(lines[n])) and lines[n][:3] != "ok ")
    room = min(width, WIDEST) - _MARGIN if (width := columns()) else 200
    return [*(headline(lines[n], room) for n in sorted(ranked[-_OUTPUT_LINES:])), *explained]


def _because(text: str, limit: int = 200) -> str:
    return f": {headline(' '.join(text.split()), limit)}" if text.strip() else ""


def event_line(event: e.Event, with_run: bool) -> Line:
    """Any event with all that it holds, on one line."""
    fields = event.model_dump(exclude={"seq", "time", "type"} | (set() if with_run else {"run"}))
    said = " ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in fields.items() if v not in ("", (), None))
    return [(f"{event.seq:>5} {time_of_day(event.time)} ", "dim"), (f"{event.type:<20} ", "bold"), said]
