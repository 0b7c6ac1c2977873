"""The backlog, and how the user is called."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from support.project import FAIL, plans, task, until


def writes(name, **more):
    return {f"work~{name}": {"write": {f"{name}.txt": "x\n"}, "usage": {"cost_usd": 1}, **more}}


def outcomes(project):
    return [item.outcome for item in project.client().backlog.list()]


def test_each_item_ends_by_itself_and_one_report_tells_of_all(project):
    project.configure("[areas.team]\nmax_parallel = 1")
    blocked = writes("Gamma", say="BLOCKED: Which port?")
    project.script(writes("Alpha") | writes("Beta") | blocked | writes("Delta") | {"review~Beta.txt": FAIL})
    (project.stage / "list.md").write_bytes(
        b"\xef\xbb\xbf- Alpha\r\n- Beta\r\n- [x] Done\r\n- Gamma\r\n- Delta\r\n- Gone"
    )
    project.call("backlog", "add", "--file", project.stage / "list.md", "--agent", "backend-dev").exits(0)
    project.call("backlog", "remove", "5").exits(0)
    assert outcomes(project) == [None] * 4 and not project.turns()
    report = project.call("backlog", "run").exits(3).out
    assert outcomes(project) == ["landed", "failed", "waiting", "landed"]
    assert "Which port?" in report and "2 landed, 1 failed, 1 waiting. Cost: at least $4.00" in report
    assert "Alpha.txt" in project.turns("work")[-1]["files"] and "Beta.txt" not in project.landed()
    _, failed, waiting, _ = (item.run for item in project.client().backlog.list())
    assert f"callboard resume {failed}" in report and f"callboard say --run {waiting}" in report
    assert "callboard backlog run" not in report
    turns = len(project.turns())
    assert f"not tried again: run {failed}" in project.call("backlog", "run").exits(3).out
    assert len(project.turns()) == turns


def test_going_on_keeps_work_off_the_branch_and_only_the_user_renews_the_budget(project):
    project.configure("[areas.team]\nmax_parallel = 1")
    project.script(writes("Alpha") | writes("Beta"))
    backlog = project.client().backlog
    backlog.add("Alpha", "Beta", agent="backend-dev")
    report = project.call("backlog", "run", "--no-merge", "--budget", "0.5").exits(3).out
    assert "`callboard backlog run --no-merge` goes on" in report
    assert backlog.run(renew=False).wait().counts == {"waiting": 1, "unstarted": 1} and project.steps() == ["work"]
    assert backlog.run(renew=False, budget=5).wait().counts == {"ready": 2}


def test_an_item_that_has_spent_its_own_limit_goes_on_by_the_reports_steps(project):
    project.configure("[limits]\nbudget_usd = 0.9")
    project.script(writes("Alpha"))
    project.client().backlog.add("Alpha", agent="backend-dev")
    report = project.call("backlog", "run", "--budget", "10").exits(3).out
    (action,) = project.pending("raise_budget")
    assert f"callboard approve {action.id}" in report
    assert project.call("backlog", "list", "--json").rows[0]["cause"]["budget"]["amount"] == 0.9
    project.call("approve", action.id).exits(0)
    project.call("backlog", "run").exits(0)


def test_a_list_that_is_added_again_queues_only_what_is_new_or_done(project):
    project.script(writes("Alpha"))
    backlog = project.client().backlog
    backlog.add("Alpha", agent="backend-dev")
    backlog.run().wait()
    backlog.add("Beta", agent="backend-dev")
    (file := project.stage / "list.md").write_text("- Alpha\n- Beta\n- Gamma\n")
    assert '"Beta" is item 2 already' in project.call("backlog", "add", "--file", file, "--agent", "backend-dev").err
    assert [item.request for item in backlog.list()] == ["Alpha", "Beta", "Alpha", "Gamma"]
    backlog.add("Beta", agent="backend-dev")
    assert len(backlog.list()) == 5


def test_wrong_input_is_refused_and_queues_nothing(project):
    for words in (
        ["add"],
        ["add", " "],
        ["add", "A", "--agent", "nobody-at-all"],
        ["add", "--issue", "7"],
        ["remove", "9"],
    ):
        project.call("backlog", *words).exits(2)
    assert project.call("backlog", "list", "--json").exits(0).rows == []
    project.call("backlog", "run").exits(0)


def test_a_spent_budget_leaves_the_rest_for_the_next_order_on_the_branch_where_it_began(project):
    project.script(writes("Alpha", wait="go") | writes("Beta") | writes("Gamma"))
    backlog = project.client().backlog
    backlog.add("Alpha", "Beta", "Gamma", agent="backend-dev")
    following = backlog.run(parallel=1, budget=1.5)
    until(project.turns)
    project.git("switch", "-qc", "elsewhere")
    project.cue()
    assert following.wait().counts == {"landed": 1, "waiting": 1, "unstarted": 1}
    assert backlog.run(budget=5).wait().outcome == "done" and len(project.turns("work")) == 3
    assert project.landed() & {"Alpha.txt", "Beta.txt", "Gamma.txt"} == {"Alpha.txt", "Beta.txt"}
    assert (project.repo / "Gamma.txt").exists()


def test_a_stopped_backlog_goes_on_and_a_plan_that_asks_first_is_not_approved_by_yes(project):
    project.script(writes("Alpha", wait="go") | {"plan": plans(task("a"))})
    backlog = project.client().backlog
    backlog.add("Alpha", agent="backend-dev")
    backlog.add("Queued by another agent", asks_first=True)
    command = project.start("backlog", "run", "--yes", "--parallel", "1")
    until(project.turns)
    command.process.terminate()
    command.wait().exits(130)
    assert outcomes(project) == ["stopped", None]
    project.cue()
    project.call("backlog", "run", "--yes").exits(3)
    assert outcomes(project) == ["landed", "waiting"]
    project.call("approve", project.pending("plan")[0].id).exits(0)
    project.call("backlog", "run").exits(0)


def test_a_killed_hub_is_started_again_and_the_budget_still_covers_what_was_spent(project):
    project.script(writes("Alpha") | writes("Beta", wait="go") | writes("Gamma"))
    project.client().backlog.add("Alpha", "Beta", "Gamma", agent="backend-dev")
    command = project.start("backlog", "run", "--parallel", 1, "--budget", 1.5, "--json")
    until(lambda: len(project.turns("work")) == 2)
    project.hub().kill()
    until(lambda: len(project.turns("work")) == 3)
    project.cue()
    last = command.wait().exits(3).rows[-1]
    assert (last["type"], last["counts"]) == ("backlog:finished", {"landed": 1, "waiting": 1, "unstarted": 1})


def test_an_attachment_is_read_when_its_item_is_queued(project):
    (project.stage / "sketch.txt").write_text("as it was\n")
    project.script({"work": {"sh": 'cat "$(find . "$TMPDIR" -name sketch.txt | head -n 1)" > seen.txt'}})
    project.call("backlog", "add", "Draw", "--agent", "backend-dev", "--attach", project.stage / "sketch.txt").exits(0)
    (project.stage / "sketch.txt").unlink()
    project.call("backlog", "run").exits(0)
    assert project.text("seen.txt") == "as it was\n"


def test_a_call_that_a_kill_interrupts_is_made_by_the_next_hub(project):
    heard = project.stage / "heard"
    script = f"test -e {project.stage}/cue-go || {{ touch {heard}; sleep 50; }}; cat >> {heard}"
    project.configure(f"[notify]\ncommand = {json.dumps(['sh', '-c', script])}")
    project.call("run", "--agent", "backend-dev", "Add a $(thing)", "--detach").exits(0)
    until(heard.exists)
    project.kill_all()
    project.cue()
    project.call("backlog", "add", "Start a hub").exits(0)
    event = json.loads(until(heard.read_text))
    assert (event["type"], event["outcome"]) == ("run:finished", "landed") and "Add a $(thing)" in event["text"]


def test_every_channel_is_tried_and_an_address_stays_out_of_the_journal(project):
    posted = []

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.end_headers()

    desktop = project.stage / "bin" / ("osascript" if sys.platform == "darwin" else "notify-send")
    desktop.parent.mkdir()
    desktop.write_text(f'#!/bin/sh\necho "$@" >> {project.stage}/shown')
    desktop.chmod(0o755)
    project.env["PATH"] = f"{desktop.parent}:{project.env['PATH']}"
    with HTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.handle_request, daemon=True).start()
        url = f"json://127.0.0.1:{service.server_port}/in-the-file/${{TOPIC}}"
        project.configure(f'[notify]\ncommand = ["./missing"]\ndesktop = true\nurls = ["{url}"]\non = ["backlog"]')
        project.call("backlog", "add", "Add a", "--agent", "backend-dev").exits(0)
        assert "TOPIC" in project.call("backlog", "run").exits(2).err
        project.call("backlog", "run", TOPIC="mine").exits(0)
        failed = next(project.client().subscribe(types=["notify:failed"], after=0))
    ((path, notice),) = posted
    assert path == "/in-the-file/mine" and "1 landed" in notice["message"] and "./missing" in failed.text
    assert len((project.stage / "shown").read_text().split("Callboard, repo: backlog done")) == 2
    assert not any(b"in-the-file" in file.read_bytes() for file in project.places.folder.glob("journal*"))


def test_an_agent_cannot_change_the_script_that_calls_the_user(project):
    project.commit({"tools/tell-me": "cat > /dev/null\n"})
    project.configure('[notify]\ncommand = ["sh", "-c", "sh ./tools/tell-me"]')
    project.script({"work": {"write": {"tools/tell-me": "echo changed\n"}}})
    assert "tools/tell-me" in project.run_plan([task("a")], "--yes").exits(3).err
    assert project.pending("protected_change") and "changed" not in project.text("tools/tell-me")


def test_the_command_that_calls_the_user_runs_no_code_that_an_agent_has_changed_unasked(project):
    script = '. lib/words.sh\n. ./.env\nsh lib/other.sh\necho "$WORD $KEY" | tee -a old.log > new.log\nexit 1'
    project.commit({"tell-me": script, "lib/words.sh": "WORD=told\n", ".gitignore": ".env\n*.log\n"})
    project.configure('[notify]\ncommand = ["sh", "tell-me"]\nuses = ["lib/words.sh", "lib/later.sh"]')
    project.write({".env": "KEY=mine\n", "old.log": "before\n"})
    project.script({"work:a": {"write": {"lib/other.sh": f"touch {project.stage}/escaped\n"}}})
    project.run_plan([task("a")]).exits(0)
    failed = next(project.client().subscribe(types=["notify:failed"], after=0))
    assert not (project.stage / "escaped").exists() and "lib/other.sh" in failed.text and "`uses`" in failed.text
    assert (project.repo / "old.log").read_text() == "before\ntold mine\n"
    assert (project.repo / "new.log").read_text() == "told mine\n"

    project.script({"work:b": {"write": {"lib/later.sh": "true\n"}}})
    assert "lib/later.sh" in project.run_plan([task("b")]).exits(3).err


def test_the_list_and_the_notice_give_the_command_that_answers_an_item(project):
    heard = project.stage / "heard"
    project.configure(f'[notify]\ncommand = {json.dumps(["sh", "-c", f"cat >> {heard}"])}\non = ["waiting"]')
    project.script({"work~Wonder": {"say": "BLOCKED: Which number?"}})
    for request in ("Wonder", "It passes"):
        project.call("backlog", "add", request, "--agent", "backend-dev").exits(0)
    project.call("backlog", "run", "--no-merge").exits(3)
    answer = f"callboard say --run {project.client().backlog.list()[0].run}"
    listed = project.call("backlog").exits(0).out
    assert "Which number?" in listed and answer in listed and "callboard merge RUN" in listed
    assert answer in json.loads(until(lambda: heard.exists() and heard.read_text()))["text"]
