"""Files as people save them, input past the limits, control codes, damaged stores and secrets."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from callboard.config import MAX_PLAN_BYTES, MAX_REPLY_BYTES, MAX_REQUEST_BYTES, MAX_SETTINGS_BYTES
from support.project import task

SECRET = "hunter2-Zq81mXw4"
MULTILINE = '"""\ntrue &&\ntrue\n"""'


def as_on_windows(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"\n{text} \n\n", encoding="utf-8-sig", newline="\r\n")


def test_settings_a_plan_and_a_template_saved_on_windows_work(project):
    project.configure('Gates = [" Review "]', check="true &&\ntrue")
    as_on_windows(
        project.repo / "callboard.toml", project.text("callboard.toml").replace('"true &&\\ntrue"', MULTILINE)
    )
    as_on_windows(project.repo / ".callboard/prompts/worker-initial.j2", "Voilà:\n{{ task.task }}")
    as_on_windows(
        plan := project.stage / "plan.json", json.dumps([task("a", " Backend-Dev ", task="Écris ça")], indent=1)
    )
    outcome = project.call("run", "--plan", plan, "--json").exits(0)
    assert project.turns("work")[0]["prompt"].strip() == "Voilà:\nÉcris ça"
    assert {event["passed"] for event in outcome.events("check:finished")} == {True}
    assert project.steps("a") == ["work", "review"] and project.git("log", "-1", "--format=%s") == "Écris ça\n"


def test_a_plan_file_that_is_given_as_the_request_starts_no_agent(project):
    plan = project.stage / "plan.json"
    plan.write_text(json.dumps([task("a")]))
    assert f"--plan {plan}" in project.call("run", plan, "--yes").exits(2).err and not project.turns()


def test_input_past_a_limit_or_in_another_encoding_is_refused_and_starts_no_agent(project):
    plan = project.stage / "plan.json"
    for content, cause in ((b" " * (MAX_PLAN_BYTES + 1), f"{MAX_PLAN_BYTES:,}"), ("[]".encode("utf-16"), "UTF-8")):
        plan.write_bytes(content)
        assert cause in project.call("run", "--plan", plan).exits(2).err
    assert f"{MAX_REQUEST_BYTES:,}" in project.call("run", "-", stdin="é" * (MAX_REQUEST_BYTES // 2 + 1)).exits(2).err
    project.write({"callboard.toml": "#" * (MAX_SETTINGS_BYTES + 1)})
    assert f"{MAX_SETTINGS_BYTES:,}" in project.call("run", "Add a file").exits(2).err and not project.turns()


def test_a_slip_in_a_plan_file_is_refused_and_prose_or_a_key_of_ones_own_is_not(project):
    plans = {
        json.dumps([task("a"), task("b", need=["a"])]): 'Assignment 2 has the unknown key "need". Did you mean "needs"',
        json.dumps({"tasks": [task("a")], "paralel": 4}): 'Did you mean "parallel"',
        "@devops: One\r\nFrontend-Dev: Two": '"Frontend-Dev: Two" has no @',
    }
    file = project.stage / "plan"
    for text, cause in plans.items():
        file.write_text(text)
        assert cause in project.call("run", "--plan", file).exits(2).err
    assert not project.turns()
    first = '# First\n- @devops: One\n\n  devops: send {"agent": "curl", "retries": 2}'
    file.write_text(f"My plan\n\n{first}\n\n# Then\n- @devops: Two\n\nThat is all.\n")
    project.call("run", "--plan", file).exits(0)
    project.run_plan([task("c", priority=1, notes="soon")]).exits(0)
    assert len(project.turns("work")) == 3


def test_a_misspelt_agents_table_is_refused_unless_it_is_a_named_agents(project):
    project.configure("[agents.bakend-dev]\nauto_merge = false\n[agents.devops-2]\n[agents.ada]\n[agents.reviewer]")
    assert 'Did you mean "backend-dev"' in project.run_plan([task("a")]).exits(2).err and not project.turns()
    project.call("agents", "hire", "bakend-dev", "--role", "devops").exits(0)
    project.run_plan([task("a")]).exits(0)


def test_a_verdict_is_read_after_more_output_than_a_reply_may_hold(project):
    project.script({"review": {"sh": f"yes | head -c {MAX_REPLY_BYTES + 2}", "say": "VERDICT: PASS"}})
    project.run_plan([task("a")]).exits(0)


def test_control_codes_reach_neither_the_terminal_nor_a_commit_message(project):
    codes = "\x1b]0;title\x07\x1b[2J\x9b31m\x08"
    project.configure(check="test -e fixed || ! cat a.txt")
    project.script(
        {
            "work": {"write": {"a.txt": codes, f"b{codes}": "x"}, "say": f"SUMMARY: did{codes} it"},
            "fix": {"write": {"fixed": ""}, "say": f"SUMMARY: did{codes} it"},
            "validate": {"say": f"All{codes} there."},
        }
    )
    (project.stage / "plan").write_text(json.dumps([task("a", task=f"Write{codes} it", why=codes)]))
    commands = [("run", "--plan", project.stage / "plan"), ("status",), ("events",), ("diff", "--landed")]
    outcomes = [project.call(*words).exits(0) for words in (*commands, ("logs", "backend-dev"))]
    shown = "".join(outcome.out + outcome.err for outcome in outcomes) + project.git("log", "--format=%B")
    assert "All there." in shown and not set(shown) & set("\x1b\x07\x9b\x08")


def test_secrets_reach_no_journal_log_or_event_and_a_key_goes_back_to_its_author(project):
    copied = "copied-Tt5rW9pLq2"
    project.write({".env": f"DB_PASSWORD={copied}\n"})
    (hook := project.repo / ".git/hooks/pre-commit").write_text("#!/bin/sh\necho $SHOP_TOKEN; cat .env; test -e hooked")
    hook.chmod(0o755)
    tell = "echo $SHOP_TOKEN; cat .env >&2"
    moves = [f"{tell}; rm a.txt; touch failing", f"{tell}; mv failing b.txt", "touch hooked"]
    project.configure('copy = [".env"]\n[limits]\nmax_retries = 3', check=f"{tell}; ! test -e failing")
    project.script({"work": {"sh": f"({tell}) > a.txt 2>&1"}, "fix": [{"sh": move} for move in moves]})
    outcome = project.run_plan([task("a", task=f"Use {SECRET}")], SHOP_TOKEN=SECRET).exits(0)
    assert "a.txt adds a secret from the environment" in (prompt := project.turns("fix")[0]["prompt"])
    assert "a.txt adds a secret value from .env" in prompt and len(project.turns("fix")) == 3
    project.kill_all()  # the hub would go on tidying the files that are read here
    files = [path for path in project.places.home.rglob("*") if path.is_file() and path.name != ".env"]
    kept = {str(path): path.read_text(errors="replace") for path in files}
    kept |= {"events": outcome.out + outcome.err, "history": project.git("log", "-p", "main")}
    assert [place for place, text in kept.items() if SECRET in text or copied in text] == []


def test_a_private_key_goes_back_before_any_review(project):
    key = "-----BEGIN " + "PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSj\n"
    project.script({"work": {"write": {"a.txt": "a", "id.pem": key}}, "fix": {"sh": "rm id.pem"}})
    project.run_plan([task("a")]).exits(0)
    assert project.steps("a") == ["work", "fix", "review"] and not project.git("log", "main", "--", "id.pem")


def change_journal(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as journal:
        journal.execute(sql)
        journal.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def test_a_damaged_or_newer_store_is_named_and_left_as_it_is(project):
    project.run_plan([task("a")], "--no-merge").exits(0)
    project.kill_all()
    journal, memory = project.places.journal, project.places.home / "memory.json"
    owner = next(project.places.node.glob("worktrees/*.owner"))
    change_journal(journal, "SELECT 1")
    sound = journal.read_bytes()
    damage = [
        (journal, "newer", lambda: change_journal(journal, "PRAGMA user_version = 99"), "resume"),
        (journal, "damaged", lambda: journal.write_bytes(b"not a journal" * 100), "resume"),
        (journal, "damaged", lambda: journal.write_bytes(sound[: len(sound) // 2]), "status"),
        (journal, "damaged", lambda: change_journal(journal, "UPDATE state SET value = x'c1'"), "status"),
        (journal, "damaged", lambda: change_journal(journal, "INSERT INTO inbox VALUES (1, 'queue', x'c1')"), "resume"),
        (memory, "newer", lambda: memory.write_text('{"version": 99}'), "resume"),
        (memory, "damaged", lambda: memory.write_text("{torn"), "resume"),
        (owner, "newer", lambda: owner.write_text('{"format": 99}'), "clean"),
        (owner, "damaged", lambda: owner.write_text("{torn"), "clean"),
    ]
    for path, cause, spoil, command in damage:
        before = path.read_bytes() if path.exists() else None
        spoil()
        spoilt, said = path.read_bytes(), project.call(command).exits(1).err
        assert cause in said and path.name in said, said
        assert path.read_bytes() == spoilt
        project.kill_all()
        path.write_bytes(before) if before else path.unlink()
    project.call("merge").exits(0)
    assert "a.txt" in project.landed()


def test_a_short_fuzz_of_the_bus_crashes_and_hangs_nothing():
    script = Path(__file__).parents[2] / "benchmarks/fuzz_bus.py"
    done = subprocess.run([sys.executable, script, "--frames", "2000"], capture_output=True, text=True)
    assert done.returncode == 0 and "2,000 frames" in done.stdout, done.stdout + done.stderr
