"""The merge queue: one lane for each run, in which candidates are stacked, checked together and merged."""

from dataclasses import dataclass, field
from typing import Literal

from ..bus import events
from ..bus.causes import Cause
from ..bus.checks import CheckResult, Scope
from ..bus.jobs import Check, Done, Result
from ..bus.messages import (
    Advance,
    Advanced,
    Candidate,
    Close,
    Flaked,
    Inherited,
    Land,
    Landed,
    Merged,
    Rebuild,
    Retry,
    Returned,
    Stack,
    Stacked,
    Stuck,
    Submit,
    Withdraw,
)
from ..bus.model import Message, Value
from ..config import Settings
from .state import QUEUE, REPOSITORY, SUPERVISOR, State, Unexpected, run_address

RESTART_SHARE = 0.25
"""A batch's check starts again to take in a newcomer while it has run for less than this share of its time."""


class Lane(Value):
    run: str
    tip: str
    base: str = ""
    branch: str = ""
    waiting: tuple[Candidate, ...] = ()
    """In order. The first `len(stacked)` are the batch."""
    stacked: tuple[Merged, ...] = ()
    stage: Literal["idle", "stacking", "checking", "advancing", "blocked"] = "idle"
    job: str = ""
    singly: int = 0
    """How many candidates go one at a time, since their batch failed."""
    since: float = 0.0
    """When the first check of this batch began."""


@dataclass
class Queue(State):
    lanes: dict[str, Lane] = field(default_factory=dict[str, Lane])
    settings: dict[str, Settings] = field(default_factory=dict[str, Settings])


def check_job(id: str, run: str, reply_to: str, commit: str, tree: str, scope: Scope, base: str, since: str) -> Check:
    """A check of work that no one agent owns."""
    seat = f"{run}/merge-queue"
    return Check(
        id=id,
        run=run,
        reply_to=reply_to,
        agent="merge-queue",
        seat=seat,
        conversation=seat,
        commit=commit,
        tree=tree,
        scope=scope,
        base=base,
        since=since,
    )


def check_of(result: Result) -> CheckResult:
    return result.check or CheckResult(passed=False, output=result.text, cause="setup")


def check_event(scope: Scope, check: CheckResult) -> events.CheckFinished:
    about = {"scope": scope, "output": "" if check.passed else check.output}
    return events.CheckFinished.model_validate(dict(check) | about)


def rule(queue: Queue, message: Message) -> None:
    match message:
        case Rebuild():
            if (lane := queue.lanes.get(message.run)) and lane.stage == "checking":
                queue.send(SUPERVISOR, Withdraw(job=lane.job))
            tip = message.tip or message.base
            queue.lanes[message.run] = Lane(run=message.run, tip=tip, base=message.base, branch=message.branch)
            queue.send(REPOSITORY, Advance(run=message.run, commit=tip))
        case Land():
            queue.send(REPOSITORY, message)
        case Landed():
            queue.send(run_address(message.run), message)
            has_landed = not (message.head or message.url or message.blocked or message.found)
            if has_landed and (lane := queue.lanes.get(message.run)):
                queue.lanes[message.run] = lane.but(base=lane.tip)
        case Close():
            queue.lanes.pop(message.run, None)
            queue.settings.pop(message.run, None)
            queue.send(REPOSITORY, message)
        case Retry() if message.run not in queue.lanes:
            queue.lanes[message.run] = Lane(run=message.run, tip=message.tip, base=message.base, branch=message.branch)
        case Submit() | Retry() | Stacked() | Advanced():
            if lane := queue.lanes.get(message.run):
                _drive(queue, _moved(queue, lane, message))
        case Done():
            for lane in [each for each in queue.lanes.values() if each.job == message.job]:
                _drive(queue, _checked(queue, lane, check_of(message.result)))
        case _:
            raise Unexpected(message)


def _moved(queue: Queue, lane: Lane, message: Submit | Retry | Stacked | Advanced) -> Lane:
    match message:
        case Submit():
            queue.settings[lane.run] = message.settings
            lane = lane.but(waiting=(*lane.waiting, *message.candidates))
            if lane.stage == "checking" and _worth_restarting(lane, queue.now):
                queue.send(SUPERVISOR, Withdraw(job=lane.job))
                return _idle(lane)
            return lane
        case Retry():
            queue.settings[lane.run] = message.settings
            lane = lane.but(branch=message.branch or lane.branch)
            return _idle(lane) if lane.stage == "blocked" else lane
        case Stacked():
            return _stacked(queue, lane, message) if message.id == lane.job else lane
        case Advanced():
            due = lane.stage == "advancing" and message.commit == lane.stacked[-1].commit
            return _advanced(queue, lane, message) if due else lane


def _worth_restarting(lane: Lane, now: float) -> bool:
    seconds = max(candidate.seconds for candidate in lane.waiting)
    return not lane.singly and seconds > 1 and now - lane.since < RESTART_SHARE * seconds


def _drive(queue: Queue, lane: Lane) -> None:
    if lane.stage == "idle" and lane.waiting:
        lane = lane.but(stage="stacking", job=queue.next_id())
        batch = lane.waiting[:1] if lane.singly else lane.waiting
        stack = Stack(
            run=lane.run,
            id=lane.job,
            onto=lane.tip,
            branch=lane.branch,
            candidates=batch,
            settings=queue.settings[lane.run],
        )
        queue.send(REPOSITORY, stack)
    queue.lanes[lane.run] = lane


def _idle(lane: Lane) -> Lane:
    return lane.but(stage="idle", stacked=(), job="")


def _blocked(queue: Queue, lane: Lane, reason: str) -> Lane:
    queue.send(run_address(lane.run), Stuck(cause=Cause(kind="git_blocked", detail=reason), drain=True))
    return lane.but(stage="blocked", job="")


def _stacked(queue: Queue, lane: Lane, stacked: Stacked) -> Lane:
    if stacked.blocked:
        return _blocked(queue, lane, stacked.blocked)
    if not stacked.merged:
        # A problem further up the stack may be the fault of a candidate that then fails, so it waits its turn.
        assert stacked.problem
        return _return(queue, lane, stacked.problem)
    lane = lane.but(stacked=stacked.merged, since=lane.since or queue.now)
    if not any(candidate.check for candidate in lane.waiting[: len(lane.stacked)]):
        return _advance(queue, lane)
    late = len(lane.waiting) > len(lane.stacked) and not stacked.problem
    if late and _worth_restarting(lane, queue.now):
        return _idle(lane)
    lane = lane.but(stage="checking", job=queue.next_id())
    top = stacked.merged[-1]
    queue.send(SUPERVISOR, check_job(lane.job, lane.run, QUEUE, top.commit, top.tree, "queue", lane.base, lane.tip))
    return lane


def _checked(queue: Queue, lane: Lane, check: CheckResult) -> Lane:
    if check.was_run:
        queue.emit(check_event("queue", check).but(run=lane.run))
    if check.flaky:
        queue.send(run_address(lane.run), Flaked(tests=check.flaky))
    if check.passed:
        if check.inherited:
            queue.send(run_address(lane.run), Inherited(task=lane.stacked[-1].task, commands=check.inherited))
        return _advance(queue, lane)
    if len(lane.stacked) > 1:
        return _idle(lane).but(singly=len(lane.stacked))
    only = next(iter(lane.stacked))
    output = f"The work passed the check before, and fails it on top of the work that is merged now.\n{check.output}"
    return _return(
        queue, lane, Returned(task=only.task, cause="check", base=lane.tip, commit=only.commit, output=output)
    )


def _advance(queue: Queue, lane: Lane) -> Lane:
    queue.send(REPOSITORY, Advance(run=lane.run, commit=lane.stacked[-1].commit))
    return lane.but(stage="advancing", job="")


def _advanced(queue: Queue, lane: Lane, advanced: Advanced) -> Lane:
    if advanced.blocked:
        return _blocked(queue, lane, advanced.blocked)
    for merged in lane.stacked:
        queue.send(run_address(lane.run), merged)
    return _next(lane.but(tip=advanced.commit), lane.waiting[len(lane.stacked) :])


def _return(queue: Queue, lane: Lane, returned: Returned) -> Lane:
    queue.send(run_address(lane.run), returned)
    gone = {returned.task}
    for candidate in lane.waiting[1:]:
        if gone.intersection(candidate.needs):
            gone.add(candidate.task)
            queue.send(run_address(lane.run), Returned(task=candidate.task, cause="later"))
    return _next(lane, tuple(candidate for candidate in lane.waiting if candidate.task not in gone))


def _next(lane: Lane, waiting: tuple[Candidate, ...]) -> Lane:
    return _idle(lane).but(waiting=waiting, singly=min(max(lane.singly - 1, 0), len(waiting)), since=0.0)
