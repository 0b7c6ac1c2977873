"""A task: the assignment that a lead gave, and the attempt at it."""

from typing import Literal

from ...bus.checks import CheckResult
from ...bus.jobs import Part
from ...bus.model import Value
from ...bus.work import Assignment, Change, Origin, Report, Step, TaskState, Teammate, Verdict

USER = "user"
EDITED_BY_HAND = "The user took this task over, and worked on it by hand."

HOLDS_A_SLOT: frozenset[TaskState] = frozenset(("working", "reviewing"))
"""A slot is for a model, so a task holds none during its check."""
AT_WORK: frozenset[TaskState] = HOLDS_A_SLOT | frozenset[TaskState](("checking",))
BUSY: frozenset[TaskState] = AT_WORK | frozenset[TaskState](("deciding", "delegating", "merging"))
"""Something is under way that will move the task on."""
DONE: frozenset[TaskState] = frozenset(("merged", "unchanged", "completed", "dispensed", "undone"))
OVER: frozenset[TaskState] = DONE | frozenset[TaskState](("failed",))

Why = Literal[
    "",
    "blocked",
    "check",
    "conflict",
    "error",
    "hook",
    "lead",
    "left-out",
    "needs",
    "protected",
    "reply",
    "review",
    "secret",
    "user",
]
"""Why work has come back. It is empty before the first turn."""


class Counts(Value):
    """What a task has used of its limits."""

    retries: int = 0
    direct_fixes: int = 0
    review_rounds: int = 0
    decisions: int = 0
    starts_ahead: int = 0
    """Its first turn on unmerged work, and then its turn on a revision of that."""


class Instruction(Value):
    """What the author's next turn is for, or its current one."""

    step: Step = "work"
    why: Why = ""
    feedback: str = ""


FOR_THE_USER = Instruction(step="fix", why="user")
"""For the user's words, or for the user's own turn."""


class Attempt(Value):
    """The work so far, and how it has been judged."""

    agent: str = ""
    job: str = ""
    """The turn or the check that is under way."""
    base: str = ""
    commit: str = ""
    """The work, on top of `base`. Once merged, these are its place on the run branch."""
    behind: bool = False
    """Its next turn needs work that is not in `base`."""
    stands_on: dict[str, str] = {}
    """By task, the version of the unmerged work in `base`. It is empty unless the task is ahead of what it needs."""
    moving_onto: dict[str, str] = {}
    """What `stands_on` is about to become, while git carries the work onto a revision that is not merged yet."""
    change: Change | None = None
    conflicts: tuple[str, ...] = ()
    report: Report = Report()
    """From the author's latest reply."""
    description: Report | None = None
    """From the reply that describes the whole change, which an answer to a review does not."""
    answer: str | None = None
    """The whole of the author's latest reply, if that changed no file."""
    check: CheckResult | None = None
    verdicts: dict[str, Verdict] = {}
    failed_review: str = ""
    denied_tree: str = ""
    """The tree whose protected change the user has denied."""
    asked_about: tuple[str, ...] = ()
    """The paths that its author has been told were left out."""

    @property
    def has_work(self) -> bool:
        return self.commit != self.base

    @property
    def edited_by_hand(self) -> bool:
        """The latest turn was the user's."""
        return self.report.summary == EDITED_BY_HAND

    @property
    def version(self) -> str:
        """Tells the work as its author left it from any revision of it."""
        return (self.change.tree or self.change.commit) if self.change else ""

    @property
    def is_written(self) -> bool:
        """There is a change, and nothing but the check and the gates can still speak against it."""
        change = self.change
        if change is None or self.report.blocked or change.markers or change.secrets:
            return False
        return bool(change.files) and bool(self.asked_about or not any(each.may_be_work for each in change.left_out))

    def unbegun(self) -> "Attempt":
        return self.but(job="", base="", commit="", stands_on={})

    @property
    def protected(self) -> tuple[str, ...]:
        """The changed files that only the user may let in."""
        files = (*(self.change.protected if self.change else ()), *(self.check.for_approval if self.check else ()))
        return tuple(dict.fromkeys(files))


class Task(Value):
    assignment: Assignment
    """Its `agent` is a role, a lead or a named agent."""
    area: str
    parent: str = ""
    """The handoff that it is part of."""
    depth: int = 1
    number: int = 0
    """Its place among the run's delegations."""
    rank: int = 0
    """The length of the longest chain that waits for it."""
    by_hand: bool = False
    """It is a commit that a person put on the run branch."""

    state: TaskState = "pending"
    attempt: Attempt = Attempt()
    instruction: Instruction = Instruction()
    unheard: str = ""
    """Words from the user that its author has not heard yet."""
    taken_over: bool = False
    """The user takes its next turn, or its current one."""
    continues: str | None = None
    """The earlier task whose conversation it has."""
    from_user: bool = False
    """It is what the user said to an author whose work had passed."""
    counts: Counts = Counts()
    queued: bool = False
    """It has been announced as waiting, or its named agent has been asked for."""
    claimed: bool = False
    action: str = ""
    """The latest `accept` or `protected_change` about it."""
    merged_at: int = 0
    """Orders the tasks on the run branch."""
    landed: bool = False
    reason: str = ""
    """Why it has failed, is blocked, was dispensed with or changed nothing."""
    origin: Origin | None = None

    @property
    def id(self) -> str:
        return self.assignment.id

    @property
    def role(self) -> str:
        return self.assignment.agent

    @property
    def needs(self) -> tuple[str, ...]:
        return self.assignment.needs

    @property
    def title(self) -> str:
        return self.assignment.heading

    @property
    def author(self) -> str:
        return self.attempt.agent or (USER if self.by_hand else self.role)

    @property
    def summary(self) -> str:
        return self.reason or (self.attempt.description or self.attempt.report).summary

    @property
    def under_way(self) -> bool:
        return self.state not in OVER and bool(self.attempt.base)

    @property
    def waits_for_needs(self) -> bool:
        """It has started ahead, and gets no more paid turns for now. The user's own turns cost nothing."""
        return bool(self.attempt.stands_on) and not self.taken_over

    @property
    def unlanded(self) -> bool:
        """On the run branch, and not yet on the user's."""
        return self.state == "merged" and not self.landed

    @property
    def has_queued(self) -> bool:
        """What needs it may follow it into the merge queue."""
        return self.state in DONE or self.state == "merging"

    def part(self) -> Part:
        return Part(task=self.id, base=self.attempt.base, commit=self.attempt.commit)

    def as_assigned(self) -> Assignment:
        return self.assignment.but(agent=self.author)

    def teammate(self) -> Teammate:
        exports = (*self.attempt.report.exports, *self.assignment.exports)
        delivers = self.state not in ("unchanged", "blocked", "deciding", "failed", "dispensed", "undone")
        return Teammate(
            agent=self.author,
            task=self.id,
            title=self.title,
            state=self.state,
            summary=self.summary,
            files=self.attempt.change.files[:20] if self.attempt.change else self.assignment.files,
            exports=tuple(dict.fromkeys(exports)) if delivers else (),
        )
