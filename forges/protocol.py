"""What Callboard needs of a forge. Each call may raise `ForgeError`."""

import functools
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

from ..bus.forge import Failure, Issue, PullRequest, Thread
from ..errors import CallboardError

T = TypeVar("T")

MAX_LOG_CHARACTERS = 12_000

# Markdown shows nothing for these.
_BEGIN = "[//]: # (Callboard replaces the text from here)"
_END = "[//]: # (to here)"


class ForgeError(CallboardError):
    def __init__(self, reason: str, status: int | None = None, hint: str = "") -> None:
        super().__init__(reason, hint)
        self.status = status


class Unavailable(ForgeError):
    """The forge is down, out of reach or over its rate limit. The same call may work later."""


def guarded(kind: type[T]) -> type[T]:
    """Makes a reply of an unexpected shape an error of that one call, where it would otherwise crash an actor."""

    def guard(call: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(call)
        def checked(*args: object, **options: object) -> object:
            try:
                return call(*args, **options)
            except (LookupError, TypeError, ValueError) as error:
                detail = f"{call.__name__}: {type(error).__name__}"
                raise ForgeError(f"The forge did not answer as {kind.__name__} does ({detail}).") from None

        return checked

    for name in (name for name in vars(Forge) if not name.startswith("_")):
        setattr(kind, name, guard(getattr(kind, name)))
    return kind


def unix_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


class Act(NamedTuple):
    """Something that was done to an issue."""

    by: str
    time: float


class Proposal(NamedTuple):
    branch: str
    base: str
    title: str
    body: str

    @property
    def text(self) -> str:
        return f"{_BEGIN}\n\n{self.body}\n\n{_END}"

    def over(self, old: str | None) -> str:
        """What people have written before or after Callboard's part of the text stays."""
        before, _, rest = (old or "").partition(_BEGIN)
        _, ended, after = rest.partition(_END)
        if ended:
            return before + self.text + after
        return f"{old or ''}\n\n{self.text}".lstrip()


class Forge(Protocol):
    def check(self) -> None:
        """Raises unless the repository can be reached with the user's login."""
        ...

    def issue(self, number: int) -> Issue: ...

    def is_open(self, number: int) -> bool:
        """Of an issue. It takes one request."""
        ...

    def labelled(self, label: str) -> dict[int, str]:
        """The open issues that carry the label, oldest first, each with the time of its last change."""
        ...

    def labeller(self, number: int, label: str) -> Act | None:
        """Who last put the label on the issue, and when."""
        ...

    def edits(self, number: int) -> list[Act]:
        """At least the last change of the issue's title, and the last of its text."""
        ...

    def can_write(self, user: str) -> bool: ...

    def propose(self, proposal: Proposal) -> str:
        """Opens a pull request, or updates the branch's open one, and returns its address."""
        ...

    def pull_request(self, number: int) -> PullRequest: ...

    def threads(self, number: int) -> list[Thread]:
        """The unresolved conversations of a pull request."""
        ...

    def failures(self, number: int, commit: str) -> list[Failure]:
        """What has failed in CI on this commit of the pull request."""
        ...

    def reply(self, number: int, to: str, text: str) -> None:
        """Answers in the thread whose `reply_to` is `to`."""
        ...
