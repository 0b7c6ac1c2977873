"""Reads from a run's state why it stands still: for its plan, for its tasks, or because all is delivered."""

from collections.abc import Collection

from ...bus.causes import Cause
from ...bus.work import task_name
from ...text import clip, headline
from .admission import blockers
from .state import Run
from .task import BUSY, DONE, Task

SHOWN_FAILURES = 5
BRIEF_CHARACTERS = 500


def unfinished(run: Run) -> list[Task]:
    return [task for task in run.tasks.values() if task.state not in DONE]


def is_all_judged(run: Run) -> bool:
    return all(task.state in ("passed", "merging", "delegated") for task in unfinished(run))


def waits_only_for(run: Run, tasks: Collection[str]) -> bool:
    """Whether no task but these can move."""
    others = (task for task in run.tasks.values() if task.id not in tasks)
    return not run.chats and not any(task.state in BUSY or task.state == "passed" for task in others)


def for_a_stopped_agent(run: Run) -> Cause | None:
    """Once the others have finished."""
    if not run.stopped or run.baseline.job or not waits_only_for(run, run.stopped):
        return None
    task, agent = next(iter(run.stopped.items()))
    return Cause(kind="agent_stopped", agent=agent, task=task)


def first_blocked(run: Run) -> Task | None:
    """The task whose question the user is asked first."""
    return next((task for task in run.tasks.values() if task.state == "blocked"), None)


def for_the_plan(run: Run) -> Cause | None:
    match run.plan.state:
        case "asking":
            return Cause(kind="question", agent=run.lead, detail=run.plan.question)
        case "proposed":
            return Cause(kind="plan_waits")
        case "denied":
            return Cause(kind="plan_denied")
        case "none" | "drafting" | "approved":
            return None


def for_the_tasks(run: Run) -> Cause | None:
    if blocked := first_blocked(run):
        return Cause(kind="task_blocked", agent=blocked.author, task=blocked.id, detail=blocked.reason)
    tasks = run.tasks.values()
    if held := [task for task in tasks if task.state == "held"]:
        changes = (f"{_subject(task)} changes {', '.join(task.attempt.protected)}" for task in held)
        return Cause(kind="protected_change", detail="; ".join(changes))
    failed = [task for task in tasks if task.state == "failed"]
    if not failed:
        return None
    lines = [_failure(run, task, briefly=len(failed) > 1) for task in failed[:SHOWN_FAILURES]]
    if len(failed) > SHOWN_FAILURES:
        lines.append(f"{len(failed) - SHOWN_FAILURES} more have failed.")
    if waiting := blockers(run):
        lines.append(f"These need them, and are blocked: {headline(', '.join(waiting), 300)}.")
    return Cause(kind="tasks_failed", detail="\n".join(lines))


def _failure(run: Run, task: Task, briefly: bool) -> str:
    reason = clip(task.reason, BRIEF_CHARACTERS) if briefly else task.reason
    denied = "\nYou have denied landing it as it is." if run.decision(task.action) == "denied" else ""
    return f"{_subject(task)} failed ({task.origin}). {reason}{denied}"


def _subject(task: Task) -> str:
    name = task_name(task.id, '"')
    return name[0].upper() + name[1:]


def when_delivered(run: Run) -> Cause:
    """The run branch holds nothing that has not landed."""
    if run.landings and not run.standing_landings:
        return Cause(kind="undone")
    if left := unfinished(run):
        names = headline(", ".join(task_name(task.id) for task in left), 300)
        return Cause(kind="partly_landed", detail=f"Left out, and kept: {names}.")
    if undone := [task_name(task.id) for task in run.tasks.values() if task.state == "undone"]:
        return Cause(kind="landed", detail=f"Undone since: {headline(', '.join(undone), 300)}.")
    if run.standing_landings:
        return Cause(kind="landed", detail=_caveat(run))
    reverted = any(task.state == "dispensed" and task.merged_at for task in run.tasks.values())
    return Cause(kind="reverted" if reverted else "nothing_to_change")


def _caveat(run: Run) -> str:
    if run.pull_request and run.pull_request.merged:
        return f"The pull request was merged: {run.pull_request.url}"
    check = run.final.result
    if check and not check.passed:
        return "The check fails on it, which you accepted."
    return "It met no check, since the project has none." if is_unchecked(run) else ""


def is_unchecked(run: Run) -> bool:
    check = run.final.result
    return check is not None and check.passed and not check.command
