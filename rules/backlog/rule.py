"""The backlog's answer to each message.

An item is queued, then running, then ended. A shift takes queued items in order, as many at once as its width, until
none is left or its budget is spent. A new shift queues again the items that had stopped or were waiting.
"""

from ...bus import events
from ...bus.backlog import (
    Added,
    AddItems,
    BeginShift,
    IssueClosed,
    Item,
    ItemRefused,
    ItemStarted,
    Polled,
    RemoveItem,
    RemoveLabel,
    StopBacklog,
    Wishes,
)
from ...bus.messages import Forget, Grant, RunEnded, Tick
from ...bus.model import Message
from ...bus.requests import Refused
from ...errors import BadInput
from ...text import headline
from ..state import HUB, REPLY, Unexpected
from . import shifts
from .state import Backlog


def rule(backlog: Backlog, message: Message) -> None:
    match message:
        case AddItems():
            backlog.send(REPLY, _add(backlog, message.found, only_new=message.only_new))
        case RemoveItem():
            _remove(backlog, message.id.strip())
        case RemoveLabel():
            if backlog.labels.pop(message.label.strip(), None) is None:
                _unknown(backlog, f'The backlog follows no label "{message.label}".')
        case Grant():
            backlog.env = message.env
            shifts.revive(backlog)
        case BeginShift():
            shifts.begin(backlog, message)
        case StopBacklog():
            shifts.stop(backlog)
        case ItemStarted():
            shifts.started(backlog, message)
        case ItemRefused():
            shifts.refused(backlog, message)
        case IssueClosed():
            _drop_closed(backlog, backlog.items[message.item])
        case RunEnded():
            shifts.ended(backlog, message)
        case Forget():
            _forget(backlog, message)
        case Tick():
            shifts.tick(backlog)
        case Polled():
            _polled(backlog, message)
        case _:
            raise Unexpected(message)
    if not isinstance(message, Grant):  # the order that it belongs to follows, and may change the shift's flags
        shifts.advance(backlog)


def _forget(backlog: Backlog, forget: Forget) -> None:
    for item in [each for each in backlog.items.values() if each.run == forget.run and each.state == "ended"]:
        del backlog.items[item.id]
        backlog.send(HUB, forget.but(item=item.id))


def _add(backlog: Backlog, found: Wishes, *, only_new: bool = False) -> Added:
    added: list[Item] = []
    skipped = list(found.skipped)
    over = ("landed", "answered", "failed", "undone")
    waiting = {item.request: item for item in backlog.items.values() if only_new and item.outcome not in over}
    for wish in found.wishes:
        same = waiting.get(wish.request)
        if wish.issue is None and same and (same.staffing, same.attachments) == (wish.staffing, wish.attachments):
            skipped.append(f'"{headline(wish.request)}" is item {same.id} already.')
            continue
        if (known := backlog.issues.get(str(wish.issue))) in backlog.items:
            skipped.append(f"Issue #{wish.issue} is item {known} already.")
            continue
        backlog.serial += 1
        item = Item(id=str(backlog.serial), **dict(wish))
        backlog.items[item.id] = item
        if wish.issue is not None:
            backlog.issues[str(wish.issue)] = item.id
        backlog.emit(events.BacklogAdded(item=item.id, title=headline(item.request), issue=item.issue))
        added.append(item)
    backlog.labels.update(found.labels)
    return Added(items=tuple(added), skipped=tuple(skipped))


def _remove(backlog: Backlog, id: str) -> None:
    item = backlog.items.get(id)
    if item is None:
        _unknown(backlog, f'The backlog has no item "{id}".')
    elif item.state == "running":
        hint = f"`callboard stop {item.run or ''}` does that."
        backlog.send(REPLY, Refused(reason=f"Item {id} is running. Stop it first.", hint=hint))
    else:
        del backlog.items[id]
        backlog.emit(events.BacklogRemoved(item=id))


def _drop_closed(backlog: Backlog, item: Item) -> None:
    text = f"Issue #{item.issue} is closed, so item {item.id} is taken off the backlog."
    if item.run:
        text += f" Its work is kept in run {item.run}."
    else:  # its label takes it again if it is reopened
        backlog.issues.pop(str(item.issue), None)
    backlog.emit(events.BacklogNotice(text=text))
    del backlog.items[item.id]
    backlog.emit(events.BacklogRemoved(item=item.id))


def _unknown(backlog: Backlog, reason: str) -> None:
    backlog.send(REPLY, Refused(reason=reason, hint="`callboard backlog list` shows them.", code=BadInput.code))


def _polled(backlog: Backlog, polled: Polled) -> None:
    new = tuple(wish for wish in polled.found.wishes if str(wish.issue) not in backlog.issues)
    _add(backlog, Wishes(wishes=new))
    for item in list(backlog.items.values()):
        if item.run in polled.news and item.state == "ended":
            backlog.items[item.id] = item.but(state="queued", shift=None, news=polled.news[item.run])
    for text in polled.found.skipped:
        backlog.emit(events.BacklogNotice(text=text))
    if polled.problem and polled.problem != backlog.problem:
        backlog.emit(events.BacklogNotice(text=f"The forge could not be read, and is tried again. {polled.problem}"))
    backlog.problem = polled.problem
    backlog.next_poll = backlog.now + (backlog.shift.poll_seconds if backlog.shift else 0)
