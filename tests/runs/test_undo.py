"""`undo` takes back Callboard's own last landing, and nothing else."""

import pytest

from callboard.errors import CallboardError
from support.project import assigns, task, until


def two_landings(project):
    project.script({"chat": assigns(task("b"), task("c"))})
    client = project.client()
    client.run(plan=[task("a")]).wait()
    client.say("More", yes=True).wait()
    return client


def work(project):
    return {name[0] for name in project.landed() & {"a.txt", "b.txt", "c.txt"}}


@pytest.mark.parametrize("rebased", [False, True])
def test_each_landing_of_a_run_is_undone_by_itself(project, rebased):
    base = project.head()
    client = two_landings(project)
    if rebased:
        project.git("switch", "-qc", "upstream", base)
        project.commit({"theirs.txt": "theirs\n"})
        project.git("rebase", "-q", "upstream", "main")
    client.undo()
    view = client.status()
    assert work(project) == {"a"} and view.outcome == "landed"
    assert [each.state for each in view.tasks] == ["merged", "undone", "undone"]
    client.undo()
    assert work(project) == set() and client.status().outcome == client.history()[0].outcome == "undone"
    assert client.resume().wait().outcome == "undone" and work(project) == set()


def test_a_task_that_goes_on_after_its_need_was_undone_is_named_and_validated_without_it(project):
    project.configure("[limits]\nmax_review_rounds = 1")
    project.script({"review:b": {"say": "VERDICT: FAIL\n1. No."}})
    project.run_plan([task("a"), task("b", needs=["a"])]).exits(1)
    project.call("merge")
    project.call("undo").exits(0)
    project.script({"validate": {"sh": f"ls > {project.stage}/validated"}})
    resumed = project.call("resume").exits(0)
    assert '"b" goes on without work that it needs' in resumed.out + resumed.err
    assert work(project) == {"b"} and "a.txt" not in (project.stage / "validated").read_text()


def test_an_amended_commit_is_not_undone(project):
    client = two_landings(project)
    project.write({"mine.txt": "mine\n"})
    project.git("add", "mine.txt")
    project.git("commit", "-q", "--amend", "--no-edit")
    head = project.head()
    with pytest.raises(CallboardError, match="cannot be told"):
        client.undo()
    assert project.head() == head and "undo" not in [offer.order for offer in client.offers(client.status())]


@pytest.mark.parametrize("tasks", ["b", "bc"])
def test_a_reworded_commit_is_not_skipped_and_a_dropped_one_is(project, tasks):
    client = project.client()
    client.run(plan=[task("a")]).wait()
    client.run(plan=[task(name) for name in tasks]).wait()
    project.git("commit", "-q", "--amend", "-m", "My own words")
    with pytest.raises(CallboardError, match="cannot be told"):
        client.undo()
    assert work(project) == {"a", *tasks}
    project.git("reset", "-q", "--hard", "HEAD^")
    client.undo()
    assert work(project) == (set() if tasks == "b" else {"a"})


def test_a_commit_that_the_user_has_reverted_is_passed_over(project):
    client = two_landings(project)
    project.git("revert", "--no-edit", "HEAD")
    client.undo()
    assert work(project) == {"a"}


@pytest.mark.parametrize("command", ["status", "undo"])
def test_the_next_command_finishes_an_undo_that_was_killed(project, command):
    project.run_plan([task("a")]).exits(0)
    project.run_plan([task("b")]).exits(0)
    reached = project.stage / "reached"
    hook = project.repo / ".git/hooks/reference-transaction"
    hook.write_text(
        f"#!/bin/sh\ntest -e {reached} || {{ grep -q heads/main && touch {reached} && sleep 600; }}\ntrue\n"
    )
    hook.chmod(0o755)
    project.start("undo")
    until(reached.exists)
    project.kill_all()
    project.call(command).exits(0)
    assert work(project) == {"a"} and project.git("status", "--porcelain") == ""
    assert project.client().status().outcome == "undone"
