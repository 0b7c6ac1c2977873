"""What the run does with its leads' answers on tasks and on the whole: maps, assignments, decisions and summaries."""

from ...bus import events
from ...bus.causes import Cause
from ...bus.messages import Consulted, Revise, Revised
from ...text import clip
from ..replies.reports import read_report
from ..routing.roster import ARCHITECT, DEV, handoff_area
from ..state import ROUTER
from . import planning, talking
from .admission import admit, announce, complete, fail
from .checking import give_up_final
from .returning import ask_user, give_up
from .standing import unfinished
from .state import Run
from .task import USER, Task


def consulted(run: Run, answer: Consulted) -> None:
    run.take_notes(answer.agent, answer.task, answer.notes)
    task = run.tasks.get(answer.task)
    match answer.step:
        case "decide" if task:
            _decided(run, task, answer)
        case "map" | "assign" if task:
            _handed_off(run, task, answer)
        case "plan" | "assign":
            planning.answered(run, answer)
        case "validate" | "decide":
            awaited = "asked" if answer.step == "validate" else "repairing"
            if run.validation == awaited:  # else the user has merged without waiting for it
                _judged_the_whole(run, answer)
        case "chat":
            talking.chatted(run, answer)
        case "map" | "work" | "review" | "fix" | "resolve":
            raise ValueError(f"no lead was asked to {answer.step}")


def _handed_off(run: Run, task: Task, answer: Consulted) -> None:
    if answer.modules:
        run.send(ROUTER, Revise(run=run.id, task=task.id, modules=answer.modules))
    elif answer.delegation:
        announce(run, answer.delegation, answer.agent)
        run.move(task, "delegate")
        admit(run, answer.delegation, handoff_area(run.settings, task.role) or DEV, task.id, task.depth + 1)
    else:
        origin = "infrastructure" if answer.failed else "model"
        fail(run, task, f"{answer.agent} gave no usable answer: {answer.problem}", origin)


def revised(run: Run, task: Task, message: Revised) -> None:
    run.modules = message.modules
    names = ", ".join(module.name for module in run.modules.modules)
    run.say(f"Module map, version {run.modules.version}: {names}", ARCHITECT)
    assignment = task.assignment.but(agent=run.settings.area(DEV).lead)
    run.move(task.but(assignment=assignment, depth=task.depth + (task.role == ARCHITECT)), "wait")


def _decided(run: Run, task: Task, answer: Consulted) -> None:
    task = run.put(task.but(attempt=task.attempt.but(job="")))
    if answer.delegation:
        announce(run, answer.delegation, answer.agent)
        ids = admit(run, answer.delegation, task.area, task.parent, task.depth)
        if task.id not in ids:
            _replace(run, task.id, ids, answer.agent)
    elif answer.question:
        ask_user(run, task, answer.agent, answer.question)
    else:
        words = answer.problem or clip(planning.said(answer), 1000)
        run.say(words, answer.agent)
        give_up(run, task, f"{answer.agent}: {words}")


def _replace(run: Run, old: str, new: list[str], lead: str) -> None:
    for other in [each for each in run.tasks.values() if old in each.needs and each.id not in new]:
        assignment = other.assignment.but(needs=tuple(dict.fromkeys((*other.needs, *new))))
        run.put(other.but(assignment=assignment, attempt=other.attempt.but(behind=bool(other.attempt.base))))
    complete(run, run.tasks[old].but(reason=f"{lead} replaced it with {', '.join(new)}."), "dispense")


def _judged_the_whole(run: Run, answer: Consulted) -> None:
    run.validation = "due"
    if answer.delegation:
        announce(run, answer.delegation, answer.agent)
        admit(run, answer.delegation)
    elif answer.step == "decide":
        give_up_final(run, f"{answer.agent}: {answer.problem or clip(planning.said(answer), 1000)}")
    elif answer.problem:
        run.stand_still(Cause(kind="validation_failed", agent=answer.agent, detail=answer.problem))
    else:
        if not unfinished(run):  # else tasks were added while it looked
            run.validation = "done"
        run.summary = planning.said(answer)
        run.report = read_report(answer.text)
        run.emit(events.TeamChat(kind="result", agent=answer.agent, to=USER, text=run.summary))
