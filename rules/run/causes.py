"""What each cause means: the run's outcome, and one sentence that any front end can show."""

from ...bus.causes import Cause, CauseKind
from ...bus.work import Outcome, task_name

CAUSES: dict[CauseKind, tuple[Outcome, str]] = {
    "landed": ("landed", "{detail}"),
    "partly_landed": ("landed", "Only part of the work has landed. {detail}"),
    "held": ("ready", "The work has passed, and is held until you merge it."),
    "pull_request": ("ready", "The pull request is at {detail}"),
    "answered": ("answered", ""),
    "nothing_to_change": ("answered", ""),
    "carried_over": ("answered", "Its work was carried over to run {detail}."),
    "reverted": ("answered", "Its work was reverted before it landed."),
    "undone": ("undone", "Its landing was taken back."),
    "tasks_failed": ("failed", "{detail}"),
    "final_check_failed": ("failed", "The check fails on the finished work.\n{detail}"),
    "planning_failed": ("failed", "{agent} could not plan: {detail}"),
    "question": ("waiting", "The lead asks: {detail}"),
    "task_blocked": ("waiting", "{agent} is blocked on {task}: {detail}"),
    "plan_waits": ("waiting", "The plan needs your approval."),
    "plan_denied": ("waiting", "The plan was denied. Say what should change."),
    "protected_change": ("waiting", "{detail}. That needs your approval."),
    "budget_spent": ("waiting", "{detail}"),
    "decided": ("waiting", "{detail} The run goes on when you resume it."),
    "setup_failed": ("waiting", "The set-up failed:\n{detail}\nMend that, or set `setup` in callboard.toml."),
    "program_missing": ("waiting", "{detail}\nMend that, or set `check` in callboard.toml."),
    "file_missing": ("waiting", "{detail}"),
    "agent_cannot_work": ("waiting", "{agent} cannot work: {detail}"),
    "cannot_check": ("waiting", "The work cannot be checked: {detail}"),
    "validation_failed": ("waiting", "{agent} could not validate the work: {detail}"),
    "lead_ceiling": ("waiting", "{detail}"),
    "revision_ceiling": ("waiting", "{detail} Raise that under [limits] in callboard.toml, or finish it by hand."),
    "needs_author": ("waiting", "Another turn of its author is needed before {task} can land.\n{detail}"),
    "git_blocked": ("waiting", "{detail}"),
    "crashing": (
        "waiting",
        "Callboard's {agent} keeps crashing: {detail}. All work is kept. Please report this with the hub's log.",
    ),
    "stopped": ("stopped", "All work is kept."),
    "agent_stopped": ("stopped", "{agent} was stopped. All work is kept."),
    "interrupted": ("stopped", "Callboard's processes ended before the run did. All work is kept."),
}

FINISHED: frozenset[CauseKind] = frozenset(
    ("landed", "answered", "nothing_to_change", "carried_over", "reverted", "undone")
)
"""Nothing of the run is left to build or to land."""


def outcome_of(cause: Cause) -> Outcome:
    return CAUSES[cause.kind][0]


def describe(cause: Cause) -> str:
    return CAUSES[cause.kind][1].format_map(dict(cause, task=task_name(cause.task, '"'))).strip()
