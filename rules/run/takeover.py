"""The user takes a task's next turn, or its current one, in place of its author."""

from ...bus.messages import HandOver
from ...bus.work import Assignment, task_name
from ..state import SUPERVISOR
from . import planning
from .admission import reopen
from .returning import send_back
from .state import Run
from .task import FOR_THE_USER, OVER, Task

BEYOND_ITS_AUTHOR = ("passed", "merging", "merged", "unchanged")


def task_to_take(run: Run, agent: str) -> Task | None:
    """The agent's task that is under way, or else its last."""
    out_of_reach = ("delegating", "delegated", "completed", "dispensed", "undone")
    theirs = [task for task in run.tasks.values() if task.attempt.agent == agent and task.state not in out_of_reach]
    begun = [task for task in theirs if task.attempt.base or task.taken_over]
    return max(reversed(begun), key=lambda task: (task.state not in OVER, task.state == "failed"), default=None)


def take_over(run: Run, agent: str) -> None:
    """A check, a review or a lead's turn that is under way ends first. Its author's own turn is cut short."""
    task = task_to_take(run, agent)
    if task is None:
        return
    name = task_name(task.id, '"')
    run.say(f"The user takes over {name} from {agent}.")
    if task.state in BEYOND_ITS_AUTHOR:
        _follow_up(run, task)
        return
    task = run.put(task.but(taken_over=True))
    if task.state == "working":
        run.send(SUPERVISOR, HandOver(job=task.attempt.job))
    elif task.state == "ahead":
        send_back(run, task, FOR_THE_USER)
    elif task.state == "failed":
        reopen(run, task.but(instruction=FOR_THE_USER))
    elif task.state in ("blocked", "held"):
        run.withdraw(task.action)
        run.move(task.but(instruction=FOR_THE_USER, action="", reason=""), "wait")


def _follow_up(run: Run, task: Task) -> None:
    """Work that has passed stays as it is, and the user's changes become a task of their own."""
    text = f"The user's own changes, made by hand, to this earlier task:\n\n{task.assignment.task}"
    more = Assignment(id=task.id, agent=task.role, title=f"Revise {task.id} by hand", task=text, why="a takeover")
    run.put(planning.follow_up(run, task, more).but(taken_over=True, continues=task.continues or task.id))
