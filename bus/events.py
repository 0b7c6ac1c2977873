"""What subscribers see. The journal stamps each event with its `seq` and `time`."""

from typing import Literal

from .causes import Cause, Offer
from .checks import Evidence
from .model import Message
from .work import ActionType, Assignment, Origin, Outcome, Phase, Step, TaskState


class Event(Message):
    seq: int = 0
    time: float = 0.0
    type: str = ""
    run: str = ""
    agent: str = ""
    task: str = ""


class RunStarted(Event):
    """A run has begun on `branch`. Agents will not see the `uncommitted` files."""

    type: str = "run:started"
    ticket: str
    request: str
    branch: str
    uncommitted: tuple[str, ...] = ()


class RunResumed(Event):
    """The run has taken up the request known by `ticket`."""

    type: str = "run:resumed"
    ticket: str


class SandboxMissing(Event):
    """The run has no sandbox, so agents ask before they run a command, and checks run with all the user's rights."""

    type: str = "sandbox:missing"
    why: str


class RunFinished(Event):
    """The run has ended, or needs the user."""

    type: str = "run:finished"
    outcome: Outcome
    cause: Cause | None = None
    reason: str = ""
    offers: tuple[Offer, ...] = ()
    summary: str = ""
    cost_usd: float | None = None
    unchecked: bool = False


class RunChanged(Event):
    """A run that had finished stands differently now, after a decision or an undo."""

    type: str = "run:changed"
    outcome: Outcome
    cause: Cause
    reason: str


class UndoFinished(Event):
    """A landing was taken back and the branch is at `head`, or `problem` says why it was not."""

    type: str = "undo:finished"
    ticket: str
    head: str = ""
    problem: str = ""


class NoteLeft(Event):
    """An agent has said something that the lead and the user should know."""

    type: str = "team:note"
    text: str


class TeamPhase(Event):
    """The run has entered a phase."""

    type: str = "team:phase"
    phase: Phase


class TeamChat(Event):
    """Words from an agent, from the user (`agent` is "user") or from Callboard (`agent` is empty)."""

    type: str = "team:chat"
    kind: Literal["delegation", "result", "status"]
    text: str
    to: str = ""


class TeamSelected(Event):
    """Who was picked for what, and why."""

    type: str = "team:selected"
    picks: tuple[Assignment, ...]
    why: str = ""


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
    """A task has got its agent."""

    type: str = "task:started"
    title: str


class TaskMoved(Event):
    """A task has entered a state."""

    type: str = "task:state"
    state: TaskState


class TaskDone(Event):
    """A task is on the run branch, changed nothing, or was dispensed with."""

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
    scope: Literal["base", "task", "queue", "final"]
    passed: bool
    command: str
    cause: Literal["check", "setup", "missing", "overtime"] = "check"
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


class GateVerdict(Event):
    """A gate's one verdict on a commit."""

    type: str = "gate:verdict"
    gate: str
    passed: bool
    issues: tuple[str, ...] = ()
    commit: str = ""


class AgentCreated(Event):
    """An agent has joined a run, or was hired."""

    type: str = "agent:created"
    role: str


class AgentFired(Event):
    """A named agent was fired, or a module has left the map."""

    type: str = "agent:fired"


class AgentStatus(Event):
    """A turn has started (working) or ended (done, error, or idle when it was put off)."""

    type: str = "agent:status"
    status: Literal["idle", "working", "done", "error"]
    step: Step
    turn: str
    area: str = ""
    node: str = ""


class AgentActivity(Event):
    """A worker's turn on its task, or a tool call, has started or completed."""

    type: str = "agent:activity"
    intent: str
    state: Literal["started", "completed"]


class LogAppend(Event):
    """Some of an agent's output. Under a flood this is a sample; `callboard logs` has all of it."""

    type: str = "log:append"
    text: str


class WorktreeCreated(Event):
    """An agent has been given a worktree."""

    type: str = "worktree:created"
    path: str


class WorktreeReady(Event):
    """That worktree is set up."""

    type: str = "worktree:ready"
    path: str


class WorktreeMerged(Event):
    """A task's commit is on the run branch."""

    type: str = "worktree:merged"
    commit: str


class AutoMergeUpdated(Event):
    """A named agent's auto-merge was switched."""

    type: str = "auto-merge:updated"
    auto_merge: bool


class ApprovalNeeded(Event):
    """An action has been proposed."""

    type: str = "approval:needed"
    id: str
    action: ActionType
    risk: str
    summary: str
    lead: str = ""


class ApprovalDecided(Event):
    """An action was approved or denied, by an operator, by a flag, or for want of anyone to ask."""

    type: str = "approval:decided"
    id: str
    action: ActionType
    approved: bool
    by: str
    lead: str = ""
    area: str = ""
    amount: float = 0


class ApprovalExpired(Event):
    """An action no longer matters."""

    type: str = "approval:expired"
    id: str
    action: ActionType


class LimitReached(Event):
    """The setting named in `limit` has bitten."""

    type: str = "limit:reached"
    limit: str
    detail: str = ""


class UsageReported(Event):
    """What one turn used. An unknown price is null."""

    type: str = "usage:reported"
    area: str
    step: Step
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cost_usd: float | None = None


class ActorRestarted(Event):
    """An actor, or the local node, crashed and was started again."""

    type: str = "actor:restarted"
    actor: str
    reason: str


class NodeJoined(Event):
    """A node offers its slots."""

    type: str = "node:joined"
    node: str
    slots: int | None = None


class NodeLost(Event):
    """A node has died, left or fallen silent. Its work moves elsewhere."""

    type: str = "node:lost"
    node: str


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


EVENTS: dict[str, type[Event]] = {kind.model_fields["type"].default: kind for kind in Event.__subclasses__()}
