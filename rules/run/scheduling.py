"""Which tasks start now: what they need, the caps, and overlapping files."""

from collections import Counter

from ...bus import events
from ...bus.messages import CatchUp, CaughtUp, Claim, Unclaim
from ..overlap import overlap
from ..routing.roster import ARCHITECT, DEV, free_name, handoff_area, members
from ..state import REPOSITORY, ROUTER
from . import widening
from .admission import about_to_stop, fail, refusal, settle_handoffs
from .briefs import consult, needed, take_turn
from .judging import next_gate
from .state import Run
from .task import DONE, HOLDS_A_SLOT, Task


def schedule(run: Run) -> None:
    settle_handoffs(run)
    while _start_ready(run):
        settle_handoffs(run)


def _free_named_agents(run: Run, starting: set[str]) -> None:
    """A run keeps a named agent up to its landing, so that the next run builds on it, but never while it waits."""
    if any(task.queued and task.role in run.config.hires for task in run.tasks.values()):
        for task in [each for each in run.tasks.values() if each.claimed]:
            if task.state not in HOLDS_A_SLOT and task.id not in starting:
                run.send(ROUTER, Unclaim(run=run.id, task=run.edit(task, claimed=False).id))


def _start_ready(run: Run) -> bool:
    """Returns whether a task was refused, which may end a handoff."""
    active = [task for task in run.tasks.values() if task.under_way]
    running = Counter(task.area for task in active if task.state in HOLDS_A_SLOT)
    width, refused = run.width(), False
    waiting, starting, stopping = Counter[str](), set[str](), about_to_stop(run)
    for task in _ready(run, skip_queued=running.total() >= width):
        if task.queued and not run.config.hires and running.total() >= width:
            waiting[task.area] += 1
        elif why_not := refusal(run, task):
            fail(run, task, why_not[0], "policy", why_not[1])
            refused = True
        elif area := handoff_area(run.settings, task.role):
            _hand_off(run, task, area)
            width = run.width()
        elif not task.base and (task.area in stopping or _overlaps(run, task, active)):
            continue
        elif task.role in run.config.hires and not task.claimed:
            if not task.queued:
                run.edit(task, queued=True)
                run.send(ROUTER, Claim(run=run.id, task=task.id, agent=task.role))
        elif running[task.area] < _slots(run, task.area) and running.total() < width:
            running[task.area] += 1
            widening.log_flag(run, task.area, running[task.area])
            active.append(_start(run, task, active))
        else:
            waiting[task.area] += 1
            starting.add(task.id)
            if not task.queued and not task.claimed:
                run.tell(run.edit(task, queued=True), events.TaskQueued(position=waiting.total()))
    if run.config.hires:
        _free_named_agents(run, starting)
    for area in run.areas:
        if widening.may_ask(run, area) and (waiting[area] or area in run.wants):
            widening.ask(run, area, running.total() + len(_ready(run, skip_queued=False)))
    return refused


def _overlaps(run: Run, task: Task, active: list[Task]) -> bool:
    """Work that waits for what it needs holds no files, since it may be waiting for this very task."""
    return any(overlap(task.files, other.files) and _has_all(run, other) for other in active if task.files)


def _has_all(run: Run, task: Task) -> bool:
    return all(run.tasks[need].state in DONE for need in task.needs)


def _ready(run: Run, skip_queued: bool) -> list[Task]:
    """Work that has come back goes first, and then the longest chain."""
    tasks = run.tasks
    pending = (task for task in tasks.values() if task.state == "pending" and not (skip_queued and task.queued))
    ready = [task for task in pending if not task.needs or _has_all(run, task)]
    return sorted(ready, key=lambda task: (not task.base, -task.rank - (tasks[task.parent].rank if task.parent else 0)))


def _slots(run: Run, area: str) -> int:
    return min(run.cap(area), run.wants.get(area) or run.cap(area))


def _start(run: Run, task: Task, active: list[Task]) -> Task:
    taken = {other.agent for other in active if other.id != task.id}
    agent = task.agent if task.agent and task.agent not in taken else free_name(task.role, taken)
    if task.role in run.config.hires:
        agent = task.role
    elif not any(other.agent == agent for other in run.tasks.values()):
        run.emit(events.AgentCreated(agent=agent, role=task.role))
    if not task.base:
        run.tell(task.but(agent=agent), events.TaskStarted(title=task.title))
    if task.commit == task.base:  # it has no work so far
        task = run.edit(task, base=run.tip, commit=run.tip, behind=False)
    task = run.edit(task, agent=agent, queued=False)
    if task.cause == "reply" and not task.notes:  # the work is finished, and only its verdict is missing
        next_gate(run, run.move(task, "checking", cause=""))
        return run.tasks[task.id]
    if task.behind:
        run.send(REPOSITORY, CatchUp(run=run.id, task=task.id, base=task.base, commit=task.commit, onto=run.tip))
        return run.move(task, "working", behind=False)
    return take_turn(run, task)


def caught_up(run: Run, task: Task, message: CaughtUp) -> None:
    conflicts = {"step": "resolve", "conflicts": message.conflicts} if message.conflicts else {}
    take_turn(run, run.edit(task, base=message.base, commit=message.commit, **conflicts))


def _hand_off(run: Run, task: Task, area: str) -> None:
    """A handoff holds no slot."""
    unmapped = task.role == ARCHITECT or (area == DEV and not members(run.settings, run.modules, DEV))
    if not task.agent:
        run.tell(task, events.TaskStarted(title=task.title))
    task = run.move(task, "delegating", agent=ARCHITECT if unmapped else task.role)
    lead = run.settings.area(task.area).lead
    if unmapped:
        consult(run, "map", "architect-map", area, task, lead=lead)
    else:
        consult(run, "assign", "leader-initial", area, task, lead=lead, needs=needed(run, task))
