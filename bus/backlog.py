"""The backlog: its items, what clients ask of it, and what its actors say to each other."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from .causes import Cause
from .messages import Group
from .model import Message, Value
from .pull_requests import News
from .requests import Environment, Order, Query, Request
from .work import Flags, Outcome, Spend

GOING_ON = ("resume", "go_on", "set_budget")
"""The offers of a waiting run that a new shift takes up by itself."""


class Staffing(Value):
    """Who does an item. With no agent and not solo, the team lead plans it."""

    agent: str = ""
    solo: bool = False
    asks_first: bool = False
    """Its plan waits for the user even under --yes, since someone else has queued it."""


class Wish(Value):
    """What is to become an item."""

    request: str
    staffing: Staffing
    issue: int | None = None
    attachments: dict[str, Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]] = {}
    """For each file's name, the key under which the hub keeps it."""


class Item(Wish):
    id: str
    state: Literal["queued", "running", "ended"] = "queued"
    run: str | None = None
    outcome: Outcome | None = None
    reason: str = ""
    """Why it waits, has failed or could not start."""
    spend: Spend = Spend()
    shift: str | None = None
    """The last shift that took it up."""
    news: News | None = None
    """From its pull request, if it is queued to take that in."""


class Shift(Value):
    """One working through of the backlog, under one budget and one cap. It outlasts a crash."""

    group: Group
    flags: Flags
    branch: str
    watch: bool
    poll_seconds: float
    spent: Spend = Spend()
    """By runs that have ended."""
    state: Literal["live", "stopping", "interrupted", "over"] = "live"
    unfinished: bool = False
    """It was stopped, or ended with items that waited or were not started."""


# From clients


class ReadWishes(Request):
    """Reads what is to be queued, from the text and from the forge. The reply is `Wishes`, and nothing changes."""

    address: ClassVar[str] = "tracker"
    durable: ClassVar[bool] = False
    staffing: Staffing
    requests: tuple[str, ...] = ()
    issues: tuple[str, ...] = ()
    labelled: str | None = None
    """The label that must vouch for each of `issues`."""
    labels: tuple[str, ...] = ()
    attachments: dict[str, bytes] = {}
    env: Environment | None = None


class Wishes(Message):
    wishes: tuple[Wish, ...] = ()
    labels: dict[str, Staffing] = {}
    """The labels that `--watch` is to follow."""
    skipped: tuple[str, ...] = ()
    """A sentence on each labelled issue that was passed over."""


class AddItems(Request):
    """The reply is `Added`."""

    address: ClassVar[str] = "backlog"
    found: Wishes
    only_new: bool = False
    """For a list, which may have been added before."""


class Added(Message):
    items: tuple[Item, ...]
    skipped: tuple[str, ...]


class RemoveItem(Request):
    address: ClassVar[str] = "backlog"
    id: str


class RemoveLabel(Request):
    address: ClassVar[str] = "backlog"
    label: str


class RunBacklog(Order):
    """The reply is a `Ticket`, whose answer is the first `backlog:finished` after the event that carries it."""

    watch: bool = False
    renews: bool = True
    """Otherwise it goes on under the budget and the flags of an unfinished shift."""


class AttachBacklog(Request):
    """Gives a restarted hub the environment of the backlog that is being followed."""

    durable: ClassVar[bool] = False
    env: Environment | None = None


class StopBacklog(Request):
    """The reply is the `Ticket` of the order that is being stopped, which is empty if there is none."""

    address: ClassVar[str] = "backlog"


class ShowBacklog(Query):
    pass


class ItemView(Value):
    id: str
    request: str
    issue: int | None
    agent: str
    run: str | None
    outcome: Outcome | None
    reason: str
    cause: Cause | None = None
    """Why its run has that outcome. An item that could not start has only a `reason`."""
    url: str
    """The pull request."""
    spend: Spend
    cost_usd: float | None
    """None if it is unknown."""
    recent: bool
    """It is yet to end, or the latest `backlog run` took it up."""


class BacklogView(Message):
    items: tuple[ItemView, ...]
    labels: tuple[str, ...]
    running: bool
    spend: Spend
    """Of the latest `backlog run`, by the runs that have ended."""
    flags: Flags = Flags()
    """Of the latest `backlog run`."""


# Between the backlog and the actors that work for it


class BeginShift(Message):
    ticket: str
    shift: Shift
    renews: bool = True


class StartItem(Message):
    """Starts the item's run, or goes on with the one that it has. The tracker passes it on if its issue is open."""

    item: Item
    shift: Shift


class ItemStarted(Message):
    item: str
    run: str


class ItemRefused(Message):
    item: str
    reason: str


class IssueClosed(Message):
    item: str


class Poll(Message):
    """Asks for newly labelled issues, and for news from the pull requests of `runs`. The answer is `Polled`."""

    durable: ClassVar[bool] = False
    labels: dict[str, Staffing]
    runs: tuple[str, ...]
    env: dict[str, str]


class Polled(Message):
    found: Wishes
    news: dict[str, News] = {}
    """By run."""
    problem: str | None = None
