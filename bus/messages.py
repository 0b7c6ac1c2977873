"""What the hub's actors say to each other."""

from typing import ClassVar, Literal

from ..config import Limits, Settings
from .causes import Cause
from .jobs import Part, Turn
from .model import Message, Value
from .pull_requests import News
from .timing import Span
from .work import (
    Action,
    Assignment,
    Brief,
    Change,
    Delegation,
    FoundCommit,
    Module,
    ModuleMap,
    Outcome,
    RunConfig,
    Spend,
    Step,
    Usage,
    Verdict,
)

# To a run, from the user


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


# Between a run and the supervisor


class Grant(Message):
    """What a run needs that must never reach the journal."""

    durable: ClassVar[bool] = False
    run: str
    env: dict[str, str]
    copies: dict[str, bytes]


class Budget(Value):
    area: str
    """Empty for the whole run."""
    setting: Literal["budget_usd", "budget_tokens"]
    amount: float
    group: str = ""
    """Set on the budget that a group of runs shares."""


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


class Halted(Message):
    token: str


class Interrupt(Message):
    run: str
    agent: str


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


class BudgetSpent(Message):
    budget: Budget
    spent: float
    stalled: bool = False
    """Nothing else in the run can go on either."""


class Stuck(Message):
    """The run cannot go on until the user has done something."""

    cause: Cause
    drain: bool = False


# To the supervisor, from the hub itself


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


# Between a run, its leads and gates, and the router


class Directory(Value):
    """Whom one lead can address."""

    names: tuple[str, ...]
    leads: dict[str, str] = {}
    """The lead of each member of another area."""
    outside: tuple[str, ...] = ()
    """For an area's lead, the other leads and the agents of no area. Only its own members match by nearness."""


class Consult(Message):
    """A question for a lead. `turn` is the first turn that it takes."""

    turn: Turn
    directory: Directory
    known: tuple[str, ...]
    """The ids of the run's tasks, which new ones may need."""
    limits: Limits


class Consulted(Message):
    step: Step
    task: str
    agent: str
    text: str = ""
    plan: str | None = None
    tech: str = ""
    answer: str | None = None
    """The request was a question, and this is the answer."""
    question: str = ""
    """What the lead must ask the user before it can decide."""
    remarks: str = ""
    """What the lead says beside its plan, answer, question, notes and assignments."""
    notes: tuple[str, ...] = ()
    delegation: Delegation | None = None
    modules: tuple[Module, ...] = ()
    problem: str = ""
    """Why the reply could not be used."""
    failed: bool = False
    """There was no reply."""


class Wake(Message):
    """The run has resumed. `afresh` gives the team lead a new count of rounds."""

    limits: Limits
    afresh: bool
    forget: bool = False
    """The questions that wait are no longer asked."""


class Hear(Message):
    """Asks a gate for its verdict on `change`. Without one, the request is about to come."""

    task: str
    members: tuple[str, ...]
    cap: int | None
    area: str
    brief: Brief
    base: str
    change: Change | None
    limits: Limits
    rank: int = 0


class Heard(Message):
    task: str
    gate: str
    commit: str
    verdict: Verdict | None
    problem: str = ""


class Route(Message):
    reply_to: str
    delegation: Delegation
    directory: Directory
    known: tuple[str, ...]


class Routed(Message):
    delegation: Delegation | None
    problem: str = ""


class Revise(Message):
    run: str
    task: str
    modules: tuple[Module, ...]


class Revised(Message):
    task: str
    modules: ModuleMap


class Claim(Message):
    run: str
    task: str
    agent: str


class Claimed(Message):
    task: str
    waited: bool = False
    head: str = ""
    """Where the user's branch is now, once the repository has looked."""


class Look(Message):
    """A task has waited for its named agent, whose earlier work may have landed meanwhile."""

    run: str
    task: str
    branch: str


class Unclaim(Message):
    """Frees the named agents of one task, or with no `task` of the whole run."""

    run: str
    task: str = ""


# To and from approvals


class Propose(Message):
    action: Action


class Amend(Message):
    """Approves a plan as the user has edited it."""

    id: str
    plan: Delegation


class Decided(Message):
    action: Action
    always: bool = False
    plan: Delegation | None = None
    """The assignments, if the user has edited them."""


class Expire(Message):
    """Ends the run's pending actions but those in `keep`, or just `only`. With a token, `Settled` follows."""

    run: str
    only: tuple[str, ...] | None = None
    keep: tuple[str, ...] = ()
    token: str = ""


class Settled(Message):
    token: str


class Attended(Message):
    durable: ClassVar[bool] = False
    attended: bool


# To the recorder


class Flagged(Message):
    key: str
    issues: tuple[str, ...]
    run: str = ""
    """Who hears the lessons as they then stand."""


class Taught(Message):
    lessons: tuple[str, ...]
    preferences: tuple[str, ...] | None = None
    """None leaves them as they are."""


class Completed(Message):
    key: str
    request: str
    tech: str


# Between a run, the merge queue and the repository


class Candidate(Value):
    task: str
    base: str
    commit: str
    message: str
    needs: tuple[str, ...] = ()
    check: bool = True
    seconds: float = 0.0
    """How long its own check took."""
    by_hand: bool = False
    """A person put this commit on the run branch. It keeps its author and its message."""
    refused_before: bool = False
    """Its author has had a turn on a hook's refusal already."""


class Rebuild(Message):
    """Starts the run branch again from `base`."""

    run: str
    base: str
    branch: str = ""
    """The user's branch, on which the work will land."""
    tip: str | None = None
    """Work on `base` that has been pushed, and so stays as it is."""


class Submit(Message):
    run: str
    candidates: tuple[Candidate, ...]
    settings: Settings


class Merged(Message):
    task: str
    parent: str
    commit: str
    tree: str
    """`commit` equals `parent` when the work was there already."""


class Returned(Message):
    """A candidate goes back. With the cause "later" it did nothing wrong: a task that it needs did."""

    task: str
    cause: Literal["conflict", "hook", "check", "later"]
    base: str = ""
    commit: str = ""
    files: tuple[str, ...] = ()
    output: str = ""


class Land(Message):
    run: str
    branch: str
    base: str
    tip: str
    pull_request: tuple[str, str] | None = None
    """The title and the text of a pull request to open instead."""
    known: tuple[str, ...] = ()
    """The starts of the ids of the commits by people that the run has taken in."""


class Landed(Message):
    run: str
    head: str = ""
    """Where the user's branch has moved to, if that kept the work from landing."""
    url: str = ""
    blocked: str = ""
    found: bool = False
    """Nothing has landed, since the run branch holds commits that the run did not know of."""
    tip: str | None = None
    """For a pull request, the commit that was to be pushed."""
    pushed: str | None = None
    """The commit that was. It has the same tree."""
    answered: tuple[str, ...] = ()
    """The comments that are owed no answer any more."""


class Found(Message):
    """Commits that people have put on the run branch, oldest first. The same ones may be reported again."""

    commits: tuple[FoundCommit, ...]


class Flaked(Message):
    tests: tuple[str, ...]


class TakeBack(Message):
    """Undoes a landing. Being journalled, it is finished by the next hub if this one is killed."""

    ticket: str
    run: str
    commits: tuple[str, ...]
    landing: str
    """The tip of the landing's record, or empty if the run has none."""


class CatchUp(Message):
    """A task that has work already has come to need newer work, so its own is replayed onto that."""

    run: str
    task: str
    base: str
    commit: str
    onto: str


class CaughtUp(Message):
    task: str
    base: str
    commit: str
    conflicts: tuple[str, ...] = ()
    news: str = ""
    """How the new base differs from the old one."""


class Combine(Message):
    """Puts unmerged changes on top of each other, in private commits."""

    run: str
    id: str
    onto: str
    parts: tuple[Part, ...]
    task: str = ""
    """The task that is to start from them. Without one, they are to share a check."""


class Combined(Message):
    id: str
    task: str = ""
    parts: tuple[Part, ...] = ()
    tree: str = ""
    left_out: tuple[str, ...] = ()
    """The tasks whose changes could not be put with the rest."""


class Stack(Message):
    run: str
    id: str
    onto: str
    branch: str = ""
    """The user's branch, on which the work will land."""
    candidates: tuple[Candidate, ...]
    settings: Settings


class Stacked(Message):
    run: str
    id: str
    merged: tuple[Merged, ...] = ()
    problem: Returned | None = None
    blocked: str = ""


class Advance(Message):
    run: str
    commit: str


class Advanced(Message):
    run: str
    commit: str
    blocked: str = ""


class Retry(Message):
    """The run has resumed, so what blocked its lane may be mended."""

    run: str
    settings: Settings
    base: str = ""
    tip: str = ""
    branch: str = ""
    """These three give a run that had finished its lane again."""


class Close(Message):
    """The run has ended, so what the receiver holds for it can go."""

    run: str
