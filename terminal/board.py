"""Who is doing what in a run, worked out from its events."""

from dataclasses import dataclass, field

from ..bus import events as e
from ..bus.work import Spend, Usage
from ..text import headline

_STEPS = {
    "plan": "planning",
    "assign": "assigning",
    "map": "mapping",
    "work": "working",
    "review": "reviewing",
    "fix": "fixing",
    "resolve": "resolving",
    "decide": "deciding",
    "validate": "validating",
    "chat": "replying",
}
_BETWEEN_TURNS = {
    "working": "starting",
    "checking": "checking",
    "ahead": "waiting",
    "reviewing": "in review",
    "deciding": "escalated",
    "held": "held",
    "passed": "merging",
    "merging": "merging",
    "failed": "failed",
}


@dataclass
class Seat:
    """One agent's row."""

    agent: str
    task: str = ""
    latest: str = ""
    tail: str = ""
    """The end of its output, since a line may come in several pieces."""
    spend: Spend = field(default_factory=Spend)
    turns: dict[str, e.AgentStatus] = field(default_factory=dict[str, e.AgentStatus])
    """Those under way, by id."""
    past_seconds: float = 0.0
    erred: bool = False
    setting_up: bool = False

    def seconds(self, now: float) -> float:
        return self.past_seconds + sum(max(now - turn.time, 0) for turn in self.turns.values())


class Board:
    def __init__(self) -> None:
        self.phase = "create"
        self.seats: dict[str, Seat] = {}
        self.states: dict[str, str] = {}
        self.spend = Spend()
        self.live = False
        self._authors: dict[str, str] = {}
        self._since = 0.0
        self._past_seconds = 0.0

    def seconds(self, now: float) -> float:
        """Time spent live."""
        return self._past_seconds + (max(now - self._since, 0) if self.live else 0)

    def doing(self, seat: Seat) -> str:
        if seat.turns and seat.setting_up:
            return "setting up"
        if seat.turns:
            return _STEPS[next(reversed(seat.turns.values())).step]
        if self._authors.get(seat.task) == seat.agent and (state := self.states.get(seat.task)) in _BETWEEN_TURNS:
            return _BETWEEN_TURNS[state]
        return "error" if seat.erred else "done"

    def take(self, event: e.Event) -> None:
        match event:
            case e.RunStarted() | e.RunResumed() if not self.live:
                self.live = True
                self._since = event.time
            case e.RunFinished():
                self._past_seconds = self.seconds(event.time)
                self.live = False
                for seat in self.seats.values():
                    seat.past_seconds = seat.seconds(event.time)
                    seat.turns.clear()
            case e.TeamPhase():
                self.phase = event.phase
            case e.TaskDelegated():
                self.states.setdefault(event.task, "pending")
            case e.TaskStarted():
                self.states[event.task] = "working"
                self._authors[event.task] = event.agent
                self._seat(event).task = event.task
            case e.TaskMoved() | e.TaskDone():
                self.states[event.task] = event.state
            case e.TaskFailed():
                self.states[event.task] = "failed"
            case e.AgentStatus():
                self._turn(self._seat(event), event)
            case e.WorktreeCreated() | e.WorktreeReady() if seat := self.seats.get(event.agent):
                seat.setting_up = isinstance(event, e.WorktreeCreated)
            case e.AgentActivity(state="started"):
                seat = self._seat(event)
                seat.latest = headline(event.intent, 300)
                seat.tail = ""
            case e.LogAppend():
                seat = self._seat(event)
                seat.tail = (seat.tail + event.text)[-4000:]
                seat.latest = headline(seat.tail.rstrip().rpartition("\n")[2], 300) or seat.latest
            case e.UsageReported():
                usage = Usage(**event.model_dump(include=set(Usage.model_fields)))
                seat = self._seat(event)
                self.spend = self.spend.plus(usage)
                seat.spend = seat.spend.plus(usage)
            case _:
                pass

    def _seat(self, event: e.Event) -> Seat:
        return self.seats.get(event.agent) or self.seats.setdefault(event.agent, Seat(event.agent))

    def _turn(self, seat: Seat, event: e.AgentStatus) -> None:
        if event.status == "working":
            seat.turns[event.turn] = event
            seat.task = event.task
            seat.latest = ""
            seat.tail = ""
        elif began := seat.turns.pop(event.turn, None):
            seat.past_seconds += event.time - began.time
        seat.setting_up = False
        seat.erred = event.status == "error"
