import contextlib
import threading
from dataclasses import dataclass
from queue import SimpleQueue
from types import SimpleNamespace

import pykka
import pytest
import zmq

from callboard.actors.hub.base import Deciding, Doing
from callboard.actors.hub.switchboard import Switchboard
from callboard.bus.codec import PROTOCOL, decode, encode, pack
from callboard.bus.journal import Journal, Reader
from callboard.bus.listener import Listener
from callboard.bus.messages import Crashed, Rate
from callboard.bus.peer import Peer
from callboard.bus.requests import FireAgent, Ok, RateRun, Refused
from callboard.errors import CallboardError
from callboard.places import Places
from callboard.rules.state import REPLY, SUPERVISOR, State
from callboard.rules.supervisor.policy import MOST_CRASHES_ON_A_MESSAGE


@dataclass
class Tally(State):
    total: int = 0


class Hub:
    """A real switchboard whose `orders` adds up ratings, and whose supervisor only notes crashes."""

    def __init__(self, folder):
        self.places = Places(folder / "state", folder / "repo")
        self.places.make()
        self.crashes_left = 0
        self.crashed = SimpleQueue()
        hub = self

        class Orders(Deciding[Tally]):
            kind = Tally

            @staticmethod
            def rule(tally, message):
                tally.total += message.rating
                if message.note == "crash" and hub.crashes_left:
                    hub.crashes_left -= 1
                    raise RuntimeError("a secret")
                tally.send(REPLY, Ok(text=str(tally.total)))

        class Supervisor(Doing):
            def do(self, message):
                if isinstance(message, Crashed):
                    hub.crashed.put(message)
                return []

        self._kinds = {"orders": Orders, SUPERVISOR: Supervisor}

    @contextlib.contextmanager
    def running(self):
        with contextlib.closing(Journal(self.places.journal)) as journal, contextlib.closing(Listener()) as listener:
            listener.bind(self.places.socket)
            board = Switchboard(self.places, journal, self._kinds)
            thread = threading.Thread(target=board.serve, args=([listener],))
            thread.start()
            try:
                yield
            finally:
                board.inbox.put(None)
                thread.join()
                pykka.ActorRegistry.stop_all()

    def exchange(self, *frames, replies=1):
        with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
            socket.rcvtimeo, socket.linger = 30_000, 0
            socket.connect(self.places.socket)
            socket.send_multipart(frames)
            return [decode(socket.recv()) for _ in range(replies)]

    def rate(self, id, rating, note=""):
        return self.exchange(encode(id, RateRun(rating=rating, note=note)))[0].message

    def stored_total(self):
        with contextlib.closing(Reader(self.places.journal)) as reader:
            return reader.state("orders").get("total")

    def peer(self):
        def ignore(*_):
            pass

        peer = Peer(self.places.socket, SimpleNamespace(connected=ignore, away=ignore, beat=ignore, heard=ignore))
        peer.start()
        return contextlib.closing(peer)


@pytest.fixture
def hub(tmp_path):
    return Hub(tmp_path)


def test_a_reply_leaves_only_once_its_effect_is_committed(hub):
    with hub.running(), hub.peer() as peer:
        for total in range(1, 50):
            assert peer.ask(RateRun(rating=1), Ok).text == str(total)
            assert hub.stored_total() == total


def test_pipelined_requests_are_handled_once_each_and_in_order(hub):
    with hub.running(), hub.peer() as peer:
        replies = [peer.send(RateRun(rating=1)) for _ in range(3000)]
        assert [int(reply.result().text) for reply in replies] == list(range(1, 3001))


def test_a_duplicate_does_nothing_and_gets_the_first_reply_even_from_a_later_hub(hub):
    with hub.running():
        assert hub.exchange(*[encode("a", RateRun(rating=2))] * 2) == [("a", Ok(text="2"))]
        assert hub.rate("b", 3) == Ok(text="5")
        assert hub.rate("a", 2) == Ok(text="2")
    with hub.running():
        assert hub.rate("a", 2) == Ok(text="2")
        assert hub.rate("c", 1) == Ok(text="6")


def test_a_peer_sends_what_has_no_reply_to_the_next_hub(hub):
    with hub.peer() as peer:
        with hub.running():
            peer.ask(RateRun(rating=1), Ok)
        reply = peer.send(RateRun(rating=2))
        with hub.running():
            assert reply.result(30) == Ok(text="3")


def test_a_closed_peer_fails_whoever_still_waits(hub):
    with hub.peer() as peer:
        reply = peer.send(RateRun(rating=1))
    with pytest.raises(CallboardError, match="closed"):
        reply.result(30)


def test_a_stored_letter_is_delivered_by_the_next_hub_and_by_no_later_one(hub):
    with contextlib.closing(Journal(hub.places.journal)) as journal:
        journal.post("orders", Rate(rating=4, note=""))
        journal.commit()
    for id, total in (("a", "5"), ("b", "6")):
        with hub.running():
            assert hub.rate(id, 1) == Ok(text=total)


def test_a_crashed_actor_starts_again_from_the_journal_without_its_half_done_step(hub):
    hub.crashes_left = 1
    with hub.running():
        hub.rate("a", 1)
        assert hub.rate("b", 10, "crash") == Ok(text="11")
        assert hub.crashed.get(timeout=30) == Crashed(actor="orders", reason="RuntimeError", given_up=False)


def test_a_request_that_keeps_crashing_its_actor_is_a_dead_letter_and_those_behind_it_are_served(hub, caplog):
    hub.crashes_left = 100
    frames = encode("bad", RateRun(rating=10, note="crash")), encode("good", RateRun(rating=1))
    with hub.running():
        replies = dict(hub.exchange(*frames, replies=2))
    assert replies["good"] == Ok(text="1")
    assert "RuntimeError" in replies["bad"].reason
    assert "a secret" not in replies["bad"].reason
    assert hub.crashes_left == 100 - MOST_CRASHES_ON_A_MESSAGE
    assert "dead letter: RateRun keeps crashing orders" in caplog.text


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (b"\xc1", "not msgpack"),
        (encode("a", Rate(rating=1, note="")), "not a request"),
        (encode("a", FireAgent(name="ada")), "has no router"),
        (pack((PROTOCOL + 1, "a", "RateRun", {"rating": 1})), "Install the same version"),
    ],
)
def test_what_cannot_be_delivered_is_refused_and_logged_and_changes_nothing(hub, caplog, frame, cause):
    with hub.running():
        [(_, reply)] = hub.exchange(frame)
        assert isinstance(reply, Refused)
        assert cause in reply.reason
        assert hub.rate("b", 1) == Ok(text="1")
    assert "dead letter" in caplog.text


def test_a_peer_refuses_a_hub_of_another_version(hub):
    with contextlib.closing(Listener()) as listener, hub.peer() as peer:
        listener.bind(hub.places.socket)
        reply = peer.send(RateRun(rating=1))
        route, frame = listener.socket.recv_multipart()
        listener.send(route, [pack((PROTOCOL + 1, decode(frame).id, "Ok", {}))])
        with pytest.raises(CallboardError, match="Install the same version"):
            reply.result(30)
