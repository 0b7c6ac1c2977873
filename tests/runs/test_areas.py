"""Handoffs between areas, what an area stops at, and what each agent knows of the others."""

import json

from support.project import assigns, plans, task, until

DOCS = '[areas.docs]\nlead = "editor"\nmembers = ["scribe", "proofreader", "indexer"]\n'


def limits(events):
    return [event.limit for event in events if event.type == "limit:reached"]


def test_an_areas_lead_reaches_another_area_only_through_its_lead(project):
    script = {"assign:ship": assigns(task("verify", "QA-Tests"), task("image", "devops"))}
    project.script({**script, "assign:verify": assigns(task("unit", "qa-tests", exports=["run_unit()"]))})
    client = project.client()
    assert client.run(plan=[task("ship", "infra-lead"), task("after", needs=["ship"])]).wait().outcome == "landed"
    assert [turn["agent"] for turn in project.turns("assign")] == ["infra-lead", "qa-lead"]
    areas = {each.id: each.area for each in client.status().tasks}
    assert areas == {"ship": "team", "after": "team", "verify": "infra", "image": "infra", "unit": "qa"}
    after = project.turns("work", "after")[0]
    assert {"unit.txt", "image.txt"} <= set(after["files"]) and "run_unit()" in after["prompt"]


def test_leads_that_hand_a_task_back_and_forth_stop_at_max_depth(project):
    project.configure("[limits]\nmax_depth = 3")
    project.script({"assign@qa-lead": assigns(task("x", "infra-lead")), "assign": assigns(task("y", "qa-lead"))})
    client = project.client()
    events = list(client.run(plan=[task("start", "qa-lead")]))
    assert events[-1].outcome == "failed" and limits(events) == ["max_depth"] and project.steps() == ["assign"] * 3
    assert {(each.state, each.origin) for each in client.status().tasks} == {("failed", "policy")}


def test_an_area_starts_no_fourth_task_while_its_third_failure_is_decided(project):
    project.configure(f"[limits]\nmax_retries = 0\n{DOCS}max_parallel = 1")
    project.script({"assign": assigns(*(task(id, "scribe") for id in "abcde")), "work": {"exit": 1}})
    assert project.client().run(plan=[task("handoff", "editor")]).wait().outcome == "failed"
    assert [turn["task"] for turn in project.turns("work")] == ["a", "b", "c"]


def test_what_a_handoff_needs_reaches_its_lead_and_its_members(project):
    project.script({"work:a": {"say": "EXPORTS: load_orders(day)"}, "assign": assigns(task("unit", "qa-tests"))})
    project.client().run(plan=[task("a"), task("tests", "qa-lead", needs=["a"])]).wait()
    assert all("load_orders(day)" in t["prompt"] for t in project.turns("assign") + project.turns("work", "unit"))


def test_tasks_that_start_together_know_of_each_other(project):
    project.script({"plan": plans(task("a"), task("b", "devops"), task("c", "frontend-dev", needs=["a"]))})
    events = list(project.client().run("Three files", yes=True))
    assert all(words in project.turns("work", "a")[0]["prompt"] for words in ("devops", "Write b.txt", "Write c.txt"))
    assert "Write a.txt" in project.turns("work", "b")[0]["prompt"]
    activity = [(each.intent, each.state) for each in events if each.type == "agent:activity" and each.task == "a"]
    assert activity == [("Write a.txt", "started"), ("Write a.txt", "completed")]


def test_a_need_may_name_an_export(project):
    project.client().run(plan=[task("b", needs=["Orders table"]), task("a", exports=["orders table"])]).wait()
    assert "a.txt" in project.turns("work", "b")[0]["files"]


def test_more_agents_are_asked_for_when_two_areas_share_the_slots(project):
    project.script({"assign": assigns(task("x", "qa-tests"), task("y", "qa-tests")), "work": {"wait": "go"}})
    client = project.client()
    client.run(plan=[task("a"), task("b"), task("tests", "qa-lead")])
    (action,) = until(lambda: project.pending("parallelize"))
    assert (action.lead, action.amount) == ("qa-lead", 4)
    client.approve(action.id)
    until(lambda: len(project.turns("work")) == 4)


def test_the_parallel_flag_holds_for_a_gates_members_and_is_logged(project):
    project.configure(f'gates = ["docs"]\n{DOCS}')
    project.script({"review": {"wait": "go"}})
    client = project.client()
    client.run(plan=[task("a")], parallel=3)
    until(lambda: len(project.turns("review")) == 3)
    assert [(each.lead, each.state) for each in client.approvals(all=True)] == [("editor", "approved")]


def test_a_named_agents_handoff_to_a_member_goes_to_its_lead(project):
    project.script({"work@ada": {"say": "@qa-tests: test it"}, "assign": assigns(task("unit", "qa-tests"))})
    client = project.client()
    client.hire("ada", "backend-dev")
    assert client.run("Start", agent="ada").wait().outcome == "landed"
    assert project.turns("assign")[0]["agent"] == "qa-lead" and "unit.txt" in project.landed()


def test_a_run_held_by_an_areas_budget_says_so_and_a_raise_in_the_settings_ends_the_action(project):
    project.configure("[areas.qa]\nbudget_usd = 1")
    script = {"assign": {**assigns(task("q", "qa-tests")), "usage": {"cost_usd": 2}}}
    project.script({**script, "work": {"wait": "go"}})
    client = project.client()
    reason = client.run(plan=[task("tests", "qa-lead")]).wait().reason
    assert "area qa has spent $2.00 of its $1.00" in reason and client.approvals()[0].id in [
        each.action for each in client.status().offers
    ]
    project.configure("[areas.qa]\nbudget_usd = 9")
    client.resume()
    until(lambda: project.turns("work"))
    assert not client.approvals()


def test_a_cost_with_one_unknown_price_is_unknown_and_a_turn_that_broke_off_counts_what_it_reported(project):
    priced = {"usage": {"cost_usd": 0.5}}
    project.script({"work": [{"exit": 1}, priced], "review": priced, "review:b": {}, "validate": priced})
    client = project.client()
    assert client.run(plan=[task("a")]).wait().cost_usd == 1.5
    assert client.run(plan=[task("b")]).wait().cost_usd is None
    assert json.loads(project.call("status", "--json").out)["cost_usd"] is None and client.status().spend.usd == 1


def test_a_stack_is_remembered_from_a_plan_that_completed_and_was_not_merged(project):
    project.script({"plan": plans(task("a"), text="TECH: Elixir")})
    client = project.client()
    assert client.run("Start", yes=True, no_merge=True).wait().outcome == "ready"
    assert "Elixir" in str(until(lambda: client.project.memory().preferences))
