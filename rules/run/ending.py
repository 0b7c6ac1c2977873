"""How a run comes to rest, and how it is set going again."""

from ...bus import events
from ...bus.causes import Cause
from ...bus.messages import Claim, Close, Expire, Halted, Retry, RunEnded, Settled, Unclaim, Wake
from ...bus.pull_requests import PostAnswers
from ...bus.work import ActionType
from ..lead import lead_address
from ..state import APPROVALS, BACKLOG, QUEUE, REPOSITORY, ROUTER, SUPERVISOR
from .budgets import open_account
from .causes import FINISHED, describe, outcome_of
from .holding import set_reminders
from .offers import offers
from .standing import is_unchecked, unfinished
from .state import Run
from .tables import Goal
from .task import AT_WORK

ABOUT_THE_WORK: tuple[ActionType, ...] = ("plan", "accept", "protected_change")
"""These are withdrawn when they no longer matter, and so outlast any ending."""
ABOUT_LIMITS: tuple[ActionType, ...] = ("parallelize", "raise_budget")


def halted(run: Run, message: Halted) -> None:
    if run.life != "halting" or not run.ending or run.ending.token != message.token:
        return
    run.happen("halted")
    outcome = outcome_of(run.ending.cause)
    goes_on = outcome in ("waiting", "stopped") or (outcome != "failed" and bool(unfinished(run)))
    keep = (*ABOUT_THE_WORK, *ABOUT_LIMITS) if goes_on else ABOUT_THE_WORK
    for action in list(run.actions.values()):
        if action.state == "pending" and action.type not in keep:
            run.actions[action.id] = action.but(state="expired")
    run.send(APPROVALS, Expire(run=run.id, keep=keep, token=message.token))


def settled(run: Run, message: Settled) -> None:
    if run.life != "settling" or not run.ending or run.ending.token != message.token:
        return
    run.happen("settled")
    run.seconds += run.now - run.since
    cause = run.ending.cause
    outcome = outcome_of(cause)
    if run.config.hires:
        run.send(ROUTER, Unclaim(run=run.id))
        for task in [each for each in run.tasks.values() if each.role in run.config.hires]:
            run.put(task.but(claimed=False, queued=False))
    if outcome not in ("waiting", "stopped"):
        run.send(SUPERVISOR, Close(run=run.id))
    if cause.kind in FINISHED:
        run.send(QUEUE, Close(run=run.id))
    finished = events.RunFinished(
        outcome=outcome,
        cause=cause,
        reason=describe(cause),
        offers=offers(run, cause),
        summary=run.summary,
        cost_usd=run.spent().total_usd,
        unchecked=is_unchecked(run) and outcome in ("landed", "ready"),
    )
    if run.pull_request and run.pull_request.owed and (outcome == "failed" or cause.kind == "task_blocked"):
        run.send(REPOSITORY, PostAnswers(run=run.id))
    run.emit(finished)
    _tell_backlog(run, cause)


def restate(run: Run, cause: Cause) -> None:
    """A run that has ended stands differently now, after a decision, an undo, or the move of its work."""
    assert run.ending
    if cause != run.ending.cause:
        run.ending = run.ending.but(cause=cause)
        if run.life == "ended":
            run.emit(events.RunChanged(outcome=outcome_of(cause), cause=cause, reason=describe(cause)))
            _tell_backlog(run, cause)


def _tell_backlog(run: Run, cause: Cause) -> None:
    if run.from_backlog:
        run.send(BACKLOG, RunEnded(run=run.id, outcome=outcome_of(cause), reason=describe(cause), spend=run.spent()))


def revive(run: Run, goal: Goal, afresh: bool = False) -> None:
    """Whatever had stopped the run says so again if it still holds. With `afresh`, leads count their rounds anew."""
    if run.life == "ended":
        run.since = run.now
    run.happen("resume")
    run.ending = None
    run.stopped = {}
    run.goal = goal
    set_reminders(run)
    if run.permits.turns:
        for task in run.tasks.values():
            if task.role in run.config.hires and task.state in AT_WORK and not task.claimed:
                run.send(ROUTER, Claim(run=run.id, task=task.id, agent=task.role))
        for area in run.areas:
            run.send(lead_address(run.id, area), Wake(limits=run.limits, afresh=afresh))
    open_account(run, resumed=True)
    branch = run.branch
    run.send(QUEUE, Retry(run=run.id, settings=run.settings, base=branch.base, tip=branch.tip, branch=run.destination))
