"""What the user and the agents say reaches whoever needs it. Agents are scripted."""

import json

import pytest

from callboard.workspace.pull_request import RemoteBranch
from support.project import FAIL, PASS, assigns, plans, task, until

SOLO = ("run", "--agent", "backend-dev")
ANSWER = {"write": {}, "say": "It keeps the sign:\n\n```\n-4 KiB\n```\n\nSUMMARY: No change.\nNOTE: An aside."}
BLOCKED = {"write": {"half.txt": "half\n"}, "say": "BLOCKED: Which version?"}


def message(project):
    return project.git("log", "-1", "--format=%B")


def test_a_solo_agents_answer_is_shown_whole(project):
    project.script({"work": ANSWER})
    assert "-4 KiB" in project.call(*SOLO, "Are negative sizes handled?").exits(0).out
    assert project.client().status().summary == "It keeps the sign:\n\n```\n-4 KiB\n```\n\nNo change."


def test_a_question_after_a_solo_landing_ends_with_its_answer_alone(project):
    project.script({"work": {"write": {"a.txt": "a\n"}, "say": "SUMMARY: Adds a."}, "work:main-2": ANSWER})
    project.call(*SOLO, "Write it").exits(0)
    project.call("say", "Why?").exits(0)
    summary = project.client().status().summary
    assert "-4 KiB" in summary and "Adds a." not in summary


def test_a_teammate_who_is_asked_a_question_is_heard_whole(project):
    project.run_plan([task("a")]).exits(0)
    project.script({"work": ANSWER})
    assert "-4 KiB" in project.call("say", "Why?", "--to", "backend-dev").exits(0).out


def test_feedback_reaches_the_author_the_reviewer_and_the_validation(project):
    project.script({"chat": [{"say": "In which colour?"}, assigns(task("b"))]})
    project.run_plan([task("a")]).exits(0)
    project.call("say", "Paint it too").exits(0)
    project.call("say", "Mauve", "--yes").exits(0)
    assert "Paint it too" in project.turns("chat")[1]["prompt"]
    for step in ("work", "review", "validate"):
        prompt = project.turns(step)[-1]["prompt"]
        assert "Paint it too" in prompt and "In which colour?" in prompt and "Mauve" in prompt
    assert "Mauve" not in project.client().status().request


def test_feedback_whose_plan_was_denied_reaches_nobody_else(project):
    project.script({"chat": [assigns(task("b")), assigns(task("c"))]})
    project.run_plan([task("a")]).exits(0)
    project.call("say", "Paint it").exits(3)
    project.call("deny", project.call("approvals", "--json").rows[0]["id"]).exits(0)
    project.call("say", "Polish it", "--yes").exits(0)
    prompt = project.turns("validate")[-1]["prompt"]
    assert "Polish it" in prompt and "Paint it" not in prompt


def test_the_user_learns_what_the_lead_settled_and_the_reviewer_what_the_author_noted(project):
    answer = assigns({"id": "a", "agent": "backend-dev", "task": "Use 3.2.0."})
    project.script({"work": BLOCKED, "decide": answer, "fix": {"say": "SUMMARY: Done.\nNOTE: I left the date out."}})
    project.run_plan([task("a")]).exits(0)
    assert "Which version? I answered: Use 3.2.0." in project.client().status().notes[0].text
    assert "I left the date out." in project.turns("review")[0]["prompt"]


def test_work_done_by_hand_lands_with_no_words_about_the_takeover(project):
    project.script({"work": BLOCKED})
    project.call(*SOLO, "Write it").exits(3)
    project.call("takeover", "backend-dev", stdin="echo more >> half.txt").exits(0)
    assert message(project).startswith("Write it\n\nCallboard-Run:")


def test_an_author_who_mends_work_done_by_hand_describes_the_whole_change(project):
    whole = {"write": {"more.txt": "more\n"}, "say": "COMMIT: Add both halves\nSUMMARY: All of it."}
    partly = {**whole, "say": "SUMMARY: Mended the issue."}
    project.script({"work": BLOCKED, "review": [FAIL, PASS], "fix": partly, "fix~not only for this turn": whole})
    project.call(*SOLO, "Write it").exits(3)
    project.call("takeover", "backend-dev", stdin="echo more >> half.txt").exits(0)
    prompt = project.turns("fix")[0]["prompt"]
    assert "edited these files by hand" in prompt and "You said of it" not in prompt
    assert message(project).startswith("Add both halves\n\nAll of it.")


def test_the_proposal_in_status_is_a_plan_file(project):
    project.script({"plan": plans(task("a"), task("b", needs=["a"]))})
    project.call("run", "Write two files").exits(3)
    plan = project.stage / "edited.json"
    plan.write_text(json.dumps(project.call("status", "--json").rows[0]["proposal"][:1]))
    project.call("approve", project.call("approvals", "--json").rows[0]["id"], "--plan", plan).exits(0)
    project.call("resume").exits(0)
    assert [turn["task"] for turn in project.turns("work")] == ["a"]


@pytest.mark.parametrize(("setting", "gits", "signed"), [("true", "false", 1), ("false", "true", 0), ("?", "true", 1)])
def test_an_undo_is_signed_off_as_the_settings_now_say_or_else_as_gits_do(project, setting, gits, signed):
    project.run_plan([task("a")]).exits(0)
    project.git("config", "format.signOff", gits)
    project.write({"callboard.toml": f"signoff = {setting}\n"})
    project.call("undo").exits(0)
    assert message(project).startswith("Revert") and message(project).count("Signed-off-by:") == signed


def test_a_state_folder_that_is_a_file_is_named(project):
    (project.stage / "file").write_text("")
    assert "CALLBOARD_HOME" in project.call(*SOLO, "Write it", CALLBOARD_HOME=str(project.stage / "file")).exits(2).err


def test_a_commit_that_updates_a_pull_request_is_signed_off_too(project):
    base = project.head()
    project.commit({"a.txt": "a\n"})
    branch = RemoteBranch(project.places.root, project.env, "run", "callboard/run", "origin")
    commit = branch.successor(project.head(), base, base, "main", signoff=True)
    assert "Signed-off-by:" in project.git("log", "-1", "--format=%B", commit)


def test_an_author_whose_work_is_unfinished_is_heard_whole(project):
    project.script({"work": {"wait": "go"}, "fix": {"write": {}, "say": "Because it is simpler."}})
    command = project.start_plan([task("a")])
    until(lambda: project.turns("work"))
    project.client().say("Why that way?", to="backend-dev")
    until(lambda: "backend-dev will hear that at its next turn." in command.out)
    project.cue()
    assert "Because it is simpler." in [event["text"] for event in command.wait().exits(0).events("team:chat")]


def test_to_merge_a_run_whose_work_was_carried_over_names_the_run_that_has_it(project):
    project.call("agents", "hire", "ada", "--role", "devops", "--no-auto-merge").exits(0)
    for request in ("Write one", "Write another"):
        project.call("run", "--agent", "ada", request).exits(0)
    later, earlier = project.client().history()
    assert f"callboard merge {later.run}" in project.call("merge", earlier.run).exits(1).err
    assert project.client().status(earlier.run).cause.kind == "carried_over"
