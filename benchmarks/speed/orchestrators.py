"""Beside Bernstein: from a plan file to landed work, start-up, memory, and CPU while agents think."""

import json
import time
from pathlib import Path

from .figures import bounded, spread, versus
from .peers import programs
from .stage import CALLBOARD, Stage, chain, cpu_percent, independent, megabytes, timed, until

BERNSTEIN = programs("Bernstein") / "bernstein"
# Its tick stays at 3 s. With a shorter one it spends its retries on its own spawn limit, and fails.
SETTINGS = {
    "goal": "Write the files",
    "cli": "generic",
    "model": "stub",
    "internal_llm_provider": "none",
}


def start_callboard(stage, tasks):
    return stage.start(*stage.order(tasks))


def start_bernstein(stage, tasks, check=None, at_once=4):
    def step(task):
        return {
            "title": task["task"],
            "description": task["task"],
            "role": "backend",
            "files": [f"{task['id']}.txt"],
            "completion_signals": [{"type": "test_passes", "command": check}] if check else [],
        }

    (stage.repo / "bernstein.yaml").write_text(json.dumps(SETTINGS | {"max_agents": at_once}))
    stage.call("git", "add", "-A")
    stage.call("git", "commit", "-q", "-m", "Settings for Bernstein")
    if any("needs" in task for task in tasks):
        stages = [{"name": task["id"], "depends_on": task.get("needs", []), "steps": [step(task)]} for task in tasks]
    else:
        stages = [{"name": "all", "steps": [step(task) for task in tasks]}]
    (stage.folder / "plan.yaml").write_text(json.dumps({"name": "bench", "stages": stages}))
    command = (
        BERNSTEIN,
        "run",
        stage.folder / "plan.yaml",
        "--cli",
        "generic",
        "--model",
        "stub",
        "--auto-approve",
        "--wait",
        "600",
    )
    return stage.start(*command, BERNSTEIN_ALLOW_MERGE_TO_DEFAULT_BRANCH="1")


def stage_for_both(work):
    stage = Stage(lead=0, work=work, gates=())
    (stage.folder / "home/pace").write_text(f"WORK_SECONDS={work}\n")
    for name in ("generic", "generic-cli"):  # it looks for the first, and runs the second
        (stage.folder / "bin" / name).symlink_to(Path(__file__).with_name("rivals") / "generic-cli")
    (stage.repo / ".gitignore").write_text(".sdd/\n")
    (stage.repo / ".sdd/runtime").mkdir(parents=True)
    (stage.repo / ".sdd/runtime/run_config.json").write_text('{"merge_strategy": "direct"}')
    stage.call("git", "add", "-A")
    stage.call("git", "commit", "-q", "-m", "Ignore Bernstein's state")
    return stage


def to_landing(start, tasks, work=1, meanwhile=lambda stage: None, afterwards=lambda stage: None):
    """Seconds from the command's start until the branch has every file."""
    with stage_for_both(work) as stage:
        command = start(stage, tasks)
        began = time.perf_counter()
        meanwhile(stage)
        # The files cost less to watch than the branch, and are there no later.
        files = [stage.repo / f"{task['id']}.txt" for task in tasks]
        until(lambda: command.poll() is not None or all(map(Path.exists, files)), 200, every=0.01)
        if not all(map(Path.exists, files)):
            if command.args[0] == BERNSTEIN:
                print("Bernstein gave up a run, which is left out of its figures.")
                return None
            raise RuntimeError(f"{command.args} failed:\n{(stage.folder / 'output').read_text()[-3000:]}")
        until(lambda: stage.landed(tasks))
        seconds = time.perf_counter() - began
        afterwards(stage)
        return seconds


def long_turns(start):
    """Seconds to landing, and the memory and CPU of the orchestrator's own processes while agents think."""
    found = []

    def weigh(stage):
        until(lambda: stage.begun("work"))
        time.sleep(3)
        own = stage.orchestrators()
        found.extend((megabytes(own), cpu_percent(own, 6)))

    return to_landing(start, independent(8), 10, weigh), *found


def measure(plan):
    beside = "Bernstein" in plan.peers
    workloads = {"1 task": independent(1), "8 tasks, 4 at once": independent(8), "chain of 4": chain(4)}
    for name, tasks in list(workloads.items())[: 1 if plan.quick else None]:
        ours = [to_landing(start_callboard, tasks) for _ in range(plan.repeats)]
        theirs = [to_landing(start_bernstein, tasks) for _ in range(min(plan.repeats, 2) if beside else 0)]
        theirs = [seconds for seconds in theirs if seconds]
        label = f"Plan to landing, {name}"
        yield versus(f"From a plan file, no review: {name}", ours, theirs, "s", "Bernstein", times=5, label=label)
    yield from _start_up(plan, beside)
    if plan.quick:
        return
    seconds, memory, cpu = ([value] for value in long_turns(start_callboard))
    theirs = [[value] if value else [] for value in long_turns(start_bernstein)] if beside else [[], [], []]
    yield versus(
        "8 tasks, 4 at once, turns of 10 s", seconds, theirs[0], "s", "Bernstein", label="The 8 with 10 s turns"
    )
    compared = versus("", memory, theirs[1], "MB", "Bernstein", label="Memory")
    yield bounded("Memory of command, hub and node", memory, "MB", 200, compared.beside, compared.bar)
    compared = versus("", cpu, theirs[2], "%", "Bernstein")
    yield bounded("CPU while 4 agents think, of one core", cpu, "%", 0.5, compared.beside)
    with Stage(lead=0, work=0) as stage, stage.client() as client:
        stage.run(independent(1))
        client.resume().wait()
        time.sleep(1)
        idle = [cpu_percent(stage.orchestrators(), 6)]
    yield bounded("CPU of an idle hub and node, of one core", idle, "%", 0.5)


def _start_up(plan, beside):
    def times(stage, *command):
        return [timed(lambda: stage.call(*command)) for _ in range(3 * plan.repeats + 1)][1:]

    with stage_for_both(0) as stage:
        stage.run(independent(8))
        theirs = f"Bernstein's `--help` {spread(times(stage, BERNSTEIN, '--help'), 's')}" if beside else ""
        yield bounded("`--help`", times(stage, CALLBOARD, "--help"), "s", 0.15, theirs)
        yield bounded("`status`", times(stage, CALLBOARD, "status"), "s", 0.4)
