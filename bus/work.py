"""The nouns of a run: roles, assignments, replies, changes, verdicts and spend."""

from typing import Literal

from pydantic import Field

from ..config import Settings
from ..text import headline
from .checks import CheckResult
from .model import Value

SOLO_TASK = "main"

Step = Literal["plan", "assign", "map", "work", "review", "fix", "resolve", "decide", "validate", "chat"]
Phase = Literal["create", "design", "execute", "complete"]
Outcome = Literal["landed", "ready", "answered", "failed", "waiting", "stopped", "undone"]
Delivery = Literal["as_set", "land", "hold", "pull_request"]
"""Where finished work goes. With "as_set", `auto_merge` decides between landing and holding it."""
Origin = Literal["infrastructure", "model", "code", "policy"]
ActionType = Literal[
    "plan", "parallelize", "raise_max_parallel", "raise_budget", "permission", "accept", "protected_change"
]
TaskState = Literal[
    "pending",  # waits for what it needs, for a slot, or for its named agent
    "working",
    "checking",
    "ahead",  # written on work that it needs, and waits for that to be merged
    "reviewing",
    "deciding",  # escalated to its lead
    "blocked",  # its author or its lead has asked the user something
    "held",  # a protected change waits for the user
    "passed",  # judged, and not yet in the merge queue
    "merging",
    "merged",  # on the run branch
    "unchanged",  # finished without changing a file
    "delegating",  # a handoff, with its area's lead
    "delegated",  # a handoff whose tasks are under way
    "completed",  # a handoff whose tasks are all done
    "dispensed",  # replaced by other tasks, or reverted
    "undone",  # landed, and taken back
    "failed",
]
Fault = Literal[
    "error",  # the program failed in some other way
    "server",  # the provider answered 5xx, or could not be reached
    "login",  # 401 or 403, or no login
    "quota",  # no credit, or a limit that waiting will not lift
    "rate_limit",
    "conversation",  # the conversation to resume is gone
    "full",  # the conversation no longer fits the model
    "share",  # the turn used up the share of the budget that it was given
    "missing",  # the program is not installed
    "too_large",  # the reply is past MAX_REPLY_BYTES
    "silence",
    "overtime",
    "cancelled",
    "readied",  # it gave its slot up for a long set-up, and now needs one again
    "setup",  # the worktree could not be made ready
    "lost",  # its node died
    "depth",  # it lies past max_depth
]


class Role(Value):
    name: str
    category: str = "own"
    description: str = ""
    instructions: str = ""


class Hire(Value):
    """A named agent, which keeps its worktree and its conversation between tasks."""

    name: str
    role: str
    personality: str = ""
    colour: str = ""
    backend: str | None = None
    model: str = ""
    auto_merge: bool | None = None
    since: float = 0.0
    """When it was hired."""


class Assignment(Value):
    agent: str
    task: str
    id: str = ""
    title: str = ""
    why: str = ""
    needs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    exports: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        return headline(self.title or self.task)


class Delegation(Value):
    """Assignments, and how many agents their lead wants at once."""

    tasks: tuple[Assignment, ...] = ()
    parallel: int | None = None
    why: str = ""


class Module(Value):
    name: str
    responsibility: str
    stack: str = ""
    paths: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()


class ModuleMap(Value):
    version: int = 0
    modules: tuple[Module, ...] = ()


class Report(Value):
    """The labelled lines of a worker's or a lead's reply."""

    summary: str = ""
    subject: str = ""
    """For the commit."""
    blocked: str = ""
    """What the agent needs before it can finish."""
    notes: tuple[str, ...] = ()
    exports: tuple[str, ...] = ()
    entry_file: str = ""
    preview_cmd: str = ""
    preview_port: int | None = None
    preview: str = ""
    html_paths: tuple[str, ...] = ()


class Verdict(Value):
    passed: bool
    issues: tuple[str, ...] = ()
    text: str = ""
    notes: tuple[str, ...] = ()
    """Its NOTE lines, and whatever else the reviewer says beside a pass."""


class Note(Value):
    """Something that an agent wants the lead and the user to know."""

    agent: str
    text: str
    task: str = ""


class Usage(Value):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cost_usd: float | None = None


class Spend(Value):
    """A sum of turns. `usd` counts the priced ones, and `unpriced_tokens` the others."""

    turns: int = 0
    unpriced_turns: int = 0
    usd: float = 0.0
    tokens: int = 0
    unpriced_tokens: int = 0

    def plus(self, usage: Usage) -> "Spend":
        tokens = usage.input_tokens + usage.output_tokens
        if usage.cost_usd is None:
            return self + Spend(turns=1, tokens=tokens, unpriced_turns=1, unpriced_tokens=tokens)
        return self + Spend(turns=1, tokens=tokens, usd=usage.cost_usd)

    def __add__(self, other: "Spend") -> "Spend":
        return Spend.model_validate({name: round(value + getattr(other, name), 9) for name, value in self})

    def __sub__(self, other: "Spend") -> "Spend":
        return self + Spend.model_validate({name: -value for name, value in other})

    @property
    def cost_usd(self) -> float | None:
        """None when no turn has a price. With `unpriced_turns`, it is a lower bound."""
        return self.usd if self.turns > self.unpriced_turns else None

    @property
    def total_usd(self) -> float | None:
        """None unless every turn has a price, since a sum would count the others as zero."""
        return None if self.unpriced_turns else self.cost_usd


BudgetSetting = Literal["budget_usd", "budget_tokens"]


class Budget(Value):
    area: str
    """Empty for the whole run."""
    setting: BudgetSetting
    amount: float
    group: str = ""
    """Set on the budget that a group of runs shares."""

    def used(self, spend: Spend) -> float:
        return spend.usd if self.setting == "budget_usd" else spend.unpriced_tokens


class LeftOut(Value):
    """Something in a worktree that is not part of its change."""

    path: str
    why: str
    saved: str = ""
    """Where it can be found."""
    may_be_work: bool = False
    """Its author is asked about it, once."""


class Change(Value):
    """A worktree's content as one private commit on top of `base`, and what git says of it."""

    base: str
    commit: str
    tree: str
    files: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    """Files that still hold conflict markers."""
    secrets: tuple[str, ...] = ()
    """A sentence for each key or secret that the change adds. It names the file, never the value."""
    protected: tuple[str, ...] = ()
    """Changed settings, prompt overrides and agent programs' permission files."""
    warnings: tuple[str, ...] = ()
    """A sentence for the reviewer on each deleted test, and on each change to the check's own scripts."""
    left_out: tuple[LeftOut, ...] = ()


class FoundCommit(Value):
    id: str
    parent: str
    """What its change is taken against."""
    subject: str
    files: tuple[str, ...] = ()


class Landing(Value):
    """One move of the user's branch."""

    base: str
    tip: str
    commits: dict[str, str]
    """The commit of each task. Those that people made are not among them."""
    time: float = 0.0
    undone: bool = False


class Teammate(Value):
    """One line of the activity board, or of the results that a lead validates."""

    agent: str
    task: str
    title: str
    state: str
    summary: str = ""
    files: tuple[str, ...] = ()
    exports: tuple[str, ...] = ()


class Brief(Value):
    """What a prompt template can use. A field that does not apply to a step is empty."""

    agent: str = ""
    role: str = ""
    instructions: str = ""
    personality: str = ""
    request: str = ""
    plan: str = ""
    run_base: str = ""
    """The commit that the run began from, which holds none of its agents' edits."""
    check: str = ""
    task: Assignment | None = None
    lead: str = ""
    """Who delegated `task`."""
    roster: tuple[Role, ...] = ()
    """Those whom this agent may assign or hand off to."""
    cap: int = 0
    assignments_left: int | None = None
    """How many more tasks `max_delegations` allows."""
    modules: ModuleMap | None = None
    needs: tuple[Teammate, ...] = ()
    """The finished tasks that `task` builds on, with their exports."""
    team: tuple[Teammate, ...] = ()
    """For a worker, who else is at work. For a lead, its tasks and their results."""
    lessons: tuple[str, ...] = ()
    preferences: tuple[str, ...] = ()
    feedback: str = ""
    """What is new: the user's words, a check's output, a review, or why the last reply was unusable."""
    cause: str = ""
    """Where `feedback` comes from: user, check, review, hook, secret, protected, conflict, lead, error, reply,
    blocked, left-out or needs."""
    summary: str = ""
    """What the author said of the work."""
    by_hand: bool = False
    """The task's latest turn was the user's."""
    undescribed: bool = False
    """No reply has described the task's commit yet."""
    conflicts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    baseline: CheckResult | None = None
    """How the check did on the run's base, once that is known."""
    checked: CheckResult | None = None
    """How it did on the work that is to be judged. None if it has not run on that."""
    notes: tuple[Note, ...] = ()
    attachments: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    """The subjects of recent commits, which show the repository's convention."""
    commit_rules: str | None = None
    """The file that holds the project's rules for commit messages."""
    diff: str = ""
    wrap_up: bool = False
    """The lead may assign nothing more."""


class Flags(Value):
    """The flags of `run`, `resume` and `say`."""

    yes: bool = False
    parallel: int | None = Field(default=None, ge=1)
    budget: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    no_merge: bool = False
    pr: bool = False
    skip_permissions: bool = False
    no_sandbox: bool = False

    def following(self, earlier: "Flags") -> "Flags":
        """With the approvals of an earlier order that this one does not restate."""
        return self.but(
            yes=self.yes or earlier.yes,
            parallel=self.parallel or earlier.parallel,
            budget=self.budget or earlier.budget,
        )


class Attached(Value):
    """The files that the user has attached to a run."""

    commit: str
    """A private commit that holds them and nothing else."""
    names: tuple[str, ...]
    latest: tuple[str, ...]
    """Those that came with the user's latest words."""
    earlier: tuple[str, ...] = ()
    """The commits that it replaces, which a turn that is just starting may still ask for."""


class RunConfig(Value):
    """What a run works under, read from the user's checkout when it starts or resumes."""

    settings: Settings
    flags: Flags = Field(default_factory=Flags)
    overrides: dict[str, str] = {}
    roles: tuple[Role, ...] = ()
    hires: dict[str, Hire] = {}
    lessons: tuple[str, ...] = ()
    preferences: tuple[str, ...] = ()
    attached: Attached | None = None
    usd_per_task: float | None = None
    """What a task has cost in this repository's earlier runs."""
    uncopied: dict[str, tuple[str, ...]] = {}
    """Ignored files that the check may need, each with the words by which a failure would point to it."""
    notify_files: tuple[str, ...] = ()
    """The repository's files that the `[notify]` command names. Once a change to one lands, it runs unconfined."""
    base_first: bool = False
    """The check may lack a file or a program, so no turn is paid for until it has run on the base."""
    submodules: tuple[str, ...] = ()
    """Digests of the submodules' addresses that the user has named. Only these are fetched with credentials."""
    sandbox_missing: str = ""
    """Why the hub's machine has no sandbox, if it runs agents and has none."""


class Action(Value):
    """Something that only an operator may decide. All but `state` is frozen when it is proposed."""

    id: str
    type: ActionType
    run: str
    summary: str
    state: Literal["pending", "approved", "denied", "expired"] = "pending"
    lead: str = ""
    area: str = ""
    task: str = ""
    agent: str = ""
    risk: Literal["low", "medium", "high"] = "medium"
    always: tuple[str, ...] = ()
    """What approving it for always adds to `allow`. With none, it can only be approved once."""
    evidence: str = ""
    setting: str = ""
    amount: float = 0
    """The width, or the new budget, that approval grants."""
    commit: str = ""
    command: str = ""
    outputs: tuple[str, str] | None = None
    """For a check that fails as it did before: its output on the base, and on the work."""
    flag: str = ""
    """The flag by which the user has approved it beforehand."""
    time: float = 0.0


def task_name(id: str, quote: str = "") -> str:
    """For a sentence, in which a solo task's id would read as the branch."""
    return "the task" if id == SOLO_TASK else f"{quote}{id}{quote}"
