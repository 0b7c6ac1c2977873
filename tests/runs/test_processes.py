"""Agents' processes and worktrees in whole runs: none hangs, none is left, and each has what it needs."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.project import alive, task, until


def test_a_server_that_holds_the_pipe_ends_with_its_turn(project):
    pid = project.stage / "pid"
    project.script({"work": {"sh": f"sleep 600 & echo $! > {pid}"}})
    project.run_plan([task("a")]).exits(0)
    assert not alive(int(pid.read_text()))


def test_a_program_that_waits_for_a_key_is_ended_and_the_run_says_why(project):
    project.configure("[limits]\nworker_timeout = 0.5\nmax_retries = 0")
    project.script({"work": {"sh": "echo 'Trust this folder? [y/n]'", "wait": "never"}})
    assert "worker_timeout" in project.run_plan([task("a")]).exits(1).err
    assert not any(alive(turn["pid"]) for turn in project.turns())


@pytest.mark.parametrize("victim", ["hub", "node"])
def test_when_the_hub_or_the_node_dies_unwatched_its_agent_ends_and_a_stranger_does_not(project, victim):
    project.script({"work": [{"wait": "never"}, {}]})
    project.run_plan([task("a")], "--detach").exits(0)
    (turn,) = until(lambda: project.turns("work"))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=turn["cwd"]) as stranger:
        getattr(project, victim)().kill()
        until(lambda: not alive(turn["pid"]))
        project.call("resume").exits(0)
        assert stranger.poll() is None and "a.txt" in project.landed()


def test_a_huge_prompt_arrives_whole_and_floods_of_output_block_nothing(project):
    flood = "head -c 20000000 /dev/zero | tr '\\0' x >&2; head -c 1500000 /dev/zero | tr '\\0' y; printf '\\377\\376'"
    project.script({"work": {"sh": flood}})
    request = "Write é. " * 60_000 + "The end."
    outcome = project.call("run", "--agent", "backend-dev", "-", "--json", stdin=request).exits(0)
    assert request in project.turns("work")[0]["prompt"] and "main.txt" in project.landed()
    assert sum(len(event["text"]) for event in outcome.events("log:append")) < 500_000


def test_eight_worktrees_at_once_each_get_a_port_of_their_own(project):
    project.configure("gates = []")
    project.script({"work": {"sh": "echo $PORT > $CALLBOARD_TASK.txt", "wait": "go"}})
    config = project.text(".git/config")
    command = project.start_plan([task(id) for id in "abcdefgh"], "--parallel", "8")
    until(lambda: len(project.turns("work")) == 8)
    project.cue()
    assert not command.wait().exits(0).events("task:retrying")
    assert len({int(project.text(f"{id}.txt")) for id in "abcdefgh"}) == 8 and project.text(".git/config") == config


def test_an_agent_that_cannot_use_git_still_has_its_work_committed(project):
    project.script({"work": {"sh": "rm -rf .git"}})
    project.run_plan([task("a")]).exits(0)
    assert "a.txt" in project.landed()


def test_an_idle_hub_calls_no_agent_and_leaves_with_its_node(project):
    with project.client() as client:
        assert client.run(plan=[task("a")], no_merge=True).wait().outcome == "ready"
        turns = project.steps()
        left = project.processes()
    until(lambda: not any(alive(process.pid) for process in left))
    assert left and project.steps() == turns


def test_tokens_without_a_price_have_an_unknown_cost_and_are_bounded(project):
    project.configure("[limits]\nbudget_tokens = 100")
    project.script({"work": {"usage": {"input_tokens": 500}}})
    outcome = project.run_plan([task("a")]).exits(3)
    assert outcome.rows[-1]["cost_usd"] is None and "budget_tokens" in outcome.err and project.steps() == ["work"]


def test_a_set_up_that_fails_stops_the_run_before_any_turn_until_it_is_mended(project):
    project.configure(f'setup = "cat {project.stage}/registry"')
    assert "registry: No such file" in project.run_plan([task("a")]).exits(3).err and not project.turns()
    (project.stage / "registry").touch()
    project.call("resume").exits(0)
    assert "a.txt" in project.landed()


def test_worktrees_have_the_projects_submodules_and_copies_or_the_run_stops(project):
    library = project.stage / "library"
    project.git("clone", "-q", str(project.repo), str(library))
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("submodule", "add", "-q", str(library), "vendor")
    project.configure('copy = [".env"]', check="test -e vendor/notes.txt && test -e .env")
    project.write({".env": "A=1\n"})
    project.script({"work": {"sh": "cat vendor/notes.txt .env > a.txt"}})
    away = library.rename(project.stage / "away")
    (project.repo / ".git/modules").rename(project.stage / "the user's copy")
    project.git("config", "submodule.vendor.ignore", "all")
    (project.repo / "vendor/.git").unlink()
    assert "submodule" in project.run_plan([task("a")]).exits(3).err and not project.turns()
    away.rename(library)
    project.call("resume").exits(0)
    assert project.text("a.txt") == "one\ntwo\nthree\nA=1\n"


@pytest.mark.skipif(not shutil.which("git-lfs", path="/usr/bin:/bin"), reason="needs git-lfs")
def test_large_files_are_whole_in_a_worktree_and_land_as_pointers(project):
    project.git("lfs", "install")
    project.git("lfs", "track", "*.bin")
    project.commit({"old.bin": "weights\n"})
    project.script({"work": {"sh": "cat old.bin old.bin > new.bin"}})
    project.run_plan([task("a")]).exits(0)
    assert project.text("new.bin") == "weights\n" * 2 and "git-lfs" in project.git("show", "main:new.bin")
    assert Path(project.turns("work")[0]["cwd"]) != project.repo
