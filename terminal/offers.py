"""Writes a run's offers as the commands that take them up."""

from collections.abc import Sequence
from typing import assert_never

from ..bus.causes import Offer
from ..text import headline
from .output import Line, Span, table

MOST_SHOWN = 12


def command(offer: Offer) -> str:
    match offer.order:
        case "approve" | "deny":
            return f"callboard {offer.order} {offer.action}"
        case "answer" | "say":
            to = f" --to {offer.agent}" if offer.agent else ""
            return f'callboard say --run {offer.run}{to} "…"'
        case "resume" | "follow":
            return f"callboard resume {offer.run}"
        case "go_on":
            return f"callboard resume {offer.run} --no-retry"
        case "set_budget":
            return f"callboard resume {offer.run} --budget USD"
        case "stop" | "merge" | "revise":
            return f"callboard {offer.order} {offer.run}"
        case "diff":
            return f"callboard diff {offer.action or offer.run}"
        case "revert":
            return f"callboard revert {offer.agent} --run {offer.run}"
        case "undo":
            return "callboard undo"
        case _:
            assert_never(offer.order)


def _purpose(offer: Offer, live: bool) -> str:
    text = headline(offer.purpose, 200)
    return (
        f"{text}; then `callboard resume {offer.run}`" if offer.order == "approve" and offer.run and not live else text
    )


def offer_lines(offers: Sequence[Offer]) -> list[Line]:
    """To deny and to revert are left to `--help`, since they are seldom the next step."""
    live = any(offer.order == "follow" for offer in offers)
    shown = [offer for offer in offers if offer.order not in ("deny", "revert")]
    # The orders on the whole run come last, and must not be crowded out by many actions.
    rows: list[list[Span]] = [[(command(each), "bold"), (_purpose(each, live), "dim")] for each in shown[-MOST_SHOWN:]]
    lines = table(rows, (), " " * 12)
    return [[("  Next      ", "dim"), *line[1:]] if n == 0 else line for n, line in enumerate(lines)]
