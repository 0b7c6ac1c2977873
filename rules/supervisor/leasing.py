"""Which job starts now, and on which node."""

from collections import Counter
from typing import Literal

from ...bus import events
from ...bus.causes import Cause
from ...bus.jobs import LOCAL_NODE, Cancel, Check, Done, Job, Lease, Result, Turn, Vacate
from ...bus.messages import BudgetSpent, Halted, Stuck
from ...config import BUILT_IN_BACKENDS
from ...text import headline
from ..routing.roster import backend_name
from ..state import node_address, run_address
from . import budgets
from .passes import known_pass
from .state import LeaseRecord, Node, Supervisor

STALL_TICKS = 2
ORPHAN_TICKS = 6


def dispatch(supervisor: Supervisor) -> None:
    leased = {record.job for record in supervisor.leases.values()}
    seats = {record.seat for record in supervisor.leases.values()}
    for job in [job for job in supervisor.jobs.values() if job.id not in leased and job.seat not in seats]:
        if job.seat not in seats and _may_start(supervisor, job) and (node := place(supervisor, job)):
            seats.add(job.seat)
            _lease(supervisor, job, node)
    for run, account in list(supervisor.accounts.items()):
        if account.halting and not any(record.run == run for record in supervisor.leases.values()):
            supervisor.accounts[run] = account.but(halting="")
            supervisor.send(run_address(run), Halted(token=account.halting))
            for node in supervisor.heard:
                supervisor.send(node_address(node), Vacate(run=run))


def _may_start(supervisor: Supervisor, job: Job) -> bool:
    account, tries = supervisor.accounts.get(job.run), supervisor.tried(job.id)
    if not account or not account.live or tries.paused or tries.not_before > supervisor.now:
        return False
    if isinstance(job, Check):
        return True
    budget = budgets.spent_budget(account, job.area)
    if budget and account.turns and budget not in account.reported:
        supervisor.accounts[job.run] = account.but(reported=(*account.reported, budget))
        supervisor.send(run_address(job.run), BudgetSpent(budget=budget, spent=budgets.used(account, budget)))
    return account.turns and not budget


def place(supervisor: Supervisor, job: Job) -> str | None:
    """A turn waits for the node that holds its conversation. Anything else goes where most room is."""
    load = Counter(record.node for record in supervisor.leases.values())
    able = {name: node for name, node in supervisor.nodes.items() if _can_run(supervisor, name, node, job)}
    free = {name: node.slots for name, node in able.items() if name in supervisor.heard and _has_room(node, load[name])}
    home = supervisor.homes.get(job.conversation)
    if home in free:
        return home
    if home in able and isinstance(job, Turn):
        return None
    return min(free, key=lambda name: load[name] / (free[name] or supervisor.accounts[job.run].width), default=None)


def _has_room(node: Node, load: int) -> bool:
    return node.slots is None or load < node.slots


def _can_run(supervisor: Supervisor, name: str, node: Node, job: Job) -> bool:
    config = supervisor.config[job.run]
    if name == LOCAL_NODE:
        return job.run in supervisor.grants
    if node.slots == 0 or (config.settings.copy_to_nodes and job.run not in supervisor.grants):
        return False
    if isinstance(job, Check):
        return True
    backend = backend_name(config, job.agent, job.role)
    if backend is None:
        return bool(node.backends)
    own = config.settings.backends.get(backend)
    kind = (own.kind if own else None) or backend
    return (
        bool(own and (own.command or own.acp or own.program)) or kind not in BUILT_IN_BACKENDS or kind in node.backends
    )


def _lease(supervisor: Supervisor, job: Job, node: str) -> None:
    record = LeaseRecord(id=supervisor.next_id(), job=job.id, run=job.run, node=node, seat=job.seat)
    record = record.but(check=supervisor.config[job.run].settings.check)
    if isinstance(job, Turn):
        record = record.but(area=job.area, share=budgets.share(supervisor, job))
        announce(supervisor, job, record, "working")
    supervisor.leases[record.id] = record
    supervisor.stalls.pop(job.run, None)
    if len(supervisor.nodes) > 1 or node != LOCAL_NODE:
        supervisor.homes.setdefault(job.conversation, node)
        if isinstance(job, Turn):
            supervisor.homes[job.conversation] = node
    send_lease(supervisor, record)


def send_lease(supervisor: Supervisor, record: LeaseRecord) -> None:
    tries = supervisor.tried(record.job)
    lease = lease_for(supervisor, record.id, supervisor.jobs[record.job], record.node)
    supervisor.send(
        node_address(record.node), lease.but(attempt=tries.attempt, error=tries.error, budget_usd=record.share)
    )


def lease_for(supervisor: Supervisor, id: str, job: Job, node: str) -> Lease:
    config, grant = supervisor.config[job.run], supervisor.grants.get(job.run)
    local = node == LOCAL_NODE
    return Lease(
        id=id,
        job=job,
        config=config.but(roles=()),
        env=grant.env if grant and local else None,
        copies=grant.copies if grant and (local or config.settings.copy_to_nodes) else {},
    )


def announce(
    supervisor: Supervisor, turn: Turn, record: LeaseRecord, status: Literal["idle", "working", "done", "error"]
) -> None:
    about = {"run": turn.run, "agent": turn.agent, "task": turn.task, "step": turn.step, "area": turn.area}
    news: list[events.Event] = [
        events.AgentStatus.model_validate(about | {"status": status, "turn": record.id, "node": record.node})
    ]
    if turn.writes and turn.brief.task:  # the task itself is the activity that every backend has
        state = "started" if status == "working" else "completed"
        activity = events.AgentActivity(intent=headline(turn.brief.task.task), state=state)
        news.append(activity.but(run=turn.run, agent=turn.agent, task=turn.task))
    for event in news if status == "working" else reversed(news):
        supervisor.emit(event)


def cancel(supervisor: Supervisor, record: LeaseRecord) -> None:
    supervisor.leases[record.id] = record.but(cancelled=True)
    supervisor.send(node_address(record.node), Cancel(lease=record.id))


def accept(supervisor: Supervisor, job: Job) -> None:
    if isinstance(job, Check) and (known := known_pass(supervisor, job)):
        supervisor.send(job.reply_to, Done(job=job.id, task=job.task, result=Result(check=known)))
    else:
        supervisor.jobs[job.id] = job


def notice_stalls(supervisor: Supervisor) -> None:
    """Ends the wait of a run whose jobs only the user can free. One that waits for a node or a provider stays."""
    for run in supervisor.live_runs():
        jobs = [job for job in supervisor.jobs.values() if job.run == run]
        causes = [cause for job in jobs if (cause := _held_back(supervisor, job))]
        if not jobs or len(causes) < len(jobs) or any(record.run == run for record in supervisor.leases.values()):
            supervisor.stalls.pop(run, None)
            continue
        supervisor.stalls[run] = supervisor.stalls.get(run, 0) + 1
        ticks, stuck = causes[0]
        if supervisor.stalls[run] > ticks:
            del supervisor.stalls[run]
            supervisor.send(run_address(run), stuck)


def _held_back(supervisor: Supervisor, job: Job) -> tuple[int, Stuck | BudgetSpent] | None:
    account = supervisor.accounts[job.run]
    if supervisor.tried(job.id).paused:
        return STALL_TICKS, Stuck(cause=Cause(kind="agent_stopped", agent=job.agent, task=job.task))
    if isinstance(job, Turn) and not account.turns:
        return STALL_TICKS, Stuck(cause=Cause(kind="merge_needs_turn", agent=job.agent, task=job.task))
    if isinstance(job, Turn) and (budget := budgets.spent_budget(account, job.area)):
        return STALL_TICKS, BudgetSpent(budget=budget, spent=budgets.used(account, budget), stalled=True)
    lacks = list(supervisor.nodes) == [LOCAL_NODE] or supervisor.config[job.run].settings.copy_to_nodes
    if lacks and job.run not in supervisor.grants:
        return ORPHAN_TICKS, Stuck(cause=Cause(kind="interrupted"))
    return None
