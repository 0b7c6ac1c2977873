"""Each order does what it says and no more, and the run's state says what has happened."""

import pytest

from callboard.errors import BadInput, CallboardError
from support.project import FAIL, assigns, plans, task, until


def orders(client, run=""):
    return [offer.order for offer in client.offers(client.status(run))]


def stopped_run(project, client):
    """Its task a has passed, and b is stopped in mid-turn."""
    project.script({"work:b": [{"wait": "never"}, {}], "chat": {"say": "Because of 4711."}})
    client.run(plan=[task("a"), task("b", needs=["a"])])
    until(lambda: project.turns("work", "b") and client.status().tasks[0].state == "merged")


@pytest.mark.parametrize(("flags", "pushed"), [(["--pr", "--no-merge"], False), (["--no-merge", "--pr"], True)])
def test_of_two_deliveries_the_last_counts(project, flags, pushed):
    remote = project.add_scripted_forge()
    project.run_plan([task("a")], *flags).exits(0)
    assert ("callboard/" in project.git("for-each-ref", cwd=remote)) == pushed and "a.txt" not in project.landed()


@pytest.mark.parametrize("how", ["pr", "no_merge", "fired"])
def test_a_named_agents_other_work_does_not_land_with_her_next_task(project, how):
    project.add_scripted_forge()
    project.script({"work": [{"write": {"first.txt": "1"}}, {"write": {"second.txt": "2"}}]})
    client = project.client()
    client.hire("ada", "devops", auto_merge=how != "fired")
    first = client.run("First", agent="ada", **({} if how == "fired" else {how: True})).wait()
    if how == "fired":
        client.fire("ada")
        client.hire("ada", "devops")
    assert client.run("Second", agent="ada").wait().outcome == "landed"
    assert "first.txt" not in project.landed() and client.status(first.run).outcome == "ready"


def test_after_a_revert_auto_merge_lands_the_next_task(project):
    project.script({"work:main": {"write": {"first.txt": "1"}}, "work": {"write": {"second.txt": "2"}}})
    client = project.client()
    client.hire("ada", "devops", auto_merge=False)
    client.run("First", agent="ada").wait()
    assert client.revert("ada").wait().cause.kind == "reverted"
    client.set_agent("ada", auto_merge=True)
    assert client.say("Second", to="ada").wait().outcome == "landed"
    assert project.landed() & {"first.txt", "second.txt"} == {"second.txt"}


@pytest.mark.parametrize("denies", [True, False])
def test_one_accepted_task_lands_and_the_other_is_not_tried_again(project, denies):
    project.configure("[limits]\nmax_review_rounds = 1")
    project.script({"review": FAIL})
    client = project.client()
    client.run(plan=[task("a"), task("b")]).wait()
    ids = {action.task: action.id for action in client.approvals()}
    turns = project.steps()
    if denies:
        client.deny(ids["a"])
        assert "You have denied" in client.status().reason
    client.approve(ids["b"])
    assert "go_on" in orders(client)
    assert client.resume(retry=denies).wait().cause.kind == "partly_landed"
    assert project.landed() & {"a.txt", "b.txt"} == {"b.txt"} and project.steps() == turns
    assert len(client.approvals()) == (0 if denies else 1)


@pytest.mark.parametrize("main_moves", [False, True])
@pytest.mark.parametrize("amends", [False, True])
def test_the_users_commit_on_the_run_branch_is_checked_and_lands(project, main_moves, amends):
    seen = project.stage / "checked"
    project.configure(check=f"echo *.txt >> {seen}")
    client = project.client()
    client.run(plan=[task("a")], no_merge=True).wait()
    project.git("switch", "-q", client.status().branch)
    project.write({"mine.txt": "mine\n"})
    project.git("add", "mine.txt")
    project.git("commit", "-q", "--author=Kim <kim@example.com>", "-m", "Mend it", *(["--amend"] if amends else []))
    project.git("switch", "-q", "main")
    if main_moves:
        project.commit({"later.txt": "later\n"})
    assert "mine.txt" in client.project.diff() and "later.txt" not in client.project.diff()
    assert client.merge().wait().outcome == "landed"
    assert {"a.txt", "mine.txt"} <= project.landed() and "mine.txt" in seen.read_text()
    assert project.git("log", "-1", "--format=%an %s") == "Kim Mend it\n"
    client.undo()
    assert project.landed() & {"a.txt", "mine.txt"} == {"mine.txt"}


def test_a_denied_follow_up_plan_leaves_the_run_landed(project):
    project.script({"chat": assigns(task("b"))})
    client = project.client()
    client.run(plan=[task("a")]).wait()
    assert client.say("Add b").wait().outcome == "waiting"
    client.deny(client.approvals()[0].id)
    view = client.status()
    assert (view.outcome, view.phase, view.proposal) == ("landed", "complete", ())
    assert client.resume().wait().outcome == "landed" and not project.turns("work", "b")


def test_a_partly_merged_run_stays_so_after_a_chat(project):
    project.configure("[limits]\nmax_review_rounds = 1")
    project.script({"review:b": FAIL})
    project.run_plan([task("a"), task("b")]).exits(1)
    project.call("merge").exits(0)
    said = project.call("say", "What now?").exits(0).out
    assert "Partly landed" in said and "untouched" not in said and "callboard resume" in said
    again = project.call("resume").exits(1)
    assert "untouched" not in again.out + again.err


def test_thanks_leave_the_summary_alone(project):
    project.script({"chat": {"say": "You are welcome!"}})
    client = project.client()
    client.run(plan=[task("a")]).wait()
    finished = client.say("Thanks").wait()
    assert (finished.outcome, finished.summary) == ("landed", "Everything is there.")


@pytest.mark.parametrize("killed", [False, True])
def test_a_question_to_a_stopped_run_restarts_nothing(project, killed):
    client = project.client()
    stopped_run(project, client)
    if killed:
        client.close()
        project.kill_all()
    else:
        client.stop()
    turns = project.steps()
    assert "Because of 4711." in project.call("say", "Why?").exits(130).out
    assert project.steps() == [*turns, "chat"]
    assert [each["state"] for each in project.call("status", "--json").rows[0]["tasks"]] == ["merged", "stopped"]
    project.call("resume").exits(0)
    assert "b.txt" in project.landed()


@pytest.mark.parametrize("then", ["approve", "deny"])
def test_tasks_that_a_lead_proposes_to_a_stopped_run_wait_for_approval(project, then):
    project.script({"plan": plans(task("a")), "work:a": [{"wait": "never"}, {}], "chat": assigns(task("b"))})
    client = project.client()
    client.run("Build", yes=True)
    until(lambda: project.turns("work"))
    client.stop()
    assert client.say("What is left?").wait().cause.kind == "plan_waits"
    assert project.steps() == ["plan", "work", "chat"]
    getattr(client, then)(client.approvals()[0].id)
    assert client.status().cause.kind == ("decided" if then == "approve" else "stopped")
    assert client.resume().wait().outcome == "landed"
    assert "a.txt" in project.landed() and ("b.txt" in project.landed()) == (then == "approve")


def test_a_follow_up_plan_gives_the_lead_its_rounds_again(project):
    project.configure("[limits]\nbudget_rounds = 1\nhard_ceiling_rounds = 1")
    project.script({"chat": assigns(task("b"))})
    client = project.client()
    client.run(plan=[task("a")]).wait()
    client.say("Add b").wait()
    client.approve(client.approvals()[0].id)
    assert client.resume().wait().outcome == "landed"


def test_a_failed_final_check_offers_no_merge_and_a_mended_one_is_validated(project):
    project.configure(check="false")
    client = project.client()
    assert client.run(plan=[task("a")]).wait().cause.kind == "final_check_failed"
    assert "merge" not in orders(client)
    turns = project.steps()
    assert client.merge().wait().outcome == "failed" and project.steps() == turns
    project.configure(check="true")
    assert client.resume().wait().outcome == "landed" and project.steps() == [*turns, "validate"]


def test_a_check_that_fails_as_before_can_be_accepted_with_both_outputs(project):
    project.configure(check="ls *.txt; false")
    project.run_plan([task("a")]).exits(1)
    (action,) = project.pending("accept")
    assert "a.txt" not in action.outputs[0] and "a.txt" in action.outputs[1]
    assert "Before the work" in project.call("approvals").out and "a.txt" in project.call("diff", action.id).out
    project.call("approve", action.id).exits(0)
    assert "which you accepted" in project.call("resume").exits(0).out and "a.txt" in project.landed()


def test_a_misspelt_flag_starts_nothing(project):
    client = project.client()
    with pytest.raises(BadInput, match=r'"nomerge"\. Did you mean "no_merge"'):
        client.run(plan=[task("a")], nomerge=True)
    with pytest.raises(BadInput, match="auto_merge"):
        client.hire("ada", "devops", automerge=False)
    assert not client.history()


@pytest.mark.parametrize("elsewhere", [False, True])
def test_cleared_lessons_leave_the_prompts_of_a_live_run(project, elsewhere):
    script = {"review": [FAIL, {}], "fix": {"sh": "echo mended >> $CALLBOARD_TASK.txt"}, "work:c": {"wait": "go"}}
    project.script(script)
    client = project.client()
    client.run(plan=[task("a"), task("b")]).wait()
    following = client.run(plan=[task("c"), task("d", needs=["c"])])
    assert "Errors are swallowed" in until(lambda: project.turns("work", "c"))[0]["prompt"]
    project.script(script | {"review": {}})
    project.git("init", "-q", str(project.root / "other"))
    project.call("memory", "--clear", cwd=project.root / "other" if elsewhere else None).exits(0)
    project.cue()
    following.wait()
    assert "Errors are swallowed" not in project.turns("work", "d")[0]["prompt"]


def test_an_order_that_names_an_older_commit_is_refused(project):
    project.script({"chat": assigns(task("b"))})
    client = project.client()
    client.run(plan=[task("a")], no_merge=True).wait()
    seen = client.status()
    client.say("More", yes=True).wait()
    with pytest.raises(CallboardError, match="has changed"):
        client.merge(seen.run, commit=seen.tip)
    with pytest.raises(CallboardError, match="no longer"):
        client.revert("backend-dev", run=seen.run, commit=seen.tip)


def test_a_branch_named_callboard_is_no_obstacle(project):
    project.git("branch", "callboard")
    project.run_plan([task("a")]).exits(0)
    assert "a.txt" in project.landed()


def test_only_the_branch_of_the_last_finished_run_stays(project):
    client = project.client()
    held = client.run(plan=[task("h")], no_merge=True).wait().run
    last = [client.run(plan=[task(name)]).wait().run for name in "abc"][-1]
    expected = {f"callboard/{held}", f"callboard/{last}"}
    until(lambda: set(project.git("branch", "--list", "callboard/*").split()) == expected)


def test_a_lead_asks_the_user_for_a_blocked_task_while_the_others_go_on(project):
    blocked = {"write": {}, "say": "BLOCKED: Which version?"}
    project.script({"work:a": [blocked, {}], "decide": {"say": "BLOCKED: Is it version 1 or 2?"}})
    client = project.client()
    finished = client.run(plan=[task("a"), task("b", needs=["a"]), task("c")]).wait()
    assert finished.cause.kind == "task_blocked" and "version 1 or 2" in finished.reason
    assert [each.state for each in client.status().tasks] == ["blocked", "pending", "merged"]
    assert client.say("Version 2").wait().outcome == "landed"
    assert all("Version 2" in turn["prompt"] for turn in project.turns(task="a")[2:])


def test_an_edited_plan_that_cannot_be_used_approves_nothing(project):
    project.script({"plan": plans(task("a"))})
    client = project.client()
    client.run("Build").wait()
    (action,) = client.approvals()
    with pytest.raises(BadInput, match="unknown task"):
        client.approve(action.id, plan=[task("b", needs=["zz"])])
    assert client.approvals() == (action,)
