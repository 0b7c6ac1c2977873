"""What the page reads to review work: the commits that an order would act on, each with its task."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from ..bus.views import RunView
from ..client import Client
from ..errors import BadInput
from ..workspace import patches
from ..workspace.git import Git
from .hunks import highlighted
from .readings import shown

CommitId = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


def _git(client: Client) -> Git:
    return Git(client.project.root, client.env, "quiet")


def _described(client: Client, view: RunView | None, commits: Iterable[str]) -> list[object]:
    tasks = {task.commit: task.id for task in view.tasks} if view else {}
    for landing in view.landings if view else ():
        tasks |= {commit: task for task, commit in landing.commits.items()}
    git = _git(client)
    return [{**vars(patches.describe(git, commit)), "task": tasks.get(commit)} for commit in commits]


def work(client: Client, run: str) -> object:
    """All that a merge would land, and the run's landings. The offers in `run` are for exactly these commits."""
    view = shown(client, run)
    git = _git(client)
    waiting = patches.commits_between(git, view.base, view.tip) if view.base != view.tip else []
    waiting += [task.commit for task in view.tasks if task.id in view.queued and task.commit]
    landings = [
        {"undone": each.undone, "commits": _described(client, view, patches.commits_between(git, each.base, each.tip))}
        for each in view.landings
    ]
    return {"run": view, "waiting": _described(client, view, dict.fromkeys(waiting)), "landings": landings}


def action_work(client: Client, id: str) -> object:
    """What approving an action would let in."""
    action = next((each for each in client.approvals() if each.id == id and each.commit), None)
    if action is None:
        raise BadInput("That action no longer waits for you.")
    view = shown(client, action.run)
    commits = [action.commit] if action.task else patches.commits_between(_git(client), view.base, action.commit)
    return {"run": view, "commits": _described(client, view, commits)}


def last_landing(client: Client, tip: str) -> object:
    """What an undo would take back, provided that it is still the landing that the page has offered."""
    commits = client.project.last_landing()
    if not commits or not client.project.can_undo(tip):
        raise BadInput("That is no longer the last landing on this branch, and only the last can be undone.")
    view = None
    with suppress(BadInput):  # its run was pruned meanwhile
        view = shown(client, commits[0].run)
    return {"run": view, "commits": _described(client, view, (commit.id for commit in commits))}


def file_diff(client: Client, commit: CommitId, place: Annotated[int, Field(ge=0)]) -> object:
    try:
        return highlighted(*patches.patch(_git(client), commit, place))
    except IndexError:
        raise BadInput("That commit has no such file.") from None


CALLS = (work, action_work, last_landing, file_diff)
