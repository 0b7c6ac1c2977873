"""A request goes in, and checked and reviewed work lands."""

from pathlib import Path

import pytest

from support.project import FAIL, PASS, alive, assigns, plans, task, until


def types(events, kind):
    return [event for event in events if event.type == kind]


def test_a_request_is_planned_built_judged_and_landed_one_commit_a_task(project):
    project.script({"plan": plans(task("a"), task("b", "Frontend Developer", needs=["a"], why="a page"))})
    base, client = project.head(), project.client()
    events = list(client.run("Write two files", yes=True))
    assert [project.steps(id) for id in ("", "a", "b")] == [
        ["plan", "validate"],
        ["work", "review"],
        ["work", "review"],
    ]
    assert [event.phase for event in types(events, "team:phase")] == ["create", "design", "execute", "complete"]
    assert events[-1].outcome == "landed" and project.git("status", "--porcelain") == ""
    log = project.git("log", "--format=%s|%(trailers:key=Callboard-Agent,valueonly,separator=)", f"{base}..")
    assert log.splitlines() == ["Write b.txt|frontend-dev", "Write a.txt|backend-dev"]
    assert "a.txt" in project.turns("work", "b")[0]["files"]
    assert not any(Path(turn["cwd"]).is_relative_to(project.repo) for turn in project.turns())
    assert [(each.id, each.state, each.why) for each in client.status().tasks][1] == ("b", "merged", "a page")
    assert list(client.events()) == events


def test_a_question_then_feedback_then_approval(project):
    project.script({"plan": [{"say": "Which colour?"}, plans(task("a")), plans(task("b"))]})
    client = project.client()
    assert client.run("Paint it").wait().outcome == "waiting" and client.status().question == "Which colour?"
    assert client.say("Green").wait().outcome == "waiting"
    (first,) = client.approvals()
    assert client.say("Call it b").wait().outcome == "waiting"
    (second,) = client.approvals()
    assert project.steps() == ["plan"] * 3 and first.id != second.id
    assert all(words in project.turns()[-1]["prompt"] for words in ("Which colour?", "Green", "Call it b"))
    client.approve(second.id)
    assert client.resume().wait().outcome == "landed" and {"a.txt", "b.txt"} & project.landed() == {"b.txt"}


def test_a_denied_plan_builds_nothing(project):
    project.script({"plan": plans(task("a"))})
    client = project.client()
    client.run("Write it").wait()
    client.deny(client.approvals()[0].id)
    assert client.resume().wait().outcome == "waiting" and project.steps() == ["plan"]


def test_a_failed_check_goes_to_the_author_before_any_review_and_at_last_to_the_lead(project):
    project.configure("start_ahead = false")  # or b starts if the check happens to be slow
    project.script({"work": {"write": {"a.txt": "BROKEN 17\n"}}})
    base = project.head()
    assert project.client().run(plan=[task("a"), task("b", needs=["a"])]).wait().outcome == "failed"
    assert project.steps() == ["work", "fix", "fix", "decide"] and project.head() == base
    assert "BROKEN 17" in project.turns("fix")[0]["prompt"]
    assert project.client().status().tasks[1].blocked_by == ("a",)


def test_the_second_failed_review_goes_to_the_lead_and_the_third_ends_the_task(project):
    again = {"id": "a", "agent": "backend-dev", "task": "Handle the errors first"}
    project.script({"review": FAIL, "fix": {"sh": "date +%N >> a.txt"}, "decide": assigns(again)})
    events = list(project.client().run(plan=[task("a")]))
    assert project.steps() == ["work", "review", "fix", "review", "decide", "fix", "review"]
    assert "Handle the errors first" in project.turns("fix")[1]["prompt"]
    assert [event.limit for event in types(events, "limit:reached")] == ["max_direct_fixes", "max_review_rounds"]
    assert events[-1].outcome == "failed" and project.pending("accept")


def test_resume_tries_a_failed_task_again_from_its_work(project):
    project.script({"review": [FAIL, FAIL, PASS], "fix": {"sh": "echo more >> a.txt"}})
    client = project.client()
    assert client.run(plan=[task("a")]).wait().outcome == "failed"
    assert client.resume().wait().outcome == "landed"
    assert project.text("a.txt") == "a\nmore\nmore\n" and not client.approvals()


def test_a_lead_can_replace_a_task_and_what_needed_it_waits_for_the_new_one(project):
    project.script({"work:a": {"exit": 1}, "decide": assigns(task("instead", "devops"))})
    client = project.client()
    assert client.run(plan=[task("a"), task("b", needs=["a"])]).wait().outcome == "landed"
    assert project.steps("a") == ["work", "work", "work", "decide"]
    assert "instead.txt" in project.turns("work", "b")[0]["files"] and "a.txt" not in project.landed()
    assert client.status().tasks[0].state == "dispensed"


def test_a_check_that_fails_on_the_base_gates_only_the_final_tree(project):
    project.configure(check="test -e mended.txt")
    project.script({"decide": assigns(task("mended"))})
    assert project.client().run(plan=[task("a")]).wait().outcome == "landed"
    assert project.steps() == ["work", "review", "decide", "work", "review", "validate"]


@pytest.mark.parametrize("settings", ['setup = "echo no luck; false"', ""])
def test_a_failed_set_up_or_a_missing_check_program_stops_the_run_with_the_cause(project, settings):
    project.configure(settings, check="true" if settings else "no-such-luck --all")
    finished = project.client().run(plan=[task("a")]).wait()
    assert finished.outcome == "waiting" and "luck" in finished.reason and "a.txt" not in project.landed()


def test_a_tree_that_has_passed_is_not_checked_again(project):
    project.configure(check=f"echo ran >> {project.stage}/checks")
    client = project.client()
    for name in "ab":
        client.run(plan=[task(name)]).wait()
    assert (project.stage / "checks").read_text().count("ran") == 3  # the first base, and each task once


def test_validation_can_delegate_what_is_missing(project):
    project.script({"validate": [assigns(task("b")), {"say": "Now it is whole."}]})
    finished = project.client().run(plan=[task("a")]).wait()
    assert finished.summary == "Now it is whole." and {"a.txt", "b.txt"} <= project.landed()


def test_a_lead_that_never_wraps_up_is_stopped_and_the_user_can_merge(project):
    project.configure("[limits]\nbudget_rounds = 1\nhard_ceiling_rounds = 3")
    project.script({"validate": assigns(task("more"))})
    client = project.client()
    events = list(client.run(plan=[task("a")]))
    assert [event.limit for event in types(events, "limit:reached")] == ["budget_rounds"] * 2 + ["hard_ceiling_rounds"]
    assert events[-1].outcome == "waiting" and client.resume().wait().outcome == "waiting"
    assert client.merge().wait().outcome == "landed" and project.steps().count("validate") == 3


@pytest.mark.parametrize("limit", ["worker_timeout", "turn_timeout"])
def test_a_turn_that_hangs_is_ended_and_told_so_on_its_next_try(project, limit):
    project.configure(f"[limits]\n{limit} = 5")
    project.script({"work": [{"wait": "never"}, {}]})
    events = list(project.client().run(plan=[task("a")]))
    first, second = project.turns("work")
    assert not alive(first["pid"]) and limit in second["prompt"] and events[-1].outcome == "landed"
    assert [event.limit for event in types(events, "limit:reached")] == [limit]


def test_tasks_whose_files_overlap_run_in_turn(project):
    project.client().run(plan=[task("a", files=["api/**"]), task("b", files=["api/orders.py"])]).wait()
    assert "a.txt" in project.turns("work", "b")[0]["files"]


def test_the_longest_chain_starts_first(project):
    project.configure("[areas.team]\nmax_parallel = 1")
    project.client().run(plan=[task("lone"), task("head"), task("tail", needs=["head"])]).wait()
    assert project.turns("work")[0]["task"] == "head"


def test_stopping_one_agent_lets_the_others_finish(project):
    project.script({"work:a": [{"wait": "never"}, {}], "work:b": {"wait": "go"}})
    client = project.client()
    following = client.run(plan=[task("a", "devops"), task("b")])
    until(lambda: project.turns("work", "a"))
    client.stop(agent="devops")
    project.cue()
    assert following.wait().outcome == "stopped"
    assert [each.state for each in client.status().tasks] == ["stopped", "merged"]
    assert client.resume().wait().outcome == "landed"


def test_stopping_the_only_agent_at_work_ends_the_run_before_any_other_order(project):
    project.script({"work:a": [{"wait": "never"}, {}]})
    client = project.client()
    following = client.run(plan=[task("a", "devops"), task("b", needs=["a"])])
    until(lambda: project.turns("work", "a"))
    client.stop(agent="devops")
    client.stop()
    assert following.wait().cause.kind == "agent_stopped"
    assert client.resume().wait().outcome == "landed"


def test_a_file_committed_while_the_plan_waits_is_there_for_the_agents(project):
    project.script({"plan": plans(task("a"))})
    client = project.client()
    client.run("Write it").wait()
    project.commit({"forgotten.txt": "mine\n"})
    assert client.resume(yes=True).wait().outcome == "landed" and "forgotten.txt" in project.turns("work")[0]["files"]


@pytest.mark.parametrize("check", ["true", ""])
def test_a_commit_can_mend_a_failed_set_up(project, check):
    project.configure('setup = "cat needed.txt"', check=check)
    client = project.client()
    assert client.run(plan=[task("a"), task("b")]).wait().outcome == "waiting"
    project.commit({"needed.txt": "here\n"})
    assert client.resume().wait().outcome == "landed"


def test_a_question_about_the_plan_leaves_it_standing_and_unapproved(project):
    project.script({"plan": [plans(task("a")), {"say": "Because it is simple."}]})
    client = project.client()
    client.run("Write it").wait()
    assert client.say("Why so?", yes=True).wait().outcome == "waiting" and "it is simple" in client.status().remarks
    assert client.resume().wait().outcome == "waiting"
    assert client.resume(yes=True).wait().outcome == "landed" and project.steps().count("plan") == 2


def test_clean_saves_nothing_of_work_that_has_landed_even_once_it_is_rewritten(project):
    project.client().run(plan=[task("a")]).wait()
    project.commit({"a.txt": "the user's own now\n"})
    until(lambda: not project.git("for-each-ref", "refs/callboard/work"))
    project.close()
    cleaned = project.client().project.clean()
    assert cleaned and all(each.removed and not each.saved_ref for each in cleaned)
