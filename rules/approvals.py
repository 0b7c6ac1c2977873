"""The one path of every action: proposed, decided by an operator, logged, carried out."""

import math
from dataclasses import dataclass, field

from ..bus import events
from ..bus.messages import Amend, Attended, Decided, Expire, Propose, Settled
from ..bus.model import Message
from ..bus.requests import Decide, Ok, Refused
from ..bus.work import Action, ActionType, Delegation
from .run.budgets import raise_summary
from .state import RECORDER, REPLY, SUPERVISOR, TRANSIENT, State, Unexpected, run_address

RUN = "run"
LISTS = "`callboard approvals` lists the pending ones."
CARRIERS: dict[ActionType, tuple[str, ...]] = {
    "plan": (RUN,),
    "parallelize": (RUN, RECORDER),
    "raise_max_parallel": (RECORDER,),
    "raise_budget": (RUN,),
    "permission": (SUPERVISOR, RECORDER, RUN),
    "accept": (RUN,),
    "protected_change": (RUN,),
}
"""Who carries out each type of action."""


@dataclass
class Approvals(State):
    pending: dict[str, Action] = field(default_factory=dict[str, Action])
    closed: dict[str, Action] = field(default_factory=dict[str, Action])
    attended: bool = field(default=False, metadata=TRANSIENT)


def rule(book: Approvals, message: Message) -> None:
    match message:
        case Propose():
            _propose(book, message.action)
        case Amend():
            if action := book.pending.get(message.id):
                _close(book, action, approved=True, by="operator", plan=message.plan)
        case Decide():
            book.send(REPLY, _decide(book, message))
        case Expire():
            _expire(book, message)
        case Attended():
            book.attended = message.attended
        case _:
            raise Unexpected(message)
    if not book.attended:
        for action in [each for each in book.pending.values() if each.type == "permission"]:
            _close(book, action, approved=False, by="nobody attached")


def _propose(book: Approvals, action: Action) -> None:
    if closed := book.closed.get(action.id):
        if closed.type == "permission":  # a node asks until it hears
            book.send(SUPERVISOR, Decided(action=closed))
        return
    if action.id not in book.pending:
        twins = (each for each in book.pending.values() if (each.type, each.area) == (action.type, action.area))
        if action.type == "raise_max_parallel" and any(twins):
            return
        book.pending[action.id] = action.but(time=book.now)
        about = action.model_dump(include={"id", "run", "agent", "task", "risk", "summary", "lead", "flag"})
        book.emit(events.ApprovalNeeded(action=action.type, **about))
    if action.flag:
        _close(book, book.pending[action.id], approved=True, by=action.flag)


def _decide(book: Approvals, decide: Decide) -> Message:
    id = decide.id.strip().lower()
    if action := book.pending.get(id):
        if decide.always and not action.always:
            return Refused(reason="This can be approved once, and not for always.", code=2)
        if decide.amount is not None:
            if action.type != "raise_budget" or not 0 < decide.amount < math.inf:
                return Refused(reason="Only the raise of a budget takes an amount, which must be above zero.", code=2)
            summary = raise_summary(action.area, action.setting, decide.amount)
            action = book.pending[id] = action.but(amount=decide.amount, summary=summary)
        _close(book, action, decide.approved, "operator", decide.always)
    elif id not in book.closed:
        return Refused(reason=f'There is no action "{id}".', hint=LISTS, code=2)
    elif (state := book.closed[id].state) != ("approved" if decide.approved else "denied"):
        return Refused(reason=f"The action {id} is {state} already.", hint=LISTS)
    return Ok(text=book.closed[id].run)


def _close(
    book: Approvals, action: Action, approved: bool, by: str, always: bool = False, plan: Delegation | None = None
) -> None:
    action = book.closed[action.id] = book.pending.pop(action.id).but(state="approved" if approved else "denied")
    about = action.model_dump(include={"id", "run", "agent", "task", "lead", "area", "amount", "summary"})
    book.emit(events.ApprovalDecided(action=action.type, approved=approved, by=by, **about))
    for carrier in CARRIERS[action.type]:
        book.send(
            run_address(action.run) if carrier == RUN else carrier, Decided(action=action, always=always, plan=plan)
        )


def _expire(book: Approvals, expire: Expire) -> None:
    for action in list(book.pending.values()):
        meant = action.type not in expire.keep if expire.only is None else action.id in expire.only
        if meant and action.run == expire.run and action.type != "raise_max_parallel":
            book.closed[action.id] = book.pending.pop(action.id).but(state="expired")
            book.emit(events.ApprovalExpired(run=action.run, id=action.id, action=action.type))
    if expire.token:
        book.send(run_address(expire.run), Settled(token=expire.token))
