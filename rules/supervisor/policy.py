"""One table from failure to response, and the limits on waits, leases and restarts."""

import math
from collections.abc import Sequence
from typing import Literal

from ...bus.jobs import Job, Turn
from ...bus.work import Fault
from ...config import Settings

Response = Literal[
    "retry",  # up to max_retries times, and then escalate to whoever asked for the job
    "again",  # as if nothing had happened
    "afresh",  # in a new conversation, up to MOST_FRESH_STARTS times, and then escalate
    "move",  # to any node, up to MOST_LOSSES times, and then escalate
    "wait",  # for a bounded time, and then switch
    "switch",  # to the fallback backend, or else halt
    "halt",  # the run, since only the user can mend it
    "escalate",  # at once
]

POLICY: dict[Fault, Response] = {
    "error": "retry",
    "conversation": "retry",
    "too_large": "retry",
    "silence": "retry",
    "overtime": "retry",
    "share": "again",
    "cancelled": "again",
    "readied": "again",
    "full": "afresh",
    "lost": "move",
    "server": "wait",
    "rate_limit": "wait",
    "quota": "switch",
    "login": "halt",
    "missing": "halt",
    "setup": "halt",
    "depth": "escalate",
}

MOST_LOSSES = 5
MOST_FRESH_STARTS = 3

FIRST_PAUSE_SECONDS = 2
LONGEST_PAUSE_SECONDS = 60
FALLBACK_SECONDS = 300
"""A rate limit that lasts longer than this goes to the fallback backend, if there is one."""

GRACE_TICKS = 60
"""What a lease has beyond its commands' own time limits, for making its worktree and saving its work."""
CANCEL_TICKS = 120
"""How long a node has to end a job when it is told to."""
COMMANDS_IN_A_TURN = 2
"""The set-up, and the agent."""
COMMANDS_IN_A_CHECK = 4
"""The set-up, the check, its run on the base, and a second run of what failed."""

MOST_CRASHES_ON_A_MESSAGE = 3
MOST_RESTARTS = 10
RESTART_WINDOW_SECONDS = 60


def pause_after(paused: float) -> float:
    """The next pause, given the sum of those so far. Each is twice the last."""
    return min(paused + FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)


def lease_ticks(job: Job, settings: Settings) -> float:
    """A node holds each command to `turn_timeout`. This deadline is for a node that fails to."""
    if isinstance(job, Turn) and job.by_hand:
        return math.inf
    commands = COMMANDS_IN_A_TURN if isinstance(job, Turn) else COMMANDS_IN_A_CHECK
    return commands * max(len(settings.checks), 1) * settings.limits.turn_timeout + GRACE_TICKS


def silence_limit(turn: Turn) -> str:
    """The setting that bounds this turn's silence."""
    return "worker_timeout" if turn.holds_a_slot else "leader_timeout"


def too_many_restarts(times: Sequence[float], now: float) -> bool:
    return sum(time > now - RESTART_WINDOW_SECONDS for time in times) > MOST_RESTARTS
