"""A socket on which the hub hears its peers, and who they are."""

import contextlib
import hmac
import os
from collections.abc import Iterator
from typing import NamedTuple

import zmq

from ..config import MAX_MESSAGE_BYTES
from ..errors import CallboardError
from .codec import encode
from .requests import KeyRole, Refused

MOST_AT_ONCE = 2000
"""Frames taken in one go, so that a flood cannot put off a commit."""
MORE = int(zmq.SNDMORE)
NOBLOCK = int(zmq.NOBLOCK)
NO_KEY = "The hub hears only its owner's own commands, of the same release, from outside the sandbox."


class Principal(NamedTuple):
    name: str
    role: KeyRole | None
    """None is the user, on a local socket that is private to them."""


OWNER = Principal("", None)


def as_owner(key: bytes) -> dict[int, int | bytes]:
    """The options of a socket that the local listener with this key will hear."""
    return {zmq.ROUTING_ID: key + os.urandom(8).hex().encode()}


class Listener:
    def __init__(self, key: bytes = b"") -> None:
        """It hears only peers whose routing id starts with `key`."""
        self._key = key
        self.socket: zmq.Socket[bytes] = zmq.SyncContext.instance().socket(zmq.ROUTER)
        for option, value in {
            zmq.LINGER: 200,
            zmq.ROUTER_HANDOVER: 1,
            zmq.SNDHWM: 100_000,
            zmq.MAXMSGSIZE: MAX_MESSAGE_BYTES,
        }.items():
            self.socket.set(option, value)

    def bind(self, address: str) -> None:
        try:
            self.socket.bind(address)
        except zmq.ZMQError as error:
            raise CallboardError(f"Cannot listen on {address}: {zmq.strerror(error.errno or 0)}.") from None

    def receive(self) -> Iterator[tuple[bytes, Principal, bytes]]:
        """The route back, the sender and the frame of each message that waits."""
        with contextlib.suppress(zmq.Again):
            for _ in range(MOST_AT_ONCE):
                route = self.socket.recv(NOBLOCK)
                admitted = hmac.compare_digest(route[: len(self._key)], self._key)
                more = True
                while more:
                    frame = self.socket.recv(copy=False)
                    more = frame.more
                    if admitted:
                        yield route, OWNER, frame.bytes
                if not admitted:
                    self.send(route, [encode("", Refused(reason=NO_KEY))])

    def send(self, route: bytes, frames: list[bytes]) -> None:
        for frame in (route, *frames[:-1]):  # `send_multipart` spends longer on its flags than on sending
            self.socket.send(frame, MORE)
        self.socket.send(frames[-1])

    def close(self) -> None:
        self.socket.close()
