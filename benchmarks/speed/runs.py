"""From request to landed work, against the critical path of the scripted turns."""

import statistics

from .figures import Row, bounded
from .stage import CALLBOARD, Stage, chain, independent

WIDE_IDEAL = 4.0
CHAIN_IDEAL = 5.0
"""Each task starts during the review of the one before."""


def measure(plan):
    for check, suffix in (("", ""), ("true", ", with an instant check")):
        cold, warm, chained = [], [], []
        wide_gaps, chain_gaps = [], []
        for _ in range(plan.repeats):
            with Stage(check=check) as stage:
                cold.append(stage.run(independent(8), planned=True))
                warm.append(stage.run(independent(8, "again"), planned=True))
                wide_gaps += gaps_in_slots(stage.turns())
            with Stage(check=check) as stage:
                chained.append(stage.run(chain(4)))
                chain_gaps += gaps_in_a_chain(stage.turns())
        wide = f"Plan, 8 reviewed tasks, 4 at once, validate{suffix}"
        yield bounded(f"{wide}: cold", cold, "s", 5.0, _over(cold, WIDE_IDEAL))
        yield bounded(f"{wide}: hub running", warm, "s", 4.4, _over(warm, WIDE_IDEAL))
        most = 7.475  # 1.15 times the same turns in a row
        yield bounded(f"Chain of 4 reviewed tasks, validate{suffix}", chained, "s", most, _over(chained, CHAIN_IDEAL))
        yield bounded(f"End of a turn to start of the next, in the chain{suffix}", chain_gaps, "ms", 50)
        yield bounded(f"End of a turn to start of the next, 4 ending at once{suffix}", wide_gaps, "ms", 50)
    if not plan.quick:
        with Stage(lead=5, work=10, review=5) as stage:
            long = [stage.run(independent(8), planned=True)]
        yield bounded("The first workload, turns ten times as long", long, "s", 41.2, _over(long, 40))
    yield from _lead_turns()


def _over(samples, ideal):
    return f"{statistics.median(samples) / ideal:.3f} times the ideal {ideal:g} s"


def gaps_in_a_chain(turns):
    """Milliseconds from the end of the turn that each turn waited for, which is the last to have ended."""
    return [(turn.began - max(each.ended for each in turns if each.ended < turn.began)) * 1000 for turn in turns[1:]]


def gaps_in_slots(turns, slots=4):
    """Milliseconds from the end of the turn whose slot each turn took."""
    held = [turn for turn in turns if turn.step in ("work", "review")]
    freed = sorted(turn.ended for turn in held)
    return [(turn.began - end) * 1000 for turn, end in zip(held[slots:], freed, strict=False)]


def _lead_turns():
    def count(stage):
        return sum(turn.step not in ("work", "review") for turn in stage.turns())

    counts = []
    with Stage(lead=0, work=0, review=0) as stage:
        for tasks in (1, 8, 20):
            stage.run(independent(tasks, f"of{tasks}-"), planned=True)
            counts.append(count(stage))
        stage.order([])
        stage.call(CALLBOARD, "run", "--solo", "Add a Dockerfile and a Kubernetes deployment")
        solo = count(stage)
    yield Row("Lead turns at 1, 8 and 20 tasks", ", ".join(map(str, counts)), "", "2", set(counts) == {2})
    yield Row("Lead turns in a solo run that the router is sure of", str(solo), "", "0", solo == 0)
