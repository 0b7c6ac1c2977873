"""What queries return."""

from typing import Literal

from .causes import Cause, Offer
from .checks import CheckResult
from .model import Message, Value
from .timing import TimeSplit
from .work import (
    Action,
    Assignment,
    Delivery,
    Hire,
    Landing,
    LeftOut,
    ModuleMap,
    Note,
    Origin,
    Outcome,
    Phase,
    Report,
    Spend,
    TaskState,
    Verdict,
)


class TaskView(Value):
    id: str
    agent: str
    state: TaskState | Literal["stopped"]
    """A task that was under way when its run came to rest is "stopped"."""
    why: str
    role: str
    title: str
    text: str
    area: str
    parent: str
    """The handoff that this task is part of."""
    needs: tuple[str, ...]
    blocked_by: tuple[str, ...]
    """The failed tasks that keep this one from starting."""
    files: tuple[str, ...]
    worktree: str | None = None
    """The folder that holds its files, while it has one on the reader's machine."""
    left_out: tuple[LeftOut, ...]
    landed: bool
    commit: str
    """Its commit on the run branch, or else its latest work."""
    report: Report
    check: CheckResult | None
    verdicts: dict[str, Verdict]
    reason: str
    origin: Origin | None
    spend: Spend


class AreaView(Value):
    key: str
    lead: str
    cap: int
    budget_usd: float | None
    spend: Spend


class Wait(Value):
    """A turn that waits for its provider."""

    agent: str
    task: str
    reason: str
    until: float
    """The Unix time of its next try."""


class RunLine(Value):
    run: str
    request: str
    phase: Phase
    outcome: Outcome | None
    """None while the run is live. A run whose hub has died shows as stopped."""
    cause: Cause | None
    finished: bool
    """Nothing of it is left to build or to land."""
    started: float
    seconds: float
    """Time spent live."""
    cost_usd: float | None
    """None if the price of any turn is unknown. `spend.usd` is then a lower bound."""
    spend: Spend
    rating: int | None
    note: str


class RunView(RunLine, Message):
    mode: Literal["team", "file", "solo"]
    delivery: Delivery
    branch: str
    """The run branch."""
    target: str
    """The user's branch."""
    base: str
    tip: str
    """`base..tip` is the work that has passed and not landed."""
    landed: tuple[str, str] | None
    """The ends of the range that last landed."""
    landings: tuple[Landing, ...]
    reason: str
    """Its cause, as a sentence."""
    offers: tuple[Offer, ...]
    """The orders that are open now."""
    question: str
    """What the lead or a blocked agent has asked the user, who answers with `say`."""
    plan: str
    remarks: str
    """What the lead says beside a plan that waits for approval."""
    proposal: tuple[Assignment, ...]
    """The assignments that wait for plan approval."""
    estimate_usd: float | None
    summary: str
    report: Report
    """The preview lines of the lead's summary."""
    notes: tuple[Note, ...]
    denied: tuple[Action, ...]
    """The permissions that agents were refused."""
    url: str
    """The pull request."""
    poll_seconds: float
    """How often a watcher is to look at it."""
    baseline: CheckResult | None
    """How the check did on the base commit; None until that is known."""
    final: CheckResult | None
    """How it did on the tree that was to land."""
    unchecked: bool
    """The work that passed met no check."""
    cap: int
    budget_usd: float
    tasks: tuple[TaskView, ...]
    areas: tuple[AreaView, ...]
    agents: dict[str, Spend]
    time: TimeSplit | None = None
    """Where `seconds` went. None until the run has come to rest."""
    wasted_ahead: Spend = Spend()
    """The part of `spend` that starting ahead has cost in vain."""
    flaky: tuple[str, ...] = ()
    """The tests that failed in this run, and passed when they were run again."""
    waits: tuple[Wait, ...] = ()
    queued: tuple[str, ...] = ()
    """The tasks that have passed and are not on the run branch yet. A merge lands them too."""
    listeners: tuple[str, ...] = ()
    """The agents that `say` can address."""
    without_sandbox: str | None = None
    """Why its latest start had no sandbox on the hub's machine."""


class RunLines(Message):
    runs: tuple[RunLine, ...]
    """Newest first."""


class Actions(Message):
    actions: tuple[Action, ...]


class NodeView(Value):
    name: str
    slots: int | None
    backends: tuple[str, ...]
    jobs: int


class HireView(Hire):
    run: str = ""
    """The run that it is working in."""
    queued: int = 0


class TeamView(Message):
    """What outlives a run: named agents, the module map and the nodes."""

    hires: tuple[HireView, ...]
    modules: ModuleMap
    nodes: tuple[NodeView, ...]
    seq: int
    """The latest event."""
