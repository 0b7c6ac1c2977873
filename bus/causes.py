"""Why a run has ended or waits. Front ends turn this into their own words and buttons."""

from typing import Literal

from .model import Value

CauseKind = Literal[
    "agent_cannot_work",  # a login, a spent limit, a missing program or a failed set-up
    "agent_stopped",
    "crashing",
    "git_blocked",
    "interrupted",
    "lead_ceiling",
    "merge_needs_turn",
]


class Cause(Value):
    kind: CauseKind
    agent: str = ""
    task: str = ""
    detail: str = ""
    """The facts of the case, such as git's message or a check's output. It names no command of Callboard's."""
