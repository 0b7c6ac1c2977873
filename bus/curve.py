"""The hub's TCP socket: encrypted, open only to invited keys, and shut both ways to a revoked or expired one."""

import contextlib
import socket
import time
from collections.abc import Iterator

import zmq
from zmq.auth.thread import ThreadAuthenticator

from ..errors import BadInput, CallboardError
from .codec import encode
from .keys import Key, Keyring, split_address
from .listener import MOST_AT_ONCE, Listener, Principal
from .requests import Refused

SHUT_OUT = encode("", Refused(reason="The hub has revoked this invite, or it has expired. Ask for a new one."))
ROUTE_SECONDS = 300
"""A route that has been silent for this long is forgotten. A peer asks again for whatever it misses."""
EVERY_INTERFACE = ("0.0.0.0", "*", "[::]")


class CurveListener(Listener):
    def __init__(self, keyring: Keyring) -> None:
        secret = keyring.hub_secret()
        super().__init__()
        self._keyring = keyring
        self._routes: dict[bytes, str] = {}
        """The public key behind each route."""
        self._older_routes: dict[bytes, str] = {}
        self._aged = time.monotonic()
        self._authenticator = ThreadAuthenticator(zmq.SyncContext.instance())
        self._authenticator.configure_curve_callback(credentials_provider=self)
        self._authenticator.start()
        self.socket.set(zmq.CURVE_SERVER, 1)
        self.socket.set(zmq.CURVE_SECRETKEY, secret)
        # The kernel closes the connections of dead machines. ZeroMQ's own heartbeats must stay off here: libzmq 4.3.5
        # aborts the process if one falls due on a broken connection that a newer one has replaced.
        self.socket.set(zmq.TCP_KEEPALIVE, 1)
        self.socket.set(zmq.TCP_KEEPALIVE_IDLE, 60)

    def listen(self, address: str) -> str:
        """Returns the address that peers can dial. Port 0 takes a free one."""
        host, port = split_address(address)
        self.socket.set(zmq.IPV6, int("[" in host))
        try:
            # ZeroMQ looks up no names when it binds.
            local = host if host[0] in "[*" else socket.gethostbyname(host)
        except (OSError, UnicodeError):
            raise BadInput(f'Cannot listen on {address}: this machine does not know the name "{host}".') from None
        self.bind(f"tcp://{local}:{port}")
        bound = self.socket.get_string(zmq.LAST_ENDPOINT).rpartition(":")[2]
        return f"tcp://{socket.gethostname().lower() if host in EVERY_INTERFACE else host}:{bound}"

    def callback(self, domain: str, key: bytes) -> bool:
        """Called by the authenticator, on its thread, in each handshake."""
        with contextlib.suppress(CallboardError):
            return self._valid(key.decode()) is not None
        return False

    def _valid(self, public: str) -> Key | None:
        key = self._keyring.keys().get(public)
        return key if key and key.state == "valid" else None

    def receive(self) -> Iterator[tuple[bytes, Principal, bytes]]:
        if time.monotonic() - self._aged > ROUTE_SECONDS:
            self._older_routes = self._routes
            self._routes = {}
            self._aged = time.monotonic()
        with contextlib.suppress(zmq.Again):
            for _ in range(MOST_AT_ONCE):
                route, *frames = self.socket.recv_multipart(zmq.NOBLOCK, copy=False)
                for frame in frames:
                    public = self._routes[route.bytes] = str(frame["User-Id"])
                    if key := self._valid(public):
                        yield route.bytes, Principal(key.name, key.role), frame.bytes
                    else:
                        super().send(route.bytes, [SHUT_OUT])

    def send(self, route: bytes, frames: list[bytes]) -> None:
        if public := self._routes.get(route) or self._older_routes.get(route):
            super().send(route, frames if self._valid(public) else [SHUT_OUT])

    def close(self) -> None:
        super().close()
        self._authenticator.stop()
