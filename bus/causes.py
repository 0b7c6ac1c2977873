"""Why a run has ended or waits, and what the user can do now. Front ends turn these into their words and buttons."""

from collections.abc import Sequence
from typing import Literal, assert_never

from .model import Value
from .work import Budget

CauseKind = Literal[
    # The work is delivered, or there is none.
    "landed",
    "partly_landed",
    "held",
    "pull_request",
    "answered",
    "nothing_to_change",
    "carried_over",
    "reverted",
    "undone",
    # The run has failed.
    "tasks_failed",
    "final_check_failed",
    "planning_failed",
    # It waits for the user.
    "question",
    "task_blocked",
    "plan_waits",
    "plan_denied",
    "protected_change",
    "budget_spent",
    "decided",
    "setup_failed",
    "program_missing",
    "file_missing",
    "agent_cannot_work",
    "cannot_check",
    "validation_failed",
    "lead_ceiling",
    "revision_ceiling",
    "needs_author",
    "git_blocked",
    "crashing",
    # It was stopped.
    "stopped",
    "agent_stopped",
    "interrupted",
]


class Cause(Value):
    kind: CauseKind
    agent: str = ""
    task: str = ""
    detail: str = ""
    """The facts of the case, such as git's message or a check's output. It names no command of Callboard's."""
    budget: Budget | None = None
    """The one that is spent."""


class Offer(Value):
    """An order that is open now, with all that it acts on."""

    order: Literal[
        "approve",
        "deny",
        "answer",
        "say",
        "resume",
        "go_on",  # resume, and try no failed task again
        "set_budget",
        "follow",
        "stop",
        "diff",
        "merge",
        "revert",
        "revise",
        "undo",
    ]
    purpose: str
    run: str
    action: str = ""
    agent: str = ""
    commit: str = ""


def command(offer: Offer) -> str:
    """What takes the offer up at a terminal."""
    match offer.order:
        case "approve" | "deny":
            return f"callboard {offer.order} {offer.action}"
        case "answer" | "say":
            to = f" --to {offer.agent}" if offer.agent else ""
            return f'callboard say --run {offer.run}{to} "…"'
        case "resume" | "follow":
            return f"callboard resume {offer.run}"
        case "go_on":
            return f"callboard resume {offer.run} --no-retry"
        case "set_budget":
            return f"callboard resume {offer.run} --budget USD"
        case "stop" | "merge" | "revise":
            return f"callboard {offer.order} {offer.run}"
        case "diff":
            return f"callboard diff {offer.action or offer.run}"
        case "revert":
            return f"callboard revert {offer.agent} --run {offer.run}"
        case "undo":
            return "callboard undo"
        case _:
            assert_never(offer.order)


def next_steps(offers: Sequence[Offer]) -> list[Offer]:
    """To deny and to revert are left to `--help`, since they are seldom the next step."""
    return [offer for offer in offers if offer.order not in ("deny", "revert")]
