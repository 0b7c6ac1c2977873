"""The bus and the journal, beside actor runtimes and durable workflow engines."""

import os
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from .figures import Row, number, spread, versus
from .peers import programs
from .stage import Stage, timed

RIVALS = Path(__file__).with_name("rivals")


def rates(python, name, plan):
    found = defaultdict(list)
    with Stage(files=0) as stage:
        sizes = ("1000", "1") if plan.quick else ("4000", "5")
        for line in stage.call(python, RIVALS / f"with_{name.lower()}.py", *sizes).splitlines():
            if line.startswith("rate "):
                found[line.split()[1]].append(float(line.split()[2]))
    return found


def measure(plan):
    ours = rates(sys.executable, "Callboard", plan)
    for key, what, label, times, peers in (
        ("pipelined", "Journalled round trips, 300 bytes, 1,000 in flight", "Round trips", 5, ("Ray", "AutoGen")),
        ("steps", "One durable step after another", "Durable steps", 2, ("LangGraph", "DBOS")),
    ):
        for peer in peers:
            theirs = rates(programs(peer) / "python", peer, plan)[key] if peer in plan.peers else []
            yield versus(what, ours[key], theirs, "/s", peer, times=times, label=label, higher_wins=True)
    disk = f"this disk does {number(statistics.median(_syncs()))} synced writes /s"
    yield Row("Journalled round trips, one at a time", spread(ours["one-at-a-time"], "/s"), disk)


def _syncs():
    with Stage(files=0) as stage, (stage.folder / "synced").open("wb", buffering=0) as file:

        def write():
            os.pwrite(file.fileno(), os.urandom(4096), 0)
            os.fdatasync(file.fileno())

        return [1 / timed(write) for _ in range(500)]
