"""Writes a run's offers as the commands that take them up."""

from collections.abc import Sequence

from ..bus.causes import Offer, command, next_steps
from ..text import headline
from .output import Line, Span, table

MOST_SHOWN = 12


def _purpose(offer: Offer, live: bool) -> str:
    text = headline(offer.purpose, 200)
    return (
        f"{text}; then `callboard resume {offer.run}`" if offer.order == "approve" and offer.run and not live else text
    )


def offer_lines(offers: Sequence[Offer]) -> list[Line]:
    live = any(offer.order == "follow" for offer in offers)
    shown = next_steps(offers)
    # The orders on the whole run come last, and must not be crowded out by many actions.
    rows: list[list[Span]] = [[(command(each), "bold"), (_purpose(each, live), "dim")] for each in shown[-MOST_SHOWN:]]
    lines = table(rows, (), " " * 12)
    return [[("  Next      ", "dim"), *line[1:]] if n == 0 else line for n, line in enumerate(lines)]
