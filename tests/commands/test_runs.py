"""Setting runs going and watching them, through a pipe."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from support.project import CALLBOARD, FAIL, alive, plans, task, until


def test_a_piped_run_shows_the_plan_waits_and_goes_on_once_approved(project):
    project.script({"plan": plans(task("a", why="it is an endpoint"))})
    waiting = project.call("run", "-", stdin="\ufeffWrite a file\r\n").exits(3)
    (action,) = project.call("approvals", "--json").rows
    assert waiting.out.count("it is an endpoint") == 1 and f"callboard approve {action['id']}" in waiting.err
    assert "approve" in waiting.err and "it is an endpoint" in project.call("status").exits(0).out
    assert "callboard resume" in project.call("approve", action["id"]).exits(0).out
    done = project.call("resume", PYTHONPROFILEIMPORTTIME="1").exits(0)
    assert all(words in done.out for words in ("review passed a", "Landed on main", "+1", "a.txt", "unknown"))
    assert "\x1b" not in done.out and " rich" not in done.err
    assert project.call("history", "--json").rows[0]["request"] == "Write a file"


def test_a_failure_ends_the_json_and_gives_its_reason_on_standard_error(project):
    project.script({"review": FAIL, "fix": {"sh": "echo more >> a.txt"}})
    failed = project.run_plan([task("a"), task("b", needs=["a"])]).exits(1)
    assert (failed.rows[-1]["type"], failed.rows[-1]["outcome"]) == ("run:finished", "failed")
    assert "Errors are swallowed" in failed.err and "VERDICT" not in failed.err
    status = project.call("status").exits(0).out
    assert "review ✗" in status and "blocked" in status and "although it did not pass" in status


def test_files_that_are_left_out_together_share_a_line_that_says_where_they_are(project):
    project.script({"work": {"write": {"a.txt": "a", "one.o": "1", "lib/two.o": "2"}}})
    project.run_plan([task("a")]).exits(0)
    (line,) = (line for line in project.call("status").out.split("\n") if "Left out" in line)
    saved = Path(line.partition("Saved in ")[2])
    assert "lib/two.o, one.o: " in line and (saved / "one.o").read_text() + (saved / "lib/two.o").read_text() == "12"


def test_a_killed_run_does_not_claim_to_know_its_time_and_spend(project):
    project.script({"work": {"wait": "never"}})
    project.start_plan([task("a")])
    until(lambda: project.turns("work"))
    project.kill_all()
    assert "cut short may not be counted" in project.call("status").out and "0.0s" not in project.call("history").out


def test_undo_is_offered_only_for_the_run_that_it_would_take_back(project):
    first, second = (project.run_plan([task(name)]).exits(0).rows[0]["run"] for name in "ab")
    assert "callboard undo" in project.call("status", second).out
    assert f"callboard diff {first} --landed" in project.call("diff", first).err
    older = project.call("status", first).out
    assert "callboard undo" not in older and f"say --run {first}" in older
    project.call("undo").exits(0)
    for name in ("status", "resume", "history"):
        told = project.call(name, second).exits(0).out
        assert "undone" in told and "callboard undo" not in told
    older = project.call("status", first).out
    assert "callboard undo" in older and "undone" not in older


def test_the_plan_for_feedback_shows_only_the_new_work(project):
    more = f"Gladly.\n```json\n{json.dumps([task('b')])}\n```"
    project.script({"plan": {"say": f"[PLAN]The first idea[/PLAN]\n{json.dumps([task('a')])}"}, "chat": {"say": more}})
    assert "The first idea" in project.call("run", "Build it", "--yes").exits(0).out
    told = project.call("say", "One more").exits(3).out
    assert "Gladly." in told and "Write b.txt" in told
    assert not any(words in told for words in ("The first idea", '"agent"', "```", "file changed"))


def test_a_failed_set_up_points_to_its_setting(project):
    project.configure('setup = "false"')
    assert "`setup` in callboard.toml" in project.call("run", "--agent", "devops", "Add a file").exits(3).err


def test_work_that_met_no_check_is_labelled(project):
    project.configure(check="")
    assert "unchecked" in project.call("run", "--agent", "devops", "Add a file").exits(0).out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_the_last_line_says_so(project, number):
    project.script({"work": {"wait": "go"}})
    command = project.start_plan([task("a")])
    (turn,) = until(lambda: project.turns("work"))
    command.process.send_signal(number)
    assert command.wait().exits(130).rows[-1]["outcome"] == "stopped" and not alive(turn["pid"])


def test_a_closed_pipe_is_no_traceback_and_the_run_goes_on(project):
    project.script({"work": {"wait": "go"}})
    words = [CALLBOARD, "run", "--agent", "devops", "Add a file", "--json"]
    with subprocess.Popen(words, cwd=project.repo, env=project.env, stdout=-1, stderr=-1) as process:
        process.stdout.readline()
        process.stdout.close()
        project.cue()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert project.call("events", "--follow", "--json").rows[-1]["outcome"] == "landed"


def test_a_detached_run_can_be_followed_filtered_and_read(project):
    project.script({"work": {"sh": r"printf 'early \033[31mred\n'", "wait": "go", "say": "late words"}})
    run = project.call("run", "--agent", "devops", "Add a file", "--detach").exits(0).out.strip()
    logs, events = (
        project.start("logs", "DevOps", "-f"),
        project.start("events", run, "-f", "--type", "task:*", "--json"),
    )
    until(lambda: "early red" in logs.out)
    project.cue()
    followed = logs.wait().exits(0).out
    assert "Add a file" in followed and "late words" in followed and "\x1b" not in followed
    assert followed == project.call("logs", "devops").out
    types = [event["type"] for event in events.wait().exits(0).rows]
    assert "task:done" in types and all(kind.startswith("task:") for kind in types)
    assert 'Did you mean "devops"' in project.call("logs", "devop").exits(2).err
    assert "task:*" in project.call("events", "--type", "nonsense").exits(2).err


def test_history_lists_shows_rates_exports_and_prunes(project):
    first, second = (project.run_plan([task(name)]).exits(0).rows[0]["run"] for name in "ab")
    project.call("history", first, "--rate", 4, "--note", "good enough").exits(0)
    assert [(row["run"], row["rating"]) for row in project.call("history", "--json").rows] == [
        (second, None),
        (first, 4),
    ]
    assert "4/5" in project.call("history").out
    assert all(words in project.call("history", first).out for words in ("started a", "a.txt", "good enough"))
    (export,) = project.call("history", "--export").rows
    assert export["run"] == second and export["events"][-1]["outcome"] == "landed"
    assert [row["run"] for row in project.call("events", "--all-runs", "--type", "run:started", "--json").rows] == [
        first,
        second,
    ]
    assert "Forgot 2 runs" in project.call("history", "--prune", 0).exits(0).out
    assert project.call("history", "--json").rows == []


def test_with_nothing_to_list_a_command_succeeds_and_starts_no_hub(project):
    for name in ("status", "events", "approvals", "history", "agents", "diff"):
        assert project.call(name).exits(0).code == 0
    assert project.call("status", "--json").rows == [] and not project.places.lock.exists()


def test_an_operators_invite_drives_a_run_from_another_folder(project):
    project.script({"plan": plans(task("a"))})
    project.start("hub", "--listen", "tcp://127.0.0.1:0")
    invite = project.stage / "invite"
    until(lambda: project.call("invite", "operator", "--out", invite).code == 0)

    def call(*words):
        return project.call(*words, "--invite", invite, cwd=project.stage / "home")

    assert "Write a.txt" in call("run", "Write a file").exits(3).out
    call("approve", call("approvals", "--json").rows[0]["id"]).exits(0)
    assert "Landed on main" in call("resume").exits(0).out
    assert "landed" in call("status").exits(0).out and "already finished" in call("stop").exits(0).out


def test_the_next_step_names_its_run_since_another_may_be_the_latest(project):
    project.script({"plan": plans(task("a")), "work": {"wait": "never"}})
    project.call("run", "Build it").exits(3)
    waiting = project.client().status().run
    stopped = project.call("run", "--agent", "backend-dev", "Add b", "--detach").exits(0).out.strip()
    assert f"then `callboard resume {waiting}`" in project.call("status", waiting).exits(0).out
    assert f"`callboard resume {stopped}` goes on" in project.call("stop", stopped).exits(0).out
