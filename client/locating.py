"""Finds the worktree of each of a run's tasks on this machine."""

from ..bus.views import RunView, TaskView
from ..places import Places
from ..rules.run.task import OVER
from ..workspace.records import held_paths


def locate(view: RunView, places: Places) -> RunView:
    """An agent's worktree belongs to its task that is under way, or else to its last."""
    paths = held_paths(places.node / "worktrees")
    begun = (task for task in view.tasks if task.commit)
    latest = {task.agent: task.id for task in sorted(begun, key=lambda task: task.state not in OVER)}

    def placed(task: TaskView) -> TaskView:
        path = paths.get(f"{view.run}/{task.agent}") or paths.get(f"hired/{task.agent}")
        return task.but(worktree=path) if path and latest.get(task.agent) == task.id else task

    return view.but(tasks=tuple(map(placed, view.tasks)))
