"""What the user's orders become on their way to a run, and what a run tells the backlog."""

from typing import Literal

from ..model import Message, Value
from ..pull_requests import News
from ..work import Assignment, Change, Delegation, ModuleMap, Outcome, RunConfig, Spend, Verdict

Intent = Literal["resume", "go_on", "merge", "say", "revert", "revise", "takeover"]


class Carried(Value):
    """Unlanded work of a named agent, which its next run builds on."""

    assignment: Assignment
    change: Change
    summary: str
    subject: str = ""
    verdicts: dict[str, Verdict] = {}


class Group(Value):
    """Runs that share one width and one budget. The figures in the latest `Open` hold for them all."""

    name: str
    width: int
    budget_usd: float
    budget_tokens: int | None = None


class Begin(Message):
    ticket: str
    config: RunConfig
    request: str
    branch: str
    run_branch: str
    base: str
    tree: str = ""
    modules: ModuleMap
    uncommitted: tuple[str, ...] = ()
    mode: Literal["team", "file", "solo"] = "team"
    delegation: Delegation | None = None
    sure: bool = True
    """False when the router's solo pick is only a guess."""
    carried: tuple[Carried, ...] = ()
    group: Group | None = None
    issue: int | None = None


class Resume(Message):
    ticket: str
    config: RunConfig
    intent: Intent = "resume"
    text: str = ""
    target: str = ""
    """The agent that is spoken to, or the task to revert."""
    head: str = ""
    """Where the user's branch is now."""
    group: Group | None = None
    news: News | None = None
    """From the pull request, for a revision."""
    as_seen: bool = False
    """A merge has named the commit to land, so no agent may change the work."""


class Stop(Message):
    ticket: str


class Rate(Message):
    """What is None stays as it is."""

    rating: int | None
    note: str | None


class Superseded(Message):
    by: str


class Undone(Message):
    landing: str
    """Its tip."""


class RunEnded(Message):
    """To the backlog, whenever one of its runs comes to rest or stands differently."""

    run: str
    outcome: Outcome
    reason: str
    spend: Spend
