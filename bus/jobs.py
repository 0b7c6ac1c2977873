"""Jobs, and what the supervisor and the nodes say to each other about them."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from .checks import CheckResult, Scope
from .model import Message, Value
from .requests import KeyRole, Request
from .timing import MOST_SPANS, Span
from .work import Brief, Change, Fault, RunConfig, Step, Usage

LOCAL_NODE = "local"
HEARTBEAT_SECONDS = 2
LEASE_SECONDS = 15
"""A node that has not heard from its hub for this long ends its turns."""
LOST_SECONDS = 20
"""A hub that has not heard from a node for this long moves its work. Past the lease, so that no turn runs twice."""
CHUNK_BYTES = 512 * 1024
"""Small enough that a heartbeat never waits long behind one."""

WRITING_STEPS: tuple[Step, ...] = ("work", "fix", "resolve")


class BaseJob(Message):
    id: str
    run: str
    reply_to: str
    agent: str
    seat: str
    """Whose worktree it runs in. A seat has one job at a time."""
    conversation: str
    commit: str
    task: str = ""


class Turn(BaseJob):
    kind: Literal["turn"] = "turn"
    step: Step
    role: str
    area: str
    template: str
    brief: Brief
    base: str = ""
    """The commit against which a writer's change is taken, or a reader's diff is shown."""
    last_snapshot: str = ""
    """Of the task. What that left out and may be work is given back, whatever commit the turn starts from."""
    depth: int = 0
    """Its task's hops from the team lead."""
    rank: int = 0
    """Of the turns that wait for a slot, those of higher rank start first."""
    on_unmerged: bool = False
    """It starts from work that is still being judged, which may be what makes a set-up fail."""
    tier: Literal["", "cheap", "strong"] = ""
    by_hand: bool = False
    """The user takes it, on the hub's machine. No model is called, so no budget or time limit applies."""

    @property
    def writes(self) -> bool:
        return self.step in WRITING_STEPS

    @property
    def holds_a_slot(self) -> bool:
        """The turns of workers and reviewers do. A lead never waits for one."""
        return (self.writes or self.step == "review") and not self.by_hand


class Part(Value):
    """One task's change: from `base` to `commit`."""

    task: str
    base: str
    commit: str


class Check(BaseJob):
    kind: Literal["check"] = "check"
    tree: str = ""
    scope: Scope = "final"
    base: str = ""
    """The run's base. Its files say what the check is, and a test that fails there is excused."""
    since: str = ""
    """The commit on which the work that is being judged stands."""
    parts: tuple[Part, ...] = ()
    """If tasks share this check, their changes, which lead from `since` to `commit`."""


Job = Annotated[Turn | Check, Field(discriminator="kind")]


class Result(Value):
    """How a job ended. With `fault`, `text` says what went wrong."""

    text: str = ""
    fault: Fault | None = None
    retry_at: float | None = None
    usage: Usage | None = None
    """None when no model was called."""
    change: Change | None = None
    check: CheckResult | None = None
    unbegun: bool = False
    """The set-up failed on the task's base, before any turn."""
    by_hand: Literal["finished", "abandoned"] | None = None
    """How the user left a turn that they had taken."""
    spans: tuple[Span, ...] = Field(default=(), max_length=MOST_SPANS)
    recovered: bool = False
    """The turn had finished under an earlier lease, and was not run again."""


class Done(Message):
    """The supervisor's answer to whoever asked for a job, after any retries."""

    job: str
    task: str
    result: Result


class Lease(Message):
    """The right to run one try of a job on one node."""

    durable: ClassVar[bool] = False
    id: str
    job: Job
    config: RunConfig
    attempt: int = 0
    """Rises when a try has ended, and not when its node was lost."""
    error: str = ""
    """Why the last try ended."""
    budget_usd: float | None = None
    env: dict[str, str] | None = None
    """The caller's environment, for the local node alone."""
    copies: dict[str, bytes] = {}
    readied: bool = False
    """The turn has given up a slot for its set-up already, and keeps this one."""
    ahead: bool = False
    """Only get ready: this turn is about to be asked for."""


class Cancel(Message):
    durable: ClassVar[bool] = False
    lease: str


class Stock(Message):
    """Have `count` worktrees ready for the run, with those that its jobs hold already. The latest order counts."""

    durable: ClassVar[bool] = False
    run: str
    commit: str
    count: int
    env: dict[str, str] | None = None


class Vacate(Message):
    """A run has halted, so its warm processes can end. `for_good` frees its worktrees too."""

    durable: ClassVar[bool] = False
    run: str
    for_good: bool = False
    for_the_plan: bool = False
    """It has halted to ask about its plan, so its worktrees go on being set up."""


class Permitted(Message):
    durable: ClassVar[bool] = False
    lease: str
    id: str
    allowed: bool
    always: bool = False


class FromNode(Request):
    """A node's name starts with that of its key, which the hub holds it to."""

    address: ClassVar[str] = "supervisor"
    roles: ClassVar[tuple[KeyRole, ...]] = ("node",)
    durable: ClassVar[bool] = False
    node: str = Field(max_length=200)


class Heartbeat(FromNode):
    boot: str
    """Changes each time the node's process starts."""
    leases: tuple[str, ...]
    slots: int | None = Field(default=None, ge=0)
    """None is as many as the caps allow. A node that drains offers 0."""
    backends: tuple[str, ...] = ()
    leaving: bool = False
    release: str = "0.1.0"
    """The node's. The first release did not say."""
    reported: dict[str, Usage] = {}
    """By lease, what agents have left in their usage files, even before this node's process began."""


ProgressKind = Literal["text", "tool-started", "tool-completed", "worktree-created", "worktree-ready", "warning"]


class Progress(FromNode):
    lease: str
    kind: ProgressKind
    text: str = Field(max_length=20_000)


class SettingUp(FromNode):
    """The turn's set-up is taking long, so it gives up its slot. Its lease will end before any model is called."""

    lease: str


class Spent(FromNode):
    lease: str
    usage: Usage


class AskPermission(FromNode):
    lease: str
    id: str
    tool: str
    detail: str
    command: str = ""


class Shipment(FromNode):
    """From another machine, this goes to that node's shipping actor, which holds it to the node's own lease."""

    lease: str


class Finished(Shipment):
    """Kept on the node's disk, and sent again, until the hub has journalled it."""

    result: Result


class Inspected(Finished):
    """A remote node's result, once the hub has held it against the commit that arrived."""

    roles: ClassVar[tuple[KeyRole, ...]] = ()
    durable: ClassVar[bool] = True


class FetchBundle(Shipment):
    """Asks for a chunk of a git bundle that holds `commit`, less what the commits in `have` hold."""

    commit: str
    have: tuple[str, ...] = Field(default=(), max_length=256)
    offset: int = Field(default=0, ge=0)


class BundleChunk(Message):
    name: str
    """If it differs from the last chunk's, the bundle was made anew, and the node starts again."""
    size: int
    data: bytes


class PutBundle(Shipment):
    """A chunk of the git bundle that holds a turn's work. The hub opens it when the result comes."""

    name: str = Field(max_length=200)
    offset: int = Field(default=0, ge=0)
    data: bytes = Field(default=b"", max_length=CHUNK_BYTES)


class Received(Message):
    size: int
    """How much of the bundle the hub has, which is where the next chunk starts."""


class PutLog(Shipment):
    """More of a turn's prompt and output. `offset` counts from the start of the turn."""

    offset: int = Field(default=0, ge=0)
    data: bytes = Field(default=b"", max_length=CHUNK_BYTES)


class Expel(Request):
    """A key has been revoked, so the work of its nodes moves now."""

    address: ClassVar[str] = "supervisor"
    roles: ClassVar[tuple[KeyRole, ...]] = ()
    durable: ClassVar[bool] = False
    key: str
