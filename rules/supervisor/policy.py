"""One table from failure to response, and the limit on restarts."""

from collections.abc import Sequence
from typing import Literal

from ...bus.jobs import Turn
from ...bus.work import Fault

Response = Literal[
    "retry",  # up to max_retries times, and then escalate to whoever asked for the job
    "again",  # as if nothing had happened
    "move",  # to any node, up to MOST_LOSSES times, and then escalate
    "wait",  # until the time that the provider names
    "halt",  # the run, since only the user can mend it
]

POLICY: dict[Fault, Response] = {
    "error": "retry",
    "server": "retry",
    "conversation": "retry",
    "too_large": "retry",
    "silence": "retry",
    "overtime": "retry",
    "share": "again",
    "cancelled": "again",
    "lost": "move",
    "rate_limit": "wait",
    "login": "halt",
    "missing": "halt",
    "setup": "halt",
}

MOST_LOSSES = 5
RATE_LIMIT_SECONDS = 60
"""The wait when a provider names none."""
SERVER_ERROR_SECONDS = 2
"""The pause before the first retry after a server error. It doubles."""

MOST_CRASHES_ON_A_MESSAGE = 3
MOST_RESTARTS = 10
RESTART_WINDOW_SECONDS = 60


def silence_limit(turn: Turn) -> str:
    """The setting that bounds this turn's silence."""
    return "worker_timeout" if turn.writes or turn.step == "review" else "leader_timeout"


def too_many_restarts(times: Sequence[float], now: float) -> bool:
    return sum(time > now - RESTART_WINDOW_SECONDS for time in times) > MOST_RESTARTS
