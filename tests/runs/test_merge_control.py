"""The user decides what lands, and can take it back."""

from pathlib import Path

import pytest

from support.project import FAIL, plans, task, until

SCRIPTED_GH = """#!/bin/sh
cd "$(dirname "$0")"
test -e logged-in || { echo 'please run: gh auth login' >&2; exit 4; }
printf '%s\\n' "$@" > words; cat > body; echo https://forge.example/o/r/pull/7
"""


def run_id(outcome):
    return outcome.rows[-1]["run"]


def test_held_runs_are_merged_by_id_in_any_order_and_undone_as_a_stack(project):
    base = project.head()
    first = run_id(project.run_plan([task("a"), task("b")], "--no-merge").exits(0))
    second = run_id(project.run_plan([task("c")], "--no-merge").exits(0))
    assert project.head() == base and "b.txt" in project.call("diff", first).out
    assert project.call("resume", first, "--json").exits(0).rows[-1]["outcome"] == "ready"
    turns = project.steps()
    project.call("merge", second).exits(0)
    project.call("merge", first).exits(0)
    landed = project.head()
    project.call("merge", first).exits(0)
    assert project.head() == landed and project.steps() == turns
    project.commit({"mine.txt": "mine\n"})
    for left in ({"c.txt", "mine.txt"}, {"mine.txt"}):
        project.call("undo").exits(0)
        assert project.landed() & {"a.txt", "b.txt", "c.txt", "mine.txt"} == left
    assert "no landing" in project.call("undo").exits(1).err
    project.git("merge-base", "--is-ancestor", landed, "main")


def test_undo_changes_nothing_when_the_user_has_edited_the_work(project):
    project.run_plan([task("a")]).exits(0)
    project.write({"a.txt": "mine\n"})
    assert "a.txt" in project.call("undo").exits(1).err
    project.commit({})
    head = project.head()
    assert "conflicts" in project.call("undo").exits(1).err
    assert (project.head(), project.text("a.txt")) == (head, "mine\n")


def test_one_agents_auto_merge_holds_the_landing_and_its_commit_can_be_reverted(project):
    project.configure("[agents.devops]\nauto_merge = false")
    outcome = project.run_plan([task("a", "devops"), task("b", "frontend-dev"), task("c", needs=["b"])]).exits(0)
    assert outcome.rows[-1]["outcome"] == "ready" and "a.txt" not in project.landed()
    diff = project.call("diff", "devops").exits(0).out
    assert "a.txt" in diff and "b.txt" not in diff
    assert "builds on" in project.call("revert", "frontend-dev").exits(1).err
    project.call("revert", "devops").exits(0)
    assert "b.txt" not in project.landed()
    project.call("merge", "backend-dev").exits(0)
    assert project.landed() & {"a.txt", "b.txt", "c.txt"} == {"b.txt", "c.txt"}


def test_merging_a_failed_run_lands_only_what_passed_and_resume_does_the_rest(project):
    project.configure("[limits]\nmax_review_rounds = 1")
    project.script({"review:b": FAIL})
    project.run_plan([task("a"), task("b")]).exits(1)
    project.call("merge").exits(0)
    assert "a.txt" in project.landed() and "b.txt" not in project.landed()
    project.script({})
    project.call("resume").exits(0)
    assert "b.txt" in project.landed() and project.steps("a") == ["work", "review"]


def test_merge_refuses_while_agents_work_and_takes_no_turn_once_they_are_stopped(project):
    project.configure("start_ahead = false")
    project.script({"work:b": [{"wait": "never"}, {}]})
    command = project.start_plan([task("a"), task("b", needs=["a"])])
    until(lambda: project.turns("work", "b"))
    for words in (["merge"], ["diff", "backend-dev"], ["revert", "backend-dev"]):
        assert "at work" in project.call(*words).exits(1).err
    project.call("stop").exits(0)
    command.wait().exits(130)
    turns = project.steps()
    project.call("merge").exits(0)
    assert "a.txt" in project.landed() and "b.txt" not in project.landed() and project.steps() == turns
    project.call("resume").exits(0)
    assert "b.txt" in project.landed()


def test_merge_pays_for_no_fix_of_held_work_that_fails_on_the_users_newer_commit(project):
    project.configure(check="! (test -e mine.txt && grep -s OLD a.txt)")
    project.script({"work": {"write": {"a.txt": "OLD\n"}}, "fix": {"write": {"a.txt": "new\n"}}})
    project.run_plan([task("a")], "--no-merge").exits(0)
    project.commit({"mine.txt": "mine\n"})
    turns = project.steps()
    refused = project.call("merge").exits(3)
    assert "OLD" in refused.err and "is fixing" not in refused.out
    assert "a.txt" not in project.landed() and project.steps() == turns
    assert project.client().resume().wait().cause.kind == "held"
    project.call("merge").exits(0)
    assert project.text("a.txt") == "new\n" and project.steps() == [*turns, "fix", "review"]


@pytest.mark.parametrize("names_a_commit", [False, True])
def test_merge_has_a_conflict_resolved_unless_it_names_the_commit_to_land(project, names_a_commit):
    project.script({"resolve": {"write": {"a.txt": "both\n"}}})
    client = project.client()
    client.run(plan=[task("a")], no_merge=True).wait()
    project.commit({"a.txt": "mine\n"})
    finished = client.merge(commit=client.status().tip if names_a_commit else "").wait()
    expected = ("needs_author", "mine\n", 0) if names_a_commit else ("landed", "both\n", 1)
    assert (finished.cause.kind, project.text("a.txt"), len(project.turns("resolve"))) == expected


@pytest.mark.parametrize("partly", [True, False])
def test_merge_lands_a_commit_that_the_user_adds_to_the_run_branch_after_a_landing(project, partly):
    project.configure("[limits]\nmax_review_rounds = 1")
    project.script({"review:b": FAIL} if partly else {})
    client = project.client()
    client.run(plan=[task("a"), task("b")], no_merge=True).wait()
    client.merge().wait()
    turns = project.steps()
    project.git("switch", "-q", client.status().branch)
    project.commit({"mine.txt": "mine\n"})
    project.git("switch", "-q", "main")
    assert client.merge().wait().cause.kind == ("partly_landed" if partly else "landed")
    assert "mine.txt" in project.landed() and project.steps() == turns


def test_an_undone_run_asks_for_no_approval_until_it_is_resumed(project):
    project.configure("[limits]\nmax_review_rounds = 1")
    project.script({"review:b": FAIL, "work:c": {"write": {".mcp.json": "{}"}}})
    client = project.client()
    client.run(plan=[task("a"), task("b"), task("c")], parallel=3).wait()
    client.merge().wait()
    assert {action.type for action in client.approvals()} == {"accept", "protected_change"}
    client.undo()
    view = client.status()
    assert view.outcome == "undone" and not view.offers
    until(lambda: not client.approvals())
    assert not client.prune(0)
    project.script({})
    assert client.resume().wait().cause.kind == "protected_change"
    client.approve(project.pending("protected_change")[0].id)
    assert client.resume().wait().outcome == "landed" and project.steps("c") == ["work", "review"]


def test_held_work_outlives_clean_and_garbage_collection(project):
    project.run_plan([task("a")], "--no-merge").exits(0)
    project.kill_all()
    project.call("clean").exits(0)
    assert not list(project.places.worktrees.glob("callboard-*")) and not project.git("branch", "--list", "agent/*")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    project.call("merge").exits(0)
    assert "a.txt" in project.landed()


def test_firing_is_refused_at_work_and_then_saves_commits_and_untracked_files(project):
    project.call("agents", "hire", "ada", "--role", "devops").exits(0)
    project.script({"work": {"sh": "git add . && git commit -qm mine && touch loose.txt", "wait": "never"}})
    project.start("run", "--agent", "ada", "Write main.txt")
    (turn,) = until(lambda: project.turns("work"))
    until(Path(turn["cwd"], "loose.txt").exists)
    project.call("agents", "fire", "ada").exits(1)
    project.call("stop").exits(0)
    refs = [word for word in project.call("agents", "fire", "ada").exits(0).out.split() if word.startswith("refs/")]
    assert {"main.txt", "loose.txt"} <= {name for ref in refs for name in project.git("ls-tree", ref).split()}


def test_a_protected_change_goes_back_when_denied_and_lands_when_approved(project):
    loosen = {"write": {"a.txt": "a\n", ".claude/settings.json": "{}"}}
    project.script({"work": loosen, "fix": {"sh": "rm -r .claude && echo '# a note' >> callboard.toml"}})
    base = project.head()
    assert ".claude/settings.json" in project.run_plan([task("a")], "--yes").exits(3).err
    project.call("merge").exits(1)
    project.call("deny", project.pending("protected_change")[0].id).exits(0)
    assert "callboard.toml" in project.call("resume").exits(3).err and project.head() == base
    project.call("approve", project.pending("protected_change")[0].id).exits(0)
    project.call("resume").exits(0)
    assert "# a note" in project.text("callboard.toml") and ".claude/settings.json" not in project.landed()


def test_a_pull_request_pushes_only_the_run_branch_and_tells_plan_verdicts_and_spend(project):
    programs, remote, base = project.stage / "bin", project.stage / "remote.git", project.head()
    project.write({"../stage/bin/gh": SCRIPTED_GH})
    (programs / "gh").chmod(0o755)
    project.env["PATH"] = f"{programs}:{project.env['PATH']}"
    project.script({"plan": plans(task("a"), text="A fine plan."), "work": {"usage": {"cost_usd": 0.25}}})
    assert "remote" in project.call("run", "Add a", "--pr").exits(2).err
    project.git("init", "-q", "--bare", str(remote))
    project.git("remote", "add", "origin", str(remote))
    assert "gh auth login" in project.call("run", "Add a", "--yes", "--pr").exits(3).err
    (programs / "logged-in").touch()
    last = project.call("resume", "--json").exits(0).rows[-1]
    assert last["outcome"] == "ready" and "pull/7" in last["reason"] and project.head() == base
    assert project.git("for-each-ref", "--format=%(refname)", cwd=remote) == f"refs/heads/callboard/{last['run']}\n"
    assert all(words in (programs / "body").read_text() for words in ("A fine plan.", "review passed", "$0.25"))


def test_merge_of_an_agent_whose_work_has_not_passed_says_so(project):
    project.configure("[limits]\nmax_review_rounds = 1")
    project.script({"review": FAIL})
    project.run_plan([task("a")]).exits(1)
    assert "no agent with work that has passed" in project.call("merge", "backend-dev").exits(1).err
