"""With a check as long as a turn: the team beside one agent that does the tasks in a row, and reviews nothing."""

import statistics
import subprocess
from typing import NamedTuple

from .figures import cells, heading, number, spread
from .stage import AGENT, Stage, chain, independent, timed

PACE = {"lead": 2, "work": 4, "review": 2}
CHECK_SECONDS = 4
CHECKS = ("sleeps", "computes")


class Workload(NamedTuple):
    name: str
    tasks: list
    parallel: int | None
    times: float
    """The target: how many times as fast as one agent."""
    most_checks: int | None = None


WORKLOADS = (
    Workload("8 tasks, 4 at once", independent(8), 4, 2, most_checks=6),
    Workload("6 tasks, 2 at once", independent(6), None, 1.25),
    Workload("Chain of 4", chain(4), None, 0.75),
)


def measure(plan):
    yield heading("Workload", "Check", "Reviews", "Callboard", "Checks", "One agent", "Times as fast", "Target")
    for kind in CHECKS[: 1 if plan.quick else None]:
        for workload in WORKLOADS[: 1 if plan.quick else None]:
            alone = one_agent(workload.tasks, kind)
            for failing in (False, True):
                targeted = kind == "sleeps" and not failing
                runs = [team(workload, kind, failing) for _ in range(plan.repeats if targeted else 1)]
                seconds = [each for each, _ in runs]
                checks = max(count for _, count in runs)
                ratio = alone / statistics.median(seconds)
                yield cells(
                    workload.name,
                    kind,
                    "1 in 4 fails" if failing else "all pass",
                    spread(seconds, "s"),
                    str(checks),
                    f"{number(alone)} s",
                    f"**{ratio:.2f}**",
                    _target(workload, ratio, checks) if targeted else "",
                )


def _target(workload, ratio, checks):
    met = ratio >= workload.times and checks <= (workload.most_checks or checks)
    most = f", ≤ {workload.most_checks} checks" if workload.most_checks else ""
    return f"≥ {workload.times:g}{most}: {'met' if met else '**missed**'}"


def team(workload, kind, failing=False):
    """Seconds, and how often the check ran. With `failing`, every fourth task fails its first review."""
    with Stage(**PACE) as stage:
        stage.use_check(kind, CHECK_SECONDS)
        stage.env["FAILING"] = " ".join(task["id"] for task in workload.tasks[1::4]) if failing else ""
        return stage.run(workload.tasks, parallel=workload.parallel), stage.checks()


def one_agent(tasks, kind):
    """The same scripted agent takes each task in the user's checkout. Then the check runs once."""
    with Stage(**PACE) as stage:
        check = stage.use_check(kind, CHECK_SECONDS)

        def work():
            for task in tasks:
                env = stage.env | {"CALLBOARD_STEP": "work", "CALLBOARD_TASK": task["id"]}
                subprocess.run([AGENT], cwd=stage.repo, env=env, input=b"", capture_output=True, check=True)
            stage.call("sh", "-c", check)
            stage.call("git", "add", "-A")
            stage.call("git", "commit", "-q", "-m", "Write the files")

        return timed(work)
