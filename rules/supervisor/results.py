"""What follows when a lease ends."""

from ...bus import events
from ...bus.jobs import Check, Done, Job, Result, Turn
from ...bus.messages import Expire, Stuck
from ...bus.work import Fault, Usage
from ..state import APPROVALS, run_address
from . import budgets, policy
from .leasing import announce, remember_pass
from .state import Held, Supervisor, Tries


def settle(boss: Supervisor, held: Held, result: Result) -> None:
    del boss.leases[held.id]
    if held.actions:
        boss.send(APPROVALS, Expire(run=held.run, only=held.actions))
    job, tries = boss.jobs[held.job], boss.tried(held.job)
    if isinstance(job, Turn):
        usage = result.usage or held.usage
        if usage and not (result.fault and usage == Usage()):  # a turn that broke off counts only what it reported
            budgets.charge(
                boss, job, budgets.beyond(usage, tries.booked) if result.recovered and tries.booked else usage
            )
        put_off = result.fault in ("cancelled", "rate_limit", "share")
        announce(boss, job, held, "idle" if put_off else "error" if result.fault else "done")
    if tries.withdrawn:
        boss.forget(job.id)
    elif result.fault:
        _failed(boss, job, tries.but(booked=None if result.usage else held.usage or tries.booked), result.fault, result)
    else:
        if isinstance(job, Check) and result.check:
            remember_pass(boss, job, result.check, held.check)
            if result.check.cause == "overtime":
                _limit(boss, job, "turn_timeout", "The check ran out of time.")
        _done(boss, job, result)


def _done(boss: Supervisor, job: Job, result: Result) -> None:
    boss.forget(job.id)
    boss.send(job.reply_to, Done(job=job.id, task=job.task, result=result))


def _failed(boss: Supervisor, job: Job, tries: Tries, fault: Fault, result: Result) -> None:
    if result.change:  # so that the next try finds these files, on any node
        boss.jobs[job.id] = job.but(commit=result.change.commit)
    if isinstance(job, Turn) and fault in ("silence", "overtime"):
        _limit(boss, job, policy.silence_limit(job) if fault == "silence" else "turn_timeout", result.text)
    # A turn that never began has nothing to be told, and may yet find its answer on the node's disk.
    began = result.usage is not None
    tries = tries.but(attempt=tries.attempt + began, error=result.text if began or fault == "lost" else tries.error)
    match policy.POLICY[fault]:
        case "retry":
            if tries.failures >= boss.terms[job.run].settings.limits.max_retries:
                _limit(boss, job, "max_retries", result.text)
                return _done(boss, job, result)
            pause = policy.SERVER_ERROR_SECONDS * 2**tries.failures if fault == "server" else 0
            tries = tries.but(failures=tries.failures + 1, not_before=boss.now + pause if pause else 0.0)
            _retrying(boss, job, fault, result.text)
        case "move":
            if tries.losses >= policy.MOST_LOSSES:
                return _done(boss, job, result.but(text=f"Its node was lost {tries.losses + 1} times."))
            tries = tries.but(losses=tries.losses + 1)
            _retrying(boss, job, fault, result.text)
        case "wait":
            tries = tries.but(not_before=max(result.retry_at or boss.now + policy.RATE_LIMIT_SECONDS, boss.now + 1))
            _retrying(boss, job, fault, result.text, tries.not_before)
        case "halt":
            boss.accounts[job.run] = boss.accounts[job.run].but(live=False)
            reason = f"{job.agent} cannot work: {result.text.strip()}\nOnce that is mended, run `callboard resume`."
            boss.send(run_address(job.run), Stuck(reason=reason, drain=True))
            if result.unbegun and not (tries.attempt or tries.losses):  # its run may start it from a mended commit
                return _done(boss, job, result)
        case "again":
            pass
    boss.tries[job.id] = tries
    return None


def _limit(boss: Supervisor, job: Job, limit: str, detail: str) -> None:
    boss.emit(events.LimitReached(run=job.run, agent=job.agent, task=job.task, limit=limit, detail=detail))


def _retrying(boss: Supervisor, job: Job, cause: str, reason: str, until: float | None = None) -> None:
    boss.emit(events.TaskRetrying(run=job.run, agent=job.agent, task=job.task, cause=cause, reason=reason, until=until))
