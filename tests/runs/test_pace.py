"""No model waits for a check: slots, starting ahead, and checks that tasks share."""

import time

import pytest

from support.project import FAIL, PASS, task, until

CHAIN = [task("a"), task("b", needs=["a"])]
MENDS = {"write": {"a.txt": "mended 4711\n"}}


def waits_for(project, cue, file):
    """A check that holds on any tree with this file."""
    return f"while [ -e {file} -a ! -e {project.stage}/cue-{cue} ]; do sleep 0.02; done; ! grep -s BROKEN *.txt"


def counted(project, seconds):
    return f"echo $(ls ?.txt 2>/dev/null) >> {project.stage}/checks; sleep {seconds}; ! grep -s BROKEN *.txt"


def checked_trees(project):
    return [line.replace(".txt", "").replace(" ", "") for line in (project.stage / "checks").read_text().splitlines()]


def state(project, id):
    with project.client() as client:
        return next(each.state for each in client.status().tasks if each.id == id)


def start_at_once(project, names, moves=()):
    project.lengthen("rules.run.pace", "SLOW_SECONDS", "LEAST_GATHERING_SECONDS", "MOST_GATHERING_SECONDS")
    project.script({"work": {"wait": "all"}, **dict(moves)})
    command = project.start_plan([task(name) for name in names], "--parallel", len(names))
    until(lambda: len(project.turns("work")) == len(names))
    project.cue("all")
    return command


def run_at_once(project, names, moves=()):
    return start_at_once(project, names, moves).wait()


def test_a_task_gives_its_slot_up_during_its_check(project):
    project.configure("[areas.team]\nmax_parallel = 1", check=waits_for(project, "go", "a.txt"))
    command = project.start_plan([task("a"), task("b")])
    until(lambda: project.turns("work", "b"))
    assert project.steps("a") == ["work"]
    project.cue()
    command.wait().exits(0)
    turns = project.turns("work") + project.turns("review")
    assert all(sum(other["time"] <= turn["time"] < other["end"] for other in turns) == 1 for turn in turns)


def test_a_task_starts_during_the_check_of_what_it_needs_and_is_reviewed_after_it(project):
    project.configure(check=waits_for(project, "go", "a.txt"))
    command = project.start_plan(CHAIN)
    (turn,) = until(lambda: project.turns("work", "b"))
    assert "a.txt" in turn["files"] and not project.turns("review")
    project.cue()
    result = command.wait().exits(0)
    assert [turn["task"] for turn in project.turns("review")] == ["a", "b"]
    assert [event["task"] for event in result.events("worktree:merged")] == ["a", "b"]
    assert project.client().status().wasted_ahead.turns == 0


@pytest.mark.parametrize("killed", [False, True])
def test_a_task_is_carried_onto_revised_work_and_told_what_changed(project, killed):
    sees = {"sh": "cp a.txt b.txt", "usage": {"cost_usd": 0.25}}
    project.script({"review:a": [FAIL | {"wait": "go"}, PASS], "fix:a": MENDS, "work:b": sees, "fix:b": sees})
    command = project.start_plan(CHAIN)
    until(lambda: project.turns("work", "b") and state(project, "b") == "ahead")
    if killed:
        project.kill_all()
        project.script({"review:a": [FAIL, FAIL, PASS], "fix:a": MENDS, "fix:b": sees})
        command = project.start("resume")
    project.cue()
    command.wait().exits(0)
    assert project.steps("b") == ["work", "fix", "review"]
    assert project.text("b.txt") == "mended 4711\n"
    prompt = project.turns("fix", "b")[0]["prompt"]
    assert "+mended 4711" in prompt and "Errors are swallowed" in prompt
    assert project.client().status().wasted_ahead.usd == 0.25


def test_a_task_follows_one_revision_before_that_is_merged_and_no_second(project):
    project.configure("[limits]\nmax_direct_fixes = 2")
    reviews = [FAIL | {"wait": "first"}, FAIL | {"wait": "second"}, PASS | {"wait": "third"}]
    project.script({"review:a": reviews, "fix:a": [MENDS, {"write": {"a.txt": "again\n"}}]})
    command = project.start_plan(CHAIN)
    until(lambda: project.turns("work", "b") and state(project, "b") == "ahead")
    project.cue("first")
    (turn,) = until(lambda: project.turns("fix", "b"))
    until(lambda: state(project, "b") == "ahead")
    assert "+mended 4711" in turn["prompt"]
    project.cue("second")
    until(lambda: len(project.turns("review", "a")) == 3)
    assert state(project, "b") == "ahead"
    project.cue("third")
    command.wait().exits(0)
    assert project.steps("b") == ["work", "fix", "fix", "review"]
    assert project.client().status().wasted_ahead.turns == 2


def test_work_on_top_of_a_failed_task_is_not_reviewed_and_does_not_land_with_a_merge(project):
    project.configure("[limits]\nmax_review_rounds = 1")
    project.script({"review:a": FAIL | {"wait": "go"}})
    command = project.start_plan([*CHAIN, task("c")], "--parallel", 3)
    until(lambda: project.turns("work", "b"))
    project.cue()
    command.wait().exits(1)
    view = project.client().status()
    assert view.tasks[1].blocked_by == ("a",) and view.wasted_ahead.turns == 1
    project.call("merge")
    assert project.landed() & {"a.txt", "b.txt", "c.txt"} == {"c.txt"}
    assert project.steps("b") == ["work"]


@pytest.mark.parametrize(
    ("settings", "flags", "moves"),
    [
        ("start_ahead = false", (), {}),
        ("", ("--budget", 1.5), {"work:a": {"usage": {"cost_usd": 1}}}),
    ],
    ids=["turned off", "no room in the budget"],
)
def test_a_task_waits_for_the_merge_of_what_it_needs(project, settings, flags, moves):
    project.configure(settings)
    project.script({"review:a": {"sleep": 0.3}, **moves})
    project.run_plan(CHAIN, *flags).exits(0)
    assert project.turns("work", "b")[0]["time"] > project.turns("review", "a")[0]["end"]


def test_a_set_up_that_needed_work_breaks_does_not_stop_the_run(project):
    project.configure('setup = "! grep -s BROKEN a.txt"', check="")
    project.script({"work:a": {"write": {"a.txt": "BROKEN\n"}}, "review:a": [FAIL | {"sleep": 1}, PASS], "fix": MENDS})
    project.run_plan(CHAIN).exits(0)
    assert {"a.txt", "b.txt"} <= project.landed()


def test_tasks_that_finish_together_share_one_check_up_to_their_landing(project):
    project.configure(check=counted(project, 4))
    run_at_once(project, "abc").exits(0)
    assert checked_trees(project) == ["", "abc"]


def test_a_shared_check_that_fails_sends_only_the_culprit_back_and_before_its_review(project):
    project.configure(check=counted(project, 0))
    run_at_once(project, "abc", {"work:a": {"write": {"a.txt": "BROKEN\n"}, "wait": "all"}, "fix": MENDS}).exits(0)
    assert [project.steps(id) for id in "abc"] == [["work", "fix", "review"], ["work", "review"], ["work", "review"]]


def test_work_that_passes_only_beside_a_rejected_task_does_not_land_alone(project):
    project.configure("[limits]\nmax_review_rounds = 1\nmax_retries = 0", check="test ! -e a.txt -o -e b.txt")
    run_at_once(project, "ab", {"review:b": FAIL}).exits(1)
    project.call("merge")
    assert "a.txt" not in project.landed()


def test_work_that_has_failed_a_check_is_checked_alone_after_its_fix(project):
    """b passes only beside a, which is being fixed as well. Sharing a's check again would pay for a review in vain."""
    project.configure("[limits]\nmax_retries = 1", check="test ! -e b.txt -o -e a.txt")
    command = start_at_once(project, "ab", {"review:a": [FAIL, PASS | {"wait": "go"}], "fix:a": MENDS})
    until(lambda: project.turns("decide") or project.steps("b").count("review") > 1)
    assert project.steps("b")[:4] == ["work", "review", "fix", "decide"]
    project.cue()
    command.wait()


def test_a_project_with_no_set_up_spends_no_time_on_one(project):
    events = project.run_plan([task("a")]).exits(0).events("time:spent")
    assert "setup" not in {event["activity"] for event in events} and project.client().status().time.setup == 0


def test_the_time_is_split_into_model_set_up_check_and_callboard(project):
    project.configure('setup = "sleep 0.2"', check="test ! -e a.txt || sleep 0.3")
    project.script({"work": {"sleep": 0.4}})
    events = project.run_plan([task("a")]).exits(0).events("time:spent")
    assert {event["activity"] for event in events} == {"setup", "check"}
    view = project.client().status()
    split = view.time
    assert split.model >= 0.4 and split.check >= 0.3 and split.setup > 0 and split.callboard > 0
    assert split.model + split.setup + split.check + split.callboard == pytest.approx(view.seconds)
    assert "set-up" in project.call("status").out


def test_a_killed_turn_counts_as_model_time_and_the_downtime_not_at_all(project):
    project.script({"work": [{"sh": "sleep 0.5; echo still here >&2", "wait": "never"}, {}]})
    project.start_plan([task("a")])
    with project.client() as client:
        until(lambda: project.turns("work"))
        until(lambda: any("still here" in getattr(event, "text", "") for event in client.events()))
    project.kill_all()
    time.sleep(1)
    (finished,) = project.call("resume", "--json").exits(0).events("run:finished")
    (skipped,) = project.call("events", "--json").events("time:skipped")
    assert skipped["seconds"] >= 1
    view = project.client().status()
    assert view.seconds <= finished["time"] - view.started - 1
    assert view.time.model >= 0.5


def test_a_turn_gives_its_slot_up_during_a_long_set_up(project):
    """The set-up of b's worktree holds until a has been reviewed, which takes the only slot."""
    stage = project.stage
    setup = f"if [ -e {stage}/cue-slow -a ! -e a.txt ]; then until [ -e {stage}/cue-go ]; do sleep 0.02; done; fi"
    check = f"test ! -e a.txt || until [ -e {stage}/cue-check ]; do sleep 0.02; done"
    project.configure(f'setup = "{setup}"\nteardown = "true"\n[areas.team]\nmax_parallel = 1', check=check)
    project.script({"work:a": {"sh": f"touch {stage}/cue-slow"}})
    command = project.start_plan([task("a"), task("b")])
    until(lambda: project.turns("work") and state(project, "b") == "working")
    project.cue("check")
    until(lambda: project.turns("review", "a"))
    assert not project.turns("work", "b")
    project.cue()
    command.wait().exits(0)
    assert project.steps("b") == ["work", "review"]
