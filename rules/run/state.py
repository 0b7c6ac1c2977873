"""What a run knows, and the small steps that all its rules share."""

from dataclasses import dataclass, field
from typing import Literal

from ...bus import events
from ...bus.causes import Cause
from ...bus.messages import Expire, Group, Halt, Propose, Reminder, Resume, Stop
from ...bus.timing import Span
from ...bus.work import Action, ActionType, Delivery, Landing, ModuleMap, Note, Outcome, Phase, Report, RunConfig, Spend
from ...config import Limits, Settings
from ..routing.roster import TEAM
from ..state import APPROVALS, SUPERVISOR, State
from .causes import outcome_of
from .parts import Batch, Branch, CommitCheck, Ending, Plan, PullRequest
from .tables import GOALS, LIFE, PLAN, TASK, Goal, Life, LifeEvent, Permits, PlanEvent, TaskEvent, after
from .task import Task

MOST_NOTES = 200
CLOCK_SLACK_SECONDS = 0.005


@dataclass
class Run(State):
    # What the user has asked for
    config: RunConfig = field(default_factory=lambda: RunConfig(settings=Settings()))
    request: str = ""
    issue: int | None = None
    mode: Literal["team", "file", "solo"] = "team"
    goal: Goal = "build"
    delivery: Delivery = "as_set"
    group: Group | None = None
    """The runs with which it shares a cap and a budget, while the backlog drives it."""
    from_backlog: bool = False
    deferred: tuple[Resume | Stop, ...] = ()
    """The orders that came while a delivery was in flight."""

    # Where it stands
    life: Life = "live"
    phase: Phase = "create"
    ending: Ending | None = None
    """Why it is ending, or has ended."""
    resting: Ending | None = None
    """How it had ended before the user spoke to a lead. It ends so again, unless that brings new work."""
    started: float = 0.0
    since: float = 0.0
    seconds: float = 0.0
    spans: dict[str, Span] = field(default_factory=dict[str, Span])
    """Numbered, so that the journal writes only the new ones."""

    # The team and its work
    plan: Plan = field(default_factory=Plan)
    modules: ModuleMap = field(default_factory=ModuleMap)
    tasks: dict[str, Task] = field(default_factory=dict[str, Task])
    batches: dict[str, Batch] = field(default_factory=dict[str, Batch])
    holding_since: float | None = None
    """Since when work that has passed waits for company on its way to the merge queue."""
    stopped: dict[str, str] = field(default_factory=dict[str, str])
    """By task, the agent that the user has stopped on it while others went on."""
    check_seconds: float | None = None
    """How long the check took when it last ran."""
    areas: tuple[str, ...] = (TEAM,)
    """Those that have had a task or a question."""
    streaks: dict[str, int] = field(default_factory=dict[str, int])
    """Failed tasks in a row, by area."""
    wants: dict[str, int] = field(default_factory=dict[str, int])
    """How many agents at once each area's lead has asked for."""
    chats: int = 0
    """How many of the user's messages to leads are not answered yet."""
    talk: tuple[str, ...] = ()
    """What the user and the leads have said to each other since that last led to tasks."""
    added: tuple[str, ...] = ()
    """The talk that has led to tasks. Agents read it with the request, and a pull request does not show it."""
    actions: dict[str, Action] = field(default_factory=dict[str, Action])
    """Those that it has proposed, and the permissions that were denied."""
    spend: dict[str, Spend] = field(default_factory=dict[str, Spend])
    """Under "", "area:KEY", "agent:NAME", "task:ID", and "carried:ID" for a task's turns onto revised work."""

    # The whole, and its way to the user
    branch: Branch = field(default_factory=Branch)
    baseline: CommitCheck = field(default_factory=CommitCheck)
    final: CommitCheck = field(default_factory=CommitCheck)
    validation: Literal["due", "asked", "repairing", "done"] = "due"
    repairs: int = 0
    """How often a failed final check has gone to the lead."""
    final_has_failed: bool = False
    """When it last ran, even on an earlier tree or before a resume."""
    inherited: tuple[str, ...] = ()
    """The commands of which the user has heard that they fail through earlier work."""
    landings: tuple[Landing, ...] = ()
    pull_request: PullRequest | None = None

    # What was said of it
    summary: str = ""
    report: Report = field(default_factory=Report)
    notes: tuple[Note, ...] = ()
    flaky: tuple[str, ...] = ()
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
    def lead(self) -> str:
        return self.settings.area(TEAM).lead

    @property
    def live(self) -> bool:
        return self.life == "live"

    @property
    def cause(self) -> Cause | None:
        """None until it has ended."""
        return self.ending.cause if self.ending and self.life == "ended" else None

    @property
    def outcome(self) -> Outcome | None:
        return outcome_of(cause) if (cause := self.cause) else None

    @property
    def permits(self) -> Permits:
        return GOALS[self.goal]

    @property
    def destination(self) -> str:
        """The branch that its commits are made for."""
        return self.branch.name if self.delivery == "pull_request" else self.branch.target

    @property
    def unbegun(self) -> bool:
        """Nothing rests on its base, so it can start from the user's branch as that is now."""
        return not self.branch.has_work and not any(task.under_way for task in self.tasks.values())

    @property
    def unlanded(self) -> list[Task]:
        """The tasks that are on the run branch and not on the user's, in that branch's order."""
        return sorted((task for task in self.tasks.values() if task.unlanded), key=lambda task: task.merged_at)

    @property
    def standing_landings(self) -> list[Landing]:
        return [landing for landing in self.landings if not landing.undone]

    # Its machines

    def happen(self, event: LifeEvent) -> None:
        self.life = after(LIFE, self.life, event)

    def move_plan(self, plan: Plan, event: PlanEvent) -> None:
        self.plan = plan.but(state=after(PLAN, self.plan.state, event))

    def move(self, task: Task, event: TaskEvent) -> Task:
        """Keeps `task`, in the state that the event leads to."""
        before = self.tasks[task.id].state
        task = self.put(task.but(state=after(TASK, before, event)))
        if task.state != before:
            self.stopped.pop(task.id, None)
            self.tell(task, events.TaskMoved(state=task.state))
        return task

    def put(self, task: Task) -> Task:
        self.tasks[task.id] = task
        return task

    def enter(self, phase: Phase) -> None:
        if phase != self.phase:
            self.phase = phase
            self.emit(events.TeamPhase(phase=phase))

    def end(self, cause: Cause, drain: bool = False, *, for_the_plan: bool = False) -> None:
        """With `drain`, the turns that are running finish first."""
        self.happen("end")
        self.ending = Ending(cause=cause, phase=self.phase, token=self.next_id())
        self.send(SUPERVISOR, Halt(run=self.id, token=self.ending.token, drain=drain, for_the_plan=for_the_plan))

    def stand_still(self, cause: Cause, drain: bool = False) -> None:
        """Ends a live run. One that is ending keeps its cause, and meets this one again when it goes on."""
        if self.live:
            self.end(cause, drain)

    def remind(self, seconds: float) -> None:
        """Has the run look at itself again, once this much time has passed."""
        self.send(self.address, Reminder(seconds=seconds + CLOCK_SLACK_SECONDS))

    # Telling

    def emit(self, event: events.Event) -> None:
        super().emit(event.but(run=self.id))

    def tell(self, task: Task, event: events.Event) -> None:
        self.emit(event.but(task=task.id, agent=task.author))

    def say(self, text: str, agent: str = "", to: str = "") -> None:
        self.emit(events.TeamChat(kind="status", text=text, agent=agent, to=to))

    def take_notes(self, agent: str, task: str, texts: tuple[str, ...]) -> None:
        for note in (Note(agent=agent, task=task, text=text) for text in texts):
            if note not in self.notes:
                self.notes = (*self.notes, note)[-MOST_NOTES:]
                self.emit(events.NoteLeft(agent=agent, task=task, text=note.text))

    def spent(self, scope: str = "") -> Spend:
        return self.spend.get(scope) or Spend()

    # Its actions

    def new_action(self, type: ActionType, summary: str, area: str = TEAM) -> Action:
        self.serial += 1
        lead = self.settings.area(area or TEAM).lead
        return Action(id=f"{self.id}-{self.serial}", type=type, run=self.id, summary=summary, area=area, lead=lead)

    def propose(self, action: Action) -> str:
        self.actions[action.id] = action
        self.send(APPROVALS, Propose(action=action))
        return action.id

    def withdraw(self, *ids: str) -> None:
        """These actions no longer matter, whatever has become of them."""
        gone = [self.actions.pop(id) for id in ids if id in self.actions]
        if pending := tuple(action.id for action in gone if action.state == "pending"):
            self.send(APPROVALS, Expire(run=self.id, only=pending))

    def actions_of(self, type: ActionType) -> list[Action]:
        """Oldest first."""
        return [action for action in self.actions.values() if action.type == type]

    def decision(self, id: str) -> str | None:
        """The state of an action, if the run has such a one."""
        return self.actions[id].state if id in self.actions else None
