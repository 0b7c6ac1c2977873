"""Refuses an order that its run cannot take as it stands, before anything changes."""

from ...errors import BadInput, CallboardError
from ...text import headline
from ..routing.picking import closest
from ..routing.roster import handoff_area
from . import offers, standing, takeover, talking
from .causes import describe
from .state import Run
from .task import BUSY


def listener(run: Run, name: str) -> str:
    """The agent that the user means. With no name, the run chooses."""
    names = talking.listeners(run)
    to = closest(name, names) if name else ""
    if to is None:
        raise BadInput(f'"{name}" is not in run {run.id}. Speak to one of: {", ".join(names)}.')
    if handoff_area(run.settings, to) and not run.tasks:
        raise BadInput(f"{to} has no part in run {run.id} until its plan is approved.", "Leave out --to.")
    return to


def require_task_to_take(run: Run, agent: str) -> None:
    if takeover.task_to_take(run, agent) is None:
        authors = dict.fromkeys(task.author for task in run.tasks.values())
        known = ", ".join(author for author in authors if takeover.task_to_take(run, author)) or "none has begun"
        raise BadInput(f'"{headline(agent)}" has no task to take over in run {run.id}. Its workers: {known}.')


def require_mergeable(run: Run, commit: str, added_by_hand: bool) -> None:
    if not run.branch.target:
        raise CallboardError(
            f"Run {run.id} began on a detached HEAD. Take its work with `git merge {run.branch.name}`."
        )
    if (cause := run.cause) and cause.kind == "carried_over" and not added_by_hand:
        raise CallboardError(describe(cause), f"`callboard merge {cause.detail}` lands it.")
    if not added_by_hand and not offers.has_passed_work(run) and (standing.unfinished(run) or not run.tasks):
        raise CallboardError(
            f"Nothing in run {run.id} has passed and is yet to land.", f"`callboard resume {run.id}` goes on."
        )
    if not run.branch.tip.startswith(commit):
        raise CallboardError(f"The work of run {run.id} has changed since you looked. Look at its diff again.")


def task_to_revert(run: Run, agent: str, commit: str) -> str:
    if any(task.state in BUSY for task in run.tasks.values()):
        hint = f"`callboard resume {run.id} --no-merge` does that."
        raise CallboardError(f"Run {run.id} has tasks under way. Finish them first.", hint)
    last = offers.last_commits(run).get(agent)
    if last is None or not last.attempt.commit.startswith(commit):
        raise CallboardError(f"That commit of {agent} no longer waits in run {run.id}. Look at its diff again.")
    if other := offers.builds_on(run, last):
        raise CallboardError(f'"{other.id}" builds on "{last.id}".', f"First run `callboard revert {other.author}`.")
    return last.id
