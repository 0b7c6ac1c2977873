"""The turns that a run asks for, and what each is told."""

import heapq

from ...bus.jobs import Turn
from ...bus.messages import Consult, Wake
from ...bus.work import Brief, Step, Teammate
from ..lead import lead_address
from ..routing.picking import is_hard
from ..routing.roster import ARCHITECT, DEV, TEAM, directory, hired, roster
from ..state import SUPERVISOR
from .state import Run
from .task import AT_WORK, OVER, Attempt, Task
from .widening import cap

BOARD_LINES = 12


def common(run: Run) -> Brief:
    plan = run.plan.text if run.plan.state == "drafting" else run.plan.approved_text
    request = "\n\n".join((run.request, *run.added)).strip()
    return Brief(request=request, plan=plan, run_base=run.branch.base, baseline=run.baseline.result)


def take_turn(run: Run, task: Task) -> Task:
    """Any later edit is judged again, so the task forgets its check and its verdicts here."""
    instruction = task.instruction
    if task.unheard:
        instruction = instruction.but(feedback=f"{instruction.feedback}\n\nThe user says: {task.unheard}".strip())
    attempt = task.attempt.but(job=run.next_id(), check=None, verdicts={})
    task = run.move(task.but(attempt=attempt, instruction=instruction, unheard=""), "turn")
    run.send(SUPERVISOR, _worker_turn(run, task))
    return task


def _worker_turn(run: Run, task: Task) -> Turn:
    hire = run.config.hires.get(task.role)
    attempt = task.attempt
    brief = common(run).but(
        task=task.as_assigned(),
        lead=run.settings.area(task.area).lead if has_lead(run, task) else "",
        needs=needed(run, task),
        team=board(run, task),
        roster=tuple(role for role in hired(run.config) if role.name != task.role) if may_hand_off(run, task) else (),
        modules=run.modules if task.area == DEV else None,
        lessons=run.config.lessons,
        preferences=run.config.preferences,
        feedback=task.instruction.feedback,
        cause=task.instruction.why,
        summary=_said_before(attempt),
        by_hand=attempt.edited_by_hand,
        undescribed=attempt.description is None,
        conflicts=attempt.conflicts,
    )
    return Turn(
        id=attempt.job,
        run=run.id,
        reply_to=run.address,
        agent=attempt.agent,
        role=hire.role if hire else task.role,
        area=task.area,
        seat=seat(run, task),
        conversation=conversation(run, task),
        task=task.id,
        step=task.instruction.step,
        template=_template(task),
        brief=brief,
        base=attempt.base,
        commit=attempt.commit,
        last_snapshot=attempt.change.commit if attempt.change else "",
        depth=task.depth,
        rank=task.rank,
        by_hand=task.taken_over,
        on_unmerged=bool(attempt.stands_on),
        tier=("strong" if is_hard(task.assignment.task) else "cheap") if run.mode == "solo" else "",
    )


def _said_before(attempt: Attempt) -> str:
    if described := attempt.description:
        return f"{described.subject}\n\n{described.summary}".strip()
    return "" if attempt.edited_by_hand else attempt.report.summary


def board(run: Run, task: Task) -> tuple[Teammate, ...]:
    """Whoever is at work, and then the rest of the task's own area: what is to come, and what is over."""
    apart = {task.id, *task.needs}
    others = (each for id, each in run.tasks.items() if id not in apart and each.state != "dispensed")
    mates = (each for each in others if each.state in AT_WORK or each.area == task.area)
    nearest = heapq.nsmallest(BOARD_LINES, mates, key=lambda each: (each.state not in AT_WORK, each.state in OVER))
    return tuple(each.teammate() for each in nearest)


def needed(run: Run, task: Task) -> tuple[Teammate, ...]:
    """What a task builds on, and with it all that its handoff builds on."""
    own = tuple(each.teammate() for each in leaves(run, task.needs) if each.state != "dispensed")
    return (*needed(run, run.tasks[task.parent]), *own) if task.parent else own


def _template(task: Task) -> str:
    instruction = task.instruction
    if instruction.step == "resolve":
        return "worker-resolve"
    if instruction.step == "work" and not task.attempt.report.blocked:
        return "worker-initial"
    return (
        "worker-continue" if instruction.why in ("lead", "user", "error", "blocked", "needs") else "worker-direct-fix"
    )


def has_lead(run: Run, task: Task) -> bool:
    return run.mode != "solo" or task.area != TEAM


def may_hand_off(run: Run, task: Task) -> bool:
    """Workers in a team don't delegate."""
    return run.mode == "solo" and task.role in run.config.hires


def seat(run: Run, task: Task) -> str:
    return f"hired/{task.author}" if task.role in run.config.hires else f"{run.id}/{task.author}"


def conversation(run: Run, task: Task) -> str:
    """A name that is hired again is another agent, and remembers nothing of the one that was fired."""
    hire = run.config.hires.get(task.role)
    if hire is None:
        return f"{seat(run, task)}/{task.continues or task.id}"
    return f"{seat(run, task)}/{hire.since}" if hire.since else seat(run, task)


def leaves(run: Run, ids: tuple[str, ...]) -> list[Task]:
    """These tasks, with each handoff replaced by the tasks that it led to."""
    found: list[Task] = []
    for task in (run.tasks[id] for id in ids):
        if task.state in ("completed", "delegated"):
            found += leaves(run, tuple(each.id for each in run.tasks.values() if each.parent == task.id))
        else:
            found.append(task)
    return found


def lead_brief(run: Run, area: str = TEAM) -> Brief:
    """A lead sees its own tasks. Of another area it sees one result."""
    return common(run).but(
        roster=roster(run.config, run.modules, area),
        cap=cap(run, area),
        assignments_left=max(run.limits.max_delegations - len(run.tasks), 0),
        modules=run.modules if run.modules.modules and area in (TEAM, DEV) else None,
        team=tuple(task.teammate() for task in run.tasks.values() if task.area == area),
        preferences=run.config.preferences,
        notes=run.notes,
    )


def consult(run: Run, step: Step, template: str, brief: Brief, area: str = TEAM, about: Task | None = None) -> None:
    agent = ARCHITECT if step == "map" else run.settings.area(area).lead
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
        brief=brief.but(task=about.as_assigned()) if about else brief,
        base=run.branch.base if step == "validate" else "",
        commit=(about.attempt.commit if about and step == "decide" else "") or run.branch.tip,
    )
    known = tuple(task.id for task in run.tasks.values() if task.area == area)
    if area not in run.areas:
        run.areas = (*run.areas, area)
    address = lead_address(run.id, area)
    if step == "chat":
        # The user's words must not wait behind a question that a stopped run will not ask.
        address = f"{address}/chat"
        run.send(address, Wake(limits=run.limits, afresh=True))
    question = Consult(turn=turn, directory=directory(run.config, run.modules, area), known=known, limits=run.limits)
    run.send(address, question)
