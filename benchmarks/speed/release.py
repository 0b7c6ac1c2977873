"""Runs with no check, in turn with the same runs of release 0.1."""

import statistics

from .figures import Row, spread
from .peers import EARLIER, LATEST, programs
from .stage import Stage, chain, independent

WORKLOADS = {
    "Plan, 8 reviewed tasks, 4 at once, validate": ({}, independent(8), True),
    "Chain of 4 reviewed tasks, validate": ({}, chain(4), False),
    "From a plan file, no review: 1 task": ({"lead": 0, "gates": ()}, independent(1), False),
    "From a plan file, no review: 8 tasks, 4 at once": ({"lead": 0, "gates": ()}, independent(8), False),
    "From a plan file, no review: chain of 4": ({"lead": 0, "gates": ()}, chain(4), False),
}


def measure(plan):
    if not {EARLIER, LATEST} <= plan.peers:
        return
    for name, (settings, tasks, planned) in WORKLOADS.items():
        now = []
        then = []
        for _ in range(2 * plan.repeats - 1):
            for release, samples in ((LATEST, now), (EARLIER, then)):
                with Stage(program=str(programs(release) / "callboard"), **settings) as stage:
                    samples.append(stage.run(tasks, planned=planned))
        ratio = statistics.median(now) / statistics.median(then)
        beside = f"release 0.1 {spread(then, 's')}: {ratio:.2f} times as long"
        yield Row(name, spread(now, "s"), beside, "≤ 1 times", round(ratio, 2) <= 1)
