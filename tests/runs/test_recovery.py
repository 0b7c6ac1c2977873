"""What survives a kill, a Ctrl-C and a full disk."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support.project import alive, plans, task, until

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
QUIET = {"capture_output": True, "text": True}


def answers(project):
    return [path for path in project.places.node.glob("answers/*/*") if not path.suffix]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")
def test_a_short_chaos_run_finds_no_fault():
    done = subprocess.run([sys.executable, BENCHMARKS / "chaos.py", "--runs", "2", "--victims", "hub", "all"], **QUIET)
    assert done.returncode == 0 and "| total | 2 |" in done.stdout, done.stdout + done.stderr


def finish_unheard(project):
    """The worker finishes while the hub is frozen, and then everything is killed."""
    project.script({"work": {"wait": "go", "usage": {"cost_usd": 0.5}}})
    project.start_plan([task("a")])
    until(lambda: project.turns("work"))
    project.hub().suspend()
    project.cue()
    until(lambda: answers(project))
    project.kill_all()


def test_a_turn_that_the_hub_never_heard_of_is_neither_run_nor_charged_again(project):
    finish_unheard(project)
    project.call("resume").exits(0)
    charges = project.call("events", "--json").events("usage:reported")
    assert [charge["cost_usd"] for charge in charges if charge["step"] == "work"] == [0.5]
    assert project.steps("a") == ["work", "review"] and "a.txt" in project.landed()


def test_a_killed_run_is_not_said_to_have_taken_no_time(project):
    finish_unheard(project)
    said = project.call("status").exits(0).out
    assert "Spend" in said and "Time " not in said


def test_a_check_that_is_lost_with_its_node_is_not_called_a_turn(project):
    stage = project.stage
    wait = f"touch {stage}/checking; until test -e {stage}/cue-go; do sleep 0.05; done"
    project.configure(check=f"if test -e a.txt; then {wait}; fi")
    running = project.start_plan([task("a")])
    until((stage / "checking").exists)
    node = project.node()
    node.kill()
    until(lambda: not alive(node.pid))
    project.cue()
    retries = running.wait().exits(0).events("task:retrying")
    assert {event["reason"] for event in retries} == {"The check was interrupted."}
    assert project.steps("a") == ["work", "review"]


def test_an_answer_whose_files_were_cleaned_away_is_not_taken_for_an_empty_change(project):
    finish_unheard(project)
    assert "refs/callboard/saved/" in project.call("clean").exits(0).out
    project.call("resume").exits(0)
    assert "a.txt" in project.landed()


def test_an_answer_in_a_newer_format_is_refused_and_a_damaged_one_is_asked_for_again(project):
    finish_unheard(project)
    (answer,) = answers(project)
    answer.write_bytes(newer := b"\x81\xa6format\x63")
    assert "newer Callboard" in project.call("resume").exits(3).err and answer.read_bytes() == newer
    answer.write_bytes(b"\xc1 torn")
    project.call("resume").exits(0)
    assert "a.txt" in project.landed()


def test_an_answer_is_kept_before_what_the_agent_left_running_is_ended(project):
    stage = project.stage
    (stage / "server.sh").write_text(
        f"trap '' TERM; touch {stage}/cue-up\n"
        f"until ls {project.places.node}/answers/* | grep -qv '[.]'; do sleep 0.05; done; touch {stage}/seen"
    )
    project.script({"work": {"sh": f"sh {stage}/server.sh &", "wait": "up"}})
    project.lengthen("processes.child", "GRACE_SECONDS")
    project.run_plan([task("a")]).exits(0)
    assert (stage / "seen").exists()


def test_named_agents_actions_held_work_and_the_undo_stack_survive_kills(project):
    project.call("agents", "hire", "ada", "--role", "devops", "--no-auto-merge").exits(0)
    project.run_plan([task("first")]).exits(0)
    project.call("run", "--agent", "ada", "Write main.txt").exits(0)
    project.script({"plan": plans(task("later"))})
    project.call("run", "Write a file").exits(3)
    project.kill_all()
    assert [row["name"] for row in project.call("agents", "--json").rows] == ["ada"]
    (plan,) = project.pending("plan")
    project.call("approve", plan.id).exits(0)
    project.kill_all()
    project.call("resume").exits(0)
    project.call("merge", "ada").exits(0)
    assert {"first.txt", "later.txt", "main.txt"} <= project.landed() and project.steps().count("plan") == 1
    project.call("undo").exits(0)
    project.kill_all()
    project.call("undo").exits(0)
    assert {"first.txt", "later.txt", "main.txt"} & project.landed() == {"first.txt"}


ACP_AGENT = """
import json, sys
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for line in sys.stdin:
    call = json.loads(line)
    method, result = call["method"], {}
    with open(sys.argv[1], "a") as log:
        print(method, call["params"].get("sessionId", ""), file=log)
    if method == "initialize":
        result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    elif method == "session/new":
        result = {"sessionId": "the-one"}
    elif method == "session/prompt":
        text = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Nothing to do."}}
        send(method="session/update", params={"sessionId": "the-one", "update": text})
        result = {"stopReason": "end_turn"}
    if "id" in call:
        send(id=call["id"], result=result)
"""


def test_a_named_agents_conversation_survives_a_kill(project):
    script, calls = project.stage / "scripted_acp.py", project.stage / "calls"
    script.write_text(ACP_AGENT)
    project.configure(f'[backends.talker]\nacp = ["{sys.executable}", "{script}", "{calls}"]')
    project.call("agents", "hire", "ada", "--role", "devops", "--backend", "talker").exits(0)
    project.call("run", "--agent", "ada", "Look around").exits(0)
    project.kill_all()
    project.call("run", "--agent", "ada", "Look again").exits(0)
    assert calls.read_text().count("session/new") == 1 and "session/load the-one" in calls.read_text()


def test_ctrl_c_keeps_half_done_work_under_a_ref_and_resume_finds_it(project):
    project.script({"work": [{"write": {"half.txt": "half\n"}, "wait": "never"}, {}]})
    command = project.start_plan([task("a")])
    (turn,) = until(lambda: project.turns("work"))
    until(Path(turn["cwd"], "half.txt").exists)
    command.process.send_signal(signal.SIGINT)
    command.wait().exits(130)
    assert not alive(turn["pid"]) and project.git("log", "--all", "--oneline", "--", "half.txt")
    project.call("clean").exits(0)
    project.call("resume").exits(0)
    assert {"a.txt", "half.txt"} <= project.landed()


def test_a_killed_run_keeps_its_files_and_spends_nothing_while_another_goes_by(project):
    project.script({"work:a": [{"write": {"half.txt": "half\n"}, "wait": "never"}, {}]})
    killed = project.run_plan([task("a")], "--detach").exits(0).rows[0]["run"]
    (turn,) = until(lambda: project.turns("work"))
    until(Path(turn["cwd"], "half.txt").exists)
    project.kill_all()
    project.run_plan([task("b")]).exits(0)
    assert "half.txt" not in project.landed() and project.steps("a") == ["work"]
    project.call("resume", killed).exits(0)
    assert {"a.txt", "b.txt", "half.txt"} <= project.landed()


def test_a_kill_while_the_users_branch_moves_lands_once(project):
    hook, stage = project.repo / ".git/hooks/reference-transaction", project.stage
    hook.write_text(f"#!/bin/sh\ngrep -q heads/main && mkdir {stage}/moving 2>/dev/null && sleep 600\nexit 0\n")
    hook.chmod(0o755)
    base = project.head()
    project.start_plan([task("a")])
    until((stage / "moving").exists)
    project.kill_all()
    project.call("resume").exits(0)
    assert project.git("rev-list", "--count", f"{base}..main") == "1\n" and not project.git("status", "--porcelain")
    assert project.steps() == ["work", "review", "validate"]


def test_a_set_up_that_fails_after_a_kill_still_stops_the_run_before_any_turn(project):
    project.configure(f'setup = "mkdir {project.stage}/once && sleep 600"', check="")
    project.start_plan([task("a")])
    until((project.stage / "once").exists)
    project.kill_all()
    assert "set-up" in project.call("resume").exits(3).err and not project.turns()


def test_a_check_that_is_killed_from_outside_costs_no_turn(project):
    project.configure(check=f"if test -e a.txt && mkdir {project.stage}/once; then kill -9 $$; fi")
    project.run_plan([task("a")]).exits(0)
    assert project.steps("a") == ["work", "review"]


def test_a_sleep_longer_than_the_limits_times_nothing_out(project):
    """Freezing every process is what a closed lid does."""
    project.configure("[limits]\nworker_timeout = 5\nturn_timeout = 5")
    project.script({"work": {"wait": "go"}})
    command = project.start_plan([task("a")])
    until(lambda: project.turns("work"))
    frozen = project.freeze_all()
    time.sleep(5.5)
    for process in frozen:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.resume()
    time.sleep(0.3)
    project.cue()
    outcome = command.wait().exits(0)
    assert not outcome.events("task:retrying") and not outcome.events("node:lost")


@pytest.mark.parametrize("frozen", ["hub", "node"])
def test_agents_are_paused_while_nobody_keeps_their_budget_and_then_go_on(project, frozen):
    project.script({"work": {"wait": "go"}})
    command = project.start_plan([task("a")])
    (turn,) = until(lambda: project.turns("work"))
    process = getattr(project, frozen)()
    process.suspend()
    until(lambda: psutil.Process(turn["pid"]).status() == psutil.STATUS_STOPPED, 30)
    process.resume()
    project.cue()
    command.wait().exits(0)
    assert project.steps("a") == ["work", "review"]


FULL_DISK = """
import sys
from pathlib import Path
from support.project import Project, task
stage, disk = map(Path, sys.argv[1:3])
project = Project(stage, **{sys.argv[3]: disk / "place"})
project.env["CALLBOARD_SANDBOX_WRITE"] += f":{disk}"
try:
    project.script({"work": [{"sh": f"cat /dev/zero > {disk}/filler 2>/dev/null; true"}, {}]})
    stopped = project.run_plan([task("a")])
    assert stopped.code in (1, 3) and "room" in stopped.err and "Traceback" not in stopped.err, stopped
    project.kill_all()
    (disk / "filler").unlink()
    project.call("resume").exits(0)
    # The disk may have stopped the hub, and so the turn, before the agent had finished.
    ended = [turn["step"] for turn in project.turns(task="a") if turn["end"]]
    assert project.text("a.txt") == "a\\n" and ended == ["work", "review"], ended
finally:
    project.close()
"""


@pytest.mark.parametrize("full", ["state", "folder"], ids=["state", "repository"])
def test_a_full_disk_stops_the_run_with_the_cause_and_resume_pays_for_nothing_twice(tmp_path, full):
    (disk := tmp_path / "disk").mkdir()
    mounted = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"', disk]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], **QUIET).returncode:
        pytest.skip("a small disk needs a private mount namespace, and so Linux and root")
    env = {"PATH": os.defpath, "PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run([*mounted, sys.executable, "-c", FULL_DISK, tmp_path, disk, full], env=env, **QUIET)
    assert done.returncode == 0, done.stderr
