"""Events as Prometheus metrics. No label holds a run, a task, an agent or a node, so the series stay few."""

import collections
import itertools
import threading
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ..bus import events
from ..bus.views import TeamView
from ..bus.work import ActionType, Origin, Outcome, Step, TaskState
from ..config import Limits
from ..rules.run.task import DONE, OVER
from .repeats import Repeats

MOST_VALUES = 40
"""Of a label whose values come from settings or from code. Later ones are counted as "other"."""
SECONDS = (1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200, 3600)
RESULTS = ("passed", "failed")
STEPS: tuple[str, ...] = get_args(Step)
SCOPES: tuple[str, ...] = get_args(events.CheckFinished.model_fields["scope"].annotation)


class Tally:
    """A counter whose series start at zero, since `increase` cannot see the first count of a series that does not."""

    def __init__(self, registry: CollectorRegistry, name: str, meaning: str, **labels: tuple[str, ...]) -> None:
        self._counter = Counter(f"callboard_{name}", meaning, tuple(labels), registry=registry)
        self._values = [set(values) for values in labels.values()]
        for values in itertools.product(*labels.values()):
            self._counter.labels(*values)

    def add(self, *values: str, amount: float = 1) -> None:
        for known, value in zip(self._values, values, strict=True):
            if len(known) < MOST_VALUES:
                known.add(value)
        bounded = (value if value in known else "other" for known, value in zip(self._values, values, strict=True))
        # A node reports these amounts, and a counter takes no negative one.
        self._counter.labels(*bounded).inc(amount if amount > 0 else 0)


class Standing(Collector):
    """What is under way in the live runs. It is counted at each scrape, on the server's thread."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.live: set[str] = set()
        self.tasks: dict[tuple[str, str], str] = {}
        """The state of each task that has not ended, or "queued"."""
        self.turns: dict[str, events.AgentStatus] = {}
        self.actions: dict[str, str] = {}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self.lock:
            runs = len(self.live)
            tasks = collections.Counter(state for (run, _), state in self.tasks.items() if run in self.live)
            turns = collections.Counter[str](turn.step for turn in self.turns.values())
            actions = collections.Counter(self.actions.values())
        states = ("queued", *(state for state in get_args(TaskState) if state not in OVER))
        yield GaugeMetricFamily("callboard_runs_live", "Runs that are live.", runs)
        for name, meaning, label, values, counts in (
            ("tasks", "Unfinished tasks of live runs.", "state", states, tasks),
            ("turns_running", "Turns under way.", "step", STEPS, turns),
            ("approvals_pending", "Actions that wait for an operator.", "action", get_args(ActionType), actions),
        ):
            family = GaugeMetricFamily(f"callboard_{name}", meaning, labels=[label])
            for value in values:
                family.add_metric([value], counts[value])
            yield family


class Metrics:
    def __init__(self) -> None:
        registry = CollectorRegistry()
        self.registry = registry
        self._standing = Standing()
        self._repeats = Repeats()
        self._untouched: set[str] = set()
        """Runs in which nothing has happened since they were resumed. Their outcome is only being repeated."""
        registry.register(self._standing)

        def tally(name: str, meaning: str, **labels: tuple[str, ...]) -> Tally:
            return Tally(registry, name, meaning, **labels)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"callboard_{name}", meaning, registry=registry)

        def histogram(name: str, meaning: str, label: str, values: tuple[str, ...]) -> Histogram:
            made = Histogram(f"callboard_{name}", meaning, [label], buckets=SECONDS, registry=registry)
            for value in values:
                made.labels(value)
            return made

        areas = ("team", "dev", "qa", "infra")
        self._runs = tally("runs_finished", "Times that a run reached an outcome.", outcome=get_args(Outcome))
        self._done = tally("tasks_done", "Tasks that ended well.", state=tuple(sorted(DONE)))
        self._failed = tally("tasks_failed", "Tasks that were given up.", origin=get_args(Origin))
        self._retries = tally("retries", "Times that work went back to its agent.", cause=("check", "review", "lost"))
        self._turns = tally("turns", "Turns that have ended.", step=STEPS, status=("done", "error", "idle"))
        self._verdicts = tally("verdicts", "Verdicts of gates.", gate=("review",), result=RESULTS)
        self._checks = tally("checks", "Results of the check.", scope=SCOPES, result=RESULTS)
        self._usd = tally("spend_usd", "Dollars spent by turns that reported a price.", area=areas)
        self._unpriced = tally("unpriced_turns", "Turns of unknown price, which spend leaves out.", area=areas)
        self._tokens = tally(
            "tokens", "Tokens of all turns.", kind=("input", "output", "cache_read"), priced=("yes", "no")
        )
        self._limits = tally("limits_reached", "Times that a limit bit.", limit=(*Limits.model_fields, "max_parallel"))
        self._restarts = tally("restarts", "Crashed actors that were restarted.", actor=("run", "supervisor", "node"))
        self._changes = tally("node_changes", "Nodes that joined or were lost.", change=("joined", "lost"))
        self._turn_seconds = histogram("turn_seconds", "How long turns took.", "step", STEPS)
        self._check_seconds = histogram("check_seconds", "How long the check took.", "scope", SCOPES)
        self._nodes = gauge("nodes", "Nodes that the hub hears.")
        self._slots = gauge("node_slots", "Slots on offer, of nodes that state a number.")
        self._jobs = gauge("node_jobs", "Turns and checks that nodes hold.")
        self._heard = gauge("hub_heard_timestamp_seconds", "When the hub last answered the exporter.")
        self._seq = gauge("event_seq", "The last event that was counted.")

    def survey(self, team: TeamView) -> None:
        """No event tells of the local node, or of a change in slots."""
        self._nodes.set(len(team.nodes))
        self._slots.set(sum(node.slots or 0 for node in team.nodes))
        self._jobs.set(sum(node.jobs for node in team.nodes))
        self._heard.set_to_current_time()

    def count(self, event: events.Event) -> None:
        with self._standing.lock:
            self._count(event)
            self._track(event)
        self._seq.set(event.seq)

    def _count(self, event: events.Event) -> None:
        match event:
            case events.RunFinished() if event.run not in self._untouched:
                self._runs.add(event.outcome)
            case events.TaskDone():
                self._done.add(event.state)
            case events.TaskFailed():
                self._failed.add(event.origin)
            case events.TaskRetrying():
                self._retries.add(event.cause)
            case events.AgentStatus(status="working"):
                self._usd.add(event.area, amount=0)
                self._unpriced.add(event.area, amount=0)
            case events.AgentStatus():
                self._turns.add(event.step, event.status)
                if began := self._standing.turns.get(event.turn):
                    self._turn_seconds.labels(event.step).observe(max(event.time - began.time, 0))
            case events.GateVerdict():
                self._verdicts.add(event.gate, "passed" if event.passed else "failed")
            case events.CheckFinished():
                self._checks.add(event.scope, "passed" if event.passed else "failed")
                self._check_seconds.labels(event.scope).observe(event.seconds)
            case events.UsageReported():
                self._charge(event)
            case events.LimitReached():
                self._limits.add(event.limit)
            case events.ActorRestarted() if not self._repeats.is_copy(event):
                self._restarts.add(event.actor.partition("/")[0])
            case events.NodeJoined() | events.NodeLost() if not self._repeats.is_copy(event):
                self._changes.add(event.type.removeprefix("node:"))
            case _:
                pass

    def _charge(self, usage: events.UsageReported) -> None:
        if usage.cost_usd is None:
            self._unpriced.add(usage.area)
        else:
            self._usd.add(usage.area, amount=usage.cost_usd)
        priced = "no" if usage.cost_usd is None else "yes"
        self._tokens.add("input", priced, amount=usage.input_tokens)
        self._tokens.add("output", priced, amount=usage.output_tokens)
        self._tokens.add("cache_read", priced, amount=usage.cache_read_tokens)

    def _track(self, event: events.Event) -> None:
        now = self._standing
        task = (event.run, event.task)
        self._untouched.discard(event.run)
        match event:
            case events.RunStarted():
                now.live.add(event.run)
            case events.RunResumed() if event.run not in now.live:
                now.live.add(event.run)
                self._untouched.add(event.run)
            case events.RunFinished():
                now.live.discard(event.run)
            case events.TaskDelegated():
                now.tasks.setdefault(task, "pending")
            case events.TaskQueued():
                now.tasks[task] = "queued"
            case events.TaskMoved() if event.state in OVER:
                now.tasks.pop(task, None)
            case events.TaskMoved():
                now.tasks[task] = event.state
            case events.AgentStatus(status="working"):
                now.turns[event.turn] = event
            case events.AgentStatus():
                now.turns.pop(event.turn, None)
            case events.ApprovalNeeded():
                now.actions[event.id] = event.action
            case events.ApprovalDecided() | events.ApprovalExpired():
                now.actions.pop(event.id, None)
            case _:
                pass
