"""Areas, caps, budgets, named agents and memory, in whole runs."""

import json
import tomllib

import pytest

from callboard.errors import BadInput, CallboardError
from support.project import FAIL, PASS, assigns, plans, task, until


def module_map(*names):
    return {"say": json.dumps({"modules": [{"name": name, "responsibility": f"the {name}"} for name in names]})}


def test_an_unusable_plan_is_asked_for_once_more_and_then_falls_back(project):
    project.script({"plan": plans(task("a", needs=["b"]), task("b", needs=["a"])), "assign": {"say": "Hmm."}})
    events = list(project.client().run("Build a shop", yes=True))
    assert "cycle" in project.turns("assign")[0]["prompt"] and project.steps().count("assign") == 1
    assert {turn["agent"] for turn in project.turns("work")} == {"backend-dev", "frontend-dev"}
    assert any("fallback" in getattr(event, "text", "") for event in events)


def test_the_lead_picks_only_when_the_router_is_unsure(project):
    project.script({"assign": assigns(task("any", "technical-writer")), "work": {"sh": "date +%N >> notes.txt"}})
    client = project.client()
    client.run("Write a Dockerfile and a GitHub Actions pipeline that deploys it", solo=True).wait()
    assert project.steps() == ["work", "review"]
    client.run("Do the thing", solo=True).wait()
    assert [(t["step"], t["agent"], t["task"]) for t in project.turns()[2:4]] == [
        ("assign", "team-lead", ""),
        ("work", "technical-writer", "main"),
    ]


def test_the_module_map_is_reused_and_its_revision_sets_the_members(project):
    project.script(
        {
            "map": module_map("api", "web"),
            "assign:one": assigns(task("x", "dev-api"), task("y", "dev-api")),
            "assign:two": assigns(task("z", "dev-web")),
            "map:three": module_map("api", "jobs"),
            "assign:three": [assigns(task("w", "dev-web")), assigns(task("w", "dev-jobs"))],
        }
    )
    client = project.client()
    for id, agent in (("one", "architect"), ("two", "dev-api"), ("three", "architect")):
        assert client.run(plan=[task(id, agent)]).wait().outcome == "landed"
    assert project.steps("two") == ["assign"] and project.steps("three") == ["map", "assign", "assign"]
    assert {turn["agent"] for turn in project.turns("work")} == {"dev-api", "dev-api-2", "dev-web", "dev-jobs"}
    assert client.team().modules.version == 2
    assert "Write x.txt" not in project.turns("validate")[0]["prompt"].split("according to git")[0]


def test_three_failures_in_a_row_stop_an_area_and_outsiders_get_one_result(project):
    project.configure(
        '[limits]\nmax_retries = 0\n[areas.docs]\nlead = "editor"\nmembers = ["scribe"]\nmax_parallel = 1'
    )
    late = task("late", "scribe", needs=["slow"])
    moves = {"assign": assigns(*(task(id, "scribe") for id in "abc"), task("slow", "scribe"), late)}
    project.script({**moves, "work": {"exit": 1}, "work:slow": {"wait": "go"}})
    client = project.client()
    following = client.run(plan=[task("handoff", "editor"), task("after", needs=["handoff"])])
    project.cue()
    assert following.wait().outcome == "failed"
    tasks = {each.id: each for each in client.status().tasks}
    assert (tasks["a"].origin, tasks["handoff"].state, tasks["after"].blocked_by) == (
        "infrastructure",
        "failed",
        ("handoff",),
    )
    assert {turn["agent"] for turn in project.turns("decide")} == {"editor"}


def test_an_area_gate_gives_one_verdict_that_names_the_member(project):
    project.configure('gates = ["review", "infra"]')
    project.script({"review@infra-ci": [FAIL, PASS], "fix": {"write": {"a.txt": "mended\n"}}})
    verdicts = [event for event in project.client().run(plan=[task("a")]) if event.type == "gate:verdict"]
    assert [(each.gate, each.passed) for each in verdicts] == [
        ("review", True),
        ("infra", False),
        ("review", True),
        ("infra", True),
    ]
    assert verdicts[1].issues[0].startswith("infra-ci: ")


def test_the_cap_holds_until_an_approval_widens_it(project):
    project.script({"work": {"wait": "go"}})
    client = project.client()
    following = client.run(plan=[task(id) for id in "abc"])
    needed = next(event for event in following if event.type == "approval:needed")
    assert needed.action == "parallelize" and [each.state for each in client.status().tasks].count("working") == 2
    client.approve(needed.id)
    until(lambda: len(project.turns("work")) == 3)
    project.cue()
    assert following.wait().outcome == "landed"


def test_an_agent_cannot_approve(project):
    project.script({"plan": plans(task("a"))})
    project.client().run("Write it").wait()
    (action,) = project.pending("plan")
    assert "agent" in project.call("approve", action.id, CALLBOARD_AGENT="backend-dev").exits(1).err
    assert project.pending("plan")


def test_anamnese_proposes_and_only_approval_edits_the_settings(project):
    project.configure("# keep this comment")
    client = project.client()
    for run, width in zip("xyz", (4, 3, 5), strict=True):
        client.run(plan=[task(f"{run}{n}") for n in range(3)], parallel=width).wait()
    (action,) = until(lambda: project.pending("raise_max_parallel"))
    assert action.amount == 3 and "max_parallel" not in project.text("callboard.toml")
    client.approve(action.id)
    until(lambda: "max_parallel" in project.text("callboard.toml"))
    assert tomllib.loads(project.text("callboard.toml"))["areas"]["team"] == {"max_parallel": 3}
    assert "# keep this comment" in project.text("callboard.toml")


@pytest.mark.parametrize(
    ("settings", "usage", "cost"),
    [("budget_usd = 1", {"cost_usd": 1.25}, 1.25), ("budget_tokens = 100", {"input_tokens": 150}, None)],
)
def test_no_turn_starts_past_a_budget_until_it_is_raised(project, settings, usage, cost):
    project.configure(f"[limits]\n{settings}")
    project.script({"work": {"usage": usage}})
    client = project.client()
    assert client.run(plan=[task("a")]).wait().cost_usd == cost
    assert client.resume().wait().outcome == "waiting" and project.steps() == ["work"]
    (action,) = client.approvals()
    client.approve(action.id)
    assert client.resume().wait().outcome == "landed"


def test_an_areas_spent_budget_holds_back_only_that_area(project):
    project.configure("[areas.qa]\nbudget_usd = 1")
    project.script({"assign": {**assigns(task("q", "qa-tests")), "usage": {"cost_usd": 2}}})
    client = project.client()
    assert client.run(plan=[task("tests", "qa-lead"), task("b")]).wait().outcome == "waiting"
    view = client.status()
    assert not project.turns("work", "q") and view.tasks[1].state == "merged"
    assert {area.key: area.spend.usd for area in view.areas} == {"team": 0, "qa": 2}
    assert project.pending("raise_budget")[0].lead == "qa-lead"


def test_the_plan_shows_an_estimate_from_earlier_runs(project):
    priced = {step: {"usage": {"cost_usd": 0.5}} for step in ("work", "review", "validate")}
    project.script({**priced, "plan": plans(task("b"), task("c"))})
    client = project.client()
    client.run(plan=[task("a")]).wait()
    client.run("Two more").wait()
    assert client.status().estimate_usd == 3.0


def test_a_named_agent_queues_keeps_its_worktree_and_builds_on_its_last_task(project):
    project.script({"work": [{"wait": "go"}, {"write": {"second.txt": "2\n"}}]})
    client = project.client()
    client.hire("Ada", "backend-dev", personality="Speaks in haiku.")
    first = client.run("First", agent="ada")
    until(project.turns)
    second = client.run("Second", agent="ada")
    assert next(event for event in second if event.type == "task:queued").position == 1
    with pytest.raises(CallboardError, match="at work"):
        client.fire("ada")
    project.cue()
    assert (first.wait().outcome, second.wait().outcome) == ("landed", "landed")
    one, two = project.turns("work")
    assert one["cwd"] == two["cwd"] and "main.txt" in two["files"] and "haiku" in one["prompt"]


def test_named_agents_hand_off_within_the_depth_limit(project):
    project.configure("[limits]\nmax_depth = 3")
    project.script({"work@ada": {"say": "**@Bo:** your turn"}, "work@bo": {"say": "@ada: back to you"}})
    client = project.client()
    client.hire("ada", "backend-dev")
    client.hire("bo", "devops")
    events = list(client.run("Start", agent="ada"))
    assert [turn["agent"] for turn in project.turns("work")] == ["ada", "bo", "ada"]
    assert [event.limit for event in events if event.type == "limit:reached"] == ["max_depth"]


def test_a_word_to_a_working_agent_reaches_it_before_its_work_is_judged(project):
    project.script({"work": {"wait": "go"}, "fix": {"write": {"a.txt": "as asked\n"}}})
    client = project.client()
    client.run(plan=[task("a")])
    until(project.turns)
    following = client.say("Use tabs", to="backend-dev")
    next(iter(following))
    project.cue()
    assert following.wait().outcome == "landed" and project.steps("a") == ["work", "fix", "review"]
    assert "Use tabs" in project.turns("fix")[0]["prompt"]
    with pytest.raises(BadInput, match="backend-dev"):
        client.say("Hello", to="nobody")


def test_a_word_that_comes_during_the_check_is_heard_before_a_review_is_paid_for(project):
    checking = project.stage / "checking"
    hold = f"touch {checking}; until [ -e {project.stage}/cue-go ]; do sleep 0.02; done"
    project.configure(check=f"test ! -e a.txt || {{ {hold}; }}")
    project.script({"fix": {"write": {"a.txt": "as asked\n"}}})
    client = project.client()
    client.run(plan=[task("a")])
    until(checking.exists)
    following = client.say("Use tabs", to="backend-dev")
    next(iter(following))
    project.cue()
    assert following.wait().outcome == "landed" and project.steps("a") == ["work", "fix", "review"]


def test_feedback_on_a_finished_run_needs_approval_before_it_is_built(project):
    project.script({"chat": assigns(task("b"))})
    client = project.client()
    client.run(plan=[task("a")], yes=True).wait()
    project.commit({"mine.txt": "mine\n"})
    assert client.say("Add b").wait().outcome == "waiting" and not project.turns("work", "b")
    assert client.resume(yes=True).wait().outcome == "landed"
    assert "mine.txt" in project.turns("work", "b")[0]["files"]


def test_memory_teaches_a_repeated_issue_and_the_last_stack(project):
    script = {"review": [FAIL, PASS], "fix": {"sh": "echo mended >> $CALLBOARD_TASK.txt"}}
    project.script({**script, "plan": plans(task("a"), task("b"), text="TECH: Elixir and Phoenix")})
    client = project.client()
    client.run("Start", yes=True).wait()
    until(lambda: client.project.memory().preferences)
    client.run(plan=[task("c")]).wait()
    prompt = project.turns("work", "c")[0]["prompt"]
    assert "Errors are swallowed" in prompt and "Elixir" in prompt


def test_an_issue_flagged_twice_is_taught_within_the_same_run(project):
    project.configure("start_ahead = false")  # or c may start before the second review
    project.script({"review": [FAIL, PASS], "fix": {"sh": "echo mended >> $CALLBOARD_TASK.txt"}})
    project.client().run(plan=[task("a"), task("b"), task("c", needs=["a", "b"])]).wait()
    assert "Errors are swallowed" in project.turns("work", "c")[0]["prompt"]


def test_an_agent_in_a_turn_cannot_be_merged_or_reverted(project):
    project.script({"work": {"wait": "go"}})
    client = project.client()
    client.run(plan=[task("a")])
    until(project.turns)
    for order in (client.merge, client.revert):
        with pytest.raises(CallboardError, match="backend-dev is at work"):
            order("backend-dev")
