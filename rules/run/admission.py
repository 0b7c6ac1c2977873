"""How assignments become tasks, and how tasks come to an end."""

import graphlib
from collections import Counter
from typing import Literal

from ...bus import events
from ...bus.work import Assignment, Delegation, Origin, task_name
from ...text import clip, headline
from ..replies.labels import bounded
from ..routing.roster import TEAM, free_name
from .budgets import open_account
from .state import Run
from .stocking import stock_for_the_tasks
from .task import DONE, OVER, Counts, Instruction, Task

FAILURES_THAT_STOP_AN_AREA = 3
RAISE = "Raise that under [limits] in callboard.toml."


def announce(run: Run, delegation: Delegation, lead: str = "") -> None:
    picks = tuple(each.but(task=clip(each.task, 2000)) for each in delegation.tasks)
    why = f"{delegation.parallel} at once: {delegation.why}" if delegation.parallel else delegation.why
    run.emit(events.TeamSelected(agent=lead, picks=picks, why=why.rstrip(": ")))


def admit(run: Run, delegation: Delegation, area: str = TEAM, parent: str = "", depth: int = 1) -> list[str]:
    """Returns the tasks' ids. The id of a task that is stuck continues it; any other id in use gets a number."""
    stuck = {id for id, task in run.tasks.items() if task.area == area and _is_stuck(task)}
    taken = {*run.tasks, *(each.id for each in delegation.tasks)}
    ids: dict[str, str] = {}
    for each in delegation.tasks:
        ids[each.id] = free_name(each.id, taken) if each.id in run.tasks and each.id not in stuck else each.id
        taken.add(ids[each.id])
    _note_wish(run, area, delegation.parallel)
    lead = run.settings.area(area).lead if run.mode != "solo" or parent else ""
    for each in delegation.tasks:
        each = each.but(id=ids[each.id], needs=tuple(ids.get(need, need) for need in each.needs))
        if each.id in stuck:
            task = _continue(run, run.tasks[each.id], each)
        else:
            task = run.put(Task(assignment=each, area=area, parent=parent, depth=depth, number=len(run.tasks) + 1))
        run.tell(task, events.TaskDelegated(title=task.title, lead=lead, area=area, needs=task.needs))
        run.emit(events.TeamChat(kind="delegation", agent=lead, to=task.role, task=task.id, text=clip(each.task, 4000)))
    _rank(run)
    stock_for_the_tasks(run)
    if run.validation == "done":
        run.validation = "due"
    return list(ids.values())


def _note_wish(run: Run, area: str, at_once: int | None) -> None:
    before = run.wants.get(area)
    if at_once:
        run.wants[area] = at_once
    elif all(task.state in OVER for task in run.tasks.values() if task.area == area):
        run.wants.pop(area, None)
    if run.wants.get(area) != before:
        open_account(run)


def _is_stuck(task: Task) -> bool:
    """One that its lead has yet to decide on is not, or that decision would come too late."""
    return task.state in ("blocked", "failed") or (task.state == "deciding" and not task.attempt.job)


def _continue(run: Run, task: Task, assignment: Assignment) -> Task:
    if task.state == "failed":
        task = reopen(run, task)
    if task.state == "delegated":
        return task
    before = task.instruction
    heading = "You had said" if before.why == "blocked" else "What went wrong"
    feedback = f"{assignment.task}\n\n{heading}:\n{before.feedback}" if before.feedback else assignment.task
    attempt = task.attempt.but(
        agent=task.attempt.agent if assignment.agent == task.role else "",
        behind=task.attempt.behind or not set(assignment.needs) <= set(task.needs),
    )
    needs = tuple(dict.fromkeys((*task.needs, *assignment.needs)))
    text = task.assignment.task
    if before.why == "blocked":  # reviewers must know what was settled
        text = f"{text}\n\nIts author asked: {before.feedback}\nThe lead answered: {assignment.task}"
        settled = f"{task.author} asked: {headline(before.feedback, 300)} I answered: {assignment.task}"
        run.take_notes(run.settings.area(task.area).lead, task.id, bounded([settled]))
    continued = task.but(
        assignment=task.assignment.but(agent=assignment.agent, task=text, needs=needs),
        attempt=attempt,
        instruction=Instruction(step="fix" if attempt.has_work else "work", why="lead", feedback=feedback),
        counts=task.counts.but(retries=0),
        queued=False,
        reason="",
    )
    return run.move(continued, "wait")


def reopen(run: Run, task: Task) -> Task:
    """Gives a failed task a new start from its work so far."""
    run.withdraw(task.action)
    run.streaks.pop(task.area, None)
    reopen_handoff(run, task)
    handoff = any(each.parent == task.id for each in run.tasks.values())
    attempt = task.attempt
    # What has been merged since, or committed by the user, may mend what it failed on.
    if attempt.has_work and not attempt.stands_on and attempt.base != run.branch.tip:
        attempt = attempt.but(behind=True)
    afresh = task.but(attempt=attempt, counts=Counts(), action="", reason="", origin=None, queued=False)
    return run.move(afresh, "delegate" if handoff else "wait")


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
            run.put(run.tasks[id].but(rank=ranks[id]))


def _at_rest(task: Task) -> Task:
    return task.but(queued=False, attempt=task.attempt.but(job=""))


def complete(run: Run, task: Task, event: Literal["merge", "empty", "complete", "dispense"]) -> Task:
    task = run.move(_at_rest(task), event)
    if event != "dispense":
        run.streaks.pop(task.area, None)
    change = task.attempt.change
    files = change.files[:200] if change and event == "merge" else ()
    run.tell(task, events.TaskDone(state=task.state, summary=task.summary, files=files))
    run.tell(task, events.TeamChat(kind="result", text=task.summary))
    return task


def fail(run: Run, task: Task, reason: str, origin: Origin, limit: str = "") -> None:
    if limit:
        run.tell(task, events.LimitReached(limit=limit, detail=reason))
    task = run.move(_at_rest(task).but(reason=clip(reason, 4000), origin=origin), "fail")
    run.tell(task, events.TaskFailed(reason=task.reason, origin=origin))
    run.streaks[task.area] = run.streaks.get(task.area, 0) + 1
    attempt = task.attempt
    if attempt.change and attempt.change.commit == attempt.commit and task.instruction.why in ("review", "reply"):
        name = task_name(task.id, '"')
        action = run.new_action("accept", f"Land {name} although it did not pass review", task.area).but(
            risk="high", task=task.id, agent=task.author, commit=attempt.commit, evidence=task.instruction.feedback
        )
        run.put(task.but(action=run.propose(action)))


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
    if not failed:
        return {}
    needed_by: dict[str, list[str]] = {}
    for task in run.tasks.values():
        if task.state in ("pending", "ahead", "passed"):
            for need in task.needs:
                needed_by.setdefault(need, []).append(task.id)
    blocked: dict[str, tuple[str, ...]] = {}
    for cause in failed:
        reach = list(needed_by.get(cause, ()))
        while reach:
            id = reach.pop()
            if cause not in blocked.get(id, ()):
                blocked[id] = (*blocked.get(id, ()), cause)
                reach += needed_by.get(id, ())
    return blocked


def settle_handoffs(run: Run) -> None:
    """Outsiders get one result, once nothing more can happen inside the area. One result may lead to another."""
    while any(_settle(run, task) for task in run.tasks.values() if task.state == "delegated"):
        pass


def _settle(run: Run, handoff: Task) -> bool:
    inside = [task for task in run.tasks.values() if task.parent == handoff.id]
    blocked = blockers(run)
    if any(task.state not in OVER and task.id not in blocked for task in inside):
        return False
    if failed := next((task for task in inside if task.state not in DONE and task.origin), None):
        fail(run, handoff, f'Its task "{failed.id}" failed: {failed.reason}', failed.origin or "code")
    elif any(task.state not in DONE for task in inside):
        fail(run, handoff, "Its tasks need one that failed.", "code")
    else:
        summary = " ".join(f"{task.id}: {task.summary}" for task in inside)
        exports = tuple(export for task in inside for export in task.teammate().exports)
        report = handoff.attempt.report.but(summary=clip(summary, 2000), exports=exports)
        complete(run, handoff.but(attempt=handoff.attempt.but(report=report)), "complete")
    lead = run.settings.area(handoff.area).lead
    run.tell(handoff, events.TaskResultReturned(to=lead, summary=run.tasks[handoff.id].summary))
    return True
