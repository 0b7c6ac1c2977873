"""How assignments become tasks, and how tasks come to an end."""

import graphlib
from collections import Counter

from ...bus import events
from ...bus.work import Assignment, Delegation, Origin, TaskState
from ...text import clip
from ..routing.roster import TEAM, free_name
from .state import Run
from .task import DONE, OVER, Counts, Task

FAILURES_THAT_STOP_AN_AREA = 3
RAISE = "Raise that under [limits] in callboard.toml."


def admit(run: Run, delegation: Delegation, area: str = TEAM, parent: str = "", depth: int = 1) -> list[str]:
    """Returns the tasks' ids. The id of a task that is stuck continues it; any other id in use gets a number."""
    stuck = {id for id, task in run.tasks.items() if task.area == area and task.state in ("deciding", "failed")}
    stuck -= {task.id for task in run.tasks.values() if task.job and task.state == "deciding"}
    taken, ids = {*run.tasks, *(each.id for each in delegation.tasks)}, dict[str, str]()
    for each in delegation.tasks:
        ids[each.id] = free_name(each.id, taken) if each.id in run.tasks and each.id not in stuck else each.id
        taken.add(ids[each.id])
    if delegation.parallel:
        run.wants[area] = delegation.parallel
    elif all(task.state in OVER for task in run.tasks.values() if task.area == area):
        run.wants.pop(area, None)
    for each in delegation.tasks:
        each = each.but(id=ids[each.id], needs=tuple(ids.get(need, need) for need in each.needs))
        task = _continue(run, run.tasks[each.id], each) if each.id in stuck else _add(run, each, area, parent, depth)
        lead = run.settings.area(area).lead if run.mode != "solo" or parent else ""
        run.tell(task, events.TaskDelegated(title=task.title, lead=lead, area=area, needs=task.needs))
        run.emit(events.TeamChat(kind="delegation", agent=lead, to=task.role, task=task.id, text=clip(each.task, 4000)))
    _rank(run)
    run.validated = False
    return list(ids.values())


def _add(run: Run, assignment: Assignment, area: str, parent: str, depth: int) -> Task:
    shared = assignment.model_dump(include={"id", "why", "needs", "files", "exports"})
    task = Task(role=assignment.agent, text=assignment.task, area=area, parent=parent, depth=depth, **shared)
    run.tasks[task.id] = task.but(number=len(run.tasks) + 1)
    return run.tasks[task.id]


def _continue(run: Run, task: Task, assignment: Assignment) -> Task:
    counts = task.counts.but(retries=0)
    if task.state == "failed":
        task, counts = reopen(run, task), Counts()
    if task.state == "delegated":
        return task
    return run.move(
        task,
        "pending",
        role=assignment.agent,
        agent=task.agent if assignment.agent == task.role else "",
        needs=tuple(dict.fromkeys((*task.needs, *assignment.needs))),
        behind=task.behind or not set(assignment.needs) <= set(task.needs),
        step="fix" if task.commit != task.base else "work",
        cause="lead",
        feedback=f"{assignment.task}\n\nWhat went wrong:\n{task.feedback}" if task.feedback else assignment.task,
        counts=counts,
        queued=False,
    )


def reopen(run: Run, task: Task) -> Task:
    """Gives a failed task a new start from its work so far."""
    run.expire(task.action)
    run.streaks.pop(task.area, None)
    reopen_handoff(run, task)
    state: TaskState = "delegated" if any(each.parent == task.id for each in run.tasks.values()) else "pending"
    return run.move(task, state, counts=Counts(), action="", reason="", origin=None, queued=False)


def reopen_handoff(run: Run, task: Task) -> None:
    if task.parent and run.tasks[task.parent].state == "failed":
        reopen(run, run.tasks[task.parent])


def _rank(run: Run) -> None:
    waiting = {id: task.needs for id, task in run.tasks.items() if task.state not in DONE}
    try:
        order = list(graphlib.TopologicalSorter(waiting).static_order())
    except graphlib.CycleError:
        return  # they never start, and the run ends with that cause
    ranks = dict.fromkeys(order, 0)
    for id in reversed(order):
        for need in waiting.get(id, ()):
            ranks[need] = max(ranks[need], ranks[id] + 1)
    for id in waiting:
        if run.tasks[id].rank != ranks[id]:
            run.edit(run.tasks[id], rank=ranks[id])


def complete(run: Run, task: Task, state: TaskState, **changes: object) -> Task:
    task = run.move(task, state, queued=False, job="", **changes)
    if state != "dispensed":
        run.streaks.pop(task.area, None)
    summary = task.reason or task.report.summary
    files = task.change.files[:200] if task.change and state == "merged" else ()
    run.tell(task, events.TaskDone(state=state, summary=summary, files=files))
    run.tell(task, events.TeamChat(kind="result", text=summary))
    return task


def fail(run: Run, task: Task, reason: str, origin: Origin, limit: str = "") -> None:
    if limit:
        run.tell(task, events.LimitReached(limit=limit, detail=reason))
    task = run.move(task, "failed", reason=clip(reason, 4000), origin=origin, queued=False, job="")
    run.tell(task, events.TaskFailed(reason=task.reason, origin=origin))
    run.streaks[task.area] = run.streaks.get(task.area, 0) + 1
    if task.change and task.cause in ("review", "reply") and task.change.commit == task.commit:
        summary = f'Land "{task.id}" although it did not pass review'
        payload = {"task": task.id, "agent": task.agent, "commit": task.commit, "evidence": task.feedback}
        run.edit(task, action=run.propose("accept", summary, task.area, risk="high", flag="", **payload).id)


def refusal(run: Run, task: Task) -> tuple[str, str] | None:
    """Why a task may not start, and the setting that says so."""
    limits = run.limits
    if task.depth > limits.max_depth:
        return f"It is {task.depth} delegations deep, and max_depth is {limits.max_depth}. {RAISE}", "max_depth"
    if task.number > limits.max_delegations:
        reason = f"It is assignment {task.number}, and max_delegations is {limits.max_delegations}. {RAISE}"
        return reason, "max_delegations"
    if task.area != TEAM and run.streaks.get(task.area, 0) >= FAILURES_THAT_STOP_AN_AREA:
        return f"The area {task.area} has stopped after {FAILURES_THAT_STOP_AN_AREA} failed tasks in a row.", ""
    return None


def about_to_stop(run: Run) -> set[str]:
    """The areas that stop if their lead gives up the tasks that it is deciding on. They pay for no new one."""
    deciding = Counter(task.area for task in run.tasks.values() if task.state == "deciding" and task.area != TEAM)
    return {area for area, count in deciding.items() if count + run.streaks.get(area, 0) >= FAILURES_THAT_STOP_AN_AREA}


def blockers(run: Run) -> dict[str, tuple[str, ...]]:
    """For each task that cannot go on, the failed tasks that it needs, directly or not."""
    failed = [id for id, task in run.tasks.items() if task.state == "failed"]
    needed_by: dict[str, list[str]] = {}
    for task in run.tasks.values() if failed else ():
        for need in task.needs if task.state in ("pending", "passed") else ():
            needed_by.setdefault(need, []).append(task.id)
    blocked: dict[str, tuple[str, ...]] = {}
    for cause in failed:
        reach = list(needed_by.get(cause, ()))
        while reach:
            if cause not in blocked.get(id := reach.pop(), ()):
                blocked[id] = (*blocked.get(id, ()), cause)
                reach += needed_by.get(id, ())
    return blocked


def settle_handoffs(run: Run) -> None:
    """Outsiders get one result, once nothing more can happen inside the area. One result may lead to another."""
    while any(_settle(run, task) for task in run.tasks.values() if task.state == "delegated"):
        pass


def _settle(run: Run, handoff: Task) -> bool:
    inside, blocked = [task for task in run.tasks.values() if task.parent == handoff.id], blockers(run)
    if any(task.state not in OVER and task.id not in blocked for task in inside):
        return False
    if failed := next((task for task in inside if task.state not in DONE and task.origin), None):
        fail(run, handoff, f'Its task "{failed.id}" failed: {failed.reason}', failed.origin or "code")
    elif any(task.state not in DONE for task in inside):
        fail(run, handoff, "Its tasks need one that failed.", "code")
    else:
        summary = " ".join(f"{task.id}: {task.reason or task.report.summary}" for task in inside)
        exports = tuple(export for task in inside for export in task.teammate().exports)
        report = handoff.report.but(summary=clip(summary, 2000), exports=exports)
        complete(run, handoff, "completed", report=report)
    lead = run.settings.area(handoff.area).lead
    run.tell(handoff, events.TaskResultReturned(to=lead, summary=run.tasks[handoff.id].teammate().summary))
    return True
