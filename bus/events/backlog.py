"""Events of pull requests, of the backlog and of calls to the user."""

from typing import Literal

from ..work import Outcome
from .base import Event


class PullRequestPushed(Event):
    """A pull request was opened or updated, and `answers` of its comments were answered."""

    type: str = "pull-request:pushed"
    url: str
    commit: str
    answers: int = 0


class PullRequestRevised(Event):
    """The run has taken in others' commits, review comments, failed CI jobs, or files in conflict with the base."""

    type: str = "pull-request:revised"
    commits: int
    comments: int
    failures: tuple[str, ...]
    conflicts: tuple[str, ...]


class PullRequestMerged(Event):
    """The run has learnt that its pull request was merged."""

    type: str = "pull-request:merged"
    url: str


class BacklogAdded(Event):
    """An item has been queued."""

    type: str = "backlog:added"
    item: str
    title: str
    issue: int | None = None


class BacklogRemoved(Event):
    """An item was taken off the backlog."""

    type: str = "backlog:removed"
    item: str


class BacklogStarted(Event):
    """The backlog has taken up the order known by `ticket`."""

    type: str = "backlog:started"
    ticket: str
    budget_usd: float
    cap: int
    watch: bool


class BacklogItem(Event):
    """An item's run has started or ended, or the item could not start and is queued again."""

    type: str = "backlog:item"
    item: str
    title: str
    state: Literal["queued", "running", "ended"]
    item_run: str | None = None
    outcome: Outcome | None = None
    reason: str = ""


class BacklogNotice(Event):
    """A watched issue was passed over, or the forge could not be read."""

    type: str = "backlog:notice"
    text: str


class BacklogFinished(Event):
    """The backlog has come to rest. `counts` has the items by outcome, and those that are "unstarted"."""

    type: str = "backlog:finished"
    outcome: Literal["done", "failed", "waiting", "stopped"]
    reason: str = ""
    counts: dict[str, int]
    cost_usd: float | None = None


class NotifyFailed(Event):
    """The user could not be told of the event whose seq is `about`."""

    type: str = "notify:failed"
    about: int
    text: str
