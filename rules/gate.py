"""A gate: its members review a commit side by side, and it gives one verdict."""

from dataclasses import dataclass, field

from ..bus import events
from ..bus.jobs import Done, Turn
from ..bus.messages import Ahead, Hear, Heard, ReviewComing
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


class Review(Value):
    """One member's part in judging one task."""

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
    reviews: dict[str, Review] = field(default_factory=dict[str, Review])
    objectors: dict[str, str] = field(default_factory=dict[str, str])
    """By a review's key, the agent that had it when the work did not pass. Only that one can resume it."""
    agents: tuple[str, ...] = ()
    """Those that have a seat already."""

    @property
    def run(self) -> str:
        return self.address.split("/")[1]

    @property
    def name(self) -> str:
        return self.address.split("/")[2]

    def put(self, review: Review) -> Review:
        self.reviews[review.key] = review
        return review


def rule(gate: Gate, message: Message) -> None:
    match message:
        case Hear():
            gate.hearings[message.task] = message
            for member in message.members:
                review = Review(task=message.task, member=member)
                gate.reviews.setdefault(review.key, review)
        case ReviewComing():
            review = _with_agent(gate, Review(task=message.task, member=message.members[0]), early=True)
            gate.send(SUPERVISOR, Ahead(turn=_turn(gate, message, review)))
        case Done():
            for review in [each for each in gate.reviews.values() if each.job == message.job]:
                _read(gate, gate.hearings[review.task], review.but(job=""), message)
        case _:
            raise Unexpected(message)
    for review in list(gate.reviews.values()):
        hear = gate.hearings.get(review.task)
        busy = sum(bool(each.job) for each in gate.reviews.values())
        if hear and not review.job and not review.over and (hear.cap is None or busy < hear.cap):
            review = gate.put(_with_agent(gate, review).but(job=gate.next_id(), asked=review.asked + 1))
            gate.send(SUPERVISOR, _turn(gate, hear, review))


def _with_agent(gate: Gate, review: Review, *, early: bool = False) -> Review:
    """A fix goes to the agent that objected, and other work spares that agent, unless a review would wait for it.

    `early` is during the work's check, which leaves time to ready a new seat.
    """
    review = gate.reviews.get(review.key, review)
    taken = {each.agent for each in gate.reviews.values() if not each.over and each.key != review.key}
    objector = gate.objectors.get(review.key)
    if objector and objector not in taken and not review.asked:
        return gate.put(review.but(agent=objector))
    if review.agent:
        return review
    agent = free_name(review.member, {*taken, *gate.objectors.values()})
    if not early and agent not in gate.agents:
        agent = free_name(review.member, taken)
    if agent not in gate.agents:
        gate.agents = (*gate.agents, agent)
    return gate.put(review.but(agent=agent))


def _turn(gate: Gate, hear: ReviewComing, review: Review) -> Turn:
    return Turn(
        id=review.job,
        run=gate.run,
        reply_to=gate.address,
        agent=review.agent,
        role=review.member,
        area=hear.area,
        seat=f"{gate.run}/gate/{review.agent}",
        conversation=f"{gate.address}/{review.key}",
        task=hear.task,
        step="review",
        template="worker-reviewer-initial",
        brief=hear.brief.but(cause="reply") if review.asked > 1 else hear.brief,
        rank=hear.rank,
        base=hear.base,
        commit=hear.change.commit,
    )


def _read(gate: Gate, hear: Hear, review: Review, done: Done) -> None:
    if done.result.fault:
        review = review.but(problem=f"{review.agent} could not review it: {done.result.text}")
    elif verdict := read_verdict(done.result.text):
        review = review.but(verdict=verdict.but(text=clip(verdict.text, MAX_REVIEW)))
    elif review.asked > hear.limits.max_retries:
        problem = f"{review.agent} gave no verdict that could be read. It said: {clip(done.result.text, 2000)}"
        gate.emit(events.LimitReached(run=gate.run, agent=review.agent, task=hear.task, limit="max_retries"))
        review = review.but(problem=problem)
    gate.put(review)
    panel = [each for each in gate.reviews.values() if each.task == hear.task]
    if all(each.over for each in panel):
        verdict, problem = combine(panel, named=gate.name != REVIEW)
        heard = Heard(task=hear.task, gate=gate.name, commit=hear.change.commit, verdict=verdict, problem=problem)
        gate.send(run_address(gate.run), heard)
        del gate.hearings[hear.task]
        for each in panel:
            del gate.reviews[each.key]
            if verdict and verdict.passed:
                gate.objectors.pop(each.key, None)
            else:
                gate.objectors[each.key] = each.agent


def combine(panel: list[Review], named: bool) -> tuple[Verdict | None, str]:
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
