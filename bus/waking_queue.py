"""A queue that wakes a thread which sleeps in `zmq.Poller`."""

import contextlib
import socket
from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class WakingQueue(Generic[T]):
    def __init__(self) -> None:
        self._items: deque[T] = deque()
        self._woken = False
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)

    def fileno(self) -> int:
        return self._reader.fileno()

    def put(self, item: T) -> None:
        self._items.append(item)
        self.wake()

    def wake(self) -> None:
        if not self._woken:
            self._woken = True
            with contextlib.suppress(OSError):  # closed: nobody listens any more
                self._writer.send(b".")

    def take(self) -> list[T]:
        with contextlib.suppress(BlockingIOError):
            self._reader.recv(4096)
        self._woken = False
        return [self._items.popleft() for _ in range(len(self._items))]

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
