"""What nodes say: that they live, how a job goes, and how it ended. A node speaks only for its own leases."""

from ...bus import events
from ...bus.codec import RELEASE
from ...bus.jobs import (
    LOCAL_NODE,
    LOST_SECONDS,
    AskPermission,
    Cancel,
    Finished,
    Heartbeat,
    Job,
    Permitted,
    Progress,
    Result,
    SettingUp,
    Spent,
    Turn,
)
from ...bus.messages import Decided, Propose
from ...bus.requests import Ok, Refused
from ...bus.timing import Span
from ...bus.work import Action
from ...text import clip, headline
from ..permissions import always_allows
from ..state import APPROVALS, REPLY, node_address
from .leasing import cancel, send_lease
from .results import charge_late, settle
from .state import LeaseRecord, Node, Supervisor


def heartbeat(supervisor: Supervisor, beat: Heartbeat) -> None:
    known = supervisor.nodes.get(beat.node)
    if supervisor.replaced.get(beat.node) == beat.boot:
        reason = f"Another node has joined as {beat.node}. Give each its own --name, or none."
        supervisor.send(node_address(beat.node), Refused(reason=reason))
        return
    for lease, usage in beat.reported.items():
        record = supervisor.leases.get(lease)
        if record and record.node == beat.node:
            supervisor.leases[lease] = record.but(usage=usage)
        else:
            charge_late(supervisor, beat.node, lease, usage)
    if known and known.boot != beat.boot and beat.node != LOCAL_NODE:  # a lock keeps that one single
        supervisor.replaced[beat.node] = known.boot
    if known and (known.boot != beat.boot or beat.leaving):
        lose(supervisor, beat.node, quietly=beat.node == LOCAL_NODE)
    if beat.leaving:
        return
    if beat.node not in supervisor.nodes and beat.node != LOCAL_NODE:
        tell_live_runs(supervisor, events.NodeJoined(node=beat.node, slots=beat.slots))
    if supervisor.nodes.get(beat.node) != (node := Node(boot=beat.boot, slots=beat.slots, backends=beat.backends)):
        supervisor.nodes[beat.node] = node
    supervisor.silence[beat.node] = 0
    supervisor.send(node_address(beat.node), Ok(text=RELEASE))
    leases = {record.id: record for record in supervisor.leases.values() if record.node == beat.node}
    for record in leases.values():
        if record.cancelled:
            cancel(supervisor, record)
        elif record.id not in beat.leases:
            send_lease(supervisor, record)
    lapsed = [id for id in beat.leases if id not in leases]
    for id in lapsed:
        supervisor.send(node_address(beat.node), Cancel(lease=id))
    # A node that comes back must first end its old turns, or a job could meet itself in one worktree.
    if beat.node not in supervisor.heard and not lapsed:
        supervisor.heard = (*supervisor.heard, beat.node)


def count_silence(supervisor: Supervisor) -> None:
    for name in list(supervisor.nodes):
        supervisor.silence[name] = supervisor.silence.get(name, 0) + 1
        if supervisor.silence[name] > LOST_SECONDS:
            lose(supervisor, name, quietly=name == LOCAL_NODE)


def lose(supervisor: Supervisor, name: str, quietly: bool = False) -> None:
    leases = [record for record in supervisor.leases.values() if record.node == name]
    silence = supervisor.silence.pop(name, 0)
    supervisor.heard = tuple(each for each in supervisor.heard if each != name)
    if supervisor.nodes.pop(name, None) and (leases or not quietly):
        tell_live_runs(supervisor, events.NodeLost(node=name))
    for record in leases:
        spans = _until_lost(supervisor, record, silence)
        kind = "turn" if isinstance(supervisor.jobs[record.job], Turn) else "check"
        settle(supervisor, record, Result(fault="lost", text=f"The {kind} was interrupted.", spans=spans))


def _until_lost(supervisor: Supervisor, record: LeaseRecord, silence: int) -> tuple[Span, ...]:
    """A lost node cannot say where a job's time went, so all of it counts as what the job was for."""
    if record.since is None or (age := supervisor.now - record.since) <= silence:
        return ()
    is_turn = isinstance(supervisor.jobs[record.job], Turn)
    activity = "setup" if record.setting_up else "model" if is_turn else "check"
    return (Span(activity=activity, start=-age, seconds=age - silence),)


def tell_live_runs(supervisor: Supervisor, event: events.Event) -> None:
    for run in supervisor.live_runs() or [""]:
        supervisor.emit(event.but(run=run))


def report(supervisor: Supervisor, message: Progress | SettingUp | Spent | AskPermission | Finished) -> None:
    record = supervisor.leases.get(message.lease)
    if record is None or record.node != message.node:
        supervisor.send(REPLY, Refused(reason="That lease has lapsed, or is another node's."))
        return
    match message:
        case Progress():
            supervisor.emit(_event(supervisor.jobs[record.job], message))
        case SettingUp():
            supervisor.leases[record.id] = record.but(setting_up=True)
        case Spent():
            supervisor.leases[record.id] = record.but(usage=message.usage)
        case AskPermission():
            _ask_permission(supervisor, record, message)
        case Finished():
            settle(supervisor, record, message.result)


def _event(job: Job, progress: Progress) -> events.Event:
    match progress.kind:
        case "text":
            event = events.LogAppend(text=progress.text)
        case "tool-started":
            event = events.AgentActivity(intent=progress.text, state="started")
        case "tool-completed":
            event = events.AgentActivity(intent=progress.text, state="completed")
        case "worktree-created":
            event = events.WorktreeCreated(path=progress.text)
        case "worktree-ready":
            event = events.WorktreeReady(path=progress.text)
        case "warning":
            return events.TeamChat(kind="status", text=progress.text, run=job.run)
    return event.but(run=job.run, agent=job.agent, task=job.task)


def _ask_permission(supervisor: Supervisor, record: LeaseRecord, ask: AskPermission) -> None:
    job = supervisor.jobs[record.job]
    id = f"{record.run}-p{ask.id}"
    if id not in record.actions:
        supervisor.leases[record.id] = record.but(actions=(*record.actions, id))
    action = Action(
        id=id,
        type="permission",
        run=record.run,
        agent=job.agent,
        task=job.task,
        area=record.area,
        lead=supervisor.config[record.run].settings.area(record.area).lead,
        risk="high",
        summary=f"{job.agent} asks to use {headline(ask.tool)}: {headline(ask.command or ask.detail, 200)}",
        evidence=ask.command or clip(ask.detail, 20_000),
        command=ask.command,
        always=always_allows(ask.command),
    )
    supervisor.send(APPROVALS, Propose(action=action))


def answer_permission(supervisor: Supervisor, decided: Decided) -> None:
    action = decided.action
    for record in supervisor.leases.values():
        if action.id in record.actions:
            id = action.id.removeprefix(f"{record.run}-p")
            allowed = action.state == "approved"
            supervisor.send(
                node_address(record.node), Permitted(lease=record.id, id=id, allowed=allowed, always=decided.always)
            )
