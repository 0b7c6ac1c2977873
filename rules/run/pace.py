"""How long the project's check takes, and so how long it pays to wait for something."""

from .state import Run

SLOW_SECONDS = 1.0
"""A check that takes less is not worth starting ahead of."""
LEAST_GATHERING_SECONDS = 0.2
MOST_GATHERING_SECONDS = 10.0
GATHERING_SHARE = 0.4


def at_least(run: Run) -> float:
    """The seconds of the last check, or of one that is running and has taken longer."""
    began = [batch.since for batch in run.batches.values() if batch.state == "checking"]
    if run.baseline.job and run.baseline.since:
        began.append(run.baseline.since)
    return max(run.check_seconds or 0.0, run.now - min(began, default=run.now))


def is_slow(run: Run) -> bool:
    return at_least(run) >= SLOW_SECONDS


def gathering_seconds(run: Run) -> float:
    """How long finished work waits for other work, to share its check."""
    least = SLOW_SECONDS if run.check_seconds is None else LEAST_GATHERING_SECONDS
    return min(max(GATHERING_SHARE * at_least(run), least), MOST_GATHERING_SECONDS)


def overdue_seconds(run: Run) -> float | None:
    """After this long, some work in a shared check is taken to have made it hang. None until a check has ended."""
    return None if run.check_seconds is None else 4 * run.check_seconds + 5
