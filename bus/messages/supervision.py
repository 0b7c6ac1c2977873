"""What runs, and the hub itself, say to the supervisor, and its answers."""

from typing import ClassVar, Literal

from ..causes import Cause
from ..jobs import Turn
from ..model import Message
from ..timing import Span
from ..work import Budget, RunConfig, Spend, Usage
from .orders import Group


class Grant(Message):
    """What a run needs that must never reach the journal."""

    durable: ClassVar[bool] = False
    run: str
    env: dict[str, str]
    copies: dict[str, bytes]


Starts = Literal[
    "everything",
    "checks",
    "chat",  # checks, and the turns that answer the user
]


class Open(Message):
    """Lets a run's jobs start, under this configuration."""

    run: str
    config: RunConfig
    budgets: tuple[Budget, ...]
    width: int
    """How many turns of workers and reviewers may run at once."""
    spent: dict[str, Spend]
    caps: dict[str, int] = {}
    """How many of those may be in each area. An area that is not named has only the width."""
    group: Group | None = None
    starts: Starts = "everything"
    resumed: bool = False


class Halt(Message):
    """Starts no more of a run's jobs, and ends the running ones unless `drain`. They stay for the next `Open`."""

    run: str
    token: str
    drain: bool
    for_the_plan: bool = False
    """The user is asked about the plan, and the work is likely to follow."""


class Halted(Message):
    token: str


class Interrupt(Message):
    run: str
    agent: str


class Interrupted(Message):
    """Tells a run which of its tasks stand still, since the user has stopped the one agent at work on them."""

    agent: str
    tasks: tuple[str, ...]


class HandOver(Message):
    """The user takes this turn, with the files that its model has written so far."""

    job: str


class Withdraw(Message):
    """The job is wanted no longer."""

    job: str


class Ahead(Message):
    durable: ClassVar[bool] = False
    turn: Turn


class Charged(Message):
    area: str
    agent: str
    task: str
    usage: Usage


class Timed(Message):
    agent: str
    task: str
    spans: tuple[Span, ...]


class Downtime(Message):
    """No hub was running, or its machine slept. That is no part of any run's time."""

    start: float
    seconds: float


class BudgetSpent(Message):
    budget: Budget
    spent: float
    stalled: bool = False
    """Nothing else in the run can go on either."""


class Stuck(Message):
    """The run cannot go on until the user has done something."""

    cause: Cause
    drain: bool = False


class Tick(Message):
    """A second has passed with the machine awake."""

    durable: ClassVar[bool] = False


class Notify(Message):
    """An event that the user may want to be called about."""

    seq: int


class Reminder(Message):
    """The hub delivers it after this long. Losing it only makes a run wait for its next message instead."""

    durable: ClassVar[bool] = False
    seconds: float


class Forget(Message):
    """Removes all record of a finished run."""

    run: str
    branch: str = ""
    item: str | None = None
    """The backlog's item that the run was for."""


class Crashed(Message):
    actor: str
    reason: str
    given_up: bool = False
