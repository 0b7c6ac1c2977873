"""A small actor in Callboard's own switchboard and journal, in a second process, reached through its own peer."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

from timing import COUNT, PAYLOAD, pipeline, report

from callboard.actors.hub.base import Deciding
from callboard.actors.hub.switchboard import Switchboard
from callboard.bus.jobs import FromNode
from callboard.bus.journal import Journal
from callboard.bus.listener import Listener
from callboard.bus.model import Message
from callboard.bus.peer import Peer
from callboard.bus.requests import Ok, Request
from callboard.places import Places
from callboard.rules.state import REPLY, State, node_address


class Echo(Request):
    address = "counter"
    text: str


class Walk(FromNode):
    """Its sender is a node, so that the last step has somewhere to report to."""

    address = "counter"
    steps: int


class Step(Message):
    left: int
    text: str


@dataclass
class Counter(State):
    handled: int = 0
    text: str = ""


def rule(counter, message):
    counter.handled += 1
    match message:
        case Echo():
            counter.send(REPLY, Ok(text=message.text))
        case Step(left=0):
            counter.send(node_address("bench"), Ok())
        case Step():
            counter.text = message.text
            counter.send(counter.address, Step(left=message.left - 1, text=message.text))
        case Walk():
            counter.send(counter.address, Step(left=message.steps - 1, text=PAYLOAD))


class CounterActor(Deciding[Counter]):
    kind, rule = Counter, rule


class Caller:
    def __init__(self):
        self.news = SimpleQueue()
        self.heard = self.news.put
        self.connected = self.away = self.beat = lambda *_: None


def pipelined(count):
    pipeline(count, lambda: peer.send(Echo(text=PAYLOAD)), lambda sent: [reply.result().text for reply in sent])


def one_at_a_time(count):
    for _ in range(count):
        assert peer.ask(Echo(text=PAYLOAD), Ok).text == PAYLOAD


def steps(count):
    peer.send(Walk(node="bench", steps=count))
    caller.news.get()


places = Places(Path(os.environ["CALLBOARD_HOME"]), Path.cwd())
places.make()
if "--serve" in sys.argv:
    listener = Listener()
    listener.bind(places.socket)
    Switchboard(places, Journal(places.journal), {"counter": CounterActor}).serve([listener])
hub = subprocess.Popen([sys.executable, *sys.argv, "--serve"])
caller = Caller()
peer = Peer(places.socket, caller)
peer.start()
report("pipelined", pipelined, COUNT * 5)
report("one-at-a-time", one_at_a_time)
report("steps", steps)
hub.kill()
