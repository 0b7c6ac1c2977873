"""Gives `undo` the landings that the journal has recorded."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ...bus.journal import Reader
from ...bus.work import Landing
from ...rules.run.state import Run
from ...rules.state import restore, run_address
from ...workspace.undoing import Undoing
from .queries import load_run

RECENT_RUNS = 20


def undoing(reader: Reader, root: Path, env: Mapping[str, str]) -> Undoing:
    return Undoing(root, env, partial(_landings, reader), partial(_recent_landings, reader))


def _landings(reader: Reader, run: str) -> tuple[Landing, ...] | None:
    """None if the journal does not know the run."""
    stored = reader.state(run_address(run), ("started", "landings"))
    return restore(Run, run_address(run), stored).landings if stored else None


def _recent_landings(reader: Reader) -> list[tuple[str, Landing]]:
    """Each with the branch that it moved."""
    runs = (load_run(reader, id, ("started", "branch", "landings")) for id in reader.runs(RECENT_RUNS))
    return [(run.branch.target, landing) for run in runs for landing in run.landings]
