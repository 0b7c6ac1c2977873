"""The runs that release 0.1 left, wherever they stood, go on. The agents and `gh` are scripted."""

import json
import sys
import tarfile
from pathlib import Path
from shutil import rmtree

import pytest

from callboard.places import digest
from support.project import AGENT, plans, task

SAMPLE = Path(__file__).with_name("released") / "1/runs.tar.xz"
GH = """case "$*" in *"pr list"*) echo '[{"url": "https://forge.example/o/r/pull/7"}]';; *) exit 1;; esac"""


@pytest.fixture
def runs(project):
    """Puts the sample where the project is. Returns each run's id, by where the run stood."""
    root = project.root
    stage = project.stage
    rmtree(project.repo)
    with tarfile.open(SAMPLE) as archive:
        archive.extractall(root, filter="tar")
    (folder,) = root.glob("state/projects/*")
    moved = folder.rename(folder.with_name(f"repo-{digest(project.repo)}"))
    for file in root.rglob("*"):
        if file.is_file() and (file.name in ("gitdir", ".git", "memory.json") or file.suffix == ".contents"):
            file.write_text(file.read_text().replace("/the/sample", str(root)).replace(folder.name, moved.name))
    for name, script in {"scripted-agent": f"exec {sys.executable} -S -I {AGENT} {stage}", "gh": GH}.items():
        project.write({stage / "bin" / name: f"#!/bin/sh\n{script}\n"})
        (stage / "bin" / name).chmod(0o755)
    project.env["PATH"] = f"{stage / 'bin'}:{project.env['PATH']}"
    return json.loads((root / "runs.json").read_text())


def new_files(project, *command):
    before = project.landed()
    project.call(*command).exits(0)
    return project.landed() - before


def test_killed_and_stopped_runs_land_and_repeat_no_finished_turn(project, runs):
    assert new_files(project, "resume", runs["in a turn"]) == {"half.txt", "turn.txt", "after.txt"}
    assert new_files(project, "resume", runs["stopped"]) == {"begun.txt", "stopped.txt"}
    assert new_files(project, "resume", runs["in review"]) == {"review.txt"}
    assert new_files(project, "resume", runs["in a check"]) == {"check.txt"}
    assert new_files(project, "resume", runs["in the queue"]) == {"queue-1.txt", "queue-2.txt"}
    assert project.steps("turn") == ["work", "review"]
    assert project.steps("review") == project.steps("check") == ["review"]
    assert not project.steps("queue-1") and not project.steps("queue-2")


def test_waiting_runs_go_on_once_they_have_their_answer(project, runs):
    project.script({"plan": plans(task("green"))})
    (plan,) = project.pending("plan")
    project.call("approve", plan.id).exits(0)
    assert new_files(project, "resume", runs["on a plan"]) == {"plan.txt"}
    assert not project.turns("plan")

    assert project.client().status(runs["on a question"]).question == "Which colour?"
    assert new_files(project, "say", "Green", "--run", runs["on a question"], "--yes") == {"green.txt"}

    project.call("resume", runs["on a budget"]).exits(3)
    (more,) = project.pending("raise_budget")
    project.call("approve", more.id).exits(0)
    assert new_files(project, "resume", runs["on a budget"]) == {"budget.txt"}
    assert project.steps("budget") == ["review"] and project.client().status(runs["on a budget"]).spend.usd == 2


def test_held_work_and_a_pull_request_land_only_when_asked(project, runs):
    assert new_files(project, "resume", runs["held"]) == set()
    assert new_files(project, "resume", runs["pull request"]) == set()
    assert "pull/7" in project.call("status", runs["pull request"]).exits(0).out
    assert new_files(project, "merge", runs["held"]) == {"held.txt"}
    assert not project.turns("work") and not project.turns("review")


def test_failed_work_lands_by_its_accept_and_a_partly_merged_run_does_the_rest(project, runs):
    (accept,) = (action for action in project.pending("accept") if action.run == runs["failed"])
    project.call("approve", accept.id).exits(0)
    assert new_files(project, "resume", runs["failed"]) == {"accept.txt"}
    assert new_files(project, "resume", runs["partly merged"]) == {"partly-2.txt"}
    assert not project.steps("accept") and not project.steps("partly-1")


def test_old_landings_are_undone_one_by_one(project, runs):
    assert project.client().status(runs["landed"]).outcome == "landed"
    project.call("undo", "--yes").exits(0)
    assert project.landed() == {".gitignore", "notes.txt", "landed-1.txt", "landed-2.txt"}
    project.call("undo", "--yes").exits(0)
    assert project.landed() == {".gitignore", "notes.txt"}
