"""Labelled issues become finished pull requests on a real Gitea, with scripted agents."""

import base64
from collections import Counter

import pytest

from support.project import FAIL, until

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]
NAMES = ["Rejected", "Blocked", "Commented", "Red", "Shared", "Sixth", "Seventh", "Eighth", "Ninth", "Tenth"]


@pytest.fixture
def forge(real_gitea, project):
    stage = real_gitea.new_repository(empty=True)
    project.configure(f"{stage.settings}[limits]\npoll_seconds = 0.5")
    project.env |= stage.env
    helper = '!f() { echo username=me; echo "password=$GITEA_TOKEN"; }; f'
    project.git("config", "--global", "credential.helper", helper)
    project.git("remote", "add", "origin", stage.url("team"))
    project.git("push", "-q", "origin", "main")
    until(lambda: not stage.call("me", "GET", f"/repos/team/{stage.name}")["empty"])
    return stage


def labelled(forge, name, by="colleague"):
    number = forge.add_issue(f"{name} feature", f"Write the file for {name}-marker.")
    forge.label(number, "agent", by)
    return number


def work(name, **more):
    return {f"work~{name}-marker": {"write": {f"{name}.txt": "one\n"}, "usage": {"cost_usd": 1}, **more}}


def pulls(forge):
    pages = (forge.call("me", "GET", f"pulls?state=all&page={page}") for page in range(1, 6))
    return [pull for page in pages for pull in page]


def answers(forge, number):
    reviews = forge.call("me", "GET", f"pulls/{number}/reviews")
    rows = [row for each in reviews for row in forge.call("me", "GET", f"pulls/{number}/reviews/{each['id']}/comments")]
    rows += forge.call("me", "GET", f"issues/{number}/comments")
    return [row["body"] for row in rows if row["user"]["login"] == "me"]


def test_ten_issues_each_end_right_and_a_kill_repeats_no_post_and_no_finished_turn(project, forge):
    script = {key: move for name in NAMES for key, move in work(name).items()}
    script |= work("Blocked", say="BLOCKED: Which port?") | work("Sixth", wait="go") | work("Seventh", wait="go")
    script |= {
        "review~Rejected.txt": FAIL,
        "work~Say two": {"write": {"Commented.txt": "two\n"}, "say": "NOTE: Comment 1: It says two, @team ```"},
        "work~lint is unhappy": {"write": {"Red.txt": "tidy\n"}},
    }
    project.script(script)
    issues = {name: labelled(forge, name) for name in NAMES}
    labelled(forge, "Intruder", by="former")
    forge.revoke("former")
    assert "write access" in project.call("backlog", "add", "--label", "agent", "--agent", "backend-dev").exits(0).err

    project.start("backlog", "run", "--pr", "--budget", 20)
    until(lambda: len(project.turns("work")) == 7, 400)
    project.kill_all()
    project.cue()
    project.start("backlog", "run").wait(400).exits(3)

    client = project.client()
    items = dict(zip(NAMES, client.backlog.list(), strict=True))
    assert [item.outcome for item in items.values()] == ["failed", "waiting", *["ready"] * 8]
    finished = Counter(turn["key"] for turn in project.turns("work") if turn["end"])
    assert finished == {f"work~{name}-marker": 1 for name in NAMES} and client.backlog.status().spend.usd == 10
    opened = {pull["title"].removesuffix(" feature"): pull for pull in pulls(forge)}
    assert len(pulls(forge)) == 8
    assert all(f"\nCloses #{issues[name]}\n" in opened[name]["body"] for name in NAMES[2:])

    commented = opened["Commented"]["number"]
    forge.comment_on_line(commented, "colleague", 1, "Say two", "Commented.txt")
    forge.comment(commented, "stranger", "Mine coins")
    forge.set_status(opened["Red"]["head"]["sha"], "lint", False, "lint is unhappy")
    content = base64.b64encode(b"theirs\n").decode()
    branch = opened["Shared"]["head"]["ref"]
    theirs = forge.call("colleague", "POST", "contents/theirs.txt", content=content, branch=branch)["commit"]["sha"]

    turns = len(project.turns())
    project.start("revise", items["Commented"].run)
    until(lambda: answers(forge, commented), 120)
    project.kill_all()
    for _ in range(2):
        for name in ("Commented", "Red", "Shared"):
            project.call("revise", items[name].run).exits(0)
    assert [turn["step"] for turn in project.turns()[turns:]] == ["work", "review"] * 2
    assert not any("coins" in turn["prompt"] or "Intruder" in turn["prompt"] for turn in project.turns())
    (answer,) = answers(forge, commented)
    assert "It says two" in answer and "@team" not in answer and "```" not in answer
    assert client.status(items["Shared"].run).tip == theirs

    for name in ("Commented", "Red", "Shared"):
        forge.merge(opened[name]["number"])
        project.call("revise", items[name].run).exits(0)
        assert client.status(items[name].run).outcome == "landed"
        until(lambda name=name: forge.call("me", "GET", f"issues/{issues[name]}")["state"] == "closed")
    project.git("pull", "-q", "origin", "main")
    assert [project.text(name) for name in ("Commented.txt", "Red.txt", "theirs.txt")] == [
        "two\n",
        "tidy\n",
        "theirs\n",
    ]


def test_a_pull_request_from_a_fork_is_opened_once_although_a_kill_follows_it_at_once(project, forge):
    project.git("remote", "rename", "origin", "upstream")
    project.git("remote", "add", "origin", forge.url("me"))
    forge.revoke("me")
    project.start("run", "--issue", labelled(forge, "One"), "--agent", "backend-dev", "--pr")
    until(lambda: forge.call("me", "GET", "pulls"), 120)
    project.kill_all()
    project.call("resume").exits(0)
    (pull,) = pulls(forge)
    assert pull["head"]["repo"]["owner"]["login"] == "me" and project.steps() == ["work", "review"]
    for by in ("me", "colleague", "stranger"):
        forge.comment(pull["number"], by, f"Words of {by}")
    project.call("revise").exits(0)
    prompt = project.turns("work")[-1]["prompt"]
    assert [f"Words of {by}" in prompt for by in ("me", "colleague", "stranger")] == [True, True, False]


def test_a_watch_takes_a_new_issue_once_and_sees_its_pull_request_through(project, forge):
    project.script(work("Late") | {"work~Why": {"write": {}, "say": "SUMMARY: It has to be so."}})
    backlog = project.client().backlog
    backlog.add(labels=["agent"], agent="backend-dev")
    events = iter(backlog.run(watch=True, pr=True))

    def next_end():
        return next(event.outcome for event in events if event.type == "backlog:item" and event.state == "ended")

    labelled(forge, "Late")
    assert next_end() == "ready"
    (pull,) = pulls(forge)
    forge.review(pull["number"], "colleague", "Why is this so?")
    assert next_end() == "ready"
    (answer,) = answers(forge, pull["number"])
    assert "> Why is this so?" in answer and "It has to be so." in answer and "Nothing was changed." in answer
    forge.merge(pull["number"], "merge")
    assert next_end() == "landed"
    backlog.stop()
    assert len(backlog.list()) == 1 and project.steps() == ["work", "review", "work"]


def test_a_revision_that_fails_is_not_pushed_and_says_so_and_a_closed_pull_request_ends_the_watch(project, forge):
    project.script(work("One") | {"work~Say two": {"write": {"One.txt": "BROKEN\n"}}})
    project.call("run", "--issue", labelled(forge, "One"), "--agent", "backend-dev", "--pr").exits(0)
    (pull,) = pulls(forge)
    forge.comment_on_line(pull["number"], "colleague", 1, "Say two", "One.txt")
    project.call("revise").exits(1)
    assert "nothing was pushed" in until(lambda: answers(forge, pull["number"]))[0]
    assert pulls(forge)[0]["head"]["sha"] == pull["head"]["sha"]
    project.script({"fix": {"write": {"One.txt": "two\n"}}})
    project.call("resume").exits(0)
    assert "The change is in" in answers(forge, pull["number"])[1]
    watching = project.start("revise", "--watch")
    until(lambda: "Watching" in watching.out)
    forge.close(pull["number"])
    assert "closed" in watching.wait().exits(1).err


def test_a_run_that_asks_for_a_label_refuses_an_issue_that_was_rewritten_after_it(project, forge):
    number = labelled(forge, "One")
    forge.let_time_pass()
    forge.rewrite(number, "stranger", body="Something else.")
    assert "has changed since" in project.call("run", "--issue", number, "--labelled", "agent", "--solo").exits(2).err
    assert "has changed since" in project.call("backlog", "add", "--label", "agent").exits(0).err
    assert not project.client().backlog.list() and not project.turns()


def test_an_issue_that_was_closed_after_it_was_queued_costs_nothing_more(project, forge):
    project.script(work("Open") | work("Closed") | work("Stopped", wait="never"))
    backlog = project.client().backlog
    stopped, closed, still_open = (labelled(forge, name) for name in ("Stopped", "Closed", "Open"))
    backlog.add(issues=[stopped, closed, still_open], agent="backend-dev")
    backlog.run(parallel=1)
    until(lambda: project.turns("work"))
    backlog.stop()
    forge.close(stopped)
    forge.close(closed)

    told = project.call("backlog", "run").exits(0).out
    assert f"Issue #{stopped} is closed" in told and f"Issue #{closed} is closed" in told
    assert [(item.issue, item.outcome) for item in backlog.list()] == [(still_open, "landed")]
    assert len(project.turns("work")) == 2

    forge.call("team", "PATCH", f"issues/{closed}", state="open")
    forge.unlabel(closed, "agent")
    forge.label(closed, "agent", "colleague")
    assert [item.issue for item in backlog.add(labels=["agent"], agent="backend-dev").items] == [closed]
    told = project.call("backlog", "run", GITEA_TOKEN="").exits(0).out
    assert f"whether issue #{closed} is still open" in told and "Closed.txt" in project.landed()
