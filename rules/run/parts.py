"""The values that a run's state is made of, beside its tasks."""

from ...bus.causes import Cause
from ...bus.checks import CheckResult
from ...bus.model import Value
from ...bus.work import Delegation, Phase
from .tables import BatchState, PlanState


class Ending(Value):
    cause: Cause
    phase: Phase
    token: str = ""
    """Tells the answers to this halt from those to an earlier one."""


class Plan(Value):
    state: PlanState = "none"
    template: str = "leader-create"
    feedback: str = ""
    """With `template`, what the team lead is asked while it drafts."""
    unanswered: int = 0
    """How many such requests it has. Only the answer to the last one counts."""
    revisions: int = 0
    question: str = ""
    text: str = ""
    remarks: str = ""
    """What the lead says beside the plan."""
    proposal: Delegation | None = None
    action: str = ""
    approved_text: str = ""
    """The text of the plans that are being built."""
    tech: str = ""


class Branch(Value):
    name: str = ""
    target: str = ""
    """The user's branch."""
    base: str = ""
    tip: str = ""
    tree: str = ""
    """That of `tip`, where it is known."""

    @property
    def has_work(self) -> bool:
        return self.tip != self.base


class Batch(Value):
    id: str
    number: int
    state: BatchState = "gathering"
    since: float
    """When it entered that state."""
    until: float = 0.0
    """When it stops gathering."""
    tasks: tuple[str, ...] = ()
    awaited: dict[str, str] = {}
    """By task, the turns that it waits for while it gathers."""
    beneath: tuple[str, ...] = ()
    """The unmerged tasks on top of which its own are checked."""
    versions: dict[str, str] = {}
    """By task, the unmerged work in its tree. It is emptied once other work has gone to the merge queue."""
    own_tree: bool = False
    """It is one task on that task's own commit, so a failure needs no second look."""
    job: str = ""
    job_beneath: str = ""
    """The check of the tree beneath its tasks, which runs beside `job`."""
    result: CheckResult | None = None


class CommitCheck(Value):
    """The check of the run's base, or of the tree that is to land."""

    commit: str = ""
    job: str = ""
    since: float | None = None
    """When the job was sent."""
    result: CheckResult | None = None
    action: str = ""
    """The `accept` or `protected_change` that would let the commit land all the same."""


class Owed(Value):
    """A review comment that `task` deals with under this number, and that is yet to be answered."""

    task: str
    number: int
    comment: str
    reply_to: str
    excerpt: str


class PullRequest(Value):
    url: str | None = None
    """None if the branch was pushed, and the run has not heard of a pull request."""
    tip: str
    """The commit that was last pushed, by the run or by someone whose commits it has taken in."""
    merged: bool = False
    rounds: int = 0
    handled: tuple[str, ...] = ()
    """The comments and the CI failures that have gone to an author."""
    owed: tuple[Owed, ...] = ()
