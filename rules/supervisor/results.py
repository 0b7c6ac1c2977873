"""What follows when a lease ends."""

from ...bus import events
from ...bus.causes import Cause
from ...bus.jobs import Check, Done, Job, Result, Turn
from ...bus.messages import Expire, Stuck
from ...bus.work import Fault, Usage
from ..state import APPROVALS, run_address
from . import budgets, policy
from .leasing import announce
from .passes import remember_pass
from .state import LeaseRecord, Supervisor, Tries


def settle(supervisor: Supervisor, record: LeaseRecord, result: Result) -> None:
    del supervisor.leases[record.id]
    if record.actions:
        supervisor.send(APPROVALS, Expire(run=record.run, only=record.actions))
    job, tries = supervisor.jobs[record.job], supervisor.tried(record.job)
    if isinstance(job, Turn):
        usage = result.usage or record.usage
        if usage and not (result.fault and usage == Usage()):  # a turn that broke off counts only what it reported
            budgets.charge(
                supervisor, job, budgets.beyond(usage, tries.booked) if result.recovered and tries.booked else usage
            )
        put_off = result.fault in ("cancelled", "rate_limit", "share")
        announce(supervisor, job, record, "idle" if put_off else "error" if result.fault else "done")
    if tries.withdrawn:
        supervisor.forget(job.id)
    elif result.fault:
        _failed(
            supervisor,
            job,
            tries.but(booked=None if result.usage else record.usage or tries.booked),
            result.fault,
            result,
        )
    else:
        if isinstance(job, Check) and result.check:
            remember_pass(supervisor, job, result.check, record.check)
            if result.check.cause == "overtime":
                _limit(supervisor, job, "turn_timeout", "The check ran out of time.")
        _done(supervisor, job, result)


def _done(supervisor: Supervisor, job: Job, result: Result) -> None:
    supervisor.forget(job.id)
    supervisor.send(job.reply_to, Done(job=job.id, task=job.task, result=result))


def _failed(supervisor: Supervisor, job: Job, tries: Tries, fault: Fault, result: Result) -> None:
    if result.change:  # so that the next try finds these files, on any node
        supervisor.jobs[job.id] = job.but(commit=result.change.commit)
    if isinstance(job, Turn) and fault in ("silence", "overtime"):
        _limit(supervisor, job, policy.silence_limit(job) if fault == "silence" else "turn_timeout", result.text)
    # A turn that never began has nothing to be told, and may yet find its answer on the node's disk.
    began = result.usage is not None
    tries = tries.but(attempt=tries.attempt + began, error=result.text if began or fault == "lost" else tries.error)
    match policy.POLICY[fault]:
        case "retry":
            if tries.failures >= supervisor.config[job.run].settings.limits.max_retries:
                _limit(supervisor, job, "max_retries", result.text)
                return _done(supervisor, job, result)
            pause = policy.SERVER_ERROR_SECONDS * 2**tries.failures if fault == "server" else 0
            tries = tries.but(failures=tries.failures + 1, not_before=supervisor.now + pause if pause else 0.0)
            _retrying(supervisor, job, fault, result.text)
        case "move":
            if tries.losses >= policy.MOST_LOSSES:
                return _done(supervisor, job, result.but(text=f"Its node was lost {tries.losses + 1} times."))
            tries = tries.but(losses=tries.losses + 1)
            _retrying(supervisor, job, fault, result.text)
        case "wait":
            tries = tries.but(
                not_before=max(result.retry_at or supervisor.now + policy.RATE_LIMIT_SECONDS, supervisor.now + 1)
            )
            _retrying(supervisor, job, fault, result.text, tries.not_before)
        case "halt":
            supervisor.accounts[job.run] = supervisor.accounts[job.run].but(live=False)
            cause = Cause(kind="agent_cannot_work", agent=job.agent, task=job.task, detail=result.text.strip())
            supervisor.send(run_address(job.run), Stuck(cause=cause, drain=True))
            if result.unbegun and not (tries.attempt or tries.losses):  # its run may start it from a mended commit
                return _done(supervisor, job, result)
        case "again":
            pass
    supervisor.tries[job.id] = tries
    return None


def _limit(supervisor: Supervisor, job: Job, limit: str, detail: str) -> None:
    supervisor.emit(events.LimitReached(run=job.run, agent=job.agent, task=job.task, limit=limit, detail=detail))


def _retrying(supervisor: Supervisor, job: Job, cause: str, reason: str, until: float | None = None) -> None:
    supervisor.emit(
        events.TaskRetrying(run=job.run, agent=job.agent, task=job.task, cause=cause, reason=reason, until=until)
    )
