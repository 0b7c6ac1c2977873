"""What the supervisor knows."""

from dataclasses import dataclass, field

from ...bus import events
from ...bus.checks import CheckResult
from ...bus.jobs import Check, Done, Job, Result, Stock
from ...bus.messages import Grant, Group, Starts
from ...bus.model import Value
from ...bus.work import Budget, RunConfig, Spend, Usage
from ..state import TRANSIENT, State


class Account(Value):
    """One run's standing."""

    budgets: tuple[Budget, ...]
    width: int
    spent: dict[str, Spend]
    """By area, and under "" for the whole run."""
    caps: dict[str, int] = {}
    group: str | None = None
    starts: Starts = "everything"
    live: bool = True
    halting: str = ""
    """The token of a halt that waits for leases to end."""
    for_the_plan: bool = False
    """As in the last halt."""
    reported: tuple[Budget, ...] = ()
    """The spent budgets that the run has been told of."""
    exhausted: tuple[str, ...] = ()
    """The backends that are at a limit. Their fallbacks take their turns until the run is resumed."""

    def wants(self, job: Job) -> bool:
        if self.starts == "everything" or isinstance(job, Check):
            return True
        return self.starts == "chat" and (job.step == "chat" or job.reply_to.endswith("/chat"))


class GroupAccount(Value):
    """It outlives its runs, so that what they spent counts for those that follow."""

    limits: Group
    spent: Spend = Spend()


class LeaseRecord(Value):
    """A lease, as the supervisor sees it."""

    id: str
    job: str
    run: str
    node: str
    seat: str
    since: float | None = None
    """When it was given, moved later by any downtime. Leases of release 0.1 do not say."""
    area: str = ""
    check: str | None = None
    """The check in the configuration that it was given."""
    share: float | None = None
    usage: Usage | None = None
    backend: str | None = None
    setting_up: bool = False
    """It holds no slot."""
    cancelled: bool = False
    overdue: bool = False
    """It was cancelled for passing its deadline."""
    actions: tuple[str, ...] = ()


class Tries(Value):
    """What has happened to a job so far."""

    attempt: int = 0
    failures: int = 0
    losses: int = 0
    fresh_starts: int = 0
    error: str = ""
    not_before: float = 0.0
    outage_seconds: float = 0.0
    """The sum of its short pauses for a provider."""
    limited_seconds: float = 0.0
    """The sum of its longer waits, whose end the provider had named."""
    readied: bool = False
    announced: bool = False
    """It is a task's first turn, and has had a lease."""
    paused: bool = False
    withdrawn: bool = False
    booked: Usage | None = None
    """What was charged for this attempt when its node was lost."""
    lost: LeaseRecord | None = None
    """The last lease whose node was lost."""


UNTRIED = Tries()


class Node(Value):
    boot: str
    slots: int | None
    backends: tuple[str, ...]


@dataclass
class Supervisor(State):
    accounts: dict[str, Account] = field(default_factory=dict[str, Account])
    groups: dict[str, GroupAccount] = field(default_factory=dict[str, GroupAccount])
    config: dict[str, RunConfig] = field(default_factory=dict[str, RunConfig])
    jobs: dict[str, Job] = field(default_factory=dict[str, Job])
    tries: dict[str, Tries] = field(default_factory=dict[str, Tries])
    leases: dict[str, LeaseRecord] = field(default_factory=dict[str, LeaseRecord])
    nodes: dict[str, Node] = field(default_factory=dict[str, Node])
    homes: dict[str, str] = field(default_factory=dict[str, str])
    """The node that holds each conversation and its files."""
    passes: dict[str, CheckResult] = field(default_factory=dict[str, CheckResult])
    """By tree, check and set-up."""
    grants: dict[str, Grant] = field(default_factory=dict[str, Grant], metadata=TRANSIENT)
    stock: Stock | None = field(default=None, metadata=TRANSIENT)
    """An order of worktrees that waits for the local node."""
    silence: dict[str, int] = field(default_factory=dict[str, int], metadata=TRANSIENT)
    """Ticks since each node was heard. Ticks, unlike the clock, stand still while the machine sleeps."""
    heard: tuple[str, ...] = field(default=(), metadata=TRANSIENT)
    """The nodes that this hub process has heard from. Only they are given jobs."""
    replaced: dict[str, str] = field(default_factory=dict[str, str], metadata=TRANSIENT)
    """For each node's name, the boot that last lost it to another process."""
    stalls: dict[str, int] = field(default_factory=dict[str, int], metadata=TRANSIENT)
    """Ticks for which each run has had jobs and started none."""
    ages: dict[str, int] = field(default_factory=dict[str, int], metadata=TRANSIENT)
    """Ticks since each lease was granted, or since it was cancelled."""

    def tried(self, job: str) -> Tries:
        return self.tries.get(job) or UNTRIED

    def live_runs(self) -> list[str]:
        return [run for run, account in self.accounts.items() if account.live]

    def forget(self, job: str) -> None:
        self.jobs.pop(job, None)
        self.tries.pop(job, None)

    def answer(self, job: Job, result: Result) -> None:
        self.forget(job.id)
        self.send(job.reply_to, Done(job=job.id, task=job.task, result=result))

    def limit_reached(self, job: Job, limit: str, detail: str) -> None:
        self.emit(events.LimitReached(run=job.run, agent=job.agent, task=job.task, limit=limit, detail=detail))
