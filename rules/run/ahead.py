"""Starting ahead: a task is written on top of needed work that is still being judged.

Such a task gets one turn and its check. Whatever else costs money waits until all that it needs is merged. If that
work has been revised by then, the task is carried onto it with one more turn. So a task wastes one turn at most.
"""

from collections.abc import Iterable

from ...bus import events
from ...bus.messages import Combine, Combined
from ...bus.work import Spend, TaskState
from ...text import clip
from ..routing.roster import handoff_area
from ..state import REPOSITORY
from .admission import blockers
from .briefs import take_turn
from .budgets import budgets
from .judging import judge_again
from .pace import is_slow
from .state import Run
from .task import DONE, Instruction, Task

MOST_BENEATH = 2
"""How long a chain of unmerged tasks a task may start from."""
TURNS_OF_A_TASK = 2
"""What the budget must have room for, for each task that is under way: its work and its review."""
IN_GOOD_STANDING: frozenset[TaskState] = frozenset(("checking", "ahead", "reviewing", "passed", "merging", "merged"))


def is_firm(run: Run, task: Task) -> bool:
    """Nothing that the task started from has been found wanting."""
    return all(_stands(run.tasks[id]) and not _is_revised(run, task, id) for id in task.attempt.stands_on)


def _stands(task: Task) -> bool:
    attempt = task.attempt
    refuted = attempt.check is not None and not attempt.check.passed
    return task.state in IN_GOOD_STANDING and attempt.is_written and not (refuted or task.unheard or task.taken_over)


def _is_revised(run: Run, task: Task, id: str) -> bool:
    need = run.tasks[id]
    return need.state in ("dispensed", "undone") or need.attempt.version != task.attempt.stands_on[id]


def has_all(run: Run, task: Task) -> bool:
    return all(run.tasks[id].state in DONE for id in (*task.needs, *task.attempt.stands_on))


def foundations(run: Run, active: Iterable[Task]) -> set[str]:
    """The tasks that another may start from now."""
    # A group's budget is spent by runs that this one cannot see.
    if not run.settings.start_ahead or run.group:
        return set()
    slow = is_slow(run)
    return {task.id for task in active if _is_foundation(run, task, slow)}


def _is_foundation(run: Run, task: Task, slow: bool) -> bool:
    if not _stands(task) or task.attempt.protected or not is_firm(run, task) or _depth(run, task) >= MOST_BENEATH:
        return False
    if task.state == "checking":  # a quick check is waited for, and so is the check of work that has failed before
        return slow and not task.counts.retries
    return slow or task.state in ("ahead", "reviewing")


def _depth(run: Run, task: Task) -> int:
    beneath = (run.tasks[id] for id in task.attempt.stands_on)
    return max((1 + _depth(run, each) for each in beneath if each.state not in DONE), default=0)


def may_start(run: Run, task: Task, firm: set[str]) -> bool:
    """A named agent has one worktree and one conversation for all its tasks, so it always waits."""
    if task.attempt.base or task.counts.starts_ahead or not any(need in firm for need in task.needs):
        return False
    if task.taken_over or task.role in run.config.hires or handoff_area(run.settings, task.role):
        return False
    return all(need in firm or run.tasks[need].state in DONE for need in task.needs)


def beneath(run: Run, task: Task) -> list[Task]:
    """The unmerged work that a task would start from, in the order in which it builds on itself."""
    ids = dict.fromkeys(id for need in task.needs for id in (*run.tasks[need].attempt.stands_on, need))
    return sorted((run.tasks[id] for id in ids if run.tasks[id].state not in DONE), key=lambda each: -each.rank)


def is_affordable(run: Run, task: Task, active: list[Task]) -> bool:
    """The budget has room for all that is under way and for this task, at the price of the dearest turns so far."""
    spends = [run.spent(), *(run.spent(f"task:{each.id}") for each in active)]
    turns = TURNS_OF_A_TASK * (len(active) + 1)
    for budget in budgets(run):
        price = max(budget.used(spend) / max(spend.turns, 1) for spend in spends)
        spent = budget.used(run.spent(f"area:{budget.area}" if budget.area else ""))
        if budget.area in ("", task.area) and spent + turns * price > budget.amount:
            return False
    return True


def start(run: Run, task: Task) -> Task:
    works = beneath(run, task)
    attempt = task.attempt.but(stands_on={each.id: each.attempt.version for each in works})
    task = task.but(attempt=attempt, counts=task.counts.but(starts_ahead=1))
    if len(works) == 1 and works[0].attempt.base == run.branch.tip:
        return _write_on(run, task, works[0].attempt.commit)
    combine = Combine(run=run.id, id=run.next_id(), onto=run.branch.tip, parts=tuple(each.part() for each in works))
    run.send(REPOSITORY, combine.but(task=task.id))
    return run.move(task.but(attempt=attempt.but(job=combine.id)), "turn")


def combined(run: Run, task: Task, message: Combined) -> None:
    """If the needed works conflict, or one has come back meanwhile, the task waits for them as any other does."""
    if not message.left_out and is_firm(run, task):
        _write_on(run, task, message.parts[-1].commit)
    else:
        run.move(task.but(attempt=task.attempt.unbegun()), "wait")


def _write_on(run: Run, task: Task, commit: str) -> Task:
    return take_turn(run, task.but(attempt=task.attempt.but(base=commit, commit=commit)))


def settle(run: Run) -> None:
    """A task whose needs are all merged is ahead no longer."""
    for id in [id for id, task in run.tasks.items() if task.attempt.stands_on]:
        task = run.tasks[id]
        if not has_all(run, task):
            continue
        revised = [run.tasks[need] for need in task.attempt.stands_on if _is_revised(run, task, need)]
        if revised and task.state in ("ahead", "pending"):
            _carry(run, task, revised)
        elif not revised and task.state == "ahead":
            judge_again(run, run.put(task.but(attempt=task.attempt.but(stands_on={}))))
        elif not revised:
            run.put(task.but(attempt=task.attempt.but(stands_on={})))


def _carry(run: Run, task: Task, revised: list[Task]) -> None:
    task = task.but(attempt=task.attempt.but(stands_on={}, behind=True))
    news = "\n\n".join(map(_what_changed, revised))
    if task.state == "ahead":
        names = ", ".join(f'"{need.id}"' for need in revised)
        run.tell(task, events.TaskRetrying(cause="needs", reason=f"the work that it built on has changed: {names}"))
        run.move(task.but(instruction=Instruction(step="fix", why="needs", feedback=news)), "wait")
    else:  # its next turn has a purpose already
        told = f"{task.instruction.feedback}\n\nThe work that you built on has changed.\n{news}".strip()
        run.put(task.but(instruction=task.instruction.but(feedback=told)))


def _what_changed(need: Task) -> str:
    if need.state in ("dispensed", "undone"):
        return f'"{need.id}" is no longer there. {need.reason}'
    instruction = need.instruction
    says = f"Its author says: {need.attempt.report.summary or 'nothing'}"
    if instruction.why == "needs":
        return f'"{need.id}" was carried onto revised work too. {says}'
    why = f"\nWhy it came back:\n{clip(instruction.feedback.strip(), 3000)}" if instruction.feedback else ""
    return f'"{need.id}" was revised. {says}{why}'


def waste(run: Run) -> Spend:
    """The turns that carried tasks onto revised work, and those of tasks whose needed work has failed."""
    stranded = (id for id in blockers(run) if run.tasks[id].attempt.stands_on)
    return sum((run.spent(f"task:{id}") for id in stranded), run.spent("carried"))
