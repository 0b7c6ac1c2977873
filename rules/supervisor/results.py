"""What follows when a lease ends."""

from ...bus import events
from ...bus.causes import Cause
from ...bus.jobs import Check, Job, Result, Turn
from ...bus.messages import Expire, Stuck, Timed
from ...bus.timing import Span
from ...bus.work import SOLO_TASK, Fault, Usage
from ..state import APPROVALS, run_address
from . import budgets, fallbacks, policy
from .leasing import announce
from .passes import remember_pass
from .state import LeaseRecord, Supervisor

PUT_OFF: tuple[Fault, ...] = ("cancelled", "readied", "rate_limit", "server", "quota", "share")
"""The faults that are none of the agent's."""


def settle(supervisor: Supervisor, record: LeaseRecord, result: Result) -> None:
    del supervisor.leases[record.id]
    supervisor.ages.pop(record.id, None)
    if record.actions:
        supervisor.send(APPROVALS, Expire(run=record.run, only=record.actions))
    if record.overdue and result.fault == "cancelled":
        result = result.but(fault="overtime", text="It ran far past turn_timeout, and was ended.")
    job = supervisor.jobs[record.job]
    if result.spans:
        _note_time(supervisor, job, result.spans)
        result = result.but(spans=())
    if isinstance(job, Turn):
        _charge(supervisor, job, record, result)
        announce(supervisor, job, record, "idle" if result.fault in PUT_OFF else "error" if result.fault else "done")
    if supervisor.tried(job.id).withdrawn:
        supervisor.forget(job.id)
    elif result.fault:
        _note_failure(supervisor, job, record, result)
        _respond(supervisor, job, record, result.fault, result)
    else:
        if isinstance(job, Check) and result.check:
            remember_pass(supervisor, job, result.check, record.check)
            # A shared check is repeated for each task, and what hangs on the base is told of there.
            is_news = job.scope == "base" or not (job.parts or result.check.as_before)
            if result.check.cause == "overtime" and is_news:
                supervisor.limit_reached(job, "turn_timeout", "The check ran out of time.")
        supervisor.answer(job, result)


def _note_time(supervisor: Supervisor, job: Job, from_now: tuple[Span, ...]) -> None:
    spans = tuple(span.but(start=supervisor.now + span.start) for span in from_now)
    supervisor.send(run_address(job.run), Timed(agent=job.agent, task=job.task, spans=spans))


def _charge(supervisor: Supervisor, turn: Turn, record: LeaseRecord, result: Result) -> None:
    usage = result.usage or record.usage
    booked = supervisor.tried(turn.id).booked
    if usage and not (result.fault and budgets.is_nothing(usage)):  # a turn that broke off counts what it reported
        budgets.charge(supervisor, turn, budgets.beyond(usage, booked) if result.recovered and booked else usage)


def charge_late(supervisor: Supervisor, node: str, lease: str, usage: Usage) -> None:
    """A node that has come back says what a turn had reported when the two were lost."""
    for id, tries in list(supervisor.tries.items()):
        job = supervisor.jobs[id]
        if isinstance(job, Turn) and tries.lost and (tries.lost.node, tries.lost.id) == (node, lease):
            more = budgets.beyond(usage, tries.lost.usage or Usage())
            if not budgets.is_nothing(more):
                budgets.charge(supervisor, job, more)
                supervisor.tries[id] = tries.but(lost=tries.lost.but(usage=usage), booked=usage)


def _note_failure(supervisor: Supervisor, job: Job, record: LeaseRecord, result: Result) -> None:
    if result.change:  # so that the next try finds these files, on any node
        supervisor.jobs[job.id] = job.but(commit=result.change.commit)
    if isinstance(job, Turn) and result.fault == "silence":
        supervisor.limit_reached(job, policy.silence_limit(job), result.text)
    elif result.fault == "overtime":
        supervisor.limit_reached(job, "turn_timeout", result.text)
    tries = supervisor.tried(job.id)
    if result.usage:
        tries = tries.but(attempt=tries.attempt + 1, error=result.text, booked=None)
    else:  # a turn that never began has nothing to be told, and may yet find its answer on the node's disk
        tries = tries.but(booked=record.usage or tries.booked)
    if result.fault == "readied":
        tries = tries.but(readied=True)
    if result.fault == "lost":
        tries = tries.but(error=result.text, lost=record)
    supervisor.tries[job.id] = tries


def _respond(supervisor: Supervisor, job: Job, record: LeaseRecord, fault: Fault, result: Result) -> None:
    tries = supervisor.tried(job.id)
    match policy.POLICY[fault]:
        case "retry" if tries.failures >= supervisor.config[job.run].settings.limits.max_retries:
            supervisor.limit_reached(job, "max_retries", result.text)
            supervisor.answer(job, result)
        case "retry":
            supervisor.tries[job.id] = tries.but(failures=tries.failures + 1)
            _retrying(supervisor, job, fault, result.text)
        case "afresh" if tries.fresh_starts >= policy.MOST_FRESH_STARTS:
            supervisor.answer(job, result)
        case "afresh":
            supervisor.tries[job.id] = tries.but(fresh_starts=tries.fresh_starts + 1)
            _retrying(supervisor, job, fault, result.text)
        case "move" if tries.losses >= policy.MOST_LOSSES:
            supervisor.answer(job, result.but(text=f"Its node was lost {tries.losses + 1} times."))
        case "move":
            supervisor.tries[job.id] = tries.but(losses=tries.losses + 1)
            _retrying(supervisor, job, fault, result.text)
        case "wait":
            _wait(supervisor, job, record, fault, result)
        case "switch":
            _switch_or_halt(supervisor, job, record, result.text)
        case "halt" if result.unbegun and isinstance(job, Turn) and job.on_unmerged:
            supervisor.answer(job, result)
        case "halt":
            _halt(supervisor, job, _about_tasks(job) + result.text.strip() if fault == "setup" else result.text)
            if result.unbegun and not (tries.attempt or tries.losses):  # its run may start it from a mended commit
                supervisor.answer(job, result)
        case "escalate":
            supervisor.answer(job, result)
        case "again":
            pass


def _wait(supervisor: Supervisor, job: Job, record: LeaseRecord, fault: Fault, result: Result) -> None:
    """Pauses are added up, and no clock is compared, so a machine that sleeps uses up none of the bound."""
    limits = supervisor.config[job.run].settings.limits
    tries = supervisor.tried(job.id)
    named = result.retry_at - supervisor.now if result.retry_at else 0.0
    seconds = max(named, policy.pause_after(tries.outage_seconds))
    if seconds > policy.LONGEST_PAUSE_SECONDS:
        tries = tries.but(limited_seconds=tries.limited_seconds + seconds)
        setting = "rate_limit_timeout"
        total = tries.limited_seconds
    else:
        tries = tries.but(outage_seconds=tries.outage_seconds + seconds)
        setting = "outage_timeout"
        total = tries.outage_seconds
    if total > getattr(limits, setting):
        supervisor.limit_reached(job, setting, result.text)
        bound = f"Waiting for it would take more than {getattr(limits, setting):g} seconds ({setting})."
        _switch_or_halt(supervisor, job, record, f"{result.text} {bound}")
    elif fault == "rate_limit" and total > policy.FALLBACK_SECONDS and _fallback(supervisor, record):
        _switch_or_halt(supervisor, job, record, result.text)
    else:
        supervisor.tries[job.id] = tries.but(not_before=supervisor.now + seconds, error=result.text)
        _retrying(supervisor, job, fault, result.text, supervisor.now + seconds)
        _note_time(supervisor, job, (Span(activity="model", start=0, seconds=seconds),))


def _fallback(supervisor: Supervisor, record: LeaseRecord) -> str | None:
    exhausted = supervisor.accounts[record.run].exhausted
    return fallbacks.successor(supervisor.config[record.run].settings, record.backend, exhausted)


def _switch_or_halt(supervisor: Supervisor, job: Job, record: LeaseRecord, reason: str) -> None:
    fallback = _fallback(supervisor, record)
    if record.backend is None or fallback is None:
        _halt(supervisor, job, reason)
        return
    account = supervisor.accounts[job.run]
    if record.backend not in account.exhausted:
        supervisor.accounts[job.run] = account.but(exhausted=(*account.exhausted, record.backend))
    supervisor.tries[job.id] = supervisor.tried(job.id).but(outage_seconds=0.0, limited_seconds=0.0)
    _retrying(supervisor, job, "fallback", f"{fallback} takes over. {reason}")


def _about_tasks(job: Job) -> str:
    """Tasks that share a check share its set-up, so any of them may be the cause."""
    if isinstance(job, Check) and len(job.parts) > 1:
        return "For the tasks " + ", ".join(f'"{part.task}"' for part in job.parts) + ": "
    author = f" of {job.agent}" if isinstance(job, Check) else ""
    return "" if job.task in ("", SOLO_TASK) else f'For the task "{job.task}"{author}: '


def _halt(supervisor: Supervisor, job: Job, reason: str) -> None:
    supervisor.accounts[job.run] = supervisor.accounts[job.run].but(live=False)
    if isinstance(job, Check):
        cause = Cause(kind="cannot_check", task=job.task, detail=reason.strip())
    else:
        cause = Cause(kind="agent_cannot_work", agent=job.agent, task=job.task, detail=reason.strip())
    supervisor.send(run_address(job.run), Stuck(cause=cause, drain=True))


def _retrying(supervisor: Supervisor, job: Job, cause: str, reason: str, until: float | None = None) -> None:
    supervisor.emit(
        events.TaskRetrying(run=job.run, agent=job.agent, task=job.task, cause=cause, reason=reason, until=until)
    )
