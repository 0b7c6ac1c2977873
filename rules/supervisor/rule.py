"""The supervisor's answer to each message."""

from typing import cast

from ...bus import events
from ...bus.causes import Cause
from ...bus.jobs import (
    LOCAL_NODE,
    AskPermission,
    Check,
    Expel,
    Finished,
    Heartbeat,
    Progress,
    SettingUp,
    Spent,
    Stock,
    Turn,
    Vacate,
)
from ...bus.messages import (
    Ahead,
    Close,
    Crashed,
    Decided,
    Downtime,
    Grant,
    Halt,
    Halted,
    HandOver,
    Interrupt,
    Open,
    Stuck,
    Tick,
    Withdraw,
)
from ...bus.model import Message
from ..state import node_address, run_address, unexpected
from . import deadlines, leasing, nodes, stalls
from .state import Account, GroupAccount, Supervisor

FromRuns = Turn | Check | Grant | Open | Halt | Interrupt | HandOver | Withdraw | Close | Stock | Ahead
FromNodes = Progress | SettingUp | Spent | AskPermission | Finished | Heartbeat
Inbound = FromRuns | FromNodes | Expel | Tick | Downtime | Decided | Crashed


def rule(supervisor: Supervisor, message: Message) -> None:
    _handle(supervisor, cast(Inbound, message))
    if isinstance(message, Progress | Spent | AskPermission):  # the most frequent, and they let nothing start
        return
    leasing.dispatch(supervisor)
    if (stock := supervisor.stock) and LOCAL_NODE in supervisor.heard and (grant := supervisor.grants.get(stock.run)):
        supervisor.stock = None
        supervisor.send(node_address(LOCAL_NODE), stock.but(env=grant.env))


def _handle(supervisor: Supervisor, message: Inbound) -> None:
    match message:
        case Progress() | SettingUp() | Spent() | AskPermission() | Finished():
            nodes.report(supervisor, message)
        case Turn() | Check():
            leasing.accept(supervisor, message)
        case Heartbeat():
            nodes.heartbeat(supervisor, message)
        case Expel():
            for name in [name for name in supervisor.nodes if name.startswith(f"{message.key}/")]:
                nodes.lose(supervisor, name)
        case Tick():
            nodes.count_silence(supervisor)
            deadlines.count_down(supervisor)
            stalls.notice(supervisor)
        case Downtime():
            _leave_out(supervisor, message)
        case Grant():
            supervisor.grants[message.run] = message
        case Open():
            _open(supervisor, message)
        case Halt():
            _halt(supervisor, message)
        case Interrupt():
            _interrupt(supervisor, message)
        case HandOver():
            _hand_over(supervisor, message.job)
        case Withdraw():
            _withdraw(supervisor, message.job)
        case Close():
            _close(supervisor, message.run)
        case Stock():
            supervisor.stock = message
        case Ahead():
            leasing.send_ahead(supervisor, message.turn)
        case Decided():
            nodes.answer_permission(supervisor, message)
        case Crashed():
            _crashed(supervisor, message)
        case _:
            unexpected(message)


def _leave_out(supervisor: Supervisor, downtime: Downtime) -> None:
    for record in list(supervisor.leases.values()):
        if record.since is not None:
            supervisor.leases[record.id] = record.but(since=record.since + downtime.seconds)
    for run, account in supervisor.accounts.items():
        if account.live or account.halting:
            supervisor.send(run_address(run), downtime)


def _open(supervisor: Supervisor, opened: Open) -> None:
    before = supervisor.accounts.get(opened.run)
    account = Account(
        budgets=opened.budgets,
        width=opened.width,
        caps=opened.caps,
        starts=opened.starts,
        spent=before.spent if before else opened.spent,
    )
    if group := opened.group:
        account = account.but(group=group.name)
        known = supervisor.groups.get(group.name)
        supervisor.groups[group.name] = known.but(limits=group) if known else GroupAccount(limits=group)
    if before and not opened.resumed:  # a new configuration alone does not lift a halt
        account = account.but(
            live=before.live, halting=before.halting, reported=before.reported, exhausted=before.exhausted
        )
    supervisor.accounts[opened.run] = account
    supervisor.config[opened.run] = opened.config
    for id, tries in list(supervisor.tries.items()):
        if opened.resumed and supervisor.jobs[id].run == opened.run:
            supervisor.tries[id] = tries.but(
                paused=False, losses=0, not_before=0.0, outage_seconds=0.0, limited_seconds=0.0
            )


def _halt(supervisor: Supervisor, halt: Halt) -> None:
    if halt.run not in supervisor.accounts:
        supervisor.send(run_address(halt.run), Halted(token=halt.token))
        return
    account = supervisor.accounts[halt.run]
    supervisor.accounts[halt.run] = account.but(live=False, halting=halt.token, for_the_plan=halt.for_the_plan)
    for record in list(supervisor.leases.values()):
        if record.run == halt.run and not halt.drain:
            leasing.cancel(supervisor, record)


def _interrupt(supervisor: Supervisor, interrupt: Interrupt) -> None:
    for job in supervisor.jobs.values():
        if (job.run, job.agent) == (interrupt.run, interrupt.agent):
            supervisor.tries[job.id] = supervisor.tried(job.id).but(paused=True)
            _cancel_job(supervisor, job.id)


def _hand_over(supervisor: Supervisor, id: str) -> None:
    """The try that is cancelled leaves its files to the next, which is the user's."""
    turn = supervisor.jobs.get(id)
    if isinstance(turn, Turn):
        supervisor.jobs[id] = turn.but(by_hand=True)
        supervisor.tries[id] = supervisor.tried(id).but(paused=False, not_before=0.0)
        if not turn.by_hand:
            _cancel_job(supervisor, id)


def _withdraw(supervisor: Supervisor, job: str) -> None:
    if _cancel_job(supervisor, job):
        supervisor.tries[job] = supervisor.tried(job).but(withdrawn=True)
    else:
        supervisor.forget(job)


def _cancel_job(supervisor: Supervisor, job: str) -> bool:
    record = next((record for record in supervisor.leases.values() if record.job == job), None)
    if record:
        leasing.cancel(supervisor, record)
    return record is not None


def _close(supervisor: Supervisor, run: str) -> None:
    if any(job.run == run for job in supervisor.jobs.values()):
        return
    supervisor.accounts.pop(run, None)
    supervisor.config.pop(run, None)
    supervisor.homes = {key: node for key, node in supervisor.homes.items() if run not in key.split("/")[:2]}
    for node in supervisor.nodes:
        supervisor.send(node_address(node), Vacate(run=run, for_good=True))


def _crashed(supervisor: Supervisor, crashed: Crashed) -> None:
    kind, _, rest = crashed.actor.partition("/")
    runs = [rest.partition("/")[0]] if kind in ("run", "lead", "gate", "publisher") else supervisor.live_runs()
    for run in runs or [""]:
        supervisor.emit(events.ActorRestarted(run=run, actor=crashed.actor, reason=crashed.reason))
    if crashed.actor == node_address(LOCAL_NODE):
        nodes.lose(supervisor, LOCAL_NODE)
    if crashed.given_up:
        stuck = Stuck(cause=Cause(kind="crashing", agent=crashed.actor, detail=crashed.reason))
        for run in runs:
            supervisor.send(run_address(run), stuck)
