"""Everything that a command prints goes through here, so that no text can steer the terminal."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TextIO, cast

import typer

Span = str | tuple[str, str]
"""Text, alone or with a style such as "bold green"."""
Line = list[Span]

WIDEST = 110
"""Prose is wrapped at this column even in a wider terminal."""


def parts(span: Span) -> tuple[str, str]:
    from ..text import printable

    text, style = (span, "") if isinstance(span, str) else span
    return printable(text), style


def plain(lines: Iterable[Line]) -> str:
    return "\n".join("".join(parts(span)[0] for span in line).rstrip() for line in lines)


def _painted(span: Span) -> str:
    text, style = parts(span)
    if not (words := style.split()):
        return text
    colour = next((word for word in words if word not in ("bold", "dim")), None)
    return typer.style(text, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def show(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    out = stream or cast(TextIO, sys.stdout)
    colours = out.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for line in lines:
        out.write(("".join(map(_painted, line)) if colours else plain([line])) + "\n")
    out.flush()


def tell(*spans: Span) -> None:
    show([list(spans)])


def note(text: str) -> None:
    """For the person, not for the pipe."""
    show([[text]], sys.stderr)


def complain(text: str) -> None:
    show([[("callboard: ", "bold red"), text]], sys.stderr)


def emit(*rows: Any) -> None:
    """One JSON object a line, in ASCII, so that it holds no control code either."""
    import json

    sys.stdout.writelines(json.dumps(row, default=lambda model: model.model_dump()) + "\n" for row in rows)
    sys.stdout.flush()


def columns() -> int | None:
    """The terminal's width. Piped text is neither wrapped nor cut."""
    return max(shutil.get_terminal_size().columns, 30) if sys.stdout.isatty() else None


def paragraph(text: str, style: str = "", lead: Sequence[Span] = ()) -> list[Line]:
    """`text` after `lead`, with its further lines indented to match."""
    indent = sum(len(parts(span)[0]) for span in lead)
    rows = parts(text)[0].strip("\n").expandtabs(4).split("\n")
    if width := columns():
        room = max(min(width, WIDEST) - indent, 20)
        rows = [
            piece
            for row in rows
            for piece in textwrap.wrap(row, room, break_long_words=False, break_on_hyphens=False) or [""]
        ]
    return [[*(lead if n == 0 else [" " * indent]), (row, style)] for n, row in enumerate(rows)]


def field(label: str, text: str, style: str = "") -> list[Line]:
    return paragraph(text, style, [(f"  {label:<9} ", "dim")])


def table(rows: Iterable[Sequence[Span]], header: Sequence[str] = (), indent: str = "") -> list[Line]:
    """Aligned columns. In a terminal the last one is cut to fit, or goes on a row of its own if little of it would."""
    cells = [[(" ".join(text.split()), style) for text, style in map(parts, row)] for row in rows]
    titles = [[(title, "dim") for title in header]] if header else []
    widths = [max(len(text) for text, _ in column) for column in zip(*titles, *cells, strict=True)] or [0]
    width = (columns() or sys.maxsize) - len(indent)
    room = width - sum(size + 2 for size in widths[:-1])
    stacked = room < min(widths[-1], 24)
    lines: list[Line] = []
    for *first, (last, style) in cells if stacked else titles + cells:
        padded = [(text.ljust(size + 2), look) for (text, look), size in zip(first, widths, strict=False)]
        if not stacked:
            lines.append([indent, *padded, (_cut(last, room), style)])
            continue
        lines.append([indent, *(padded if room >= 0 else [(f"{text} ", look) for text, look in first if text])])
        if last:
            lines.append([f"{indent}  ", (_cut(last, width - 2), style)])
    return lines


def _cut(text: str, room: int) -> str:
    return text[: room - 1] + "…" if len(text) > room else text


def confirm(question: str) -> bool:
    """Asks at a terminal. Anything but yes is no."""
    try:
        return input(f"{parts(question)[0]} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def at_terminal() -> bool:
    """Whether a person can be asked: input and output are a terminal, and this is not a background job."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True  # a terminal without job control
