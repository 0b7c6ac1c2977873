"""Ends the wait of a run whose jobs only the user can free. One that waits for a node or a provider stays."""

from ...bus.causes import Cause
from ...bus.jobs import LOCAL_NODE, Job, Turn
from ...bus.messages import BudgetSpent, Stuck
from ..state import run_address
from . import budgets
from .state import Supervisor

STALL_TICKS = 2
ORPHAN_TICKS = 6


def notice(supervisor: Supervisor) -> None:
    at_work = {record.run for record in supervisor.leases.values()}
    for run in supervisor.live_runs():
        stall = None if run in at_work else _stall(supervisor, run)
        if stall is None:
            supervisor.stalls.pop(run, None)
            continue
        ticks, stuck = stall
        supervisor.stalls[run] = supervisor.stalls.get(run, 0) + 1
        if supervisor.stalls[run] > ticks:
            del supervisor.stalls[run]
            supervisor.send(run_address(run), stuck)


def _stall(supervisor: Supervisor, run: str) -> tuple[int, Stuck | BudgetSpent] | None:
    """If every job that the run wants started is held back: how long to bear that, and what to tell the run."""
    account = supervisor.accounts[run]
    jobs = [job for job in supervisor.jobs.values() if job.run == run]
    causes = [_held_back(supervisor, job) for job in jobs if account.wants(job)]
    return causes[0] if causes and all(causes) else None


def _held_back(supervisor: Supervisor, job: Job) -> tuple[int, Stuck | BudgetSpent] | None:
    if supervisor.tried(job.id).paused:
        return STALL_TICKS, Stuck(cause=Cause(kind="agent_stopped", agent=job.agent, task=job.task))
    if isinstance(job, Turn) and (budget := budgets.spent_budget(supervisor, job)):
        return STALL_TICKS, BudgetSpent(budget=budget, spent=budgets.used(supervisor, job.run, budget), stalled=True)
    lacks = list(supervisor.nodes) == [LOCAL_NODE] or supervisor.config[job.run].settings.copy_to_nodes
    if lacks and job.run not in supervisor.grants:
        return ORPHAN_TICKS, Stuck(cause=Cause(kind="interrupted"))
    return None
