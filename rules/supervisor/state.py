"""What the supervisor knows."""

from dataclasses import dataclass, field

from ...bus.checks import CheckResult
from ...bus.jobs import Job, Stock
from ...bus.messages import Budget, Grant
from ...bus.model import Value
from ...bus.work import RunConfig, Spend, Usage
from ..state import TRANSIENT, State


class Account(Value):
    """One run's standing."""

    budgets: tuple[Budget, ...]
    width: int
    spent: dict[str, Spend]
    """By area, and under "" for the whole run."""
    turns: bool = True
    live: bool = True
    halting: str = ""
    """The token of a halt that waits for leases to end."""
    reported: tuple[Budget, ...] = ()
    """The spent budgets that the run has been told of."""


class Tries(Value):
    """What has happened to a job so far."""

    attempt: int = 0
    failures: int = 0
    losses: int = 0
    error: str = ""
    not_before: float = 0.0
    paused: bool = False
    withdrawn: bool = False
    booked: Usage | None = None
    """What was charged for this attempt when its node was lost."""


class LeaseRecord(Value):
    """A lease, as the supervisor sees it."""

    id: str
    job: str
    run: str
    node: str
    seat: str
    area: str = ""
    check: str | None = None
    """The check in the configuration that it was given."""
    share: float | None = None
    usage: Usage | None = None
    cancelled: bool = False
    actions: tuple[str, ...] = ()


class Node(Value):
    boot: str
    slots: int | None
    backends: tuple[str, ...]


@dataclass
class Supervisor(State):
    accounts: dict[str, Account] = field(default_factory=dict[str, Account])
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

    def tried(self, job: str) -> Tries:
        return self.tries.get(job) or Tries()

    def live_runs(self) -> list[str]:
        return [run for run, account in self.accounts.items() if account.live]

    def forget(self, job: str) -> None:
        self.jobs.pop(job, None)
        self.tries.pop(job, None)
