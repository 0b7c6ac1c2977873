"""A node on another machine: it shares only the bus with its hub, and ends its turns when that falls silent."""

import contextlib
import itertools
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

from ...bus.codec import RELEASE, other_release
from ...bus.jobs import LEASE_SECONDS, Heartbeat, Lease, Result, Turn, Vacate
from ...bus.keys import Invite, checked_name
from ...bus.model import Message
from ...bus.requests import Ok, Refused
from ...errors import BadInput, CallboardError
from ...places import digest, log_path, try_lock
from ...prompts.render import warm
from .process import SHUTDOWN_SECONDS, Node
from .running import RunningJob
from .transfers import LogTail, Transfers

LOOK_SECONDS = 0.05
IDLE_LOOK_SECONDS = 1.0
"""While the node serves, it looks only for an error of its connection. A signal wakes it at once."""
PATIENT_SECONDS = 5
"""How long a node goes without a hub before it says so."""


class RemoteNode(Node):
    lapse_seconds = LEASE_SECONDS

    def __init__(
        self, invite: Invite, name: str, folder: Path, slots: int, health: Path | None, say: Callable[[str], None]
    ) -> None:
        repo = folder / "repo.git"
        transfers = Transfers(folder / "repo.git", folder / "bundles", lambda: self.peer)
        super().__init__(f"{invite.name}/{name}", invite.address, repo, folder, transfers, slots, invite.options())
        self._transfers = transfers
        transfers.clear()
        self._address = invite.address
        self._folder = folder
        self._health = health
        self._say = say
        self._tails: dict[str, LogTail] = {}
        self._answered: bool | None = None
        self._leaving = False
        self._signals = 0
        self._signalled = SimpleQueue[None]()

    def heartbeat(self) -> Heartbeat:
        return super().heartbeat().but(leaving=self._leaving)

    def beat(self) -> None:
        self._watchdog.feed()  # turns go on through a short outage of the hub
        super().beat()
        if self._silence > PATIENT_SECONDS and self._answered is not False:
            self._answered = False
            self._say(f"No hub answers at {self._address}. This node keeps trying.")
        for tail in list(self._tails.values()) if self.peer.connected else ():
            tail.send()

    def _lapse(self, running: RunningJob) -> None:
        self._say(f"Ending the job of {running.job.agent}: its lease has lapsed.")
        super()._lapse(running)

    def heard(self, message: Message) -> None:
        match message:
            case Ok() if message.text != RELEASE:
                raise CallboardError(f"{other_release(message.text)} Install the same on both.")
            case Ok():
                self._note_answer()
                super().heard(message)
            case Refused():
                raise CallboardError(message.reason)
            case Lease() if self._in_use(message.job.seat):
                # The seat's last job, which the hub gave up, is still ending. The next heartbeat brings this again.
                pass
            case Vacate(for_good=True):
                threading.Thread(target=self._transfers.tidy, name="tidy", daemon=True).start()
                super().heard(message)
            case _:
                super().heard(message)

    def _note_answer(self) -> None:
        if not self._answered:
            self._say(f"Joined the hub at {self._address} as {self.name}. Slots: {self.slots}.")
        self._answered = True
        if self._health and not self._leaving:
            with contextlib.suppress(OSError):  # the probe then fails, which is the report
                self._health.touch()

    def _in_use(self, seat: str) -> bool:
        return any(running.job.seat == seat and not running.over.is_set() for running in list(self.jobs.values()))

    def _take(self, running: RunningJob) -> None:
        if running.lease.id and isinstance(running.job, Turn):
            self._tails[running.lease.id] = LogTail(
                self.peer, running, log_path(self._folder, running.job.run, running.job.agent)
            )
        super()._take(running)

    def finish(self, running: RunningJob, result: Result) -> None:
        if tail := self._tails.pop(running.lease.id, None):
            tail.send()
        super().finish(running, result)

    def serve(self) -> None:
        """Until a signal, or until the hub turns this node away, which raises `CallboardError`."""

        def count(*_: object) -> None:
            self._signals += 1
            self._signalled.put(None)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, count)
        self.peer.start()
        warm()
        try:
            self._wait(lambda: self._signals > 0, IDLE_LOOK_SECONDS)
            self.slots = 0
            self._say("Draining: the jobs under way may finish. A second signal ends them now.")
            # Leases that were granted before the hub knew of the drain arrive ahead of its reply.
            told = self.peer.send(self.heartbeat())
            self._wait(
                lambda: (
                    self._signals > 1
                    or self._silence >= LEASE_SECONDS
                    or (not self.jobs and (told.done() or not self.peer.connected))
                )
            )
            self._hand_back()
        finally:
            self.close()
            if self._health:
                self._health.unlink(missing_ok=True)

    def _hand_back(self) -> None:
        """Ends what still runs, lets its files reach the hub, and says goodbye."""
        self._closing.set()
        for running in list(self.jobs.values()):
            self.cancel(running)
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        self._wait(lambda: not self.jobs or not self.peer.connected or time.monotonic() > deadline)
        self._leaving = True
        self.post(self.heartbeat())

    def _wait(self, until: Callable[[], bool], every: float = LOOK_SECONDS) -> None:
        while not until():
            if error := self.peer.error:
                raise error
            with contextlib.suppress(Empty):
                self._signalled.get(timeout=every)


def require_node_invite(invite: Invite) -> None:
    if invite.role != "node":
        raise BadInput(f"This invite has the role {invite.role}. Make one with `callboard invite node`.")


def serve_node(
    invite: Invite, home: Path, name: str, slots: int, health: Path | None, say: Callable[[str], None]
) -> None:
    require_node_invite(invite)
    try:
        if health:
            health.touch()
            health.unlink()
        claim, folder = _claim(home / "hubs" / digest(invite.hub_key), name and checked_name(name))
        with claim:
            node = RemoteNode(invite, folder.name if name else _own_name(folder), folder, slots, health, say)
            node.serve()
    except OSError as error:
        raise BadInput(f"Cannot use {error.filename}: {error.strerror}.") from None


def _claim(nodes: Path, name: str) -> tuple[IO[str], Path]:
    """A folder that no live node has. Replicas that share a home take the first free one, with what it holds."""
    for folder in (nodes.parent.parent, nodes):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for each in [name] if name else (f"_{number}" for number in itertools.count(1)):
        (folder := nodes / each).mkdir(exist_ok=True)
        if claim := try_lock(folder / "claim.lock"):
            return claim, folder
    raise CallboardError(f'A node called "{name}" already runs here. Give this one another --name, or none.')


def _own_name(folder: Path) -> str:
    """Unlike any other replica's, and the same after a restart, so that the hub need not wait to miss the old one."""
    if not ((path := folder / "name").exists() and path.stat().st_size):
        host = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower()).strip("-")[:50] or "node"
        path.write_text(f"{host}-{os.urandom(3).hex()}")
    return checked_name(path.read_text())
