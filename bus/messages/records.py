"""What goes to and from the approvals and the recorder."""

from typing import ClassVar

from ..model import Message
from ..work import Action, Delegation


class Propose(Message):
    action: Action


class Amend(Message):
    """Approves a plan as the user has edited it."""

    id: str
    plan: Delegation


class Decided(Message):
    action: Action
    always: bool = False
    plan: Delegation | None = None
    """The assignments, if the user has edited them."""


class Expire(Message):
    """Ends the run's pending actions but those in `keep`, or just `only`. With a token, `Settled` follows."""

    run: str
    only: tuple[str, ...] | None = None
    keep: tuple[str, ...] = ()
    token: str = ""


class Settled(Message):
    token: str


class Attended(Message):
    durable: ClassVar[bool] = False
    attended: bool


class Flagged(Message):
    key: str
    issues: tuple[str, ...]
    run: str = ""
    """Who hears the lessons as they then stand."""


class Taught(Message):
    lessons: tuple[str, ...]
    preferences: tuple[str, ...] | None = None
    """None leaves them as they are."""


class Completed(Message):
    key: str
    request: str
    tech: str
