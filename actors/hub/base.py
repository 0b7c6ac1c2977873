"""What the hub's actors have in common: a mailbox, and one result for each letter."""

import time
from collections.abc import Callable
from queue import SimpleQueue
from types import TracebackType
from typing import Any, ClassVar, Generic, NamedTuple

import pykka

from ...bus.codec import UnknownShape, pack
from ...bus.journal import Row
from ...bus.model import Message
from ...bus.requests import Refused, Request, refusal
from ...errors import CallboardError
from ...places import Places
from ...rules.state import GONE, REPLY, Post, Rule, S, Unexpected, changes, restore, step


class Handled(NamedTuple):
    """Consuming the letter, the new state and the outgoing messages, which the journal commits together."""

    address: str
    rows: list[Row]
    posts: list[Post]


class Failed(NamedTuple):
    address: str
    reason: str


class HubActor(pykka.ThreadingActor):
    """An exception ends the actor. The switchboard then starts it again from the journal."""

    use_daemon_thread = True

    def __init__(
        self, address: str, stored: dict[str, Any], places: Places, report: Callable[[Handled | Failed], None]
    ) -> None:
        super().__init__()
        self.address = address
        self.stored = stored
        self.places = places
        self._report = report

    @staticmethod
    def _create_actor_inbox() -> SimpleQueue[Any]:
        """pykka's own queue locks in Python, at several times the cost."""
        return SimpleQueue()

    def on_receive(self, message: Message) -> None:
        try:
            self._report(self.handle(message))
        except Unexpected as error:
            if not isinstance(message, Request):
                raise
            self._report(Handled(self.address, [], [Post(REPLY, Refused(reason=f"This hub has {error}."))]))

    def handle(self, message: Message) -> Handled:
        raise NotImplementedError

    def on_failure(
        self,
        exception_type: type[BaseException] | None,
        exception_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if isinstance(exception_value, UnknownShape):
            reason = str(exception_value).removesuffix(".")
        else:  # only the kind of error, since its text may quote a message, and the reason is journalled
            reason = type(exception_value).__name__
        self._report(Failed(self.address, reason))


class Deciding(HubActor, Generic[S]):
    """An actor whose every decision is a pure rule."""

    kind: type[S]
    rule: ClassVar[Rule[Any]]
    _state: S | None = None

    def handle(self, message: Message) -> Handled:
        before = self._state or restore(self.kind, self.address, self.stored)
        self._state, posts = step(type(self).rule, before, message, time.time())
        rows = [
            (name, key, None if value is GONE else pack(value)) for name, key, value in changes(before, self._state)
        ]
        return Handled(self.address, rows, posts)


class Doing(HubActor):
    """An actor that reads or changes the world and keeps no state. What it does is safe to repeat."""

    def do(self, message: Message) -> list[Post]:
        raise NotImplementedError

    def handle(self, message: Message) -> Handled:
        try:
            return Handled(self.address, [], self.do(message))
        except CallboardError as error:
            return Handled(self.address, [], [Post(REPLY, refusal(error))])
