"""A queue that wakes a thread which sleeps in `zmq.Poller`."""

import contextlib
import socket
from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class WakingQueue(Generic[T]):
    def __init__(self) -> None:
        self._items: deque[T] = deque()
        self._rung = False
        self._ear, self._clapper = socket.socketpair()
        self._ear.setblocking(False)

    def fileno(self) -> int:
        return self._ear.fileno()

    def put(self, item: T) -> None:
        self._items.append(item)
        self.ring()

    def ring(self) -> None:
        if not self._rung:
            self._rung = True
            with contextlib.suppress(OSError):  # closed: nobody listens any more
                self._clapper.send(b".")

    def take(self) -> list[T]:
        with contextlib.suppress(BlockingIOError):
            self._ear.recv(4096)
        self._rung = False
        return [self._items.popleft() for _ in range(len(self._items))]

    def close(self) -> None:
        self._ear.close()
        self._clapper.close()
