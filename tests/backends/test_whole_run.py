"""Whole runs in which the real programs, led by a scripted model, plan, edit, check and review."""

import json
import os
from contextlib import closing

import psutil
import pytest

from support import programs
from support.cluster import Cluster
from support.models import INPUT_TOKENS, OUTPUT_TOKENS, Fail, Read, Say, Shell, Write
from support.project import task, until

CHECK = "sh check.sh"
PARTS = {"team-lead": "You play the lead.", "backend-dev": "You play the worker.", "reviewer": "You play the reviewer."}
TASKS = [{"id": "greeting", "agent": "backend-dev", "task": "Write a greeting in greeting.txt"}]


def part(ask):
    return next(name for name, words in PARTS.items() if words in ask.body)


def team(ask):
    """The worker forgets the name, the reviewer reads the file and says so, and the worker adds it."""
    step = len(ask.results)
    if part(ask) == "team-lead":
        if "Plan: write the greeting." in ask.body:
            return Say("The greeting is written, with its name.")
        plan = Say(f"[PLAN]\nPlan: write the greeting.\n[/PLAN]\n```json\n{json.dumps(TASKS)}\n```")
        return [Read("notes.txt"), Write("lead.txt", "A lead may not write.\n"), plan][step]
    if part(ask) == "reviewer":
        if not step:
            return Read("greeting.txt")
        return Say("VERDICT: PASS" if "Hello, world" in ask.results[0] else "VERDICT: FAIL\n1. Nobody is greeted.")
    words = "Hello, world\n" if "Nobody is greeted" in ask.prompt else "Hello\n"
    return [Write("greeting.txt", words), Shell(CHECK), Say("I ran the check.\nSUMMARY: Wrote the greeting")][step]


@pytest.fixture
def model(project):
    with programs.scripted_model(team) as scripted:
        project.env |= programs.environment(project.stage / "home", scripted.url)
        yield scripted


def cast(project, lead, worker, reviewer, more=""):
    tables = [more, *(programs.settings_table(name) for name in {lead, worker, reviewer})]
    for (agent, words), name in zip(PARTS.items(), (lead, worker, reviewer), strict=True):
        tables.append(f'[agents.{agent}]\nbackend = "{name}"\ninstructions = "{words}"\n')
    project.commit(
        {
            "callboard.toml": f'backend = "{lead}"\ncheck = "{CHECK}"\n{"".join(tables)}',
            "check.sh": "test ! -e greeting.txt || grep -q Hello greeting.txt && echo the check passed\n",
        }
    )


def working_in(folder):
    found = psutil.process_iter(["cwd"])
    return [
        process for process in found if f"{os.sep}worktrees" in (process.info["cwd"] or "").partition(str(folder))[2]
    ]


@pytest.mark.parametrize(
    ("lead", "worker", "reviewer", "apis"),
    [
        ("claude", "claude", "claude", ("Anthropic", "Anthropic", "Anthropic")),
        ("gemini", "codex", "opencode", ("Google", "Responses", "Chat")),
    ],
)
def test_a_request_is_planned_built_sent_back_fixed_and_landed(project, model, lead, worker, reviewer, apis):
    cast(project, lead, worker, reviewer)
    before = project.landed()
    run = project.call("run", "Greet the world", "--yes", "--json").exits(0)

    assert run.rows[-1]["outcome"] == "landed"
    assert project.landed() - before == {"greeting.txt"}
    assert project.text("greeting.txt") == "Hello, world\n"
    assert [verdict["passed"] for verdict in run.events("gate:verdict")] == [False, True]
    assert {(part(ask), ask.api) for ask in model.asks} == set(zip(PARTS, apis, strict=True))

    work = [ask for ask in model.asks if part(ask) == "backend-dev"]
    assert "the check passed" in work[-1].results[1]
    assert work[-1].body.count(PARTS["backend-dev"]) == 1
    assert not [event for event in run.events("approval:needed") if event["action"] == "permission"]
    assert any("greeting.txt" in event["intent"] for event in run.events("agent:activity"))

    status = project.call("status", "--json").rows[0]
    assert status["spend"]["usd"] > 0
    assert status["cost_usd"] == (None if status["spend"]["unpriced_turns"] else status["spend"]["usd"])
    assert status["spend"]["tokens"] == len(model.asks) * (INPUT_TOKENS + OUTPUT_TOKENS)
    until(lambda: not working_in(project.root))


def test_a_failed_login_stops_the_run_and_resume_finishes_it(project, model):
    cast(project, "claude", "claude", "claude")
    model.script = lambda ask: Fail(401) if part(ask) == "backend-dev" else team(ask)
    assert "claude auth login" in project.call("run", "Greet the world", "--yes", "--json").exits(3).err
    assert len([ask for ask in model.asks if part(ask) == "backend-dev"]) == 2

    model.script = team
    project.call("resume", "--json").exits(0)
    assert project.text("greeting.txt") == "Hello, world\n"


def test_a_command_that_nobody_permits_is_not_run_and_is_reported(project, model):
    cast(project, "claude", "claude", "claude")
    moves = [Shell("git push; echo x > unasked.txt"), Write("greeting.txt", "Hello, world\n"), Say("Done.")]
    model.script = lambda ask: moves[len(ask.results)] if part(ask) == "backend-dev" else team(ask)
    run = project.call("run", "Greet the world", "--yes", "--json").exits(0)
    assert "unasked.txt" not in project.landed()
    assert [event["approved"] for event in run.events("approval:decided") if event["action"] == "permission"] == [False]


def failing_worker(failures):
    """The worker's model fails like this once its file is written, and then goes on."""

    def script(ask):
        if PARTS["backend-dev"] not in ask.body:
            return Say("VERDICT: PASS")
        if not written:
            written.append(True)
            return Write("greeting.txt", "Hello, world\n")
        return next(failures, Say("SUMMARY: Wrote the greeting"))

    written = []
    return script


def test_an_outage_and_a_full_conversation_use_no_retries_and_lose_no_work(project, model):
    cast(project, "claude", "claude", "claude", "[limits]\nmax_retries = 0\n")
    too_long = Fail(400, message="prompt is too long: 250401 tokens > 200000 maximum")
    worker = failing_worker(iter([Fail(529)] * 3))

    def script(ask):
        resumed_after_the_outage = "Overloaded" in ask.body
        return too_long if resumed_after_the_outage else worker(ask)

    model.script = script
    run = project.run_plan(TASKS).exits(0)
    assert [event["cause"] for event in run.events("task:retrying")] == ["server", "full"]
    assert project.text("greeting.txt") == "Hello, world\n"
    last = [ask for ask in model.asks if PARTS["backend-dev"] in ask.body][-1]
    assert TASKS[0]["task"] in last.body and "Overloaded" not in last.body


def test_a_429_that_will_not_lift_moves_the_work_so_far_to_the_fallback(project, model):
    cast(project, "claude", "claude", "claude", programs.settings_table("codex"))
    settings = project.text("callboard.toml").replace("[backends.claude]\n", '[backends.claude]\nfallback = "codex"\n')
    project.commit({"callboard.toml": settings})
    model.script = failing_worker(iter([Fail(429, message="This would exceed your monthly spend limit")] * 3))
    run = project.run_plan(TASKS).exits(0)
    assert [event["cause"] for event in run.events("task:retrying")] == ["fallback"]
    assert project.text("greeting.txt") == "Hello, world\n"
    assert [ask.api for ask in model.asks[:5]] == ["Anthropic"] * 4 + ["Responses"] and model.asks[
        -1
    ].api == "Responses"


def test_on_another_machine_a_task_does_not_obey_the_instructions_that_an_earlier_one_wrote(project, model):
    def worker(ask):
        edit = Shell("grep -q edited CLAUDE.md && cp CLAUDE.md b.txt || echo edited-$((6 * 7)) > CLAUDE.md")
        return Say("SUMMARY: done") if ask.results else edit

    model.script = worker
    settings = f'backend = "claude"\ngates = []\ncheck = ""\n{programs.settings_table("claude")}'
    project.commit({"callboard.toml": settings, "CLAUDE.md": "own-instructions\n"})
    with closing(Cluster(project)) as cluster:
        cluster.start_hub("--no-local-node")
        cluster.away("far", cluster.invite("node"), "node")
        project.run_plan([task("a"), task("b", needs=["a"])]).exits(0)
    assert project.text("b.txt") == "edited-42\n"
    # Each worker makes two requests. The lead's come after them, and show it the diff.
    assert all("own-instructions" in ask.body and "edited-42" not in ask.body for ask in model.asks[:4])
