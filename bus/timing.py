"""Where a run's time goes."""

import time
from collections.abc import Generator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field

from .model import Value

Activity = Literal["model", "setup", "check"]

LEAST_SECONDS = 0.005
MOST_SPANS = 200


class Span(Value):
    activity: Activity
    start: float = Field(allow_inf_nan=False)
    """Unix time. In a job's result it counts from the job's end instead, since a node's clock may be wrong."""
    seconds: float = Field(ge=0, allow_inf_nan=False)


class TimeSplit(Value):
    """Seconds that add up to a run's time. Each moment counts once, for the first of these that was going on."""

    model: float
    check: float
    setup: float
    callboard: float
    """All the rest, which includes any wait for a node or for the user while the run was live."""


class Stopwatch:
    """Times the parts of one job."""

    def __init__(self) -> None:
        self._spans: list[Span] = []

    @contextmanager
    def timing(self, activity: Activity, *, counts: bool = True) -> Generator[None]:
        """What does not count is Callboard's own time."""
        start = time.monotonic()
        try:
            yield
        finally:
            seconds = time.monotonic() - start
            if counts and seconds >= LEAST_SECONDS:
                self._spans.append(Span(activity=activity, start=start, seconds=seconds))

    def at_the_end(self) -> tuple[Span, ...]:
        now = time.monotonic()
        return tuple(span.but(start=span.start - now) for span in self._spans[-MOST_SPANS:])
