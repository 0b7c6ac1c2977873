"""Sends generated and mutated frames to a hub that it starts in a scratch repository, whose agents are scripted."""

import argparse
import random
import sys
import tempfile
import time
import types
import typing
from collections import Counter
from pathlib import Path

import zmq
from pydantic import BaseModel

from callboard.bus import events, jobs, messages, views  # noqa: F401 - importing a message registers its kind
from callboard.bus.codec import PROTOCOL, RELEASE, BadFrame, decode, encode, pack, unpack
from callboard.bus.model import Message
from callboard.bus.requests import Order, ReadEvents, Request, ShowTeam, Undo
from callboard.config import MAX_MESSAGE_BYTES

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.project import Project, alive, task

BATCH = 200
HANG_SECONDS = 30
MOST_LOG_BYTES = 100_000
WORDS = ["", " ", "a", "ada", "frontend-dev", "dev-lead", "local", "../x", "--force", "*", "a/b", "\0", "\n", "é"]
WORDS += ["\x1b[2J", "\udcff", "%s{0}", "'; --", "x" * 5000, "task:*", "@devops: x", '[{"agent":"devops","task":"x"}]']
NUMBERS = [0, 1, -1, 2, 5, 2**31, 2**63 - 1, -(2**63), 2**64 - 1]
AMOUNTS = [0.0, 0.5, -1.0, 1e308, float("inf"), float("nan")]
JUNK = [None, True, -1, 1.5, "x", b"\xff", [], {}, [[[]]], {"a": {"b": None}}, {1: 2}]


class Frames:
    def __init__(self, seed, names, env):
        self.chance, self.names, self.env = random.Random(seed), names, env
        self.kinds = sorted(Message.kinds.items())
        # A hub refuses all but requests at the door, and an order may cost a whole run.
        self.weights = [
            0.5 if issubclass(kind, Order | Undo) else 10 if issubclass(kind, Request) else 1 for _, kind in self.kinds
        ]

    def value(self, kind):
        chance, origin, parts = self.chance, typing.get_origin(kind), typing.get_args(kind)
        if chance.random() < 0.02:
            return chance.choice(JUNK)
        if origin is typing.Literal:
            return chance.choice(parts)
        if origin in (typing.Union, types.UnionType, typing.Annotated):
            return self.value(parts[0] if origin is typing.Annotated else chance.choice(parts))
        if origin is tuple:
            return [self.value(part) for part in (parts[:1] * chance.randrange(3) if ... in parts else parts)]
        if origin is dict:
            return {chance.choice(WORDS): self.value(parts[1]) for _ in range(chance.randrange(3))}
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            given = {name: f for name, f in kind.model_fields.items() if f.is_required() or chance.random() < 0.5}
            fields = {name: self.value(field.annotation) for name, field in given.items()}
            if isinstance(fields.get("env"), dict):
                fields["env"] |= self.env
            return fields
        words = chance.choice((WORDS, self.names))
        return chance.choice({str: words, int: NUMBERS, float: AMOUNTS, bool: [True, False]}.get(kind, [None, b"x"]))

    def frame(self, id):
        chance = self.chance
        if chance.random() < 0.1:
            return chance.choice((chance.randbytes(chance.randrange(60)), b"\x91" * 5000, b"\xdd\x7f\xff\xff\xff"))
        ((tag, kind),) = chance.choices(self.kinds, self.weights)
        parts = [PROTOCOL, id, tag, self.value(kind)]
        if chance.random() < 0.05:
            parts[chance.randrange(4)] = chance.choice(JUNK)
        data = bytearray(pack(parts))
        for _ in range(chance.choice((0, 0, 0, 1, 3))):
            start = chance.randrange(len(data) + 1)
            data[start : start + chance.choice((0, 1, 1, 9))] = chance.randbytes(chance.randrange(3))
        return bytes(data)


def exchange(socket, frames, tally, nodes):
    """Sends the frames, and waits for each reply that is due. Returns the kinds of those that never came."""
    due = {}
    for data in frames:
        socket.send(data)
        try:
            id, message = decode(data)
        except BadFrame:
            tally["malformed"] += 1
            continue
        tally["requests" if isinstance(message, Request) else "other messages"] += 1
        if isinstance(message, jobs.Heartbeat) and message.node != jobs.LOCAL_NODE:
            nodes.add(message.node)
        if id and not (isinstance(message, ReadEvents) and message.wait):
            due[id] = type(message).__name__
    while due and socket.poll(HANG_SECONDS * 1000):
        for data in socket.recv_multipart():
            due.pop(unpack(data)[1], None)
    return sorted(set(due.values()))


def fuzz(project, count, seed):
    """Returns what went wrong."""
    client = project.client()  # it keeps the hub up
    client.hire("ada", "devops")
    run = project.run_plan([task("held")], "--no-merge").exits(0).rows[-1]["run"]
    hub = project.hub()
    ours = [hub, *hub.children()]
    frames, tally, nodes = Frames(seed, [run, f"{run}-1", "", "ada", "held", "devops"], project.env), Counter(), set()
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger = 0
        socket.routing_id = project.places.socket_key()
        socket.connect(project.places.socket)
        for start in range(0, count, BATCH):
            batch = [frames.frame(f"fuzz.{number}") for number in range(start, min(start + BATCH, count))]
            if hung := exchange(socket, batch, tally, nodes):
                return [f"no reply to {hung} after frame {start}"]
        # Nodes that the frames made up would be given work until they were missed, which takes 20 s.
        leaving = [jobs.Heartbeat(node=node, boot="last", leases=(), leaving=True, release=RELEASE) for node in nodes]
        last = [encode(f"last.{number}", message) for number, message in enumerate((*leaving, ShowTeam()))]
        exchange(socket, last, Counter(), set())
        with context.socket(zmq.DEALER) as oversized:
            oversized.connect(project.places.socket)
            oversized.send(bytes(MAX_MESSAGE_BYTES + 1))
    print(f"{count:,} frames: {', '.join(f'{number:,} {what}' for what, number in tally.most_common())}")
    outcome = project.run_plan([task("after")])
    log, restarts = project.places.hub_log.read_text(errors="replace"), client.subscribe(after=0, wait=False)
    print(f"Log: {len(log):,} bytes. Hub: {hub.memory_info().rss / 1e6:.0f} MB. Runs: {len(client.history(10**6))}.")
    problems = {
        "a process died": not all(alive(process.pid) for process in ours),
        "an actor crashed": "Traceback" in log or any(event.type == "actor:restarted" for event in restarts),
        "the log grew": len(log) > MOST_LOG_BYTES,
        f"a run no longer works: {outcome.err}": outcome.code or "after.txt" not in project.landed(),
    }
    return [problem for problem, found in problems.items() if found]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    given, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="fuzz-", ignore_cleanup_errors=True) as stage:
        project = Project(Path(stage))
        try:
            if problems := fuzz(project, given.frames, given.seed):
                print(project.places.hub_log.read_text(errors="replace")[-10 * MOST_LOG_BYTES :], file=sys.stderr)
        finally:
            project.close()
    print(f"{'; '.join(problems) or 'No crash and no hang, and a run then landed'}. {time.monotonic() - started:.0f} s")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
