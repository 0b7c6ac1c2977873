"""Kills a run's own processes at seeded moments, and looks for anything lost, repeated, unjudged or left running.

The agents are scripted. Linux only: each worker adopts its orphans, so it sees, and kills, only what it started.
"""

import argparse
import contextlib
import ctypes
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.project import AGENT, Project, alive, local_node, plans, task, until

PR_SET_CHILD_SUBREAPER = 36
VICTIMS = ("command", "hub", "node", "agent", "git", "any", "all", "all")
"""`any` is one process drawn from all of them, checks and guards included."""
HUB = "callboard.actors.hub.boot"
AT_EXIT = "node-at-exit"
EVENTS = 190
"""Somewhat more than an undisturbed run prints. A moment that never comes is drawn again."""
WINDOW_SECONDS = 0.05
"""A turn that was about to exit this shortly before the kill, or after it, may not have been recorded."""
BULK = [f"bulk/{number}" for number in range(100)]
"""Enough files that a kill can find the user's checkout half updated."""
RESOLVED = "one\na and b\nthree\n"
TURNS = {"plan": 1, "work": 4, "resolve": 1, "fix": 1, "review": 6, "validate": 1}
"""Of an undisturbed run: a and b conflict, and c fails its first review."""
CARRIED = "The work that you built on has changed"
"""A task that has started ahead of such work takes one more turn. Whether it does depends on the timing."""


@dataclass
class Finding:
    seed: str
    victim: str
    landing: bool = False
    """The user's branch was being moved."""
    healed: bool = False
    """It ended with no `resume`."""
    faults: list[str] = field(default_factory=list)
    in_window: list[float] = field(default_factory=list)
    """For each turn that was repeated within the window, the seconds from its last word to the kill."""


def prepare(project):
    stage = project.stage
    project.configure(check=f"! grep -s BROKEN *.txt && cat *.txt | cksum >> {stage}/checked")
    # Each try of a turn leaves a file of its own, so a later try cannot make good the loss of an earlier one.
    mark = f"touch try-$$ && echo try-$$ >> {stage}/written"
    passes = f"cat $CALLBOARD_TASK.txt >> {stage}/passed; echo VERDICT: PASS"
    fails = f"touch {stage}/failed; printf 'VERDICT: FAIL\\n1. A draft.'"
    review = f"if grep -q draft $CALLBOARD_TASK.txt; then {fails}; else {passes}; fi"

    def writes(files):
        return {"write": files, "sh": mark, "sleep": 0.05}

    project.script(
        {
            "plan": plans(task("a"), task("b"), task("c", needs=["a"]), task("d", needs=["b", "c"])),
            **{f"work:{id}": writes({f"{id}.txt": f"{id}\n", "notes.txt": f"one\n{id}\nthree\n"}) for id in "ab"},
            "work:c": writes({"c.txt": "draft\n"}),
            "work:d": writes({"d.txt": "d\n", **dict.fromkeys(BULK, "bulk\n" * 1000)}),
            "resolve": writes({"notes.txt": RESOLVED}),
            "fix:c": writes({}) | {"sh": f"{mark}; if [ -e {stage}/failed ]; then echo c > c.txt; fi"},
            "fix:d": writes({}),
            "review": {"sh": review, "say": ""},
        }
    )
    project.write({"staged.md": "staged\n", ".env": "mine\n", "untracked.md": "untracked\n"})
    project.git("add", "staged.md")
    project.write({"staged.md": "edited\n"})


def users_work(project):
    files = [project.text(name) for name in ("staged.md", ".env", "untracked.md")]
    return files, project.git("status", "--porcelain"), project.git("show", ":staged.md")


def descendants():
    return [process for process in psutil.Process().children(recursive=True) if alive(process.pid)]


def kind_of(process, command):
    with contextlib.suppress(psutil.Error):
        words = process.cmdline()
        if process.pid == command.process.pid:
            return "command"
        if process.name() == "git":
            return "git"
        parent = process.parent()
        if HUB in parent.cmdline() and HUB not in parent.parent().cmdline() and process == local_node(parent):
            return "node"
        kind = next((kind for word, kind in {HUB: "hub", str(AGENT): "agent"}.items() if word in words), None)
        # Between fork and exec, a child still looks like its parent.
        return kind if parent.cmdline() != words else None
    return None


def kill(processes):
    killed = False
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            living = alive(process.pid)
            process.kill()
            killed |= living
    return killed


def kill_all():
    while kill(descendants()):
        time.sleep(0.002)


def strike(project, command, finding, chance, at_landing):
    """Returns the time of the kill, or None if the run ended first."""
    events, folder = chance.randrange(-5, EVENTS), project.places.folder

    def landing():
        return any(folder.glob("scratch/landings/*/*/landing-*/began"))

    while command.process.poll() is None and not (landing() if at_landing else command.out.count("\n") >= events):
        time.sleep(0.001 if at_landing and project.turns("validate") else 0.005)
    time.sleep(chance.uniform(0, 0.02 if at_landing else 0.05 if events > 0 else 1))
    while command.process.poll() is None:
        found = descendants()
        if finding.victim not in ("any", "all"):
            found = [process for process in found if kind_of(process, command) == finding.victim]
        finding.landing, now = landing(), time.time()
        if found and kill(found if finding.victim == "all" else [chance.choice(found)]):
            if finding.victim == "all":
                kill_all()
            return now
    return None


def strike_at_exit(project, command, finding, chance):
    """Aims at the window itself: the node is killed within 10 ms of an agent's last word."""
    number = chance.randrange(sum(TURNS.values()))
    until(lambda: len(project.turns()) > number)
    nodes = [process for process in descendants() if kind_of(process, command) == "node"]
    with (project.stage / "turns.jsonl").open() as log:
        log.seek(0, os.SEEK_END)
        while '"ended"' not in log.read():
            if command.process.poll() is not None:
                return None
            time.sleep(0.0002)
    time.sleep(chance.uniform(0, 0.01))
    now = time.time()
    return now if kill(nodes) else None


def finish(project, command, finding):
    outcome = command.wait()
    finding.healed = outcome.code == 0
    if outcome.code and finding.victim not in ("command", "all") and outcome.code != -9:
        finding.faults.append(f"unhealed: exit {outcome.code}: {outcome.err.strip()}")
    if outcome.code:
        outcome = project.call("resume", "--yes", "--json")
        if outcome.code == 2 and "no run" in outcome.err and not project.turns():
            outcome = project.call("run", "Write the files", "--yes", "--json")
    if outcome.code or outcome.rows[-1]["outcome"] != "landed":
        finding.faults.append(f"unfinished: exit {outcome.code}: {outcome.err.strip()}")


def examine(project, base, mine, finding, killed_at):
    stage, fault = project.stage, finding.faults.append
    wanted = {"notes.txt": RESOLVED, **{f"{id}.txt": f"{id}\n" for id in "abcd"}}
    if lost := {*wanted, *BULK, *(stage / "written").read_text().split()} - project.landed():
        return fault(f"lost: {sorted(lost)[:5]}")
    if any(project.text(name) != text for name, text in wanted.items()) or users_work(project) != mine:
        fault("lost: the checkout is not the work plus the user's own changes")
    landed = project.git("log", "--format=%(trailers:key=Callboard-Task,valueonly)", f"{base}..main").split()
    if sorted(landed) != list("abcd"):
        fault(f"twice: {landed}")
    tree = subprocess.run("cat *.txt | cksum", shell=True, cwd=project.repo, capture_output=True, text=True).stdout
    finished = [turn for turn in project.turns() if turn["end"]]
    last_steps = {turn["task"]: turn["step"] for turn in finished if turn["task"]}
    reviewed = set((stage / "passed").read_text().split()) == set("abcd") and set(last_steps.values()) == {"review"}
    if not reviewed or tree not in (stage / "checked").read_text():
        fault("unjudged: what landed is not what was checked and reviewed")
    for index, turn in enumerate(finished):
        later = next((each for each in finished[index + 1 :] if each["task"] == turn["task"]), None)
        if later and later["step"] == turn["step"]:
            if killed_at - turn["end"] < WINDOW_SECONDS and turn["time"] < killed_at + 1:
                finding.in_window.append(killed_at - turn["end"])
            else:
                fault(f"repeated: {turn['step']} {turn['task']}, which ended {killed_at - turn['end']:.3f} s before")
    steps = Counter(turn["step"] for turn in finished)
    due = Counter(TURNS) + Counter(fix=len({turn["task"] for turn in finished if CARRIED in turn["prompt"]}))
    if not steps >= due or steps.total() != due.total() + len(finding.in_window):
        fault(f"repeated: the turns were {dict(steps)}")
    if "Traceback" in project.places.hub_log.read_text():
        fault("crashed: the hub's log has a traceback")
    return None


def trial(seed, victim, at_landing):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    chance = random.Random(seed)
    while True:
        project, finding = Project(Path(tempfile.mkdtemp(prefix="chaos-"))), Finding(seed, victim)
        prepare(project)
        base, mine = project.head(), users_work(project)
        command = project.start("run", "Write the files", "--yes", "--json")
        try:
            aim = strike_at_exit if victim == AT_EXIT else partial(strike, at_landing=at_landing)
            if killed_at := aim(project, command, finding, chance):
                finish(project, command, finding)
                examine(project, base, mine, finding, killed_at)
                until(lambda: not descendants(), 30)  # an idle hub leaves by itself
            elif command.process.returncode:
                finding.faults.append(f"unfinished: exit {command.process.returncode} with no kill")
        except subprocess.TimeoutExpired:
            finding.faults.append("unfinished: it hung")
        except AssertionError:
            finding.faults.append(f"left: {[process.cmdline() for process in descendants()]}")
        kill_all()
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if finding.faults:
            print(f"{seed} ({victim}): {finding.faults}; see {project.stage}", flush=True)
            return finding
        shutil.rmtree(project.stage)
        if killed_at:
            return finding


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=2)
    parser.add_argument("--victims", nargs="+", choices=(*VICTIMS, AT_EXIT), default=VICTIMS)
    given, started = parser.parse_args(), time.monotonic()
    seeds = [f"{given.seed}-{number}" for number in range(given.runs)]
    victims = [given.victims[number % len(given.victims)] for number in range(given.runs)]
    # The landing is too short to be hit by chance, so every third run aims at it. No agent lives by then.
    aims = [number % 3 == 1 and victim != "agent" for number, victim in enumerate(victims)]
    findings = []
    with ProcessPoolExecutor(given.at_once) as pool:
        for finding in pool.map(trial, seeds, victims, aims):
            findings.append(finding)
            print(f"{len(findings)} of {given.runs}", end="\r", file=sys.stderr, flush=True)
    print("| Killed | Runs | During the landing | Healed with no `resume` | Repeats in the window | Faults |")
    print("|---|--:|--:|--:|--:|--:|")
    for victim in (*dict.fromkeys(victims), "total"):
        own = [each for each in findings if victim in (each.victim, "total")]
        rows = [(1, each.landing, each.healed, len(each.in_window), len(each.faults)) for each in own]
        print(f"| {victim} | {' | '.join(str(sum(column)) for column in zip(*rows, strict=True))} |")
    gaps = [f"{gap * 1000:.1f} ms ({each.victim})" for each in findings for gap in each.in_window]
    print(f"From the last word of each repeated turn to the kill: {', '.join(gaps) or 'none was repeated'}.")
    print(f"{time.monotonic() - started:.0f} s")
    sys.exit(any(each.faults for each in findings))


if __name__ == "__main__":
    main()
