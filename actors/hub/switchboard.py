"""The hub's one thread for sockets and journal: it takes letters to actors, commits what they did, and delivers it."""

import heapq
import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import pykka
import zmq

from ...bus.codec import RELEASE, BadFrame, decode, encode
from ...bus.events import ApprovalNeeded, BacklogFinished, Event, RunFinished
from ...bus.jobs import LOCAL_NODE, FromNode, Heartbeat, Shipment
from ...bus.journal import Journal
from ...bus.listener import Listener, Principal
from ...bus.messages import Attended, Crashed, Forget, Grant, Notify, Reminder, Stuck, Tick
from ...bus.model import Message
from ...bus.requests import Ok, Ping, ReadEvents, Refused, Request
from ...bus.waking_queue import WakingQueue
from ...places import Places
from ...rules.state import APPROVALS, EVENTS, HUB, NOTIFIER, REPLY, SHIPPING, SUPERVISOR, Post, node_address
from ...rules.supervisor.policy import MOST_CRASHES_ON_A_MESSAGE
from .base import Failed, Handled, HubActor

log = logging.getLogger("callboard.bus")

CLIENT_TICKS = 6
"""A client that has sent no ping for this long has gone."""
READ_TICKS = 30
RETIRE_TICKS = 60
LOGGED_BAD_FRAMES = 100
"""Past this many, one is logged each time that their number doubles, so that no peer can fill the disk."""

Route = tuple[Listener, bytes]


class Letter(NamedTuple):
    message: Message
    stored: int = 0
    """Its row in the inbox. A peer's request has none: the peer sends it again until the reply is committed."""
    id: str = ""


@dataclass
class Mailbox:
    ref: pykka.ActorRef[Any]
    letters: deque[Letter] = field(default_factory=deque[Letter])
    crashes: int = 0
    used: int = 0


class Switchboard:
    def __init__(self, places: Places, journal: Journal, kinds: Mapping[str, type[HubActor]]) -> None:
        """`kinds` gives the actor for the first part of each address."""
        self.places = places
        self.journal = journal
        self.kinds = kinds
        self.inbox: WakingQueue[Handled | Failed | Post | None] = WakingQueue()
        """Other threads hand the switchboard their results, a letter, or None to end it."""
        self.ticks = 0
        self._bad_frames = 0
        self.clients: dict[Route, tuple[int, bool]] = {}
        self._mailboxes: dict[str, Mailbox] = {}
        self._askers: dict[str, Route] = {}
        self._nodes: dict[str, Route] = {}
        self._reads: dict[str, tuple[ReadEvents, int]] = {}
        self._sticky: dict[tuple[str, str], Message] = {}
        """What an actor holds only in memory, to tell it again after a crash."""
        self._letters: list[tuple[str, Letter]] = []
        self._frames: dict[Route, list[bytes]] = {}
        self._reminders: list[tuple[float, str]] = []
        """A heap of when each is due, and whom it is for."""

    @property
    def busy(self) -> bool:
        held = (address for address, box in self._mailboxes.items() if box.letters)
        return any(address != SUPERVISOR for address in (*held, *(to for to, _ in self._letters)))

    def serve(self, listeners: Sequence[Listener], on_tick: Callable[[], None] = lambda: None) -> None:
        poller = zmq.Poller()
        for source in (self.inbox.fileno(), *(listener.socket for listener in listeners)):
            poller.register(source, zmq.POLLIN)
        self._letters = [(address, Letter(message, id)) for id, address, message in self.journal.undelivered()]
        next_tick = time.monotonic() + 1
        going = True
        with self.journal.guarded():
            while going:
                self._deliver()
                wake = min(next_tick, self._reminders[0][0]) if self._reminders else next_tick
                ready = dict(poller.poll(max(int((wake - time.monotonic()) * 1000), 0) + 1))
                for listener in listeners:
                    for route, principal, data in listener.receive() if listener.socket in ready else ():
                        self._receive((listener, route), principal, data)
                going = self._collect()
                while self._reminders and self._reminders[0][0] <= time.monotonic():
                    self._letters.append((heapq.heappop(self._reminders)[1], Letter(Reminder(seconds=0))))
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + 1
                    self._tick()
                    on_tick()
                self.journal.commit()
            self._deliver()

    def _receive(self, route: Route, principal: Principal, data: bytes) -> None:
        try:
            id, request = decode(data)
            if not isinstance(request, Request):
                raise BadFrame(f"{type(request).__name__} is not a request.", id)
            if why_not := _forbidden(principal, request):
                raise BadFrame(why_not, id)
        except BadFrame as error:
            self._bad_frames += 1
            if self._bad_frames <= LOGGED_BAD_FRAMES or self._bad_frames.bit_count() == 1:
                log.warning("dead letter %d from %s: %s", self._bad_frames, principal.name or "a local peer", error)
            self._out(route, encode(error.id, Refused(reason=str(error))))
            return
        if isinstance(request, FromNode):
            self._nodes[node_address(request.node)] = route
        if isinstance(request, Ping):
            self._ping(route, principal, request, id)
            return
        if id:
            key = f"{principal.name} {id}"
            if request.durable and (earlier := self.journal.reply_to(key)):
                self._out(route, earlier)
                return
            known = key in self._askers
            self._askers[key] = route
            id = key
            if key in self._reads:
                self._reads[key] = self._reads[key][0], self.ticks
            if known:
                return
        address = (
            f"{SHIPPING}/{request.node}" if principal.role and isinstance(request, Shipment) else request.recipient()
        )
        # Not handed over yet: an actor that woke now would take turns with this thread at each call into C.
        self._letters.append((address, Letter(request, id=id)))

    def _ping(self, route: Route, principal: Principal, ping: Ping, id: str) -> None:
        self.clients[route] = self.ticks, ping.attends and principal.role != "observer"
        if ping.leaving:
            del self.clients[route]
        self._note_attendance()
        if id:
            self._out(route, encode(id, Ok(text=RELEASE)))

    def _note_attendance(self) -> None:
        attended = Attended(attended=any(attends for _, attends in self.clients.values()))
        if self._sticky.get((APPROVALS, ""), Attended(attended=False)) != attended:
            self._sticky[APPROVALS, ""] = attended
            self._hand(APPROVALS, Letter(attended))

    def _collect(self) -> bool:
        going = True
        for item in self.inbox.take():
            if isinstance(item, Handled):
                self._record(item)
            elif isinstance(item, Failed):
                self._restart(item)
            elif item:
                self._post(item)
            else:
                going = False
        return going

    def _record(self, handled: Handled) -> None:
        box = self._mailboxes[handled.address]
        letter = box.letters.popleft()
        box.crashes = 0
        if letter.stored:
            self.journal.consume(letter.stored)
        self.journal.save(handled.address, handled.rows)
        reply: Message | None = None
        for post in handled.posts:
            if post.to == REPLY:
                reply = post.message
            else:
                self._post(post)
        if isinstance(reply, ReadEvents):  # nothing yet: it is read again when there are more events
            if letter.id:
                self._reads[letter.id] = reply, self.ticks
        elif letter.id:
            self._reply(letter, reply or Ok())
        elif letter.stored and isinstance(reply, Refused):
            log.warning("%s could not act on %s: %s", handled.address, type(letter.message).__name__, reply.reason)

    def _reply(self, letter: Letter, reply: Message) -> None:
        frame = encode(letter.id.rpartition(" ")[2], reply)
        if letter.message.durable:
            self.journal.replied(letter.id, frame)
        self._out(self._askers.pop(letter.id), frame)

    def _post(self, post: Post) -> None:
        to, message = post
        if to == EVENTS:
            self.journal.publish(cast(Event, message))
            if NOTIFIER in self.kinds and _may_call_the_user(message):
                self._post(Post(NOTIFIER, Notify(seq=self.journal.seq)))
        elif to == HUB:
            self._forget(cast(Forget, message))
        elif isinstance(message, Reminder):
            heapq.heappush(self._reminders, (time.monotonic() + message.seconds, to))
        elif to.startswith("node/"):
            if route := self._nodes.get(to):  # else its next heartbeat puts things right
                self._out(route, encode("", message))
        else:
            if isinstance(message, Grant):
                self._sticky[to, message.run] = message
            self._letters.append((to, Letter(message, self.journal.post(to, message) if message.durable else 0)))

    def _forget(self, forget: Forget) -> None:
        self.journal.forget(forget.run)
        if forget.item is not None:
            self.journal.forget_item(forget.item)
        for address, box in list(self._mailboxes.items()):
            if address.split("/")[1:2] == [forget.run] and not box.letters:
                self._retire(address)

    def _out(self, route: Route, frame: bytes) -> None:
        self._frames.setdefault(route, []).append(frame)

    def _deliver(self) -> None:
        """Only what has been committed leaves the switchboard."""
        frames = self._frames
        self._frames = {}
        for (listener, route), data in frames.items():
            listener.send(route, data)
        letters = self._letters
        self._letters = []
        for address, letter in letters:
            self._hand(address, letter)
        for id, (read, _) in list(self._reads.items()):
            if read.after < self.journal.seq:
                del self._reads[id]
                self._hand(read.address, Letter(read, id=id))

    def _hand(self, address: str, letter: Letter) -> None:
        if address not in self._mailboxes and address.partition("/")[0] not in self.kinds:
            log.warning("dead letter: %s for the unknown actor %s", type(letter.message).__name__, address)
            self.journal.consume(letter.stored)
            if letter.id:
                self._reply(letter, Refused(reason=f"This hub has no {address}."))
            self.inbox.wake()
            return
        box = self._mailboxes.get(address) or self._start(address)
        box.letters.append(letter)
        box.used = self.ticks
        with suppress(pykka.ActorDeadError):  # its failure is on its way here, and the restart delivers this
            box.ref.tell(letter.message)

    def _start(self, address: str) -> Mailbox:
        kind = self.kinds[address.partition("/")[0]]
        box = Mailbox(kind.start(address, self.journal.state(address), self.places, self.inbox.put))
        self._mailboxes[address] = box
        return box

    def _restart(self, failed: Failed) -> None:
        """A letter that keeps crashing its actor is set aside. If it is stored, the next hub tries it again."""
        old = self._mailboxes.pop(failed.address)
        given_up = old.crashes + 1 >= MOST_CRASHES_ON_A_MESSAGE
        cause = old.letters.popleft() if given_up else old.letters[0]
        if given_up:
            log.error("dead letter: %s keeps crashing %s", type(cause.message).__name__, failed.address)
            if cause.id:
                reason = f"The hub failed on this request ({failed.reason}). Its log is {self.places.hub_log}."
                self._reply(cause, Refused(reason=reason))
        self._start(failed.address).crashes = 0 if given_up else old.crashes + 1
        sticky = [Letter(message) for (to, _), message in self._sticky.items() if to == failed.address]
        for letter in (*old.letters, *(each for each in sticky if each.message is not cause.message)):
            self._hand(failed.address, letter)
        # A crash on the news of a crash is not news again.
        if not isinstance(cause.message, Crashed | Stuck):
            crashed = Crashed(actor=failed.address, reason=failed.reason, given_up=given_up and bool(cause.stored))
            self._post(Post(SUPERVISOR, crashed))

    def _tick(self) -> None:
        self.ticks += 1
        if SUPERVISOR in self.kinds:
            self._hand(SUPERVISOR, Letter(Tick()))
        self.clients = {route: seen for route, seen in self.clients.items() if self.ticks - seen[0] < CLIENT_TICKS}
        self._note_attendance()
        for id, (_, since) in list(self._reads.items()):
            if self.ticks - since > READ_TICKS:
                del self._reads[id], self._askers[id]
        for address, box in list(self._mailboxes.items()):
            if "/" in address and not box.letters and self.ticks - box.used > RETIRE_TICKS:
                self._retire(address)

    def _retire(self, address: str) -> None:
        self._mailboxes.pop(address).ref.stop(block=False)


def _may_call_the_user(event: Message) -> bool:
    """Any other action that holds a run up ends it too."""
    asks = isinstance(event, ApprovalNeeded) and event.action == "permission"
    return asks or isinstance(event, RunFinished | BacklogFinished)


def _forbidden(principal: Principal, request: Request) -> str | None:
    if principal.role is None:
        return None
    if not request.roles:
        return "No invite may do this."
    if principal.role not in request.roles:
        return f"An invite with the role {principal.role} may not do this. Ask for one as {request.roles[0]}."
    if isinstance(request, FromNode) and (
        request.node == LOCAL_NODE or not request.node.startswith(f"{principal.name}/")
    ):
        return "A node can speak only for itself."
    if isinstance(request, Heartbeat) and request.release != RELEASE:
        return f"The hub runs Callboard {RELEASE}, and this node {request.release[:20]}. Install the same on both."
    return None
