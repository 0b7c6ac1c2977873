"""The router: which agent a name goes to, the named agents and their queues, and the module map."""

import graphlib
from collections.abc import Collection
from dataclasses import dataclass, field

from ...bus import events
from ...bus.messages import Claim, Claimed, Directory, Revise, Revised, Route, Routed, Unclaim
from ...bus.model import Message
from ...bus.requests import FireAgent, Ok, Refused, SaveHire
from ...bus.work import Assignment, Delegation, Hire, ModuleMap
from ...config import suggestion
from ..state import REPLY, State, Unexpected, run_address
from .picking import closest, spelled
from .roster import free_name

MAX_ID = 100


class Unroutable(ValueError):
    pass


@dataclass
class Router(State):
    hires: dict[str, Hire] = field(default_factory=dict[str, Hire])
    claims: dict[str, tuple[Claim, ...]] = field(default_factory=dict[str, tuple[Claim, ...]])
    """For each named agent, the task that it is at and then those that wait."""
    modules: ModuleMap = field(default_factory=ModuleMap)


def route(delegation: Delegation, directory: Directory, known: Collection[str] = ()) -> Delegation:
    """Gives each assignment a real agent, an id and real needs, or says why that cannot be done."""
    given = [" ".join(each.id.split()) for each in delegation.tasks]
    taken = {*known, *given}
    tasks: dict[str, Assignment] = {}
    for number, (id, each) in enumerate(zip(given, delegation.tasks, strict=True), 1):
        id = id or free_name(f"task-{number}", taken)
        if id in tasks:
            raise Unroutable(f'Two tasks have the id "{id}".')
        if len(id) > MAX_ID or not id.isprintable():
            raise Unroutable(f"The id of task {number} must be at most {MAX_ID} printable characters.")
        tasks[id] = each.but(id=id, agent=address(each.agent, directory))
    exporters = {export.lower(): id for id, each in tasks.items() for export in each.exports}
    ids = exporters | {id.lower(): id for id in (*known, *tasks)}
    for id, each in tasks.items():
        needs = [need if need in tasks else ids.get(" ".join(need.lower().split())) for need in each.needs]
        if None in needs:
            unknown = each.needs[needs.index(None)]
            raise Unroutable(f'"{id}" needs the unknown task "{unknown}".{suggestion(unknown, [*tasks][:50])}')
        tasks[id] = each.but(needs=tuple(dict.fromkeys(filter(None, needs))))
    try:
        graphlib.TopologicalSorter({id: each.needs for id, each in tasks.items()}).prepare()
    except graphlib.CycleError as error:
        raise Unroutable(f"The tasks need each other in a cycle: {' -> '.join(error.args[1])}.") from None
    return delegation.but(tasks=tuple(tasks.values()))


def address(name: str, directory: Directory) -> str:
    """The handoff rule: a task for a member of another area goes to that area's lead."""
    if directory.outside:
        found = spelled(name, (*directory.names, *directory.leads, *directory.outside))
        found = found or closest(name, directory.names)
    else:
        found = closest(name, (*directory.names, *directory.leads))
    if found is None:
        raise Unroutable(f'Unknown agent "{name}".{suggestion(name.lower(), list(directory.names))}')
    return directory.leads.get(found, found)


def rule(router: Router, message: Message) -> None:
    match message:
        case Route():
            try:
                routed = Routed(delegation=route(message.delegation, message.directory, message.known))
            except Unroutable as problem:
                routed = Routed(delegation=None, problem=str(problem))
            router.send(message.reply_to, routed)
        case Revise():
            _revise(router, message)
        case Claim():
            _claim(router, message)
        case Unclaim():
            _unclaim(router, message)
        case SaveHire():
            router.send(REPLY, _save(router, message.hire, message.new))
        case FireAgent():
            router.send(REPLY, _fire(router, message.name.strip().lower()))
        case _:
            raise Unexpected(message)


def _revise(router: Router, revise: Revise) -> None:
    if revise.modules != router.modules.modules:
        kept = {module.name for module in revise.modules}
        for module in router.modules.modules:
            if module.name not in kept:
                router.emit(events.AgentFired(run=revise.run, agent=f"dev-{module.name}"))
        router.modules = ModuleMap(version=router.modules.version + 1, modules=revise.modules)
    router.send(run_address(revise.run), Revised(task=revise.task, modules=router.modules))


def _claim(router: Router, claim: Claim) -> None:
    line = router.claims.get(claim.agent, ())
    if claim not in line:
        line = router.claims[claim.agent] = (*line, claim)
    if position := line.index(claim):
        router.emit(events.TaskQueued(run=claim.run, task=claim.task, agent=claim.agent, position=position))
    else:
        router.send(run_address(claim.run), Claimed(task=claim.task))


def _unclaim(router: Router, unclaim: Unclaim) -> None:
    for agent, line in list(router.claims.items()):
        rest = tuple(each for each in line if each.run != unclaim.run or unclaim.task not in ("", each.task))
        if not rest:
            del router.claims[agent]
        elif rest != line:
            router.claims[agent] = rest
            if rest[0] != line[0]:
                router.send(run_address(rest[0].run), Claimed(task=rest[0].task, waited=True))


def _save(router: Router, hire: Hire, new: bool) -> Message:
    before = router.hires.get(hire.name)
    if new and before:
        return Refused(reason=f'"{hire.name}" is hired already.', hint="Change it with `callboard agents set`.", code=2)
    if not before:
        router.emit(events.AgentCreated(agent=hire.name, role=hire.role))
    elif before.auto_merge != hire.auto_merge:
        if hire.name in router.claims:
            return Refused(reason=f'"{hire.name}" is at work. Switch its auto-merge once it has finished.')
        router.emit(events.AutoMergeUpdated(agent=hire.name, auto_merge=hire.auto_merge is not False))
    router.hires[hire.name] = hire.but(since=before.since if before else router.now)
    return Ok()


def _fire(router: Router, name: str) -> Message:
    if name not in router.hires:
        return Refused(reason=f'There is no named agent "{name}".', hint="`callboard agents` lists them.", code=2)
    if line := router.claims.get(name):
        return Refused(
            reason=f'"{name}" is at work. Wait for it, or stop it first.',
            hint=f"`callboard stop {line[0].run}` does that.",
        )
    del router.hires[name]
    router.emit(events.AgentFired(agent=name))
    return Ok(text=name)
