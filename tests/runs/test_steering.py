"""The user steers a run: with attachments, an edited plan, or by taking an agent's place. Agents are scripted."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from callboard.config import MAX_ATTACHED_BYTES
from support.project import FAIL, PASS, alive, plans, task, until
from support.terminal import Terminal

BLOCKED = {"write": {"half.txt": "half\n"}, "say": "BLOCKED: Which version?"}
SOLO = ("run", "--agent", "backend-dev", "Write it")


def test_attachments_are_readable_in_every_turn_and_never_land(project):
    (project.stage / "my spec.md").write_text("first\n")
    (project.stage / "more.md").write_text("second\n")
    copy = "git add -A; git commit -qm All; cat .callboard-attachments/* > seen.txt"
    review = {"sh": "grep -q second .callboard-attachments/more.md", **PASS}
    project.script({"work": {**BLOCKED, "sh": copy}, "fix": {"sh": copy}, "review": review})
    project.call(*SOLO, "--attach", project.stage / "my spec.md").exits(3)
    (project.stage / "my spec.md").unlink()
    project.call("say", "See this", "--attach", project.stage / "more.md").exits(0)
    assert project.text("seen.txt") == "second\nfirst\n" and not any("attach" in name for name in project.landed())
    assert all(".callboard-attachments/my_spec.md" in turn["prompt"] for turn in project.turns())


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), (".", "not a file"), ("big", "too large")])
def test_an_attachment_that_cannot_be_taken_is_refused_before_any_turn(project, name, cause):
    with (project.stage / "big").open("wb") as file:
        file.truncate(MAX_ATTACHED_BYTES + 1)
    assert cause in project.call(*SOLO, "--attach", project.stage / name).exits(2).err and not project.turns()


def test_the_plan_is_edited_at_approval_and_a_faulty_edit_is_kept_for_the_next_try(project):
    project.script({"plan": plans(task("a"), task("b", needs=["a"]))})
    editor = project.stage / "my editor"
    editor.write_text(
        '#!/bin/sh\nif grep -q \'"c"\' "$1"; then sed -i \'s/"a"/"c"/\' "$1"; else sed -i \'0,/"a"/s//"c"/\' "$1"; fi\n'
    )
    editor.chmod(0o755)
    terminal = Terminal(project, "run", "Write two files", EDITOR=f"'{editor}'")
    terminal.shows(r"\[e\] edit").type("e\n").shows('unknown task "a"').shows(r"\[e\] edit").type("e\n").exits(0)
    assert [turn["task"] for turn in project.turns("work")] == ["c", "b"] and project.steps().count("plan") == 1


def test_a_working_agent_is_taken_over_with_its_files_and_the_users_work_is_judged(project):
    project.script({"work": {"sh": "echo begun > a.txt; exec sleep 600"}})
    run = project.start_plan([task("a"), task("b", needs=["a"])])
    (turn,) = until(lambda: project.turns("work"))
    until(Path(turn["cwd"], "a.txt").exists)
    assert project.call("status", "--json").rows[0]["tasks"][0]["worktree"] == turn["cwd"]
    project.script({})
    project.call("takeover", "backend-dev", stdin="echo finished >> a.txt").exits(0)
    run.wait().exits(0)
    assert project.text("a.txt") == "begun\nfinished\n" and "b.txt" in project.landed()
    assert project.steps("a") == ["work", "review"] and not alive(turn["pid"])


def test_what_the_user_leaves_meets_the_check(project):
    project.script({"work": BLOCKED, "fix": {"write": {"half.txt": "mended\n"}}})
    project.call(*SOLO).exits(3)
    before = project.client().status().time.model
    project.call("takeover", "Backend-Dev", stdin="sleep 1; echo BROKEN >> half.txt").exits(0)
    assert project.client().status().time.model >= before + 1
    assert "BROKEN" in project.turns("fix")[0]["prompt"] and project.text("half.txt") == "mended\n"


def test_a_failed_task_and_a_landed_one_can_be_taken_over(project):
    project.configure("[limits]\nmax_review_rounds = 1")
    project.script({"review": FAIL})
    project.call(*SOLO).exits(1)
    project.script({})
    project.call("takeover", "backend-dev", stdin="echo one > mine.txt").exits(0)
    project.call("takeover", "backend-dev", stdin="echo two >> mine.txt").exits(0)
    project.call("takeover", "backend-dev").exits(0)
    assert project.text("mine.txt") == "one\ntwo\n" and project.steps() == ["work", "review", "review", "review"]
    assert "backend-dev" in project.call("takeover", "reviewer").exits(2).err


def test_a_takeover_that_is_cut_short_or_stopped_keeps_its_files_and_lands_nothing(project):
    project.script({"work": BLOCKED})
    project.call(*SOLO).exits(3)
    client = project.client()
    with pytest.raises(KeyError), client.takeover("backend-dev") as taken:
        (taken.worktree / "one.txt").write_text("one\n")
        assert "another terminal" in project.call("takeover", "backend-dev").exits(1).err
        raise KeyError
    assert "cut short" in taken.following.wait().reason

    second = project.start("takeover", "backend-dev", stdin="echo two > two.txt; exec sleep 600")
    until((taken.worktree / "two.txt").exists)
    client.stop()
    second.wait().exits(130)
    assert "half.txt" not in project.landed()
    project.call("takeover", "backend-dev").exits(0)
    assert {"half.txt", "one.txt", "two.txt"} <= project.landed()


def test_a_takeover_outlasts_the_death_of_the_hub(project):
    project.script({"work": BLOCKED})
    project.call(*SOLO).exits(3)
    with project.client().takeover("backend-dev") as taken:
        (taken.worktree / "before.txt").write_text("x\n")
        (hub := project.hub()).kill()
        until(lambda: not alive(hub.pid))
        (taken.worktree / "after.txt").write_text("x\n")
    assert taken.following.wait().outcome == "landed" and {"before.txt", "after.txt"} <= project.landed()


def test_a_turn_is_played_through_the_relay(project):
    relay = [sys.executable, Path(__file__).parents[2] / "benchmarks/relay.py"]
    folder = project.stage / "relay"
    command = json.dumps([*map(str, relay), "agent", str(folder)])
    project.configure(f'gates = []\n[agents.backend-dev]\nbackend = "relay"\n[backends.relay]\ncommand = {command}')
    run = project.start(*SOLO)
    shown = subprocess.run([*relay, "next", folder], capture_output=True, text=True, check=True).stdout
    assert "step: work" in shown and "Write it" in shown
    Path(re.search("worktree: (.*)", shown)[1], "played.txt").write_text("x\n")
    subprocess.run([*relay, "reply", folder, "001"], input=b"COMMIT: Play a turn", check=True)
    run.wait().exits(0)
    assert "played.txt" in project.landed() and project.git("log", "-1", "--format=%s") == "Play a turn\n"


def test_new_instructions_may_describe_the_commit_anew_and_its_reviewer_hears_both_summaries(project):
    project.configure(check="test -e second.txt")
    project.script(
        {
            "work": {"say": "COMMIT: Add one\nSUMMARY: The first idea."},
            "fix": [
                {"say": "BLOCKED: Which?"},
                {"write": {"second.txt": ""}, "say": "COMMIT: Add two\nSUMMARY: The second idea."},
                {"write": {"third.txt": ""}, "say": "SUMMARY: Mended issue 1."},
            ],
            "review": [FAIL, PASS],
        }
    )
    project.call(*SOLO).exits(3)
    project.call("say", "Two").exits(0)
    assert project.git("log", "-1", "--format=%B").startswith("Add two\n\nThe second idea.\n\nCallboard")
    assert re.search("The second idea.*Mended issue 1", project.turns("review")[-1]["prompt"], re.S)
