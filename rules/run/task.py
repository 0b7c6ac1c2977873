"""A task, and the states that it may move between."""

from ...bus.checks import CheckResult
from ...bus.model import Value
from ...bus.work import Assignment, Change, Origin, Report, Step, TaskState, Teammate, Verdict
from ...text import headline

MOVES: dict[TaskState, tuple[TaskState, ...]] = {
    "pending": ("working", "checking", "delegating", "failed"),
    "working": ("pending", "checking", "reviewing", "held", "passed", "unchanged", "deciding", "failed"),
    "checking": ("working", "reviewing", "held", "passed", "deciding", "failed"),
    "reviewing": ("working", "held", "passed", "deciding", "failed"),
    "deciding": ("pending", "dispensed", "failed"),
    "held": ("passed", "pending", "deciding", "failed"),
    "passed": ("merging", "pending"),
    "merging": ("merged", "unchanged", "passed", "pending", "deciding", "failed"),
    "merged": ("passed", "dispensed"),
    "unchanged": (),
    "delegating": ("pending", "delegated", "failed"),
    "delegated": ("completed", "failed"),
    "completed": (),
    "dispensed": (),
    "failed": ("pending", "held", "passed", "delegated"),
}

HOLDS_A_SLOT: frozenset[TaskState] = frozenset(("working", "checking", "reviewing"))
BUSY: frozenset[TaskState] = HOLDS_A_SLOT | frozenset[TaskState](("deciding", "delegating", "merging"))
"""Something is under way that will move the task on."""
DONE: frozenset[TaskState] = frozenset(("merged", "unchanged", "completed", "dispensed"))
OVER: frozenset[TaskState] = DONE | frozenset[TaskState](("failed",))


class Counts(Value):
    """What a task has used of its limits."""

    retries: int = 0
    direct_fixes: int = 0
    review_rounds: int = 0
    decisions: int = 0


class Task(Value):
    id: str
    role: str
    text: str
    why: str = ""
    needs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    exports: tuple[str, ...] = ()
    area: str
    parent: str = ""
    depth: int = 1
    number: int = 0
    """Its place among the run's delegations."""
    rank: int = 0
    """The length of the longest chain that waits for it."""

    state: TaskState = "pending"
    agent: str = ""
    queued: bool = False
    """It has been announced as waiting, or its named agent has been asked for."""
    claimed: bool = False
    job: str = ""
    step: Step = "work"
    cause: str = ""
    feedback: str = ""
    notes: str = ""
    """Words from the user that its agent has not heard yet."""
    counts: Counts = Counts()

    base: str = ""
    commit: str = ""
    """Its work so far, on top of `base`. Once merged, these are its place on the run branch."""
    behind: bool = False
    """Its next turn needs work that is not in `base`."""
    change: Change | None = None
    conflicts: tuple[str, ...] = ()
    report: Report = Report()
    subject: str = ""
    check: CheckResult | None = None
    verdicts: dict[str, Verdict] = {}
    """Each gate's verdict on `change`."""
    review: str = ""
    """The last failed review."""
    action: str = ""
    denied: str = ""
    """The tree whose protected change the user has denied."""
    merged_at: int = 0
    landed: bool = False
    reason: str = ""
    origin: Origin | None = None

    @property
    def title(self) -> str:
        return headline(self.text)

    @property
    def under_way(self) -> bool:
        return bool(self.base) and self.state not in OVER

    @property
    def unlanded(self) -> bool:
        """On the run branch, and not yet on the user's."""
        return self.state == "merged" and not self.landed

    def assignment(self) -> Assignment:
        agent, shared = self.agent or self.role, self.model_dump(include={"id", "why", "needs", "files", "exports"})
        return Assignment(agent=agent, task=self.text, **shared)

    def teammate(self) -> Teammate:
        return Teammate(
            agent=self.agent or self.role,
            task=self.id,
            title=self.title,
            state=self.state,
            summary=self.reason or self.report.summary,
            files=self.change.files[:20] if self.change else self.files,
            exports=tuple(dict.fromkeys((*self.report.exports, *self.exports))),
        )
