"""What the user's decision on an action does to a run. It changes what the action is about, and nothing else."""

from typing import assert_never

from ...bus.causes import Cause, CauseKind
from ...bus.messages import Decided
from ...bus.work import Action
from . import judging, planning, standing
from .admission import announce
from .budgets import open_account
from .causes import outcome_of
from .concluding import final_change_cause
from .ending import restate, revive
from .state import Run
from .task import USER

MOST_DENIED_PERMISSIONS = 50
AWAITS_A_DECISION: frozenset[CauseKind] = frozenset(
    ("plan_waits", "protected_change", "tasks_failed", "final_check_failed", "budget_spent", "decided")
)


def decided(run: Run, message: Decided) -> None:
    action = message.action
    if action.type == "permission":
        if action.state == "denied" and len(run.actions_of("permission")) < MOST_DENIED_PERMISSIONS:
            run.actions[action.id] = action
        return
    if action.id not in run.actions:
        return  # it was withdrawn while the user decided
    run.actions[action.id] = action.but(flag=run.actions[action.id].flag)
    _carry_out(run, message)
    if run.ending is None:
        if action.state == "approved" and action.type in ("parallelize", "raise_budget"):
            open_account(run)
    elif action.type != "parallelize":
        _reconsider(run, run.ending.cause, action)


def _carry_out(run: Run, message: Decided) -> None:
    action = message.action
    match action.type:
        case "plan":
            _plan_decided(run, message)
        case "accept":
            if action.task:  # else it is about the final tree, whose check reads the decision
                judging.accept_decided(run, run.tasks[action.task], action)
        case "protected_change":
            if action.task:
                judging.protected_change_decided(run, run.tasks[action.task], action)
        case "parallelize" | "raise_budget":
            pass  # caps and budgets are read from the actions
        case "permission" | "raise_max_parallel":
            raise ValueError(f"a run does not carry out {action.type}")
        case _:
            assert_never(action.type)


def _plan_decided(run: Run, message: Decided) -> None:
    if message.action.state == "approved":
        if message.plan:
            announce(run, message.plan, USER)
            edited = "The user has edited the assignments. Where they differ from this text, they count."
            run.plan = run.plan.but(proposal=message.plan, text=f"{run.plan.text}\n\n{edited}".strip())
        run.move_plan(run.plan, "approve")
        return
    run.move_plan(run.plan, "deny")
    if run.tasks:  # a follow-up plan is simply dropped
        run.talk = ()
        planning.close(run)
        run.enter(run.resting.phase if run.resting else "execute" if standing.unfinished(run) else "complete")


def _reconsider(run: Run, cause: Cause, action: Action) -> None:
    """The run is ending, or has ended, for a cause that the decision may have removed."""
    crossed = run.life != "ended" and outcome_of(cause) == "waiting" and cause.kind in AWAITS_A_DECISION
    has_answered = run.goal == "chat" and not run.resting  # the user asked for no more than that
    if crossed and action.state == "approved" and not has_answered:
        revive(run, run.goal)
    elif cause.kind in AWAITS_A_DECISION or run.plan.state == "approved":
        restate(run, _cause_now(run, cause, action))


def _cause_now(run: Run, before: Cause, action: Action) -> Cause:
    approved = action.state == "approved"
    decision = Cause(kind="decided", detail=f"You have {action.state} this: {action.summary}.")
    if action.type == "plan" and not approved and run.resting:
        return run.resting.cause
    if action.type == "raise_budget" or before.kind == "budget_spent":
        return decision if approved and action.type == "raise_budget" and before.kind == "budget_spent" else before
    if action.id == run.final.action and not approved:
        return final_change_cause(run) if action.type == "protected_change" else before
    if action.type == "plan" or action.id == run.final.action:
        return standing.for_the_plan(run) or decision
    return standing.for_the_plan(run) or standing.for_the_tasks(run) or decision
