"""Which tasks start now: what they need, the caps, overlapping files, and named agents that are busy."""

from collections import Counter

from ...bus import events
from ...bus.messages import CatchUp, CaughtUp, Claim, Claimed, Look, Unclaim
from ..overlap import overlap
from ..routing.roster import ARCHITECT, DEV, free_name, handoff_area, members
from ..state import REPOSITORY, ROUTER
from . import ahead, batching, widening
from .admission import about_to_stop, fail, refusal, settle_handoffs
from .briefs import consult, lead_brief, needed, take_turn
from .budgets import open_account
from .judging import next_gate
from .merging import is_being_rebuilt, rebuild
from .pace import is_slow
from .state import Run
from .task import AT_WORK, DONE, HOLDS_A_SLOT, Task


def schedule(run: Run) -> None:
    """A batch closes before new turns start, so that it does not wait for those."""
    again = True
    while again:
        settle_handoffs(run)
        batching.set_aside(run)
        ahead.settle(run)
        batching.advance(run)
        again = _start_ready(run)


def claimed(run: Run, task: Task, message: Claimed) -> None:
    if run.life == "ended":
        return
    if run.unbegun and message.waited:
        run.send(REPOSITORY, Look(run=run.id, task=task.id, branch=run.branch.target))
        return
    if run.unbegun and message.head not in ("", run.branch.base):
        rebuild(run, message.head)
    run.put(run.tasks[task.id].but(claimed=True, queued=False))


def _free_named_agents(run: Run, starting: set[str]) -> None:
    """A run keeps a named agent up to its landing, so that the next run builds on it, but never while it waits."""
    if any(task.queued and task.role in run.config.hires for task in run.tasks.values()):
        for task in [each for each in run.tasks.values() if each.claimed]:
            if task.state not in AT_WORK and task.id not in starting:
                run.put(task.but(claimed=False))
                run.send(ROUTER, Unclaim(run=run.id, task=task.id))


def _start_ready(run: Run) -> bool:
    """Returns whether a task was refused, which may end a handoff."""
    active = [task for task in run.tasks.values() if task.under_way]
    running = Counter(task.area for task in active if task.state in HOLDS_A_SLOT)
    waiting = Counter[str]()
    starting = set[str]()
    stopping = about_to_stop(run)
    width = widening.width(run)
    room = _room(width, active)
    firm = ahead.foundations(run, active) if running.total() < room else set[str]()
    last_wave = _is_last_wave(run, width)
    refused = False
    for task in _ready(run, running.total() >= room and not last_wave, firm):
        if not ahead.has_all(run, task):
            has_room = running.total() < room and running[task.area] < widening.slots(run, task.area)
            if has_room and task.area not in stopping and _may_start_ahead(run, task, active):
                running[task.area] += 1
                widening.log_flag(run, task.area, running[task.area])
                started = ahead.start(run, task if task.state == "ahead" else _seated(run, task, active))
                active = [*(each for each in active if each.id != task.id), started]
        elif task.queued and not (run.config.hires or last_wave) and running.total() >= room:
            waiting[task.area] += 1
        elif why_not := refusal(run, task):
            fail(run, task, why_not[0], "policy", why_not[1])
            refused = True
        elif area := handoff_area(run.settings, task.role):
            _hand_off(run, task, area)
            if widening.width(run) != width:
                width = widening.width(run)
                room = _room(width, active)
                open_account(run)
        elif _must_wait(run, task, active, stopping):
            continue
        elif task.role in run.config.hires and not task.claimed:
            if not task.queued:
                run.put(task.but(queued=True))
                run.send(ROUTER, Claim(run=run.id, task=task.id, agent=task.role))
        elif running.total() < room and running[task.area] < widening.slots(run, task.area):
            running[task.area] += 1
            widening.log_flag(run, task.area, running[task.area])
            active.append(_start(run, task, active))
        elif last_wave:  # its turn waits with the supervisor, before the reviews that are about to come
            active.append(_start(run, task.but(rank=task.rank + 1), active))
        else:
            waiting[task.area] += 1
            starting.add(task.id)
            if not task.queued and not task.claimed:
                run.tell(run.put(task.but(queued=True)), events.TaskQueued(position=waiting.total()))
    if run.config.hires:
        _free_named_agents(run, starting)
    for area in run.areas:
        if widening.may_ask(run, area) and (waiting[area] or area in run.wants):
            widening.ask(run, area, running.total() + len(_ready(run, False, set())))
    return refused


def _must_wait(run: Run, task: Task, active: list[Task], stopping: set[str]) -> bool:
    if task.attempt.base:
        return task.attempt.behind and is_being_rebuilt(run)
    return task.area in stopping or _overlaps(run, task, active)


def _room(width: int, active: list[Task]) -> int:
    """The slots that tasks may start in. Work must not pile up without end before a check that is slow."""
    return min(width, 3 * width + 2 - sum(task.state == "checking" for task in active))


def _is_last_wave(run: Run, width: int) -> bool:
    """The last tasks go before the reviews of earlier ones, so that those reviews fill the wait for their check."""
    if not any(batch.state == "checking" for batch in run.batches.values()) or not is_slow(run):
        return False
    return sum(task.state == "pending" for task in run.tasks.values()) <= width


def _may_start_ahead(run: Run, task: Task, active: list[Task]) -> bool:
    """No more tasks are ahead than may work at once, or than one chain has room for."""
    active = [each for each in active if each.id != task.id]
    if sum(bool(each.attempt.stands_on) for each in active) >= max(widening.width(run), ahead.MOST_BENEATH):
        return False
    beneath = {each.id for each in ahead.beneath(run, task)}
    others = [each for each in active if each.id not in beneath]
    return not refusal(run, task) and not _overlaps(run, task, others) and ahead.is_affordable(run, task, active)


def _overlaps(run: Run, task: Task, active: list[Task]) -> bool:
    files = task.assignment.files
    return bool(files) and any(overlap(files, other.assignment.files) and _holds_files(run, other) for other in active)


def _holds_files(run: Run, task: Task) -> bool:
    """Work that waits for what it needs holds none, since it may be waiting for the very task that wants them."""
    if task.state == "delegated":  # it has work of its own only if it was an author's task before
        return False
    stands_on = task.attempt.stands_on
    if stands_on and task.state in (*AT_WORK, "ahead") and set(task.needs) <= {*stands_on, *_done(run, task.needs)}:
        return ahead.is_firm(run, task)
    return ahead.has_all(run, task)


def _done(run: Run, ids: tuple[str, ...]) -> list[str]:
    return [id for id in ids if run.tasks[id].state in DONE]


def _ready(run: Run, skip_queued: bool, firm: set[str]) -> list[Task]:
    """Work that has come back goes first, and then the longest chain. Among equals, what starts ahead goes last."""

    def order(task: Task) -> tuple[bool, int, bool]:
        rank = task.rank + (run.tasks[task.parent].rank if task.parent else 0)
        return task.state == "ahead" or not task.attempt.base, -rank, not firm.isdisjoint(task.needs)

    def is_ready(task: Task) -> bool:
        return not task.needs or ahead.has_all(run, task) or (bool(firm) and ahead.may_start(run, task, firm))

    pending = (task for task in run.tasks.values() if task.state == "pending" and not (skip_queued and task.queued))
    following = (task for task in run.tasks.values() if ahead.may_follow(run, task, firm)) if firm else ()
    return sorted((*filter(is_ready, pending), *following), key=order)


def _agent_for(run: Run, task: Task, active: list[Task]) -> str:
    if task.role in run.config.hires:
        return task.role
    taken = {other.attempt.agent for other in active if other.id != task.id}
    agent = task.attempt.agent
    if not agent or agent in taken:
        agent = free_name(task.role, taken)
    if not any(other.attempt.agent == agent for other in run.tasks.values()):
        run.emit(events.AgentCreated(agent=agent, role=task.role))
    return agent


def _seated(run: Run, task: Task, active: list[Task]) -> Task:
    """The task with its agent, and with the run branch as its base unless it has work already."""
    attempt = task.attempt.but(agent=_agent_for(run, task, active))
    if not attempt.has_work:
        attempt = attempt.but(base=run.branch.tip, commit=run.branch.tip, behind=False)
    return task.but(attempt=attempt, queued=False)


def _start(run: Run, task: Task, active: list[Task]) -> Task:
    task = _seated(run, task, active)
    attempt = task.attempt
    if task.instruction.why == "reply" and not task.unheard:  # the work is finished, and only its verdict is missing
        next_gate(run, run.move(task.but(instruction=task.instruction.but(why="")), "check"))
        return run.tasks[task.id]
    if attempt.behind:
        catch_up = CatchUp(run=run.id, task=task.id, base=attempt.base, commit=attempt.commit, onto=run.branch.tip)
        run.send(REPOSITORY, catch_up)
        return run.move(task.but(attempt=attempt.but(behind=False)), "turn")
    return take_turn(run, task)


def caught_up(run: Run, task: Task, message: CaughtUp) -> None:
    if task.attempt.moving_onto:
        if not ahead.has_followed(run, task, message):
            ahead.stay(run, task)
            return
        task = ahead.on_the_revision(run, task)
    task = task.but(attempt=task.attempt.but(base=message.base, commit=message.commit))
    if message.news and task.instruction.why == "needs":
        feedback = f"{task.instruction.feedback}\n\nWhat has changed beneath your work:\n{message.news}"
        task = task.but(instruction=task.instruction.but(feedback=feedback))
    if message.conflicts:
        attempt = task.attempt.but(conflicts=message.conflicts)
        task = task.but(attempt=attempt, instruction=task.instruction.but(step="resolve"))
    take_turn(run, task)


def _hand_off(run: Run, task: Task, area: str) -> None:
    """A handoff holds no slot."""
    unmapped = task.role == ARCHITECT or (area == DEV and not members(run.settings, run.modules, DEV))
    if not task.attempt.agent:
        run.tell(task, events.TaskStarted(title=task.title))
    task = run.move(task.but(attempt=task.attempt.but(agent=ARCHITECT if unmapped else task.role)), "hand_off")
    brief = lead_brief(run, area).but(lead=run.settings.area(task.area).lead)
    if unmapped:
        consult(run, "map", "architect-map", brief, area, task)
    else:
        consult(run, "assign", "leader-initial", brief.but(needs=needed(run, task)), area, task)
