"""The backlog as every front end sees it."""

from ...bus.backlog import BacklogView, Item, ItemView
from ...bus.views import RunLine
from ...bus.work import Flags, Spend
from ..run.causes import describe
from .state import Backlog


def view(backlog: Backlog, runs: dict[str, tuple[RunLine, str]], hub_alive: bool) -> BacklogView:
    """`runs` has the line and the pull request of each run that is still known. It is never behind an item's copy."""
    shift = backlog.shift
    return BacklogView(
        items=tuple(_item(backlog, item, runs) for item in backlog.items.values()),
        labels=tuple(backlog.labels),
        running=hub_alive and shift is not None and shift.state in ("live", "stopping"),
        spend=shift.spent if shift else Spend(),
        flags=shift.flags if shift else Flags(),
    )


def _item(backlog: Backlog, item: Item, runs: dict[str, tuple[RunLine, str]]) -> ItemView:
    shown = ItemView(
        id=item.id,
        request=item.request,
        issue=item.issue,
        agent=item.staffing.agent,
        run=item.run,
        outcome=item.outcome,
        reason=item.reason,
        url="",
        spend=item.spend,
        cost_usd=item.spend.total_usd,
        recent=item.state != "ended" or (backlog.shift is not None and item.shift == backlog.shift.group.name),
    )
    if item.run is None or item.run not in runs:
        return shown
    line, url = runs[item.run]
    reason = describe(line.cause) if line.cause else ""
    return shown.but(
        outcome=line.outcome, cause=line.cause, reason=reason, url=url, spend=line.spend, cost_usd=line.cost_usd
    )
