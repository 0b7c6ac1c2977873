"""Events of a run as a whole, and of its team."""

from typing import Literal

from ..causes import Cause, Offer
from ..work import Assignment, Outcome, Phase
from .base import Event


class RunStarted(Event):
    """A run has begun on `branch`. Agents will not see the `uncommitted` files."""

    type: str = "run:started"
    ticket: str
    request: str
    branch: str
    uncommitted: tuple[str, ...] = ()


class RunResumed(Event):
    """The run has taken up the request known by `ticket`."""

    type: str = "run:resumed"
    ticket: str


class SandboxMissing(Event):
    """The run has no sandbox, so agents ask before they run a command, and checks run with all the user's rights."""

    type: str = "sandbox:missing"
    why: str


class RunFinished(Event):
    """The run has ended, or needs the user."""

    type: str = "run:finished"
    outcome: Outcome
    cause: Cause | None = None
    reason: str = ""
    offers: tuple[Offer, ...] = ()
    summary: str = ""
    cost_usd: float | None = None
    unchecked: bool = False


class RunChanged(Event):
    """A decision or an undo has changed the outcome or the cause of a finished run."""

    type: str = "run:changed"
    outcome: Outcome
    cause: Cause
    reason: str


class UndoFinished(Event):
    """A landing was taken back and the branch is at `head`, or `problem` says why it was not."""

    type: str = "undo:finished"
    ticket: str
    head: str = ""
    problem: str = ""


class NoteLeft(Event):
    """An agent has said something that the lead and the user should know."""

    type: str = "team:note"
    text: str


class TeamPhase(Event):
    """The run has entered a phase."""

    type: str = "team:phase"
    phase: Phase


class TeamChat(Event):
    """Words from an agent, from the user (`agent` is "user") or from Callboard (`agent` is empty)."""

    type: str = "team:chat"
    kind: Literal["delegation", "result", "status"]
    text: str
    to: str = ""


class TeamSelected(Event):
    """Who was picked for what, and why."""

    type: str = "team:selected"
    picks: tuple[Assignment, ...]
    why: str = ""
