"""The turns that a run asks for, and what each is told."""

import heapq
from typing import Any

from ...bus.jobs import Turn
from ...bus.messages import Consult
from ...bus.work import Brief, Step, Teammate
from ..lead import lead_address
from ..routing.picking import is_hard
from ..routing.roster import ARCHITECT, DEV, TEAM, directory, hired, roster
from ..state import SUPERVISOR
from .state import Run
from .task import HOLDS_A_SLOT, OVER, Task

BOARD_LINES = 12


def common(run: Run, **more: Any) -> Brief:
    return Brief(request=run.request, plan=run.plan, check=run.check or "", baseline=run.baseline).but(**more)


def take_turn(run: Run, task: Task) -> Task:
    """Any later edit is judged again, so the task forgets its check and its verdicts here."""
    feedback = f"{task.feedback}\n\nThe user says: {task.notes}".strip() if task.notes else task.feedback
    task = run.move(task, "working", job=run.next_id(), feedback=feedback, notes="", check=None, verdicts={})
    run.send(SUPERVISOR, _worker_turn(run, task))
    return task


def _worker_turn(run: Run, task: Task) -> Turn:
    hire = run.config.hires.get(task.role)
    brief = common(
        run,
        task=task.assignment(),
        lead=run.settings.area(task.area).lead if run.mode != "solo" or task.parent else "",
        needs=needed(run, task),
        team=_board(run, task),
        roster=tuple(role for role in hired(run.config) if role.name != task.role) if may_hand_off(run, task) else (),
        modules=run.modules if task.area == DEV else None,
        lessons=run.config.lessons,
        preferences=run.config.preferences,
        feedback=task.feedback,
        cause=task.cause,
        summary=task.report.summary,
        conflicts=task.conflicts,
    )
    return Turn(
        id=task.job,
        run=run.id,
        reply_to=run.address,
        agent=task.agent,
        role=hire.role if hire else task.role,
        area=task.area,
        seat=seat(run, task),
        conversation=conversation(run, task),
        task=task.id,
        step=task.step,
        template=_template(task),
        brief=brief,
        base=task.base,
        commit=task.commit,
        depth=task.depth,
        tier=("strong" if is_hard(task.text) else "cheap") if run.mode == "solo" else "",
    )


def _board(run: Run, task: Task) -> tuple[Teammate, ...]:
    """Whoever is at work, and then the rest of the task's own area: what is to come, and what is over."""
    others = (each for each in run.tasks.values() if each.id != task.id and each.id not in task.needs)
    mates = (each for each in others if each.state in HOLDS_A_SLOT or each.area == task.area)
    nearest = heapq.nsmallest(BOARD_LINES, mates, key=lambda each: (each.state not in HOLDS_A_SLOT, each.state in OVER))
    return tuple(each.teammate() for each in nearest if each.state != "dispensed")


def needed(run: Run, task: Task) -> tuple[Teammate, ...]:
    """What a task builds on, and with it all that its handoff builds on."""
    own = tuple(each.teammate() for each in leaves(run, task.needs) if each.state != "dispensed")
    return (*needed(run, run.tasks[task.parent]), *own) if task.parent else own


def _template(task: Task) -> str:
    if task.step == "fix":
        return "worker-continue" if task.cause in ("lead", "user", "error") else "worker-direct-fix"
    return "worker-resolve" if task.step == "resolve" else "worker-initial"


def may_hand_off(run: Run, task: Task) -> bool:
    """Workers in a team don't delegate."""
    return run.mode == "solo" and task.role in run.config.hires


def seat(run: Run, task: Task) -> str:
    return f"hired/{task.agent}" if task.role in run.config.hires else f"{run.id}/{task.agent}"


def conversation(run: Run, task: Task) -> str:
    return seat(run, task) if task.role in run.config.hires else f"{seat(run, task)}/{task.id}"


def leaves(run: Run, ids: tuple[str, ...]) -> list[Task]:
    """These tasks, with each handoff replaced by the tasks that it led to."""
    found: list[Task] = []
    for task in (run.tasks[id] for id in ids):
        handoff = task.state in ("completed", "delegated")
        inside = tuple(each.id for each in run.tasks.values() if each.parent == task.id) if handoff else ()
        found += leaves(run, inside) if handoff else [task]
    return found


def results(run: Run, area: str) -> tuple[Teammate, ...]:
    """A lead sees its own tasks. Of another area it sees one result."""
    return tuple(task.teammate() for task in run.tasks.values() if task.area == area)


def consult(run: Run, step: Step, template: str, area: str = TEAM, about: Task | None = None, **more: Any) -> None:
    agent = ARCHITECT if step == "map" else run.settings.area(area).lead
    brief = common(
        run,
        task=about and about.assignment(),
        roster=roster(run.config, run.modules, area),
        cap=run.cap(area),
        assignments_left=max(run.limits.max_delegations - len(run.tasks), 0),
        modules=run.modules if run.modules.modules and area in (TEAM, DEV) else None,
        team=results(run, area),
        preferences=run.config.preferences,
    )
    turn = Turn(
        id="",
        run=run.id,
        reply_to="",
        agent=agent,
        role=agent,
        area=area,
        seat=f"{run.id}/{agent}",
        conversation=f"{run.id}/{agent}",
        task=about.id if about else "",
        step=step,
        template=template,
        brief=brief.but(**more),
        base=run.base if step == "validate" else "",
        commit=(about.commit if about and step == "decide" else "") or run.tip,
    )
    known = tuple(task.id for task in run.tasks.values() if task.area == area)
    question = Consult(turn=turn, directory=directory(run.config, run.modules, area), known=known, limits=run.limits)
    run.consults += about is None
    if area not in run.areas:
        run.areas = (*run.areas, area)
    run.send(lead_address(run.id, area), question)
