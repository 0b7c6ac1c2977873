"""Events as spans: run, task, turn, gate. Ids and times come from the events, so a replay gives the same spans."""

import hashlib
from dataclasses import dataclass, field

from ..bus import events
from ..bus.jobs import WRITING_STEPS

MOST_NOTES = 128
NOTED = ("limit", "cause", "action", "approved", "actor", "node", "position")
"""The fields that a note keeps. Free text, such as a request, a reply or an output, never leaves in a span."""

Attributes = dict[str, str | bool | int | float]


@dataclass
class Span:
    trace: int
    id: int
    parent: int | None
    name: str
    start: float
    attributes: Attributes
    end: float = 0.0
    error: str = ""
    notes: list[tuple[str, float, Attributes]] = field(default_factory=list[tuple[str, float, Attributes]])

    def child(self, name: str, event: events.Event, start: float | None = None) -> "Span":
        id = _id(8, self.trace, event.seq, name)
        about = _about(event, "run", "task")
        return Span(self.trace, id, self.id, name, event.time if start is None else start, about)


@dataclass
class OpenTask:
    span: Span
    judged: Span
    """The turn that last wrote, whose work checks and gates are about; before there is one, the task itself."""
    since: float
    """When the gate that sits now, or next, got the work."""
    gate: Span | None = None


class OpenRun:
    """A run from when it starts or resumes until it has an outcome."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self._tasks: dict[str, OpenTask] = {}
        self._turns: dict[str, tuple[events.AgentStatus, Span]] = {}

    def read(self, event: events.Event) -> list[Span]:
        """The spans that this event ends."""
        match event:
            case events.RunFinished():
                return self._finish(event)
            case events.TaskDelegated():
                self._task(event).span.attributes |= _about(event, "area", "lead")
            case events.TaskStarted():
                self._task(event).span.attributes |= _about(event, "agent")
            case events.TaskMoved():
                task = self._task(event)
                task.since = event.time
                task.span.attributes |= _about(event, "state")
                gate = task.gate
                task.gate = None
                return [gate] if gate else []
            case events.TaskDone() | events.TaskFailed() if task := self._tasks.pop(event.task, None):
                task.span.error = f"failed ({event.origin})" if isinstance(event, events.TaskFailed) else ""
                return [span for span in (task.gate, task.span) if span]
            case events.AgentStatus(status="working"):
                self._begin_turn(event)
            case events.AgentStatus() if found := self._turns.pop(event.turn, None):
                found[1].attributes |= _about(event, "status")
                found[1].error = "the turn failed" if event.status == "error" else ""
                return [found[1]]
            case events.UsageReported():
                self._charge(event)
            case events.CheckFinished():
                parent = self._task(event).judged if event.scope == "task" else self.span
                # A cached pass repeats the seconds of the check that really ran.
                earliest = self._task(event).since if event.scope == "task" else self.span.start
                check = parent.child("check", event, max(event.time - event.seconds, earliest))
                check.attributes |= _about(event, "scope", "passed")
                check.error = "" if event.passed else "the check failed"
                return [check]
            case events.GateVerdict():
                task = self._task(event)
                gate = self._gate(event)
                task.gate = None
                task.since = event.time
                gate.name = f"gate {event.gate}"
                gate.error = "" if event.passed else "the verdict is FAIL"
                gate.attributes |= {**_about(event, "gate", "passed", "commit"), "callboard.issues": len(event.issues)}
                return [gate]
            case _:
                notes = (task.span if (task := self._tasks.get(event.task)) else self.span).notes
                if len(notes) < MOST_NOTES:
                    notes.append((event.type, event.time, _about(event, *NOTED)))
        return []

    def _task(self, event: events.Event) -> OpenTask:
        if event.task not in self._tasks:
            span = self.span.child("task", event)
            self._tasks[event.task] = OpenTask(span, span, event.time)
        return self._tasks[event.task]

    def _gate(self, event: events.Event) -> Span:
        task = self._task(event)
        task.gate = task.gate or task.judged.child("gate", event, task.since)
        return task.gate

    def _begin_turn(self, event: events.AgentStatus) -> None:
        parent = (
            self.span if not event.task else self._gate(event) if event.step == "review" else self._task(event).span
        )
        span = parent.child(f"turn {event.step}", event)
        span.attributes |= _about(event, "agent", "step", "area", "node")
        self._turns[event.turn] = event, span
        if event.task and event.step in WRITING_STEPS:
            self._task(event).judged = span

    def _charge(self, usage: events.UsageReported) -> None:
        for began, span in self._turns.values():
            if (began.agent, began.task, began.step) == (usage.agent, usage.task, usage.step):
                span.attributes |= {
                    **_about(usage, "cost_usd"),
                    "callboard.priced": usage.cost_usd is not None,
                    # OpenTelemetry counts cached tokens as input. Callboard's own figure leaves them out.
                    "gen_ai.usage.input_tokens": usage.input_tokens + usage.cache_read_tokens,
                    "gen_ai.usage.output_tokens": usage.output_tokens,
                    "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
                }
                return

    def _finish(self, event: events.RunFinished) -> list[Span]:
        self.span.attributes |= _about(event, "outcome", "cost_usd", "unchecked")
        self.span.error = "the run failed" if event.outcome == "failed" else ""
        tasks = (span for task in self._tasks.values() for span in (task.gate, task.span) if span)
        return [*(span for _, span in self._turns.values()), *tasks, self.span]


class Spans:
    """One trace for each run. Each time that it resumes is a child of its first span."""

    def __init__(self) -> None:
        self._roots: dict[str, Span] = {}
        self._open: dict[str, OpenRun] = {}

    def read(self, event: events.Event) -> list[Span]:
        """The spans that this event ends."""
        if isinstance(event, events.RunStarted):
            trace = _id(16, event.run, event.time)
            self._roots[event.run] = Span(trace, _id(8, trace), None, "run", event.time, _about(event, "run"))
            self._open[event.run] = OpenRun(self._roots[event.run])
        elif run := self._open.get(event.run):
            ended = run.read(event)
            for span in ended:
                span.end = event.time
            if isinstance(event, events.RunFinished):
                del self._open[event.run]
            return ended
        elif isinstance(event, events.RunResumed) and (root := self._roots.get(event.run)):
            self._open[event.run] = OpenRun(root.child("run resumed", event))
        return []


def _id(size: int, *parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=size).digest())


def _about(event: events.Event, *names: str) -> Attributes:
    found = {f"callboard.{name}": getattr(event, name, None) for name in names}
    return {name: value for name, value in found.items() if value is not None and value != ""}
