"""Starting ahead: a task is written on top of needed work that is still being judged.

Such a task gets one turn and its check. If that work is revised, the task follows the revision once, with another
turn. Whatever else costs money waits until all that it needs is merged. If that has been revised again by then, the
task is carried onto it with one more turn. So a task wastes two turns at most.
"""

from collections.abc import Iterable

from ...bus import events
from ...bus.messages import CatchUp, CaughtUp, Combine, Combined
from ...bus.work import Spend, TaskState
from ...text import clip
from ..routing.roster import handoff_area
from ..state import REPOSITORY
from .admission import blockers
from .briefs import take_turn
from .budgets import budgets
from .judging import judge_again
from .pace import is_slow
from .returning import send_back
from .state import Run
from .task import DONE, FOR_THE_USER, Instruction, Task

MOST_BENEATH = 2
"""How long a chain of unmerged tasks a task may start from."""
MOST_STARTS = 2
"""How many turns a task may take on unmerged work."""
TURNS_OF_A_TASK = 2
"""What the budget must have room for, for each task that is under way: its work and its review."""
IN_GOOD_STANDING: frozenset[TaskState] = frozenset(("checking", "ahead", "reviewing", "passed", "merging", "merged"))


def is_firm(run: Run, task: Task) -> bool:
    """Nothing that the task started from has been found wanting."""
    return _all_stand(run, task.attempt.stands_on)


def _all_stand(run: Run, versions: dict[str, str]) -> bool:
    return all(stands(run.tasks[id]) and not _is_revised(run.tasks[id], version) for id, version in versions.items())


def stands(task: Task) -> bool:
    attempt = task.attempt
    refuted = attempt.check is not None and not attempt.check.passed
    return task.state in IN_GOOD_STANDING and attempt.is_written and not (refuted or task.unheard or task.taken_over)


def _is_revised(need: Task, version: str) -> bool:
    """A task that is `completed` was handed off, and other tasks have taken the place of its own work."""
    return need.state in ("completed", "dispensed", "undone") or need.attempt.version != version


def _revised(run: Run, task: Task) -> list[Task]:
    return [run.tasks[id] for id, version in task.attempt.stands_on.items() if _is_revised(run.tasks[id], version)]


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
    if not stands(task) or task.attempt.protected or not is_firm(run, task) or _depth(run, task) >= MOST_BENEATH:
        return False
    if task.state == "checking":  # a quick check is waited for, and so is the check of work that has failed before
        return slow and not task.counts.retries
    return slow or task.state in ("ahead", "reviewing")


def _depth(run: Run, task: Task) -> int:
    beneath = (run.tasks[id] for id in task.attempt.stands_on)
    return max((1 + _depth(run, each) for each in beneath if each.state not in DONE), default=0)


def may_start(run: Run, task: Task, firm: set[str]) -> bool:
    """A named agent has one worktree and one conversation for all its tasks, so it always waits."""
    if task.attempt.base or task.counts.starts_ahead or not _has_foundations(run, task, firm):
        return False
    return not (task.taken_over or task.role in run.config.hires or handoff_area(run.settings, task.role))


def _has_foundations(run: Run, task: Task, firm: set[str]) -> bool:
    unmerged = {need for need in task.needs if run.tasks[need].state not in DONE}
    return bool(unmerged) and unmerged <= firm


def may_follow(run: Run, task: Task, firm: set[str]) -> bool:
    """What the task started from has been revised, and the revision is fit to be started from."""
    if task.state != "ahead" or task.counts.starts_ahead >= MOST_STARTS or task.attempt.behind:
        return False
    return task.attempt.is_written and _has_foundations(run, task, firm) and bool(_revised(run, task))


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
    """A task that is ahead already follows the revision."""
    works = beneath(run, task)
    versions = {each.id: each.attempt.version for each in works}
    attempt = task.attempt.but(moving_onto=versions) if task.state == "ahead" else task.attempt.but(stands_on=versions)
    task = task.but(attempt=attempt, counts=task.counts.but(starts_ahead=task.counts.starts_ahead + 1))
    if len(works) == 1 and works[0].attempt.base == run.branch.tip:
        return _write_on(run, task, works[0].attempt.commit)
    combine = Combine(run=run.id, id=run.next_id(), onto=run.branch.tip, parts=tuple(each.part() for each in works))
    run.send(REPOSITORY, combine.but(task=task.id))
    return run.move(task.but(attempt=attempt.but(job=combine.id)), "turn")


def combined(run: Run, task: Task, message: Combined) -> None:
    """If the needed works conflict, or one has come back meanwhile, the task waits for them as any other does."""
    if not message.left_out and _all_stand(run, task.attempt.moving_onto or task.attempt.stands_on):
        _write_on(run, task, message.parts[-1].commit)
    elif task.attempt.moving_onto:
        stay(run, task)
    else:
        run.move(task.but(attempt=task.attempt.unbegun()), "wait")


def _write_on(run: Run, task: Task, commit: str) -> Task:
    attempt = task.attempt
    if not attempt.moving_onto:
        return take_turn(run, task.but(attempt=attempt.but(base=commit, commit=commit)))
    run.send(REPOSITORY, CatchUp(run=run.id, task=task.id, base=attempt.base, commit=attempt.commit, onto=commit))
    return run.move(task, "turn")


def has_followed(run: Run, task: Task, message: CaughtUp) -> bool:
    """Git has moved the work, and the revision beneath it still stands."""
    return message.base != task.attempt.base and _all_stand(run, task.attempt.moving_onto)


def on_the_revision(run: Run, task: Task) -> Task:
    """The task, ready for the turn in which its author hears what has changed."""
    attempt = task.attempt.but(stands_on=task.attempt.moving_onto, moving_onto={})
    return task.but(attempt=attempt, instruction=_adapt(run, task, _revised(run, task)))


def stay(run: Run, task: Task) -> None:
    """The task could not follow the revision, and waits where it was."""
    task = run.move(task.but(attempt=task.attempt.but(job="", moving_onto={})), "outrun")
    if task.taken_over:
        send_back(run, task, FOR_THE_USER)


def settle(run: Run) -> None:
    """A task whose needs are all merged is ahead no longer."""
    for id in [id for id, task in run.tasks.items() if task.attempt.stands_on]:
        task = run.tasks[id]
        if task.attempt.moving_onto or not has_all(run, task):
            continue
        revised = _revised(run, task)
        if revised and task.state in ("ahead", "pending"):
            _carry(run, task, revised)
        elif not revised and task.state == "ahead":
            judge_again(run, run.put(task.but(attempt=task.attempt.but(stands_on={}))))
        elif not revised:
            run.put(task.but(attempt=task.attempt.but(stands_on={})))


def _carry(run: Run, task: Task, revised: list[Task]) -> None:
    task = task.but(attempt=task.attempt.but(stands_on={}, behind=True))
    if task.state == "ahead":
        run.move(task.but(instruction=_adapt(run, task, revised)), "wait")
    else:  # its next turn has a purpose already
        news = "\n\n".join(map(_what_changed, revised))
        told = f"{task.instruction.feedback}\n\nThe work that you built on has changed.\n{news}".strip()
        run.put(task.but(instruction=task.instruction.but(feedback=told)))


def _adapt(run: Run, task: Task, revised: list[Task]) -> Instruction:
    names = ", ".join(f'"{need.id}"' for need in revised)
    run.tell(task, events.TaskRetrying(cause="needs", reason=f"the work that it built on has changed: {names}"))
    return Instruction(step="fix", why="needs", feedback="\n\n".join(map(_what_changed, revised)))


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
    stranded = [id for id in blockers(run) if run.tasks[id].attempt.stands_on]
    carried = (scope for scope in run.spend if scope.startswith("carried:") and scope.partition(":")[2] not in stranded)
    return sum(map(run.spent, (*carried, *(f"task:{id}" for id in stranded))), Spend())
