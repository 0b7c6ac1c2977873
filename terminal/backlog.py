"""Shows the backlog: its list, its progress, and the one report at its end."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..bus import events as e
from ..bus.backlog import GOING_ON, BacklogView, ItemView
from ..bus.causes import Offer, command
from ..client import Client
from ..client.backlog import FollowingBacklog
from ..errors import CallboardError
from ..text import clip, headline
from .output import Line, Span, emit, note, paragraph, parts, show, table
from .wording import count, dollars, some, spent, state, time_of_day

EXIT_CODES = {"done": 0, "failed": 1, "waiting": 3, "stopped": 130}
REASON_CHARACTERS = 600
INDENT = " " * 10


def listing(view: BacklogView) -> list[Line]:
    lines = table(map(_row, view.items), ["ID", "RUN", "STATE", "COST", "REQUEST"]) if view.items else []
    if not view.items:
        lines.append(['The backlog is empty. Add to it with: callboard backlog add "what you want"'])
    if view.labels:
        lines.append([(f"With --watch it follows these labels: {', '.join(view.labels)}", "dim")])
    if view.running:
        lines.append([("It is running. `callboard backlog stop` stops it.", "dim")])
    return lines


def what_next(view: BacklogView, offers: Mapping[str, Sequence[Offer]]) -> list[Line]:
    """For the end of the listing. `offers` is what `offers_of` gives."""
    lines: list[Line] = []
    for item in view.items:
        if item.id in offers:
            lines += [[], [(f"Item {item.id}", "bold"), "  ", state(_standing(item))], *_advice(item, offers[item.id])]
    if lines:
        lines.append([])
    if any(item.outcome == "ready" for item in view.items) and not view.flags.pr:
        lines.append([("`callboard diff RUN` shows work that is ready, and `callboard merge RUN` lands it.", "dim")])
    if not view.running and any(_goes_on(item, offers.get(item.id, ())) for item in view.items):
        lines.append([(f"`{going_on(view)}` goes on with what is queued, stopped or approved.", "dim")])
    return lines


def offers_of(client: Client, items: Iterable[ItemView]) -> dict[str, Sequence[Offer]]:
    """Those of each item that has failed or waits, by its id."""
    needy = (item for item in items if item.outcome in ("waiting", "failed"))
    return {item.id: client.status(item.run).offers for item in needy if item.run}


def _advice(item: ItemView, offers: Sequence[Offer]) -> list[Line]:
    lines = paragraph(clip(item.reason, REASON_CHARACTERS), "dim", [INDENT]) if item.reason else []
    if step := _own_step(item, offers):
        lines.append([INDENT, (command(step), "bold"), (f"  {headline(step.purpose)}", "dim")])
    return lines


def _row(item: ItemView) -> list[Span]:
    cost = spent(item.spend) if item.run else ""
    return [item.id, item.run or "", state(_standing(item)), cost, headline(item.request)]


def _standing(item: ItemView) -> str:
    return item.outcome or ("running" if item.run else "queued")


def report(view: BacklogView, finished: e.BacklogFinished, offers: Mapping[str, Sequence[Offer]]) -> list[Line]:
    """`offers` is what `offers_of` gives."""
    lines: list[Line] = [[]]
    items = [item for item in view.items if item.recent]
    for item in sorted(items, key=lambda item: item.outcome not in ("landed", "ready", "answered")):
        about = f" (run {item.run}, cost: {spent(item.spend)})" if item.run else ""
        name, style = parts(state(item.outcome or "unstarted"))
        lines.append([(f"{name:<10}", style), f"{item.id}: {headline(item.request)}", (about, "dim")])
        lines += _advice(item, offers.get(item.id, ()))
    counts = ", ".join(f"{number} {outcome}" for outcome, number in finished.counts.items())
    total = f"{count(sum(finished.counts.values()), 'item')}: {counts}. Cost: {spent(view.spend)}."
    lines = [*lines, [], [(total, "bold")]] if counts else [["The backlog has nothing to do."]]
    if earlier := [item.run for item in view.items if item.run and item.outcome == "failed" and not item.recent]:
        lines.append([f"Failed earlier, and not tried again: run {some(earlier)}. `callboard resume RUN` does that."])
    if any(_goes_on(item, offers.get(item.id, ())) for item in items):
        lines.append([f"`{going_on(view)}` goes on with the rest and with what you approve, on a new budget."])
    return lines


def _own_step(item: ItemView, offers: Sequence[Offer]) -> Offer | None:
    """What the user must do for this item, since running the backlog again would not."""
    orders = {offer.order for offer in offers}
    if item.outcome == "waiting" and orders.intersection(GOING_ON) and "approve" not in orders:
        return None
    best_first = ("resume", "approve", "answer", "say", "revise")
    return next((offer for order in best_first for offer in offers if offer.order == order), None)


def _goes_on(item: ItemView, offers: Sequence[Offer]) -> bool:
    if item.outcome == "waiting":
        return any(offer.order in (*GOING_ON, "approve") for offer in offers)
    return item.outcome in (None, "stopped")


def going_on(view: BacklogView) -> str:
    """The command, with the flags without which the rest would land on the user's branch, or wait."""
    given = {"--pr": view.flags.pr, "--no-merge": view.flags.no_merge, "--yes": view.flags.yes}
    return " ".join(["callboard backlog run", *(flag for flag, is_set in given.items() if is_set)])


def _progress(event: e.Event) -> list[Line]:
    stamp: Span = (f"{time_of_day(event.time)} ", "dim")
    match event:
        case e.BacklogStarted():
            until = " It watches until you stop it." if event.watch else ""
            return [[f"Working through the backlog, {event.cap} at once, within {dollars(event.budget_usd)}.{until}"]]
        case e.BacklogAdded():
            return [[stamp, f"queued {event.item}: {event.title}"]]
        case e.BacklogNotice() | e.NotifyFailed():
            return paragraph(event.text, "yellow", [stamp])
        case e.BacklogItem(state="queued"):
            return paragraph(f"{event.item} cannot start: {event.reason}", "yellow", [stamp])
        case e.BacklogItem():
            run: Span = (f" (run {event.item_run})", "dim")
            return [[stamp, state(event.outcome or "started"), f" {event.item}: {event.title}", run]]
        case e.TaskRetrying(until=float(until)):
            return [[stamp, (f"run {event.run} waits until {time_of_day(until)}: {headline(event.reason)}", "yellow")]]
        case _:
            return []


def follow_backlog(client: Client, order: Callable[[], FollowingBacklog], json: bool) -> int:
    """Returns the exit code. The first Ctrl-C stops the backlog, and a second leaves without waiting for that."""

    def stop() -> None:
        with contextlib.suppress(CallboardError):  # the loop below meets the same cause, or is over
            client.backlog.stop()

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=stop, daemon=True).start()

    following = order()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    for event in following:
        if json:
            emit(event)
        else:
            show(_progress(event))
    finished = following.wait()
    view = client.backlog.status()
    if json:
        unfinished = (item for item in view.items if item.recent and item.outcome in (None, "waiting", "failed"))
        show([[f"Item {item.id}: {item.reason}"] for item in unfinished if item.reason], sys.stderr)
    else:
        show(report(view, finished, offers_of(client, (item for item in view.items if item.recent))))
    if finished.reason:
        note(finished.reason)
    return EXIT_CODES[finished.outcome]
