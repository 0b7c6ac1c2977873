"""The supervisor's answer to each message."""

from ...bus import events
from ...bus.jobs import (
    LOCAL_NODE,
    AskPermission,
    Check,
    Expel,
    Finished,
    Heartbeat,
    Progress,
    Spent,
    Stock,
    Turn,
    Vacate,
)
from ...bus.messages import Ahead, Close, Crashed, Decided, Grant, Halt, Halted, Interrupt, Open, Stuck, Tick, Withdraw
from ...bus.model import Message
from ..state import Unexpected, node_address, run_address
from . import budgets, leasing, nodes
from .state import Account, Supervisor


def rule(boss: Supervisor, message: Message) -> None:
    match message:
        case Turn() | Check():
            leasing.accept(boss, message)
        case Progress() | Spent() | AskPermission():
            return nodes.report(boss, message)
        case Finished():
            nodes.report(boss, message)
        case Heartbeat():
            nodes.heartbeat(boss, message)
        case Expel():
            for name in [name for name in boss.nodes if name.startswith(f"{message.key}/")]:
                nodes.lose(boss, name)
        case Tick():
            nodes.count_silence(boss)
            leasing.notice_stalls(boss)
        case Grant():
            boss.grants[message.run] = message
        case Open():
            _open(boss, message)
        case Halt():
            _halt(boss, message)
        case Interrupt():
            _interrupt(boss, message)
        case Withdraw():
            _withdraw(boss, message.job)
        case Close():
            _close(boss, message.run)
        case Stock():
            boss.stock = message
        case Ahead():
            _ahead(boss, message.turn)
        case Decided():
            nodes.answer_permission(boss, message)
        case Crashed():
            _crashed(boss, message)
        case _:
            raise Unexpected(message)
    leasing.dispatch(boss)
    if (stock := boss.stock) and LOCAL_NODE in boss.heard and (grant := boss.grants.get(stock.run)):
        boss.stock = None
        boss.send(node_address(LOCAL_NODE), stock.but(env=grant.env))
    return None


def _open(boss: Supervisor, opened: Open) -> None:
    before = boss.accounts.get(opened.run)
    account = Account(
        budgets=opened.budgets, width=opened.width, turns=opened.turns, spent=before.spent if before else opened.spent
    )
    if before and not opened.resumed:  # new terms alone do not lift a halt
        account = account.but(live=before.live, halting=before.halting, reported=before.reported)
    boss.accounts[opened.run], boss.terms[opened.run] = account, opened.terms
    for id, tries in list(boss.tries.items()):
        if opened.resumed and boss.jobs[id].run == opened.run:
            boss.tries[id] = tries.but(paused=False, losses=0, not_before=0.0)


def _halt(boss: Supervisor, halt: Halt) -> None:
    if halt.run not in boss.accounts:
        return boss.send(run_address(halt.run), Halted(token=halt.token))
    boss.accounts[halt.run] = boss.accounts[halt.run].but(live=False, halting=halt.token)
    for held in list(boss.leases.values()):
        if held.run == halt.run and not halt.drain:
            leasing.cancel(boss, held)
    return None


def _interrupt(boss: Supervisor, interrupt: Interrupt) -> None:
    for job in boss.jobs.values():
        if (job.run, job.agent) == (interrupt.run, interrupt.agent):
            boss.tries[job.id] = boss.tried(job.id).but(paused=True)
            _cancel_job(boss, job.id)


def _withdraw(boss: Supervisor, job: str) -> None:
    if _cancel_job(boss, job):
        boss.tries[job] = boss.tried(job).but(withdrawn=True)
    else:
        boss.forget(job)


def _cancel_job(boss: Supervisor, job: str) -> bool:
    held = next((held for held in boss.leases.values() if held.job == job), None)
    if held:
        leasing.cancel(boss, held)
    return held is not None


def _close(boss: Supervisor, run: str) -> None:
    if any(job.run == run for job in boss.jobs.values()):
        return
    boss.accounts.pop(run, None)
    boss.terms.pop(run, None)
    boss.homes = {key: node for key, node in boss.homes.items() if run not in key.split("/")[:2]}
    for node in boss.nodes:
        boss.send(node_address(node), Vacate(run=run, for_good=True))


def _ahead(boss: Supervisor, turn: Turn) -> None:
    account = boss.accounts.get(turn.run)
    if account and account.live and (node := leasing.place(boss, turn)):
        # Half, so that the process still fits the turn's share when others have reserved theirs meanwhile.
        ahead = leasing.lease_for(boss, "", turn, node).but(ahead=True, budget_usd=budgets.share(boss, turn) / 2)
        boss.send(node_address(node), ahead)


def _crashed(boss: Supervisor, crashed: Crashed) -> None:
    kind, _, rest = crashed.actor.partition("/")
    runs = [rest.partition("/")[0]] if kind in ("run", "lead", "gate") else boss.live_runs()
    for run in runs or [""]:
        boss.emit(events.ActorRestarted(run=run, actor=crashed.actor, reason=crashed.reason))
    if crashed.actor == node_address(LOCAL_NODE):
        nodes.lose(boss, LOCAL_NODE)
    for run in runs if crashed.given_up else ():
        reason = (
            f"Callboard's {crashed.actor} keeps crashing: {crashed.reason}. All work is kept. "
            "Please report this with the hub's log, and try `callboard resume` in a few seconds."
        )
        boss.send(run_address(run), Stuck(reason=reason))
