"""Which job starts now, and on which node."""

from collections import Counter
from typing import Literal

from ...bus import events
from ...bus.jobs import LOCAL_NODE, Cancel, Check, Job, Lease, Result, Turn, Vacate
from ...bus.messages import BudgetSpent, Halted
from ...config import BUILT_IN_BACKENDS
from ...text import headline
from ..state import node_address, run_address
from . import budgets, fallbacks
from .passes import asked_for, known_pass
from .slots import Slots, precedence
from .state import LeaseRecord, Node, Supervisor


def dispatch(supervisor: Supervisor) -> None:
    leased = {record.job for record in supervisor.leases.values()}
    due = [job for job in supervisor.jobs.values() if job.id not in leased and _is_due(supervisor, job)]
    if due:
        _start(supervisor, due)
    for run, account in list(supervisor.accounts.items()):
        if account.halting and not any(record.run == run for record in supervisor.leases.values()):
            supervisor.accounts[run] = account.but(halting="")
            supervisor.send(run_address(run), Halted(token=account.halting))
            for node in supervisor.heard:
                supervisor.send(node_address(node), Vacate(run=run, for_the_plan=account.for_the_plan))


def _is_due(supervisor: Supervisor, job: Job) -> bool:
    account = supervisor.accounts.get(job.run)
    if not account or not account.live or not account.wants(job):
        return False
    tries = supervisor.tried(job.id)
    return not tries.paused and tries.not_before <= supervisor.now


def _start(supervisor: Supervisor, due: list[Job]) -> None:
    seats = {record.seat for record in supervisor.leases.values()}
    slots = Slots(supervisor)
    for job in sorted(due, key=precedence):
        if job.seat in seats or not slots.free_for(job):
            continue
        if isinstance(job, Turn) and not (_within_depth(supervisor, job) and _within_budget(supervisor, job)):
            continue
        if node := place(supervisor, job):
            seats.add(job.seat)
            slots.take(job)
            _lease(supervisor, job, node)


def _within_depth(supervisor: Supervisor, turn: Turn) -> bool:
    """A turn that is too deep goes back to whoever asked for it."""
    most = supervisor.config[turn.run].settings.limits.max_depth
    if turn.depth > most:
        text = f"It is {turn.depth} hops from the team lead, and max_depth is {most}."
        supervisor.limit_reached(turn, "max_depth", text)
        supervisor.answer(turn, Result(fault="depth", text=text))
    return turn.depth <= most


def _within_budget(supervisor: Supervisor, turn: Turn) -> bool:
    """The run hears once of each budget that is spent."""
    account = supervisor.accounts[turn.run]
    budget = budgets.spent_budget(supervisor, turn)
    if budget and budget not in account.reported:
        supervisor.accounts[turn.run] = account.but(reported=(*account.reported, budget))
        spent = budgets.used(supervisor, turn.run, budget)
        supervisor.send(run_address(turn.run), BudgetSpent(budget=budget, spent=spent))
    return budget is None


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
    settings = supervisor.config[job.run].settings
    if name == LOCAL_NODE:
        return job.run in supervisor.grants
    if isinstance(job, Turn) and job.by_hand:
        return False
    if node.slots == 0 or (settings.copy_to_nodes and job.run not in supervisor.grants):
        return False
    if isinstance(job, Check):
        return True
    backend = fallbacks.backend_for(supervisor, job, node)
    if backend is None:
        return False
    own = settings.backends.get(backend)
    if own and (own.command or own.acp or own.program):
        return True
    kind = own.kind if own and own.kind else backend
    return kind not in BUILT_IN_BACKENDS or kind in node.backends


def _lease(supervisor: Supervisor, job: Job, node: str) -> None:
    record = LeaseRecord(id=supervisor.next_id(), job=job.id, run=job.run, node=node, seat=job.seat)
    record = record.but(since=supervisor.now, check=asked_for(supervisor.config[job.run].settings))
    if isinstance(job, Turn):
        backend = fallbacks.backend_for(supervisor, job, supervisor.nodes[node])
        share = None if job.by_hand else budgets.share(supervisor, job)
        record = record.but(area=job.area, share=share, backend=backend)
        _announce_the_task(supervisor, job)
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
    lease = _lease_for(supervisor, record.id, supervisor.jobs[record.job], record.node, record.backend)
    lease = lease.but(attempt=tries.attempt, error=tries.error, readied=tries.readied, budget_usd=record.share)
    supervisor.send(node_address(record.node), lease)


def send_ahead(supervisor: Supervisor, turn: Turn) -> None:
    if _is_due(supervisor, turn) and (node := place(supervisor, turn)):
        lease = _lease_for(supervisor, "", turn, node, fallbacks.backend_for(supervisor, turn, supervisor.nodes[node]))
        # Half, so that the process still fits the turn's share when others have reserved theirs meanwhile.
        supervisor.send(node_address(node), lease.but(ahead=True, budget_usd=budgets.share(supervisor, turn) / 2))


def _lease_for(supervisor: Supervisor, id: str, job: Job, node: str, backend: str | None) -> Lease:
    config = supervisor.config[job.run].but(roles=())
    if isinstance(job, Turn) and backend and backend != fallbacks.own_backend(config, job, supervisor.nodes[node]):
        config = fallbacks.on_backend(config, job, backend)
    grant = supervisor.grants.get(job.run)
    local = node == LOCAL_NODE
    return Lease(
        id=id,
        job=job,
        config=config,
        env=grant.env if grant and local else None,
        copies=grant.copies if grant and (local or config.settings.copy_to_nodes) else {},
    )


def _announce_the_task(supervisor: Supervisor, turn: Turn) -> None:
    """Not before this, since a task's first turn may wait for a slot or a budget, and never be taken."""
    tries = supervisor.tried(turn.id)
    if turn.writes and not turn.last_snapshot and not tries.announced and (task := turn.brief.task):
        supervisor.tries[turn.id] = tries.but(announced=True)
        started = events.TaskStarted(title=task.heading)
        supervisor.emit(started.but(run=turn.run, agent=turn.agent, task=turn.task))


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
    if not record.cancelled:
        supervisor.leases[record.id] = record.but(cancelled=True)
        supervisor.ages[record.id] = 0
    supervisor.send(node_address(record.node), Cancel(lease=record.id))


def accept(supervisor: Supervisor, job: Job) -> None:
    if isinstance(job, Check) and (known := known_pass(supervisor, job)):
        supervisor.answer(job, Result(check=known))
    else:
        supervisor.jobs[job.id] = job
