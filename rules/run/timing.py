"""Splits a run's time into what it waited for."""

from collections.abc import Iterable

from ...bus import events
from ...bus.messages import Downtime, Timed
from ...bus.timing import Activity, Span, TimeSplit
from .state import Run


def timed(run: Run, message: Timed) -> None:
    for span in message.spans:
        run.spans[str(len(run.spans))] = span
        if span.activity != "model":  # turns have events of their own
            spent = events.TimeSpent(activity=span.activity, start=span.start, seconds=span.seconds)
            run.emit(spent.but(agent=message.agent, task=message.task))


def leave_out(run: Run, downtime: Downtime) -> None:
    """Closes the gap, by moving all that came before it to its end."""
    if run.life == "ended" or run.since >= downtime.start + downtime.seconds:
        return
    run.emit(events.TimeSkipped(start=downtime.start, seconds=downtime.seconds))
    run.since = min(run.since + downtime.seconds, run.now)
    for key, span in list(run.spans.items()):
        if span.start + span.seconds <= downtime.start + downtime.seconds:
            run.spans[key] = span.but(start=span.start + downtime.seconds)


def split(spans: Iterable[Span], seconds: float) -> TimeSplit:
    ordered = sorted(spans, key=lambda span: span.start)
    model = min(_covered(ordered, "model"), seconds)
    with_checks = min(_covered(ordered, "model", "check"), seconds)
    with_setups = min(_covered(ordered, "model", "check", "setup"), seconds)
    return TimeSplit(
        model=model, check=with_checks - model, setup=with_setups - with_checks, callboard=seconds - with_setups
    )


def _covered(ordered: list[Span], *activities: Activity) -> float:
    """The seconds during which at least one of these was going on."""
    total = 0.0
    reach = 0.0
    for span in ordered:
        end = span.start + span.seconds
        if span.activity in activities and end > reach:
            total += end - max(span.start, reach)
            reach = end
    return total
