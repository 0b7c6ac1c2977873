"""Brings a journal of an earlier format up to date, by steps that edit plain data."""

import sqlite3
from collections.abc import Callable

from . import format_2, format_2_runs
from .contents import Contents, read, write

STEPS: dict[int, tuple[Callable[[Contents], None], ...]] = {
    2: (
        format_2.rename,
        format_2.type_causes,
        format_2.place_checks,
        format_2.name_what_starts,
        format_2.name_coming_reviews,
        format_2_runs.reshape_runs,
    ),
}
"""For each format, the steps that lead to it from the one before, in order."""


def migrate(db: sqlite3.Connection, old: int, new: int) -> None:
    """In one transaction, so that a kill leaves the old format whole."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        for format in range(old + 1, new + 1):
            contents = read(db)
            for step in STEPS[format]:
                step(contents)
            write(db, contents)
        db.execute(f"PRAGMA user_version = {new}")
