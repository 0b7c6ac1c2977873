"""The archive: answers queries on a connection of its own, so that no reader delays a commit."""

from functools import cached_property

from ...bus.journal import Reader
from ...bus.model import Message
from ...bus.requests import EventPage, Query, ReadEvents
from ...rules.state import REPLY, Post, Unexpected
from .base import Doing
from .queries import answer


class Reading(Doing):
    @cached_property
    def reader(self) -> Reader:
        return Reader(self.places.journal)


class Archive(Reading):
    def do(self, message: Message) -> list[Post]:
        if not isinstance(message, Query):
            raise Unexpected(message)
        reply = answer(self.reader, message, hub_alive=True)
        if isinstance(message, ReadEvents) and isinstance(reply, EventPage) and message.wait and not reply.frames:
            reply = message.but(after=reply.after)
        return [Post(REPLY, reply)]
