"""What nodes say: that they live, how a job goes, and how it ended. A node speaks only for its own leases."""

from ...bus import events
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
    Spent,
)
from ...bus.messages import Decided, Propose
from ...bus.requests import Ok, Refused
from ...bus.work import Action
from ...text import clip, headline
from ..state import APPROVALS, REPLY, node_address
from .leasing import cancel, send_lease
from .results import settle
from .state import Held, Node, Supervisor


def heartbeat(boss: Supervisor, beat: Heartbeat) -> None:
    known = boss.nodes.get(beat.node)
    if boss.replaced.get(beat.node) == beat.boot:
        reason = f"Another node has joined as {beat.node}. Give each its own --name, or none."
        return boss.send(node_address(beat.node), Refused(reason=reason))
    if known and known.boot != beat.boot and beat.node != LOCAL_NODE:  # a lock keeps that one single
        boss.replaced[beat.node] = known.boot
    if known and (known.boot != beat.boot or beat.leaving):
        lose(boss, beat.node, quietly=beat.node == LOCAL_NODE)
    if beat.leaving:
        return None
    if beat.node not in boss.nodes and beat.node != LOCAL_NODE:
        tell_live_runs(boss, events.NodeJoined(node=beat.node, slots=beat.slots))
    if boss.nodes.get(beat.node) != (node := Node(boot=beat.boot, slots=beat.slots, backends=beat.backends)):
        boss.nodes[beat.node] = node
    boss.silence[beat.node] = 0
    boss.send(node_address(beat.node), Ok())
    leases = {held.id: held for held in boss.leases.values() if held.node == beat.node}
    for held in leases.values():
        if held.cancelled:
            cancel(boss, held)
        elif held.id not in beat.leases:
            send_lease(boss, held)
    lapsed = [id for id in beat.leases if id not in leases]
    for id in lapsed:
        boss.send(node_address(beat.node), Cancel(lease=id))
    # A node that comes back must first end its old turns, or a job could meet itself in one worktree.
    if beat.node not in boss.heard and not lapsed:
        boss.heard = (*boss.heard, beat.node)
    return None


def count_silence(boss: Supervisor) -> None:
    for name in list(boss.nodes):
        boss.silence[name] = boss.silence.get(name, 0) + 1
        if boss.silence[name] > LOST_SECONDS:
            lose(boss, name, quietly=name == LOCAL_NODE)


def lose(boss: Supervisor, name: str, quietly: bool = False) -> None:
    leases = [held for held in boss.leases.values() if held.node == name]
    boss.silence.pop(name, None)
    boss.heard = tuple(each for each in boss.heard if each != name)
    if boss.nodes.pop(name, None) and (leases or not quietly):
        tell_live_runs(boss, events.NodeLost(node=name))
    for held in leases:
        settle(boss, held, Result(fault="lost", text="The turn was interrupted."))


def tell_live_runs(boss: Supervisor, event: events.Event) -> None:
    for run in boss.live_runs() or [""]:
        boss.emit(event.but(run=run))


def report(boss: Supervisor, message: Progress | Spent | AskPermission | Finished) -> None:
    held = boss.leases.get(message.lease)
    if held is None or held.node != message.node:
        return boss.send(REPLY, Refused(reason="That lease has lapsed, or is another node's."))
    match message:
        case Progress():
            return boss.emit(_event(boss.jobs[held.job], message))
        case Spent():
            boss.leases[held.id] = held.but(usage=message.usage)
            return None
        case AskPermission():
            return _ask_permission(boss, held, message)
        case Finished():
            return settle(boss, held, message.result)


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
    return event.but(run=job.run, agent=job.agent, task=job.task)


def _ask_permission(boss: Supervisor, held: Held, ask: AskPermission) -> None:
    job, id = boss.jobs[held.job], f"{held.run}-p{ask.id}"
    if id not in held.actions:
        boss.leases[held.id] = held.but(actions=(*held.actions, id))
    action = Action(
        id=id,
        type="permission",
        run=held.run,
        agent=job.agent,
        task=job.task,
        area=held.area,
        lead=boss.terms[held.run].settings.area(held.area).lead,
        risk="high",
        summary=f"{job.agent} asks to use {headline(ask.tool)}: {headline(ask.command or ask.detail, 200)}",
        evidence=ask.command or clip(ask.detail, 20_000),
        command=ask.command,
    )
    boss.send(APPROVALS, Propose(action=action))


def answer_permission(boss: Supervisor, decided: Decided) -> None:
    action = decided.action
    for held in boss.leases.values():
        if action.id in held.actions:
            id, allowed = action.id.removeprefix(f"{held.run}-p"), action.state == "approved"
            boss.send(node_address(held.node), Permitted(lease=held.id, id=id, allowed=allowed, always=decided.always))
