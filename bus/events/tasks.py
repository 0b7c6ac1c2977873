"""Events of a task, its checks and its gates."""

from typing import Literal

from ..checks import CheckCause, Evidence, Scope
from ..work import Origin, TaskState
from .base import Event


class TaskQueued(Event):
    """A task waits for a slot, or for a named agent that is busy."""

    type: str = "task:queued"
    position: int


class TaskDelegated(Event):
    """A lead has given out a task."""

    type: str = "task:delegated"
    title: str
    lead: str
    area: str
    needs: tuple[str, ...] = ()


class TaskStarted(Event):
    """A task's first turn begins, or it is handed to a lead."""

    type: str = "task:started"
    title: str


class TaskMoved(Event):
    """A task has entered a state."""

    type: str = "task:state"
    state: TaskState


class TaskDone(Event):
    """A task is on the run branch, changed nothing, or was replaced or reverted."""

    type: str = "task:done"
    state: TaskState
    summary: str = ""
    files: tuple[str, ...] = ()


class TaskFailed(Event):
    """A task has been given up. Its work is kept."""

    type: str = "task:failed"
    reason: str
    origin: Origin


class TaskBlocked(Event):
    """A task waits for the user's answer to a question."""

    type: str = "task:blocked"
    question: str


class TaskRetrying(Event):
    """Work goes back to its agent. For an outage or a rate limit, `until` is the Unix time at which it will."""

    type: str = "task:retrying"
    cause: str
    reason: str
    until: float | None = None


class TaskResultReturned(Event):
    """A result or an escalation has gone to the lead `to`."""

    type: str = "task:result-returned"
    to: str
    summary: str


class CheckFinished(Event):
    """The check has run on the base commit, on a task's work, or on work put together."""

    type: str = "check:finished"
    scope: Scope
    passed: bool
    command: str
    cause: CheckCause = "check"
    output: str = ""
    seconds: float = 0.0
    excused: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    evidence: Evidence = Evidence()
    altered: tuple[str, ...] = ()
    unloadable: tuple[str, ...] = ()


class TimeSpent(Event):
    """A job has spent this stretch of time, from the Unix time `start`, on a set-up or on a check."""

    type: str = "time:spent"
    activity: Literal["setup", "check"]
    start: float
    seconds: float


class TimeSkipped(Event):
    """For this stretch, from the Unix time `start`, no hub ran or its machine slept. The run's time leaves it out."""

    type: str = "time:skipped"
    start: float
    seconds: float


class GateVerdict(Event):
    """A gate's one verdict on a commit."""

    type: str = "gate:verdict"
    gate: str
    passed: bool
    issues: tuple[str, ...] = ()
    commit: str = ""
