"""Shows a check's output on the base beside its output on the work."""

import itertools

from ..text import printable
from .output import Line, columns

MOST_LINES = 40
UNKNOWN_WIDTH = 120


def side_by_side(before: str, after: str) -> list[Line]:
    """The last lines of each. Those that the other side lacks stand out."""
    half = max((columns() or UNKNOWN_WIDTH) // 2 - 4, 20)
    left, right = (printable(text).expandtabs().split("\n")[-MOST_LINES:] for text in (before, after))
    lines: list[Line] = [["    ", ("Before the work".ljust(half), "bold"), " │ ", ("With the work", "bold")]]
    for old, new in itertools.zip_longest(left, right, fillvalue=""):
        for start in range(0, max(len(old), len(new), 1), half):
            old_part = (old[start : start + half].ljust(half), "dim" if old in right else "yellow")
            lines.append(["    ", old_part, " │ ", (new[start : start + half], "dim" if new in left else "yellow")])
    return lines
