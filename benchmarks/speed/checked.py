"""Beside Bernstein, with a check as long as a turn. Only Callboard also has each task reviewed."""

from .figures import versus
from .lone import CHECK_SECONDS, CHECKS, PACE, WORKLOADS, team
from .orchestrators import start_bernstein, to_landing


def measure(plan):
    if "Bernstein" not in plan.peers:
        return
    for kind in CHECKS[: 1 if plan.quick else None]:
        for workload in WORKLOADS[: 1 if plan.quick else None]:
            ours, _ = team(workload, kind)
            theirs, checks = _bernstein(workload, kind)
            name = f"{workload.name}, with a check that {kind} (Bernstein ran it {checks} times)"
            yield versus(name, [ours], [theirs] if theirs else [], "s", "Bernstein")


def _bernstein(workload, kind):
    counts = []

    def start(stage, tasks):
        return start_bernstein(stage, tasks, stage.use_check(kind, CHECK_SECONDS), workload.parallel or 2)

    def count(stage):
        counts.append(stage.checks())

    seconds = to_landing(start, workload.tasks, PACE["work"], afterwards=count)
    return seconds, sum(counts)
