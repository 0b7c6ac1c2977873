"""A client's or a node's connection to the hub. One thread owns its socket."""

import contextlib
import itertools
import os
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Protocol, TypeVar

import zmq

from ..config import MAX_MESSAGE_BYTES
from ..errors import BadInput, CallboardError
from .codec import BadFrame, decode, encode
from .listener import MORE, NOBLOCK
from .model import Message
from .requests import Request, expect
from .waking_queue import WakingQueue

M = TypeVar("M", bound=Message)

BEAT_SECONDS = 2.0
RESEND_BEATS = 3
"""A ROUTER socket drops silently, so what has no reply is sent again. The hub drops duplicates."""
REDIAL_SECONDS = 0.1
DENIED = zmq.EVENT_HANDSHAKE_FAILED_AUTH


class Watcher(Protocol):
    """Hears what happens to a connection, on its thread. A `CallboardError` from here closes it."""

    def connected(self) -> None: ...

    def away(self, seconds: float) -> None:
        """Called again and again while there is no hub, with how long that has been so."""

    def beat(self) -> None:
        """Called every `BEAT_SECONDS`, hub or no hub."""

    def heard(self, message: Message) -> None:
        """A message that is no reply."""


class Peer:
    def __init__(self, address: str, watcher: Watcher, options: Mapping[int, int | bytes] | None = None) -> None:
        self._watcher = watcher
        self._name = os.urandom(8).hex()
        self._serial = itertools.count()
        self._inbox: WakingQueue[tuple[str, bytes] | None] = WakingQueue()
        self._futures: dict[str, Future[Message]] = {}
        self._unanswered: dict[str, bytes] = {}
        self.error: CallboardError | None = None
        self.connected = False
        self._socket: zmq.Socket[bytes] = zmq.SyncContext.instance().socket(zmq.DEALER)
        settings: dict[int, int | bytes] = {
            zmq.ROUTING_ID: self._name.encode(),
            zmq.LINGER: 200,
            zmq.IMMEDIATE: 1,
            zmq.SNDHWM: 0,
            zmq.RCVHWM: 0,  # libzmq 4.3.5 can abort if a heartbeat falls due while its input is held up
            zmq.RECONNECT_IVL: 5 if address.startswith("ipc") else 200,
            zmq.HEARTBEAT_IVL: 2000,
            zmq.HEARTBEAT_TIMEOUT: 10_000,
            zmq.CONNECT_TIMEOUT: 3000,
            zmq.MAXMSGSIZE: MAX_MESSAGE_BYTES,
        }
        for option, value in {**settings, **(options or {})}.items():
            self._socket.set(option, value)
        self._monitor = self._socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | DENIED)
        self._address = address
        self._thread = threading.Thread(target=self._serve, name="peer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def post(self, request: Request) -> None:
        """Sends once, if there is a hub. No reply comes."""
        self._inbox.put(("", encode("", request)))

    def send(self, request: Request) -> Future[Message]:
        """Sends until the hub has replied, through restarts."""
        id = f"{self._name}.{next(self._serial):x}"
        data = encode(id, request)
        if len(data) > MAX_MESSAGE_BYTES:
            raise BadInput(f"The request is larger than the limit of {MAX_MESSAGE_BYTES:,} bytes.")
        future = self._futures[id] = Future[Message]()
        self._inbox.put((id, data))
        if self.error:
            self._fail(self.error)
        return future

    def ask(self, request: Request, kind: type[M]) -> M:
        return expect(self.send(request).result(), kind)

    def close(self) -> None:
        self._inbox.put(None)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _serve(self) -> None:
        error = CallboardError("The connection to the hub is closed.")
        try:
            self._socket.connect(self._address)
            self._loop()
        except CallboardError as raised:
            error = raised
        finally:
            self._fail(error)
            self._socket.disable_monitor()
            self._monitor.close(linger=0)
            self._socket.close(linger=200 if self.connected else 0)
            self._inbox.close()

    def _loop(self) -> None:
        poller = zmq.Poller()
        for source in (self._socket, self._monitor, self._inbox.fileno()):
            poller.register(source, zmq.POLLIN)
        last_connected = time.monotonic()
        next_beat = last_connected + BEAT_SECONDS
        beats = 0
        while True:
            if self.connected:
                last_connected = time.monotonic()
            else:
                self._watcher.away(time.monotonic() - last_connected)
            wait = max(next_beat - time.monotonic(), 0) if self.connected else REDIAL_SECONDS
            ready = dict(poller.poll(int(wait * 1000) + 1))
            if self._monitor in ready:
                # pyzmq's own reader of these two bytes imports asyncio.
                self._note(int.from_bytes(self._monitor.recv_multipart()[0][:2], sys.byteorder))
            if self._socket in ready:
                self._receive()
            items = self._inbox.take() if self._inbox.fileno() in ready else []
            sent = [item for item in items if item]
            self._unanswered.update(item for item in sent if item[0])
            self._write([data for _, data in sent])
            if len(sent) < len(items):
                return
            if time.monotonic() >= next_beat:
                next_beat = time.monotonic() + BEAT_SECONDS
                beats += 1
                self._watcher.beat()
                if beats % RESEND_BEATS == 0:
                    self._resend()

    def _note(self, event: int) -> None:
        if event == DENIED:
            raise CallboardError(
                "The hub does not know this invite, or has revoked it, or it has expired. Ask for a new one."
            )
        self.connected = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
        if self.connected:
            self._socket.poll(100, zmq.POLLOUT)  # the pipe is attached just after the handshake is reported
            self._resend()
            self._watcher.connected()

    def _resend(self) -> None:
        self._write(list(self._unanswered.values()))

    def _write(self, frames: list[bytes]) -> None:
        """As one message, which wakes the hub once. Each frame stands alone, so any of them may be lost."""
        for place, data in enumerate(frames if self.connected else (), 1):
            try:
                self._socket.send(data, NOBLOCK if place == len(frames) else NOBLOCK | MORE)
            except zmq.Again:
                continue

    def _receive(self) -> None:
        while True:
            try:
                id, message = decode(self._socket.recv(NOBLOCK))
            except zmq.Again:
                return
            except BadFrame as error:
                raise CallboardError(str(error)) from None
            self._unanswered.pop(id, None)
            if not id:
                self._watcher.heard(message)
            elif future := self._futures.pop(id, None):
                future.set_result(message)

    def _fail(self, error: CallboardError) -> None:
        self.error = error
        with contextlib.suppress(KeyError):
            while True:
                self._futures.popitem()[1].set_exception(error)
