"""A lead: takes its run's questions one at a time, within its rounds, and returns only usable answers."""

from dataclasses import dataclass, field

from ..bus import events
from ..bus.causes import Cause
from ..bus.jobs import Done, Turn
from ..bus.messages import Consult, Consulted, Route, Routed, Stuck, Wake, Withdraw
from ..bus.model import Message
from ..bus.work import Delegation
from ..config import Limits
from .replies.assignments import read_delegation
from .replies.leads import Words, read_words
from .replies.markup import Unreadable
from .replies.modules import read_modules
from .routing.roster import TEAM
from .state import ROUTER, SUPERVISOR, State, Unexpected, run_address


def lead_address(run: str, area: str) -> str:
    return f"lead/{run}/{area}"


@dataclass
class Lead(State):
    questions: tuple[Consult, ...] = ()
    limits: Limits = field(default_factory=Limits)
    rounds: int = 0
    turn: Turn | None = None
    """The next or current turn on the first question."""
    stage: str = "idle"
    """idle, asking or routing."""
    asked_again: bool = False
    answer: Consulted | None = None
    """What has been read so far from the replies to the first question."""


def rule(lead: Lead, message: Message) -> None:
    match message:
        case Consult():
            lead.questions = (*lead.questions, message)
            lead.limits = message.limits
        case Wake():
            _wake(lead, message)
        case Done():
            if lead.turn and lead.turn.id == message.job:
                _read(lead, lead.turn, message)
        case Routed():
            if lead.stage == "routing":
                _routed(lead, message)
        case _:
            raise Unexpected(message)
    if lead.stage == "idle" and lead.questions:
        _ask(lead, lead.turn or lead.questions[0].turn)


def _wake(lead: Lead, wake: Wake) -> None:
    lead.limits = wake.limits
    if wake.afresh:
        lead.rounds = 0
    if wake.forget:
        if lead.turn and lead.stage == "asking":
            lead.send(SUPERVISOR, Withdraw(job=lead.turn.id))
        lead.questions = ()
        _clear(lead)


def _ask(lead: Lead, turn: Turn) -> None:
    counted = turn.area == TEAM
    if counted and lead.rounds >= lead.limits.hard_ceiling_rounds:
        reason = f"{turn.agent} has had {lead.rounds} turns (hard_ceiling_rounds) and has not finished."
        lead.emit(events.LimitReached(run=turn.run, agent=turn.agent, limit="hard_ceiling_rounds", detail=reason))
        lead.send(
            run_address(turn.run), Stuck(cause=Cause(kind="lead_ceiling", agent=turn.agent, detail=reason), drain=True)
        )
        return
    wrap_up = counted and lead.rounds >= lead.limits.budget_rounds
    lead.rounds += 1
    lead.turn = turn.but(id=lead.next_id(), reply_to=lead.address, brief=turn.brief.but(wrap_up=wrap_up))
    lead.stage = "asking"
    lead.send(SUPERVISOR, lead.turn)


def _read(lead: Lead, turn: Turn, done: Done) -> None:
    text = done.result.text
    first = lead.questions[0].turn
    answer = lead.answer or Consulted(step=first.step, task=turn.task, agent=turn.agent, text=text)
    if done.result.fault:
        _answer(lead, answer.but(problem=text, failed=True))
        return
    words = read_words(text, plans=turn.step in ("plan", "chat"), asks=turn.step == "decide")
    lead.answer = _with_words(answer, words)
    try:
        if turn.step == "map":
            _answer(lead, lead.answer.but(modules=read_modules(text), remarks=""))
        else:
            _assigned(lead, turn, lead.answer, read_delegation(words.outside_answer))
    except Unreadable as problem:
        _unusable(lead, str(problem))


def _with_words(answer: Consulted, words: Words) -> Consulted:
    """A second reply, which mends the assignments of the first, takes nothing away from it."""
    if words.plan:
        answer = answer.but(plan=words.plan.text, tech=words.plan.tech)
    return answer.but(
        answer=answer.answer or words.answer,
        question=answer.question or words.question,
        remarks=answer.remarks or words.remarks,
        notes=tuple(dict.fromkeys((*answer.notes, *words.notes))),
    )


def _assigned(lead: Lead, turn: Turn, answer: Consulted, delegation: Delegation | None) -> None:
    if delegation is None and (turn.step == "assign" or answer.plan is not None):
        _unusable(lead, "The reply holds no assignments.")
    elif delegation is None:
        _answer(lead, answer)
    elif turn.brief.wrap_up and answer.step != "plan":
        _refuse(lead, turn, answer)
    else:
        # With work to do, the run neither ends on an answer nor waits on a question. The user still reads them.
        remarks = "\n\n".join(filter(None, (answer.answer, answer.remarks)))
        notes = (*answer.notes, answer.question) if answer.question else answer.notes
        lead.answer = answer.but(answer=None, question="", remarks=remarks, notes=notes)
        _route(lead, lead.questions[0], delegation)


def _route(lead: Lead, question: Consult, delegation: Delegation) -> None:
    lead.stage = "routing"
    route = Route(reply_to=lead.address, delegation=delegation, directory=question.directory, known=question.known)
    lead.send(ROUTER, route)


def _refuse(lead: Lead, turn: Turn, answer: Consulted) -> None:
    reason = f"{turn.agent} is past its {lead.limits.budget_rounds} turns (budget_rounds), so it may assign no more."
    lead.emit(events.LimitReached(run=turn.run, agent=turn.agent, limit="budget_rounds", detail=reason))
    if answer.step != "validate":
        _answer(lead, answer.but(problem=reason))
        return
    first = lead.questions[0].turn
    _clear(lead)
    lead.turn = first.but(brief=first.brief.but(feedback=reason))


def _routed(lead: Lead, routed: Routed) -> None:
    assert lead.answer
    if routed.delegation:
        _answer(lead, lead.answer.but(delegation=routed.delegation))
    else:
        _unusable(lead, routed.problem)


def _unusable(lead: Lead, problem: str) -> None:
    assert lead.answer
    if lead.asked_again:
        _answer(lead, lead.answer.but(problem=problem))
        return
    first = lead.questions[0].turn
    brief = first.brief.but(feedback=problem, cause="reply", plan=lead.answer.plan or first.brief.plan)
    lead.turn = first.but(brief=brief)
    if first.step != "map":
        lead.turn = lead.turn.but(step="assign", template="leader-continue")
    lead.stage = "idle"
    lead.asked_again = True
    lead.emit(events.TaskRetrying(run=first.run, agent=first.agent, task=first.task, cause="reply", reason=problem))


def _answer(lead: Lead, answer: Consulted) -> None:
    lead.send(run_address(lead.questions[0].turn.run), answer)
    lead.questions = lead.questions[1:]
    _clear(lead)


def _clear(lead: Lead) -> None:
    lead.turn = None
    lead.stage = "idle"
    lead.asked_again = False
    lead.answer = None
