"""Which tasks start now: what they need, the caps, overlapping files, and the wish for more agents."""

from collections import Counter

from ...bus import events
from ...bus.messages import Claim, Unclaim
from ...bus.work import Action
from ..overlap import overlap
from ..roster import ARCHITECT, DEV, free_name, handoff_area, members
from ..state import ROUTER, SUPERVISOR
from .admission import fail, refusal, settle_handoffs
from .briefs import consult, worker_turn
from .state import Run
from .task import DONE, HOLDS_A_SLOT, Task


def schedule(run: Run) -> None:
    settle_handoffs(run)
    while _start_ready(run):
        settle_handoffs(run)


def _free_named_agents(run: Run, starting: set[str]) -> None:
    """A run keeps a named agent up to its landing, so that the next run builds on it, but never while it waits."""
    if any(task.queued and task.role in run.terms.hires for task in run.tasks.values()):
        for task in [each for each in run.tasks.values() if each.claimed]:
            if task.state not in HOLDS_A_SLOT and task.id not in starting:
                run.send(ROUTER, Unclaim(run=run.id, task=run.edit(task, claimed=False).id))


def _start_ready(run: Run) -> bool:
    """Returns whether a task was refused, which may end a handoff."""
    active = [task for task in run.tasks.values() if task.under_way]
    running = Counter(task.area for task in active if task.state in HOLDS_A_SLOT)
    full, refused = running.total() >= run.width(), False
    waiting, starting = Counter[str](), set[str]()
    for task in _ready(run, skip_queued=full):
        if why_not := refusal(run, task):
            fail(run, task, why_not[0], "policy", why_not[1])
            refused = True
        elif area := handoff_area(run.settings, task.role):
            _hand_off(run, task, area)
        elif task.files and not task.base and any(overlap(task.files, other.files) for other in active):
            continue
        elif task.role in run.terms.hires and not task.claimed:
            if not task.queued:
                run.edit(task, queued=True)
                run.send(ROUTER, Claim(run=run.id, task=task.id, agent=task.role))
        elif running[task.area] < _slots(run, task.area) and running.total() < run.width():
            running[task.area] += 1
            _log_flag(run, task.area, running[task.area])
            active.append(_start(run, task, active))
        else:
            waiting[task.area] += 1
            starting.add(task.id)
            if not task.queued and not task.claimed:
                run.tell(run.edit(task, queued=True), events.TaskQueued(position=waiting.total()))
    if run.terms.hires:
        _free_named_agents(run, starting)
    for area in run.areas:
        _ask_for_more(run, area, running[area], waiting[area])
    return refused


def _ready(run: Run, skip_queued: bool) -> list[Task]:
    """Work that has come back goes first, and then the longest chain."""
    tasks = run.tasks
    pending = (task for task in tasks.values() if task.state == "pending" and not (skip_queued and task.queued))
    ready = [task for task in pending if not task.needs or all(tasks[need].state in DONE for need in task.needs)]
    return sorted(ready, key=lambda task: (not task.base, -task.rank - (tasks[task.parent].rank if task.parent else 0)))


def _slots(run: Run, area: str) -> int:
    return min(run.cap(area), run.wants.get(area) or run.cap(area))


def _start(run: Run, task: Task, active: list[Task]) -> Task:
    taken = {other.agent for other in active if other.id != task.id}
    agent = task.agent if task.agent and task.agent not in taken else free_name(task.role, taken)
    if task.role in run.terms.hires:
        agent = task.role
    elif not any(other.agent == agent for other in run.tasks.values()):
        run.emit(events.AgentCreated(agent=agent, role=task.role))
    if not task.base:
        task = run.edit(task, agent=agent, base=run.tip, commit=run.tip)
        run.tell(task, events.TaskStarted(title=task.title))
    return take_turn(run, run.edit(task, agent=agent, queued=False))


def take_turn(run: Run, task: Task) -> Task:
    """Any later edit is judged again, so the task forgets its check and its verdicts here."""
    feedback = f"{task.feedback}\n\nThe user says: {task.notes}".strip() if task.notes else task.feedback
    task = run.move(task, "working", job=run.next_id(), feedback=feedback, notes="", check=None, verdicts={})
    run.send(SUPERVISOR, worker_turn(run, task))
    return task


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
        consult(run, "assign", "leader-initial", area, task, lead=lead)


def _log_flag(run: Run, area: str, running: int) -> None:
    """--parallel is an approved `parallelize` for each lead that goes past its own cap with it."""
    width, logged = run.terms.flags.parallel, run.widenings.get(area)
    allowed = max(run.settings.area(area).max_parallel, run.caps.get(area, 0))
    if width and running > allowed and not (logged and logged.state == "approved" and logged.amount >= width):
        if logged:
            run.expire(logged.id)
        run.widenings[area] = _widen(run, area, width, "", "--parallel").but(state="approved")


def _ask_for_more(run: Run, area: str, running: int, waiting: int) -> None:
    if action := run.widenings.get(area):
        idle = not any(task.state == "pending" and task.area == area for task in run.tasks.values())
        if action.state == "pending" and idle:
            run.widenings[area] = action.but(state="expired")
            run.expire(action.id)
        return
    if run.terms.flags.parallel or not (waiting or area in run.wants):
        return
    width = run.wants.get(area) or running + sum(task.area == area for task in _ready(run, skip_queued=False))
    if width > run.cap(area) and any(task.state == "pending" and task.area == area for task in run.tasks.values()):
        lead = run.settings.area(area).lead
        why = f"{lead} asks for {width}" if area in run.wants else f"{width} tasks are running or ready"
        run.emit(events.LimitReached(limit="max_parallel", agent=lead, detail=f"{why}; the cap is {run.cap(area)}."))
        run.widenings[area] = _widen(run, area, width, f"{why}. Work goes on at {run.cap(area)} meanwhile.")


def _widen(run: Run, area: str, width: int, evidence: str, flag: str = "") -> Action:
    summary = f"Let {run.settings.area(area).lead} run {width} agents at once in this run"
    return run.propose("parallelize", summary, area, flag, amount=width, setting="max_parallel", evidence=evidence)
