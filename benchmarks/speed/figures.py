"""A measure's samples, and the row of a table that reports it."""

import statistics
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    beside: str = ""
    target: str = ""
    met: bool | None = None
    bar: tuple[str, float, float, float] | None = None
    """For the chart: a label, and the median, least and greatest ratio to a peer."""


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 1 else f"{value:#.2g}"


def spread(samples, unit):
    """The median, then the least and the greatest."""
    middle = f"{number(statistics.median(samples))} {unit}".strip()
    return f"{middle} ({number(min(samples))} to {number(max(samples))})" if len(samples) > 1 else middle


def bounded(measure, samples, unit, most, beside="", bar=None):
    return Row(measure, spread(samples, unit), beside, f"≤ {most:g} {unit}", statistics.median(samples) <= most, bar)


def versus(measure, ours, theirs, unit, peer, *, times=None, label="", higher_wins=False):
    """The spread of the ratio sets our worst sample against the peer's best, and our best against its worst."""
    target = f"≥ {times} times" if times else ""
    if not theirs:
        return Row(measure, spread(ours, unit), f"{peer} gave no figure", target)
    over, under = (ours, theirs) if higher_wins else (theirs, ours)
    ratio = statistics.median(over) / statistics.median(under)
    least, most = min(over) / max(under), max(over) / min(under)
    beside = f"{peer} {spread(theirs, unit)}: **{number(ratio)} times**"
    beside += f" ({number(least)} to {number(most)})" if least != most else ""
    bar = (f"{label}, {peer}", ratio, least, most) if label else None
    return Row(measure, spread(ours, unit), beside, target, ratio >= times if times else None, bar)


def line(row):
    if isinstance(row, str):
        return row
    return cells(row.measure, row.ours, row.beside, row.target, {True: "met", False: "**missed**", None: ""}[row.met])


def cells(*texts):
    """A line of a table with columns of its own."""
    return f"| {' | '.join(texts)} |"


def heading(*names):
    return f"\n{cells(*names)}\n|{'---|' * len(names)}"


def table(rows):
    """Each line with its bar, under the usual heading unless the rows bring their own."""
    for place, row in enumerate(rows):
        if place == 0 and isinstance(row, Row):
            yield heading("Measure", "Callboard", "Compared with", "Target", "Result"), None
        yield line(row), row.bar if isinstance(row, Row) else None
