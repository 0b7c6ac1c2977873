"""A gate: its members review a commit side by side, and it gives one verdict."""

from dataclasses import dataclass, field

from ..bus import events
from ..bus.jobs import Done, Turn
from ..bus.messages import Ahead, Hear, Heard
from ..bus.model import Message, Value
from ..bus.work import Verdict
from ..text import clip
from .replies.verdicts import read_verdict
from .routing.roster import free_name
from .state import SUPERVISOR, State, Unexpected, run_address

REVIEW = "review"
REVIEWER = "reviewer"
MAX_REVIEW = 50_000


def gate_address(run: str, gate: str) -> str:
    return f"gate/{run}/{gate}"


class Sitting(Value):
    """One member's part in the hearing of one task."""

    task: str
    member: str
    agent: str = ""
    job: str = ""
    asked: int = 0
    verdict: Verdict | None = None
    problem: str = ""

    @property
    def key(self) -> str:
        return f"{self.member}/{self.task}"

    @property
    def over(self) -> bool:
        return bool(self.verdict or self.problem)


@dataclass
class Gate(State):
    hearings: dict[str, Hear] = field(default_factory=dict[str, Hear])
    sittings: dict[str, Sitting] = field(default_factory=dict[str, Sitting])

    @property
    def run(self) -> str:
        return self.address.split("/")[1]

    @property
    def name(self) -> str:
        return self.address.split("/")[2]

    def put(self, sitting: Sitting) -> Sitting:
        self.sittings[sitting.key] = sitting
        return sitting


def rule(gate: Gate, message: Message) -> None:
    match message:
        case Hear(change=None):
            sitting = _seat(gate, Sitting(task=message.task, member=message.members[0]))
            gate.send(SUPERVISOR, Ahead(turn=_turn(gate, message, sitting)))
        case Hear():
            gate.hearings[message.task] = message
            for member in message.members:
                sitting = Sitting(task=message.task, member=member)
                gate.sittings.setdefault(sitting.key, sitting)
        case Done():
            for sitting in [each for each in gate.sittings.values() if each.job == message.job]:
                _read(gate, gate.hearings[sitting.task], sitting.but(job=""), message)
        case _:
            raise Unexpected(message)
    for sitting in list(gate.sittings.values()):
        hear = gate.hearings.get(sitting.task)
        busy = sum(bool(each.job) for each in gate.sittings.values())
        if hear and not sitting.job and not sitting.over and (hear.cap is None or busy < hear.cap):
            sitting = gate.put(_seat(gate, sitting).but(job=gate.next_id(), asked=sitting.asked + 1))
            gate.send(SUPERVISOR, _turn(gate, hear, sitting))


def _seat(gate: Gate, sitting: Sitting) -> Sitting:
    sitting = gate.sittings.get(sitting.key, sitting)
    taken = {each.agent for each in gate.sittings.values() if not each.over}
    return sitting if sitting.agent else gate.put(sitting.but(agent=free_name(sitting.member, taken)))


def _turn(gate: Gate, hear: Hear, sitting: Sitting) -> Turn:
    return Turn(
        id=sitting.job,
        run=gate.run,
        reply_to=gate.address,
        agent=sitting.agent,
        role=sitting.member,
        area=hear.area,
        seat=f"{gate.run}/gate/{sitting.agent}",
        conversation=f"{gate.address}/{sitting.key}",
        task=hear.task,
        step="review",
        template="worker-reviewer-initial",
        brief=hear.brief.but(cause="reply") if sitting.asked > 1 else hear.brief,
        rank=hear.rank,
        base=hear.base,
        commit=hear.change.commit if hear.change else hear.base,
    )


def _read(gate: Gate, hear: Hear, sitting: Sitting, done: Done) -> None:
    if done.result.fault:
        sitting = sitting.but(problem=f"{sitting.agent} could not review it: {done.result.text}")
    elif verdict := read_verdict(done.result.text):
        sitting = sitting.but(verdict=verdict.but(text=clip(verdict.text, MAX_REVIEW)))
    elif sitting.asked > hear.limits.max_retries:
        problem = f"{sitting.agent} gave no verdict that could be read. It said: {clip(done.result.text, 2000)}"
        gate.emit(events.LimitReached(run=gate.run, agent=sitting.agent, task=hear.task, limit="max_retries"))
        sitting = sitting.but(problem=problem)
    gate.put(sitting)
    panel = [each for each in gate.sittings.values() if each.task == hear.task]
    if all(each.over for each in panel):
        assert hear.change
        verdict, problem = combine(panel, named=gate.name != REVIEW)
        heard = Heard(task=hear.task, gate=gate.name, commit=hear.change.commit, verdict=verdict, problem=problem)
        gate.send(run_address(gate.run), heard)
        del gate.hearings[hear.task]
        for each in panel:
            del gate.sittings[each.key]


def combine(panel: list[Sitting], named: bool) -> tuple[Verdict | None, str]:
    """All must pass. A member without a verdict is never a pass."""
    verdicts = {f"{each.member}: " if named else "": each.verdict for each in panel if each.verdict}
    failed = {name: verdict for name, verdict in verdicts.items() if not verdict.passed}
    problem = " ".join(each.problem for each in panel if each.problem)
    if problem and not failed:
        return None, problem
    issues = tuple(name + issue for name, verdict in failed.items() for issue in verdict.issues or ("no reason given",))
    text = "\n\n".join(name + verdict.text for name, verdict in (failed or verdicts).items())
    notes = tuple(name + note for name, verdict in verdicts.items() for note in verdict.notes)
    return Verdict(passed=not failed, issues=issues, text=text, notes=notes), ""
