"""What a run knows, and the small steps that all its rules share."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ...bus import events
from ...bus.checks import CheckResult
from ...bus.messages import Budget, Expire, Halt, Open, Propose, Resume
from ...bus.model import Value
from ...bus.work import Action, ActionType, Delegation, ModuleMap, Outcome, Phase, Report, RunConfig, Spend, TaskState
from ...config import Limits, Settings
from ..routing.roster import TEAM
from ..state import APPROVALS, SUPERVISOR, State
from .task import MOVES, Task


def run_branch(run: str) -> str:
    return f"callboard/{run}"


class Ending(Value):
    """A run ends in three steps: its jobs halt, its actions settle, and no landing is in flight."""

    outcome: Outcome
    reason: str
    token: str
    settled: bool = False


class Errand(Value):
    """A question for the team lead about the plan, kept until it is answered."""

    template: str
    feedback: str = ""
    standing: tuple[str, Delegation] | None = None
    """The plan and the assignments that the feedback is about."""


@dataclass
class Run(State):
    config: RunConfig = field(default_factory=lambda: RunConfig(settings=Settings()))
    request: str = ""
    mode: Literal["team", "file", "solo"] = "team"
    modules: ModuleMap = field(default_factory=ModuleMap)
    phase: Phase = "create"
    outcome: Outcome | None = None
    reason: str = ""
    ending: Ending | None = None
    started: float = 0.0
    since: float = 0.0
    seconds: float = 0.0

    errand: Errand | None = None
    consults: int = 0
    """Questions to leads that are about no single task, and not answered yet."""
    question: str = ""
    plan: str = ""
    tech: str = ""
    revisions: int = 0
    proposal: Delegation | None = None
    plan_action: Action | None = None
    tasks: dict[str, Task] = field(default_factory=dict[str, Task])
    areas: tuple[str, ...] = (TEAM,)
    """Those that have had a task or a question."""
    streaks: dict[str, int] = field(default_factory=dict[str, int])
    """Failed tasks in a row, by area."""
    validated: bool = False

    caps: dict[str, int] = field(default_factory=dict[str, int])
    """The widths that the user has approved, by area."""
    wants: dict[str, int] = field(default_factory=dict[str, int])
    widenings: dict[str, Action] = field(default_factory=dict[str, Action])
    """The one `parallelize` of each area."""
    raises: dict[str, Action] = field(default_factory=dict[str, Action])
    """The last `raise_budget` of each budget."""
    raised: dict[str, float] = field(default_factory=dict[str, float])
    spend: dict[str, Spend] = field(default_factory=dict[str, Spend])
    """Under "", "area:KEY", "agent:NAME" and "task:ID"."""

    target: str = ""
    base: str = ""
    tip: str = ""
    tree: str = ""
    baseline: CheckResult | None = None
    baseline_job: str = ""
    final_job: str = ""
    final_tip: str = ""
    checked: str = ""
    """The tip on which the final check has passed."""
    unchecked: bool = False
    repairs: int = 0
    """How often a failed final check has gone to the lead."""
    forced: bool = False
    """The user has asked for the landing."""
    partial: bool = False
    """That landing leaves unfinished tasks behind, and takes no turn."""
    landing: bool = False
    deferred: tuple[Resume, ...] = ()
    """What the user has asked while the landing was in flight."""
    landed: tuple[str, str] | None = None
    url: str = ""
    summary: str = ""
    report: Report = field(default_factory=Report)
    rating: int | None = None
    note: str = ""

    @property
    def id(self) -> str:
        return self.address.partition("/")[2]

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def limits(self) -> Limits:
        return self.config.settings.limits

    @property
    def live(self) -> bool:
        return not (self.outcome or self.ending)

    @property
    def check(self) -> str | None:
        """A check that was detected on the base stays, so that no agent's change can swap it for another."""
        detected = self.baseline and self.baseline.command
        return detected if self.settings.check is None and detected else self.settings.check

    def emit(self, event: events.Event) -> None:
        super().emit(event.but(run=self.id))

    def tell(self, task: Task, event: events.Event) -> None:
        self.emit(event.but(task=task.id, agent=task.agent or task.role))

    def say(self, text: str, agent: str = "", to: str = "") -> None:
        self.emit(events.TeamChat(kind="status", text=text, agent=agent, to=to))

    def enter(self, phase: Phase) -> None:
        if phase != self.phase:
            self.phase = phase
            self.emit(events.TeamPhase(phase=phase))

    def edit(self, task: Task, **changes: Any) -> Task:
        self.tasks[task.id] = self.tasks[task.id].but(**changes)
        return self.tasks[task.id]

    def move(self, task: Task, state: TaskState, **changes: Any) -> Task:
        before = self.tasks[task.id].state
        if state != before and state not in MOVES[before]:
            raise ValueError(f"a task cannot go from {before} to {state}")
        task = self.edit(task, state=state, **changes)
        if state != before:
            self.tell(task, events.TaskMoved(state=state))
        return task

    def spent(self, scope: str = "") -> Spend:
        return self.spend.get(scope) or Spend()

    def cap(self, area: str) -> int:
        return max(self.config.flags.parallel or self.settings.area(area).max_parallel, self.caps.get(area, 0))

    def width(self) -> int:
        """Caps don't add up."""
        return max(self.cap(area) for area in self.areas)

    def budgets(self) -> tuple[Budget, ...]:
        given: list[tuple[str, Literal["budget_usd", "budget_tokens"], float | None]] = [
            ("", "budget_usd", self.config.flags.budget or self.limits.budget_usd),
            ("", "budget_tokens", self.limits.budget_tokens),
        ]
        for key, area in self.settings.areas.items():
            given.append((key, "budget_usd", area.budget_usd))
            given.append((key, "budget_tokens", area.budget_tokens))
        return tuple(
            Budget(area=area, setting=setting, amount=max(amount, self.raised.get(f"{area}:{setting}", 0)))
            for area, setting, amount in given
            if amount
        )

    def open(self, resumed: bool = False) -> None:
        """Gives the supervisor the terms as they now stand."""
        areas = {scope[5:]: spend for scope, spend in self.spend.items() if scope.startswith("area:")}
        opened = Open(
            run=self.id,
            config=self.config.but(settings=self.settings.model_copy(update={"check": self.check})),
            budgets=self.budgets(),
            width=self.width(),
            spent={"": self.spent(), **areas},
            starts="checks" if self.partial else "everything",
            resumed=resumed,
        )
        self.send(SUPERVISOR, opened)

    def propose(self, type: ActionType, summary: str, area: str = TEAM, flag: str = "", **payload: Any) -> Action:
        self.serial += 1
        lead = self.settings.area(area or TEAM).lead
        action = Action(id=f"{self.id}-{self.serial}", type=type, run=self.id, summary=summary, area=area, lead=lead)
        action = action.but(**payload)
        self.send(APPROVALS, Propose(action=action, flag=flag))
        return action

    def expire(self, *actions: str) -> None:
        if any(actions):
            self.send(APPROVALS, Expire(run=self.id, only=actions))

    def end(self, outcome: Outcome, reason: str = "", drain: bool = False) -> None:
        """With `drain`, the turns that are running finish first."""
        self.ending = Ending(outcome=outcome, reason=reason, token=self.next_id())
        self.send(SUPERVISOR, Halt(run=self.id, token=self.ending.token, drain=drain))
