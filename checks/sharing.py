"""Tells apart what each task does to the tests, when several have shared one run of a check."""

from collections.abc import Collection, Mapping

from ..bus.checks import Evidence
from .outcomes import Outcome
from .verdicts import MOST_NAMES


def added_by(whole: Evidence, now: Outcome, files: Mapping[str, Collection[str]]) -> dict[str, Evidence] | None:
    """`files` are those that each task changes. A new test belongs to the one task that changes its file.

    None if that leaves any doubt. A test that no longer runs always does, since any change may be the cause.
    """
    if whole.no_longer_run or len(whole.added) > MOST_NAMES:
        return None
    added: dict[str, list[str]] = {task: [] for task in files}
    for name in whole.added:
        authors = [task for task, paths in files.items() if len(files) == 1 or now.cases[name].file in paths]
        if len(authors) != 1:
            return None
        added[authors[0]].append(name)
    return {task: Evidence(added=tuple(names)) for task, names in added.items()}
