"""A client's way to the hub: it starts one when needed, and reads the journal directly when it can."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from ..bus.codec import RELEASE, load, other_release
from ..bus.events import Event
from ..bus.journal import Reader
from ..bus.model import Message
from ..bus.requests import EventPage, Ok, Order, Ping, Query, ReadEvents, Refused, Request, expect
from ..errors import CallboardError
from ..launch import Launcher
from ..places import Places

if TYPE_CHECKING:
    from ..bus.peer import Peer

M = TypeVar("M", bound=Message)

DIAL_SECONDS = 5
RETURN_SECONDS = 600
"""How long a client waits for a listening hub that it had reached to come back."""


def read_journal(places: Places) -> AbstractContextManager[Reader]:
    return closing(Reader(places.journal if places.journal.exists() else Path(":memory:")))


class Connection:
    """To the hub that `launcher` starts on this machine, or to the one that `invite` names."""

    def __init__(self, launcher: Launcher | None, invite: Path | None, attends: bool) -> None:
        self.launcher = launcher
        self.invite = invite
        self.attends = attends
        self.following: dict[str, Request] = {}
        """What gives a restarted hub the environment again, for each run that is being followed."""
        self._peer: Peer | None = None
        self._lock = threading.Lock()
        self._listener = ""
        """The address of a hub that only its operator may start, since one of ours would run the agents here."""
        self._reached = False

    def peer(self) -> "Peer":
        with self._lock:
            if self._peer is None:
                from ..bus.peer import Peer

                if self.launcher:
                    from ..bus.listener import as_owner

                    places = self.launcher.places
                    self._peer = Peer(places.socket, self, as_owner(places.socket_key()))
                else:
                    from ..bus.keys import read_invite

                    assert self.invite
                    invite = read_invite(self.invite)
                    self._listener = invite.address
                    self._peer = Peer(invite.address, self, invite.options())
                self._peer.start()
            return self._peer

    def ask(self, request: Request, kind: type[M]) -> M:
        if isinstance(request, Order):
            self._require_own_release()
        return self.peer().ask(request, kind)

    def follow(self, run: str, attach: Request) -> None:
        self.following[run] = attach
        self.peer().send(attach)  # the hub may have died since it took the order

    def _require_own_release(self) -> None:
        """A hub of another release would pass over the flags that it does not know."""
        release = self.peer().ask(Ping(attends=self.attends), Ok).text
        if release != RELEASE:
            raise CallboardError(
                f"{other_release(release)} Wait for its runs or stop them, and end any hub or console of that release.",
                "`callboard stop` stops a run.",
            )

    def query(self, query: Query, kind: type[M]) -> M:
        if self.launcher is None:
            return self.ask(query, kind)
        from ..actors.hub.queries import answer

        places = self.launcher.places
        with read_journal(places) as reader:
            return expect(answer(reader, query, hub_alive=places.hub_pid() is not None), kind)

    def git_was_interrupted(self) -> bool:
        if self.launcher is None:
            return False
        places = self.launcher.places
        if not places.journal.exists() or places.hub_pid() is not None:
            return False
        with read_journal(places) as reader:
            return any(tag in ("Land", "TakeBack") for tag in reader.tags_for("repository"))

    def events(self, read: ReadEvents) -> Iterator[Event]:
        """The stored events past `read.after`; with `read.wait`, also those to come."""
        while True:
            page = self.ask(read, EventPage) if read.wait else self.query(read, EventPage)
            if not page.frames and not read.wait:
                return
            yield from (cast(Event, load(frame)) for frame in page.frames)
            read = read.but(after=page.after, last=0)

    def close(self) -> None:
        if peer := self._peer:
            peer.post(Ping(leaving=True))
            peer.close()

    def connected(self) -> None:
        self._reached = True
        if self.launcher:
            self._listener = self.launcher.places.resident_address() or ""
        self.beat()
        for attach in list(self.following.values()):
            self.peer().send(attach)

    def away(self, seconds: float) -> None:
        if self.launcher and not self._listener:
            self.launcher.ensure_hub()
        elif not self._reached and seconds > DIAL_SECONDS:
            raise CallboardError(
                f"No hub answers at {self._listener}.",
                "Check that `callboard hub --listen` runs there, "
                "that its port can be reached, and that this invite is from that hub.",
            )
        elif seconds > RETURN_SECONDS:
            raise CallboardError(
                f"The hub at {self._listener} has been gone for {RETURN_SECONDS // 60} minutes. "
                "Its runs are kept: start it again.",
                "Then run `callboard resume`.",
            )

    def beat(self) -> None:
        self.peer().post(Ping(attends=self.attends))

    def heard(self, message: Message) -> None:
        if isinstance(message, Refused):
            raise CallboardError(message.reason, message.hint)
