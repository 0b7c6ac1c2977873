"""The state machines of a run, each a table from a state and an event to the next state.

A run is these machines side by side:

- Its *life* says whether rules may set anything going. It ends in two steps: the supervisor halts its jobs, and then
  its actions settle. While a delivery is in flight, the user's orders are put off until that is over.
- Its *plan* is one round of asking the team lead for assignments and putting them before the user.
- Each *task* goes from its author through the check and the gates to the run branch, or back. One that has
  started ahead of what it needs waits before the gates until that is merged.
- Each *batch* is a group of tasks that share a check.

How far they may go is set by the run's *goal*, which the user's latest order gives. An event that a table does not
have for a state is a fault in the rules, and raises.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeVar

from ...bus.work import TaskState

Life = Literal["live", "delivering", "halting", "settling", "ended"]
LifeEvent = Literal["deliver", "delivered", "end", "halted", "settled", "resume"]

LIFE: dict[Life, dict[LifeEvent, Life]] = {
    "live": {"deliver": "delivering", "end": "halting", "resume": "live"},
    "delivering": {"delivered": "live", "end": "halting"},
    "halting": {"halted": "settling", "end": "halting", "resume": "live"},
    "settling": {"settled": "ended", "end": "halting", "resume": "live"},
    "ended": {"end": "halting", "resume": "live"},
}

PlanState = Literal["none", "drafting", "asking", "proposed", "approved", "denied"]
PlanEvent = Literal["request", "question", "propose", "approve", "deny", "close"]

PLAN: dict[PlanState, dict[PlanEvent, PlanState]] = {
    "none": {"request": "drafting", "propose": "proposed"},
    "drafting": {"request": "drafting", "question": "asking", "propose": "proposed", "close": "none"},
    "asking": {"request": "drafting"},
    "proposed": {"request": "drafting", "propose": "proposed", "approve": "approved", "deny": "denied"},
    "approved": {"request": "drafting", "propose": "proposed", "close": "none"},
    "denied": {"request": "drafting", "propose": "proposed", "close": "none"},
}

TaskEvent = Literal[
    "turn",  # its author starts a turn
    "check",
    "outrun",  # it can go no further until what it needs is merged
    "review",
    "hold",  # it touches what only the user may change
    "pass",
    "submit",
    "merge",
    "empty",  # it changes nothing
    "requeue",  # it must go through the merge queue again
    "wait",  # it needs a slot again
    "escalate",
    "ask_user",
    "hand_off",
    "delegate",
    "complete",
    "dispense",
    "fail",
    "undo",
]

_JUDGED: dict[TaskEvent, TaskState] = {
    "turn": "working",
    "review": "reviewing",
    "hold": "held",
    "pass": "passed",
    "escalate": "deciding",
    "fail": "failed",
}
_WRITTEN: dict[TaskEvent, TaskState] = {
    **_JUDGED,
    "check": "checking",
    "empty": "unchanged",
    "wait": "pending",
    "ask_user": "blocked",
}
TASK: dict[TaskState, dict[TaskEvent, TaskState]] = {
    "pending": {"turn": "working", "check": "checking", "hand_off": "delegating", "wait": "pending", "fail": "failed"},
    "working": {**_WRITTEN, "outrun": "ahead"},
    "checking": {**_JUDGED, "check": "checking", "outrun": "ahead", "wait": "pending"},
    "ahead": _WRITTEN,
    "reviewing": _JUDGED,
    "deciding": {"wait": "pending", "ask_user": "blocked", "dispense": "dispensed", "fail": "failed"},
    "blocked": {"wait": "pending"},
    "held": {"hold": "held", "pass": "passed", "wait": "pending", "escalate": "deciding", "fail": "failed"},
    "passed": {"submit": "merging"},
    "merging": {
        "merge": "merged",
        "empty": "unchanged",
        "requeue": "passed",
        "wait": "pending",
        "escalate": "deciding",
        "fail": "failed",
    },
    "merged": {"requeue": "passed", "dispense": "dispensed", "undo": "undone"},
    "delegating": {"wait": "pending", "delegate": "delegated", "fail": "failed"},
    "delegated": {"complete": "completed", "fail": "failed"},
    "failed": {"wait": "pending", "delegate": "delegated", "hold": "held", "pass": "passed"},
    "unchanged": {},
    "completed": {},
    "dispensed": {},
    "undone": {},
}

BatchState = Literal[
    "gathering",  # it waits briefly for the turns that were running when its first task finished
    "combining",
    "checking",
    "answered",  # its result waits for those of the batches beneath it
    "passed",  # it is kept for as long as the run branch may yet come to have its tree
]
BatchEvent = Literal["combine", "check", "answer", "pass"]

BATCH: dict[BatchState, dict[BatchEvent, BatchState]] = {
    "gathering": {"combine": "combining", "check": "checking"},
    "combining": {"check": "checking"},
    "checking": {"answer": "answered"},
    "answered": {"pass": "passed"},
    "passed": {},
}
UNANSWERED: frozenset[BatchState] = frozenset(("gathering", "combining", "checking", "answered"))
"""Its tasks have not heard the result yet."""

Goal = Literal["build", "go_on", "revise", "merge", "merge_part", "revert", "chat"]


class Permits(NamedTuple):
    turns: bool
    """Workers, reviewers and leads may take turns on tasks."""
    mends: bool
    """Work that fails the check or a hook on its way to the user's branch goes back to its author."""
    validates: bool
    """The team lead validates the whole, and is asked to mend a failed final check."""
    leaves_unfinished: bool
    """What has passed is delivered although other tasks have not."""


GOALS: dict[Goal, Permits] = {
    "build": Permits(turns=True, mends=True, validates=True, leaves_unfinished=False),
    "go_on": Permits(turns=True, mends=True, validates=False, leaves_unfinished=True),
    "revise": Permits(turns=True, mends=True, validates=False, leaves_unfinished=False),
    "merge": Permits(turns=True, mends=False, validates=False, leaves_unfinished=False),
    "merge_part": Permits(turns=False, mends=False, validates=False, leaves_unfinished=True),
    "revert": Permits(turns=False, mends=False, validates=False, leaves_unfinished=False),
    "chat": Permits(turns=False, mends=False, validates=False, leaves_unfinished=False),
}

S = TypeVar("S", bound=str)
E = TypeVar("E", bound=str)


def after(table: Mapping[S, Mapping[E, S]], state: S, event: E) -> S:
    if event not in table[state]:
        raise ValueError(f'"{event}" cannot happen in the state "{state}"')
    return table[state][event]
