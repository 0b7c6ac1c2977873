"""When items start, and how a shift begins and ends."""

from collections import Counter

from ...bus import events
from ...bus.backlog import BeginShift, Item, ItemRefused, ItemStarted, Poll, Shift, StartItem
from ...bus.messages import RunEnded
from ...bus.requests import StopRun, Ticket
from ...bus.work import Outcome
from ...text import headline
from ..state import BACKLOG, ORDERS, REPLY, TRACKER, WATCHER
from .state import Backlog

UNATTENDED_TICKS = 15
"""How long after a crash a client has to come back, before the hub may leave."""


def begin(backlog: Backlog, order: BeginShift) -> None:
    """An order that finds a shift unfinished joins it, so what was spent before a crash still counts."""
    shift = order.shift
    earlier = backlog.shift
    again: tuple[Outcome, ...] = ("stopped", "waiting")
    if earlier and earlier.state != "over":
        shift = _joined(earlier, shift)
        again = ("stopped",)
    elif earlier and earlier.unfinished and not order.renews:
        shift = _joined(earlier.but(watch=False), shift)
    if _spent(shift):
        again = ()
    backlog.shift = shift
    for item in list(backlog.items.values()):
        if item.state == "queued" or (item.state == "ended" and item.outcome in again):
            backlog.items[item.id] = item.but(state="queued", shift=None)
    limits = shift.group
    backlog.emit(
        events.BacklogStarted(ticket=order.ticket, budget_usd=limits.budget_usd, cap=limits.width, watch=shift.watch)
    )


def _joined(earlier: Shift, new: Shift) -> Shift:
    """What the new order leaves unsaid stays as it was, but for the flags that lift a guard."""
    old = earlier.flags
    delivery = new.flags if new.flags.pr or new.flags.no_merge else old
    flags = new.flags.following(old).but(pr=delivery.pr, no_merge=delivery.no_merge)
    group = earlier.group.but(
        width=new.flags.parallel or earlier.group.width, budget_usd=new.flags.budget or earlier.group.budget_usd
    )
    return earlier.but(group=group, flags=flags, watch=new.watch or earlier.watch, state="live")


def revive(backlog: Backlog) -> None:
    if backlog.shift and backlog.shift.state == "interrupted":
        backlog.shift = backlog.shift.but(state="live")


def stop(backlog: Backlog) -> None:
    shift = backlog.shift
    if not shift or shift.state == "over":
        backlog.send(REPLY, Ticket(run=BACKLOG, ticket="", after=0))
        return
    backlog.shift = shift.but(state="stopping")
    for item in backlog.running():
        if item.run:
            backlog.send(ORDERS, StopRun(run=item.run))
    backlog.send(REPLY, Ticket(run=BACKLOG, ticket=shift.group.name, after=0))


def started(backlog: Backlog, news: ItemStarted) -> None:
    item = backlog.items[news.item].but(state="running", run=news.run, outcome=None, reason="")
    _keep(backlog, item)
    if backlog.shift and backlog.shift.state == "stopping":
        backlog.send(ORDERS, StopRun(run=news.run))


def refused(backlog: Backlog, news: ItemRefused) -> None:
    _keep(backlog, backlog.items[news.item].but(state="queued", reason=news.reason))


def ended(backlog: Backlog, news: RunEnded) -> None:
    item = next((item for item in backlog.items.values() if item.run == news.run), None)
    if item is None:
        return
    if item.state == "queued":  # the user has driven its run by hand, and the shift will see how that stands
        backlog.items[item.id] = item.but(outcome=news.outcome, reason=news.reason, spend=news.spend)
        return
    if backlog.shift and item.state == "running":
        # A run reports all that it has ever spent. The item's figure has been counted, or belongs to another shift.
        backlog.shift = backlog.shift.but(spent=backlog.shift.spent + news.spend - item.spend)
    _keep(backlog, item.but(state="ended", outcome=news.outcome, reason=news.reason, spend=news.spend))


def _keep(backlog: Backlog, item: Item) -> None:
    backlog.items[item.id] = item
    backlog.emit(
        events.BacklogItem(
            item=item.id,
            title=headline(item.request),
            state=item.state,
            item_run=item.run,
            outcome=item.outcome,
            reason=item.reason,
        )
    )


def tick(backlog: Backlog) -> None:
    shift = backlog.shift
    if not shift or shift.state != "live":
        return
    if backlog.env is None:
        backlog.unattended += 1
        if backlog.unattended >= UNATTENDED_TICKS:
            backlog.shift = shift.but(state="interrupted")
    elif shift.watch and backlog.next_poll is not None and backlog.now >= backlog.next_poll:
        backlog.next_poll = None
        ready = (item.run for item in backlog.items.values() if item.state == "ended" and item.outcome == "ready")
        runs = tuple(filter(None, ready)) if shift.flags.pr else ()
        backlog.send(WATCHER, Poll(labels=backlog.labels, runs=runs, env=backlog.env))
        for item in backlog.queued():  # what kept it from starting may have passed
            if item.shift:
                backlog.items[item.id] = item.but(shift=None)


def advance(backlog: Backlog) -> None:
    shift = backlog.shift
    if not shift or not (shift.state == "stopping" or (shift.state == "live" and backlog.env is not None)):
        return
    halted = shift.state == "stopping" or _spent(shift)
    due = [] if halted else [item for item in backlog.queued() if item.shift is None]
    room = max(shift.group.width - len(backlog.running()), 0)
    for item in due[:room]:
        backlog.items[item.id] = item.but(state="running", shift=shift.group.name, news=None)
        # A merged pull request closes its issue, and its run must still hear of that.
        needs_open_issue = item.issue is not None and item.news is None
        backlog.send(TRACKER if needs_open_issue else ORDERS, StartItem(item=item, shift=shift))
    if not backlog.running() and (halted or not shift.watch):
        _finish(backlog, shift)


def _spent(shift: Shift) -> str | None:
    """The setting whose budget is spent."""
    if shift.spent.usd >= shift.group.budget_usd:
        return "budget_usd"
    if shift.group.budget_tokens and shift.spent.unpriced_tokens >= shift.group.budget_tokens:
        return "budget_tokens"
    return None


def _finish(backlog: Backlog, shift: Shift) -> None:
    taken = (item for item in backlog.items.values() if item.state == "ended" and item.shift == shift.group.name)
    counts = Counter[str](item.outcome or "" for item in taken)
    if unstarted := len(backlog.queued()):
        counts["unstarted"] = unstarted
    left = bool(unstarted or counts["waiting"] or counts["stopped"])
    outcome = "waiting" if left else "failed" if counts["failed"] else "done"
    reason = ""
    if shift.state == "stopping":
        outcome = "stopped"
    elif (setting := _spent(shift)) and (left or shift.watch):
        outcome = "waiting"
        reason = f"The backlog's budget of ${shift.group.budget_usd:.2f} is spent."
        if setting == "budget_tokens":
            reason = f"The backlog's budget of {shift.group.budget_tokens:,} unpriced tokens is spent."
        backlog.emit(events.LimitReached(limit=setting, detail=reason))
    backlog.shift = shift.but(state="over", unfinished=outcome in ("waiting", "stopped"))
    cost = shift.spent.total_usd if shift.spent.turns else 0.0
    backlog.emit(events.BacklogFinished(outcome=outcome, reason=reason, counts=dict(counts), cost_usd=cost))
