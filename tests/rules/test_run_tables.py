"""The run's tables, by example and as a whole."""

from typing import get_args

import pytest

from callboard.bus.causes import Cause, CauseKind
from callboard.bus.messages import Decided, Resume
from callboard.bus.work import Action, ActionType, Assignment, Flags, Landing, RunConfig, TaskState
from callboard.config import Settings
from callboard.rules.approvals import CARRIERS
from callboard.rules.run import tables
from callboard.rules.run.causes import CAUSES, describe, outcome_of
from callboard.rules.run.concluding import delivery_now
from callboard.rules.run.decisions import decided
from callboard.rules.run.offers import offers
from callboard.rules.run.orders import goal_of
from callboard.rules.run.parts import Branch, Ending
from callboard.rules.run.state import Run
from callboard.rules.run.tables import GOALS, LIFE, PLAN, TASK, after
from callboard.rules.run.task import Attempt, Task


def walk(table, state, events):
    for event in events.split():
        state = after(table, state, event)
    return state


@pytest.mark.parametrize(
    ("table", "start", "events", "end"),
    [
        (LIFE, "live", "deliver delivered end halted settled", "ended"),
        (LIFE, "live", "end halted resume", "live"),
        (LIFE, "ended", "resume deliver", "delivering"),
        (PLAN, "none", "request question request propose approve close", "none"),
        (PLAN, "proposed", "deny propose", "proposed"),
        (PLAN, "approved", "request", "drafting"),
        (TASK, "pending", "turn check review pass submit merge undo", "undone"),
        (TASK, "pending", "turn check turn check review escalate fail pass", "passed"),
        (TASK, "pending", "turn escalate ask_user wait turn empty", "unchanged"),
        (TASK, "reviewing", "hold wait", "pending"),
        (TASK, "merged", "requeue submit wait", "pending"),
        (TASK, "pending", "hand_off delegate complete", "completed"),
    ],
)
def test_events_lead_from_state_to_state(table, start, events, end):
    assert walk(table, start, events) == end


@pytest.mark.parametrize(
    ("table", "state", "event"),
    [
        (LIFE, "delivering", "resume"),
        (LIFE, "halting", "settled"),
        (LIFE, "ended", "deliver"),
        (PLAN, "drafting", "approve"),
        (PLAN, "denied", "approve"),
        (TASK, "pending", "pass"),
        (TASK, "held", "submit"),
        (TASK, "blocked", "empty"),
        (TASK, "passed", "merge"),
    ],
)
def test_an_event_out_of_place_is_a_fault(table, state, event):
    with pytest.raises(ValueError, match="cannot happen"):
        after(table, state, event)


@pytest.mark.parametrize(
    ("table", "states", "events", "start"),
    [
        (LIFE, tables.Life, tables.LifeEvent, "live"),
        (PLAN, tables.PlanState, tables.PlanEvent, "none"),
        (TASK, TaskState, tables.TaskEvent, "pending"),
    ],
)
def test_every_state_can_be_reached_and_every_event_is_used(table, states, events, start):
    reached = [start]
    for state in reached:
        reached += set(table[state].values()) - set(reached)
    assert set(reached) == set(table) == set(get_args(states))
    assert {event for row in table.values() for event in row} == set(get_args(events))


def test_every_cause_goal_and_action_has_its_row():
    assert set(CAUSES) == set(get_args(CauseKind))
    assert set(GOALS) == set(get_args(tables.Goal))
    assert set(CARRIERS) == set(get_args(ActionType))


def test_a_cause_gives_an_outcome_and_a_sentence_that_names_no_command():
    blocked = Cause(kind="task_blocked", agent="ada", task="api", detail="Which {version}?")
    assert (outcome_of(blocked), describe(blocked)) == ("waiting", 'ada is blocked on "api": Which {version}?')
    assert not any("`callboard " in sentence for _, sentence in CAUSES.values())


def ended(kind, *states, **fields):
    """A run with one task in each state. Its branch has work if one of them is merged and nothing has landed."""
    landed = bool(fields.get("landings"))
    tasks = {
        f"t{n}": Task(
            assignment=Assignment(id=f"t{n}", agent="devops", task="Do it"),
            area="team",
            state=state,
            attempt=Attempt(agent=f"devops-{n}"),
            landed=landed and state == "merged",
        )
        for n, state in enumerate(states)
    }
    branch = Branch(base="a", tip="b" if "merged" in states and not landed else "a")
    ending = Ending(cause=Cause(kind=kind), phase="execute")
    return Run(address="run/r", life="ended", ending=ending, tasks=tasks, branch=branch, **fields)


LANDED = (Landing(base="z", tip="a", commits={"t0": "a"}),)


@pytest.mark.parametrize(
    ("run", "intent", "flags", "goal"),
    [
        (ended("stopped", "working"), "resume", {}, "build"),
        (ended("stopped", "working"), "say", {}, "chat"),
        (ended("stopped", "merged", "working"), "merge", {}, "merge_part"),
        (ended("held", "merged"), "merge", {}, "merge"),
        (ended("held", "merged"), "resume", {}, "chat"),
        (ended("held", "merged"), "resume", {"pr": True}, "build"),
        (ended("held", "merged"), "revert", {}, "revert"),
        (ended("task_blocked", "blocked"), "say", {}, "build"),
        (ended("git_blocked", "merged", goal="merge"), "resume", {}, "merge"),
        (ended("git_blocked", "merged", goal="merge"), "resume", {"no_merge": True}, "build"),
        (ended("git_blocked", "merged", goal="merge_part"), "resume", {}, "merge_part"),
        (ended("git_blocked", "merged", "failed", goal="merge_part"), "resume", {}, "build"),
        (ended("needs_author", "pending", goal="merge"), "resume", {}, "build"),
        (ended("final_check_failed", "merged", goal="merge"), "resume", {}, "build"),
        (ended("partly_landed", "merged", "failed", landings=LANDED), "resume", {}, "build"),
    ],
)
def test_an_order_sets_the_goal(run, intent, flags, goal):
    order = Resume(ticket="t", intent=intent, config=RunConfig(settings=Settings(), flags=Flags(**flags)))
    assert goal_of(run, order, run.ending) == goal


@pytest.mark.parametrize(
    ("goal", "delivery", "auto_merge", "now"),
    [
        ("build", "as_set", True, "land"),
        ("build", "as_set", False, "hold"),
        ("build", "hold", True, "hold"),
        ("build", "pull_request", False, "pull_request"),
        ("merge", "hold", False, "land"),
        ("revert", "pull_request", True, "hold"),
    ],
)
def test_the_goal_and_the_flags_decide_where_work_goes(goal, delivery, auto_merge, now):
    config = RunConfig(settings=Settings(auto_merge=auto_merge))
    assert delivery_now(ended("held", "merged", goal=goal, delivery=delivery, config=config)) == now


@pytest.mark.parametrize(
    ("run", "orders"),
    [
        (ended("held", "merged"), "diff merge revert say"),
        (ended("landed", "merged", landings=LANDED), "say undo"),
        (ended("tasks_failed", "failed"), "resume"),
        (ended("tasks_failed", "merged", "failed"), "resume diff merge revert"),
        (ended("stopped", "merged", "working"), "resume diff merge"),
        (ended("task_blocked", "blocked"), "answer"),
        (ended("budget_spent", "working"), "set_budget"),
        (ended("needs_author", "merged", "pending"), "resume diff revert"),
    ],
)
def test_a_run_at_rest_offers_what_would_move_it(run, orders):
    assert " ".join(offer.order for offer in offers(run, run.cause)) == orders


def test_an_approval_that_crosses_the_end_of_a_chat_starts_nothing():
    action = Action(id="r1-1", type="raise_budget", run="r1", summary="Raise the budget")
    ending = Ending(cause=Cause(kind="budget_spent"), phase="execute")
    run = Run(address="run/r1", life="settling", goal="chat", ending=ending, actions={action.id: action})
    decided(run, Decided(action=action.but(state="approved")))
    assert not run.live and run.ending.cause.kind == "decided"
