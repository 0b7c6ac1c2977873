"""Which job starts now, and on which node."""

from collections import Counter
from typing import Literal

from ...bus import events
from ...bus.jobs import LOCAL_NODE, Cancel, Check, Done, Job, Lease, Result, Turn, Vacate
from ...bus.messages import BudgetSpent, Halted, Stuck
from ...bus.work import CheckResult, Terms
from ...config import BUILT_IN_BACKENDS
from ...text import headline
from ..roster import backend_name
from ..state import node_address, run_address
from . import budgets
from .state import Held, Node, Supervisor

MOST_PASSES = 256
STALL_TICKS = 2
ORPHAN_TICKS = 6


def dispatch(boss: Supervisor) -> None:
    leased = {held.job for held in boss.leases.values()}
    seats = {held.seat for held in boss.leases.values()}
    for job in [job for job in boss.jobs.values() if job.id not in leased and job.seat not in seats]:
        if job.seat not in seats and _may_start(boss, job) and (node := place(boss, job)):
            seats.add(job.seat)
            _lease(boss, job, node)
    for run, account in list(boss.accounts.items()):
        if account.halting and not any(held.run == run for held in boss.leases.values()):
            boss.accounts[run] = account.but(halting="")
            boss.send(run_address(run), Halted(token=account.halting))
            for node in boss.heard:
                boss.send(node_address(node), Vacate(run=run))


def _may_start(boss: Supervisor, job: Job) -> bool:
    account, tries = boss.accounts.get(job.run), boss.tried(job.id)
    if not account or not account.live or tries.paused or tries.not_before > boss.now:
        return False
    if isinstance(job, Check):
        return True
    budget = budgets.spent_budget(account, job.area)
    if budget and account.turns and budget not in account.reported:
        boss.accounts[job.run] = account.but(reported=(*account.reported, budget))
        boss.send(run_address(job.run), BudgetSpent(budget=budget, spent=budgets.used(account, budget)))
    return account.turns and not budget


def place(boss: Supervisor, job: Job) -> str | None:
    """A turn waits for the node that holds its conversation. Anything else goes where most room is."""
    load = Counter(held.node for held in boss.leases.values())
    able = {name: node for name, node in boss.nodes.items() if _can_run(boss, name, node, job)}
    free = {name: node.slots for name, node in able.items() if name in boss.heard and _has_room(node, load[name])}
    home = boss.homes.get(job.conversation)
    if home in free:
        return home
    if home in able and isinstance(job, Turn):
        return None
    return min(free, key=lambda name: load[name] / (free[name] or boss.accounts[job.run].width), default=None)


def _has_room(node: Node, load: int) -> bool:
    return node.slots is None or load < node.slots


def _can_run(boss: Supervisor, name: str, node: Node, job: Job) -> bool:
    terms = boss.terms[job.run]
    if name == LOCAL_NODE:
        return job.run in boss.grants
    if node.slots == 0 or (terms.settings.copy_to_nodes and job.run not in boss.grants):
        return False
    if isinstance(job, Check):
        return True
    backend = backend_name(terms, job.agent, job.role)
    if backend is None:
        return bool(node.backends)
    own = terms.settings.backends.get(backend)
    kind = (own.kind if own else None) or backend
    return (
        bool(own and (own.command or own.acp or own.program)) or kind not in BUILT_IN_BACKENDS or kind in node.backends
    )


def _lease(boss: Supervisor, job: Job, node: str) -> None:
    held = Held(id=boss.next_id(), job=job.id, run=job.run, node=node, seat=job.seat)
    held = held.but(check=boss.terms[job.run].settings.check)
    if isinstance(job, Turn):
        held = held.but(area=job.area, share=budgets.share(boss, job))
        announce(boss, job, held, "working")
    boss.leases[held.id] = held
    boss.stalls.pop(job.run, None)
    if len(boss.nodes) > 1 or node != LOCAL_NODE:
        boss.homes.setdefault(job.conversation, node)
        if isinstance(job, Turn):
            boss.homes[job.conversation] = node
    send_lease(boss, held)


def send_lease(boss: Supervisor, held: Held) -> None:
    tries = boss.tried(held.job)
    lease = lease_for(boss, held.id, boss.jobs[held.job], held.node)
    boss.send(node_address(held.node), lease.but(attempt=tries.attempt, error=tries.error, budget_usd=held.share))


def lease_for(boss: Supervisor, id: str, job: Job, node: str) -> Lease:
    terms, grant = boss.terms[job.run], boss.grants.get(job.run)
    local = node == LOCAL_NODE
    return Lease(
        id=id,
        job=job,
        terms=terms.but(roles=()),
        env=grant.env if grant and local else None,
        copies=grant.copies if grant and (local or terms.settings.copy_to_nodes) else {},
    )


def announce(boss: Supervisor, turn: Turn, held: Held, status: Literal["idle", "working", "done", "error"]) -> None:
    about = {"run": turn.run, "agent": turn.agent, "task": turn.task, "step": turn.step, "area": turn.area}
    news: list[events.Event] = [
        events.AgentStatus.model_validate(about | {"status": status, "turn": held.id, "node": held.node})
    ]
    if turn.writes and turn.brief.task:  # the task itself is the activity that every backend has
        state = "started" if status == "working" else "completed"
        activity = events.AgentActivity(intent=headline(turn.brief.task.task), state=state)
        news.append(activity.but(run=turn.run, agent=turn.agent, task=turn.task))
    for event in news if status == "working" else reversed(news):
        boss.emit(event)


def cancel(boss: Supervisor, held: Held) -> None:
    boss.leases[held.id] = held.but(cancelled=True)
    boss.send(node_address(held.node), Cancel(lease=held.id))


def accept(boss: Supervisor, job: Job) -> None:
    terms = boss.terms.get(job.run)
    known = terms and isinstance(job, Check) and boss.passes.get(_pass_key(terms, job.tree, terms.settings.check))
    if known:
        boss.send(job.reply_to, Done(job=job.id, task=job.task, result=Result(check=known)))
    else:
        boss.jobs[job.id] = job


def remember_pass(boss: Supervisor, job: Check, check: CheckResult, asked: str | None) -> None:
    """A failure is never remembered. `asked` is the check in the lease, which is None when it was detected."""
    if check.passed and job.tree:
        for command in {asked, check.command}:
            boss.passes[_pass_key(boss.terms[job.run], job.tree, command)] = check.but(output="", seconds=0.0)
        while len(boss.passes) > MOST_PASSES:
            del boss.passes[next(iter(boss.passes))]


def _pass_key(terms: Terms, tree: str, check: str | None) -> str:
    return repr((tree, check, terms.settings.setup))


def notice_stalls(boss: Supervisor) -> None:
    """Ends the wait of a run whose jobs only the user can free. One that waits for a node or a provider stays."""
    for run in boss.live_runs():
        jobs = [job for job in boss.jobs.values() if job.run == run]
        causes = [cause for job in jobs if (cause := _held_back(boss, job))]
        if not jobs or len(causes) < len(jobs) or any(held.run == run for held in boss.leases.values()):
            boss.stalls.pop(run, None)
            continue
        boss.stalls[run] = boss.stalls.get(run, 0) + 1
        ticks, stuck = causes[0]
        if boss.stalls[run] > ticks:
            del boss.stalls[run]
            boss.send(run_address(run), stuck)


def _held_back(boss: Supervisor, job: Job) -> tuple[int, Stuck | BudgetSpent] | None:
    account = boss.accounts[job.run]
    if boss.tried(job.id).paused:
        return STALL_TICKS, Stuck(outcome="stopped", reason=f"{job.agent} was stopped. `callboard resume` goes on.")
    if isinstance(job, Turn) and not account.turns:
        return STALL_TICKS, Stuck(reason=f"A merge starts no turn, and {job.agent} needs one. Run `callboard resume`.")
    if isinstance(job, Turn) and (budget := budgets.spent_budget(account, job.area)):
        return STALL_TICKS, BudgetSpent(budget=budget, spent=budgets.used(account, budget), stalled=True)
    lacks = list(boss.nodes) == [LOCAL_NODE] or boss.terms[job.run].settings.copy_to_nodes
    if lacks and job.run not in boss.grants:
        return ORPHAN_TICKS, Stuck(outcome="stopped", reason="The run was interrupted. `callboard resume` goes on.")
    return None
