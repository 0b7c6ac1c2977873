"""Small inputs beside large ones: files, tasks, output, stored events and nodes."""

import itertools
import statistics

import psutil

from callboard.bus.events import LogAppend
from callboard.bus.journal import Journal

from .commands import time_commands
from .figures import Row, cells, heading, number, spread
from .stage import CALLBOARD, Stage, cpu_seconds, independent, peak_megabytes, timed, until

FLAT = 1.25
"""A cost counts as flat if it grows by no more than this while its input grows tenfold or more."""
INSTANT = {"lead": 0, "work": 0, "review": 0}


def flat(measure, small, large, unit, beside):
    """`beside` names the small input."""
    growth = statistics.median(large) / statistics.median(small)
    beside = f"{spread(small, unit)} {beside}: {growth:.2f} times"
    return Row(measure, spread(large, unit), beside, f"≤ {FLAT} times", growth <= FLAT)


def memory(stage):
    return f"{number(sum(map(peak_megabytes, stage.orchestrators())))} MB"


def measure(plan):
    shrink = 10 if plan.quick else 1
    files, tasks = 50_000 // shrink, 1000 // shrink
    runs, commands = [], []
    for count in (100, files):
        with Stage(files=count, **INSTANT) as stage:
            first, later = (stage.run(independent(1, prefix)) for prefix in ("first", "later"))
            runs.append(f"first {number(first)} s, then {number(later)} s; {memory(stage)}")
            commands.append(time_commands(stage))
    yield Row(f"One reviewed task, {files:,} files", runs[1], f"100 files: {runs[0]}")
    with Stage(**INSTANT) as stage:
        few, before = stage.run(independent(tasks // 10, "few")) / (tasks // 10), memory(stage)
    with Stage(**INSTANT) as stage:
        many = stage.run(independent(tasks)) / tasks
        yield flat(f"Time per reviewed task, {tasks:,} tasks", [few * 1000], [many * 1000], "ms", f"at {tasks // 10}")
        yield Row(f"Peak memory of hub and node, {tasks:,} tasks", memory(stage), f"{before} at {tasks // 10}")
        commands.append(time_commands(stage))
    yield from _output(100 // shrink)
    yield from _stored_events(1_000_000 // shrink, plan.repeats)
    yield from _cluster(4 if plan.quick else 20)
    yield heading("Seconds, with the hub running", "100 files, 1 task", f"{files:,} files", f"{tasks:,} tasks")
    for name in commands[0]:
        yield cells(name, *(number(seconds[name]) for seconds in commands))


def _output(megabytes):
    found = []
    for size in (megabytes // 10, megabytes):
        with Stage(**INSTANT) as stage:
            stage.env["OUTPUT_BYTES"] = str(size * 1_000_000)
            seconds, peak = stage.run(independent(1)), memory(stage)
            logs = timed(lambda: stage.call("sh", "-c", '"$0" logs backend-dev >/dev/null', CALLBOARD))
            found.append(f"run {number(seconds)} s, `logs` {number(logs)} s; {peak}")
    yield Row(f"A turn that prints {megabytes} MB", found[1], f"{megabytes // 10} MB: {found[0]}")


def _stored_events(count, repeats):
    def times():
        def cold(name):
            stage.end_processes()
            return timed(lambda: stage.call(CALLBOARD, name))

        return {name: [cold(name) for _ in range(2 * repeats + 1)] for name in ("status", "resume")}

    with Stage(**INSTANT) as stage, stage.client() as client:
        stage.run(independent(1))
        none = times()
        stage.end_processes()
        journal, event = Journal(stage.places.journal), LogAppend(run=client.status().run, text="a line of output\n")
        for _ in range(count):
            journal.publish(event)
        journal.commit()
        journal.close()
        for name, seconds in times().items():
            yield flat(f"`{name}`, cold, {count:,} more events in its run", none[name], seconds, "s", "without")
        pruning = timed(lambda: stage.call(CALLBOARD, "history", "--prune", "0"))
        if client.history():
            raise RuntimeError("the run was not pruned")
        yield Row("`history --prune` of that run", f"{number(pruning)} s")


def _cluster(nodes):
    few, many = (_on_nodes(count, nodes * 0.6) for count in (2, nodes))
    agents = f"{nodes * 10} agents on {nodes} nodes"
    yield Row(f"Turns at once, {agents}", str(many[0]), "", str(nodes * 10), many[0] == nodes * 10)
    for place, whose in ((1, "Hub's"), (2, "Nodes'")):
        yield flat(f"{whose} CPU per task, {agents}", [few[place]], [many[place]], "ms", "at 20 on 2")


def _on_nodes(count, seconds):
    """The most turns at once, and the milliseconds of CPU that the hub and the nodes spend on each task, git's too."""

    def spent(processes):
        children = (process.cpu_times() for process in processes)
        return cpu_seconds(processes) + sum(times.children_user + times.children_system for times in children)

    with Stage(lead=0, work=seconds, gates=()) as stage, stage.client() as client:
        hub = [psutil.Process(stage.start(CALLBOARD, "hub", "--listen", "tcp://127.0.0.1:0", "--no-local-node").pid)]
        until(lambda: "tcp://" in (stage.folder / "output").read_text())
        invite = stage.folder / "node.invite"
        stage.call(CALLBOARD, "invite", "node", "--out", invite)
        command = (CALLBOARD, "node", "--invite", invite, "--slots", "10")
        homes = (str(stage.folder / f"node{place}") for place in range(count))
        nodes = [psutil.Process(stage.start(*command, CALLBOARD_HOME=home).pid) for home in homes]
        until(lambda: len(client.team().nodes) == count, every=0.2)
        before = spent(hub), spent(nodes)
        stage.run(independent(count * 10), parallel=count * 10)
        costs = [(spent(each) - then) * 100 / count for each, then in zip((hub, nodes), before, strict=True)]
        turns = [turn for turn in stage.turns() if turn.step == "work"]
        edges = sorted(edge for turn in turns for edge in ((turn.began, 1), (turn.ended, -1)))
        return max(itertools.accumulate(step for _, step in edges)), *costs
