"""Pull requests on a remote that is a folder, with a scripted gh. tests/forges has those on real servers."""

import pytest

from support.project import assigns, task, until

SCRIPTED_GH = """#!/bin/sh
cd "$(dirname "$0")"
touch called; while test -e slow; do sleep 0.05; done
printf '%s\\n' "$@" > words; cat > body; echo https://forge.example/o/r/pull/7
"""


class Remote:
    def __init__(self, project):
        self.project = project
        self.bare = project.root / "origin.git"
        self.clone = project.root / "colleague"
        self.programs = project.stage / "bin"
        self.programs.mkdir()
        (self.programs / "gh").write_text(SCRIPTED_GH)
        (self.programs / "gh").chmod(0o755)
        project.env["PATH"] = f"{self.programs}:{project.env['PATH']}"
        project.git("clone", "-q", "--bare", str(project.repo), str(self.bare))
        project.git("remote", "add", "origin", str(self.bare))
        project.git("clone", "-q", str(self.bare), str(self.clone))

    def git(self, *args):
        return self.project.git(*args, cwd=self.bare).strip()

    def open(self, *flags):
        self.run = (
            self.project.call("run", "--agent", "backend-dev", "Add a", "--pr", "--json", *flags)
            .exits(0)
            .rows[-1]["run"]
        )
        self.branch = f"callboard/{self.run}"
        return self.git("rev-parse", self.branch)

    def push(self, branch, files, *options):
        self.project.git("fetch", "-q", cwd=self.clone)
        self.project.git("checkout", "-q", f"origin/{branch}", cwd=self.clone)
        for name, text in files.items():
            (self.clone / name).write_text(text)
        for args in (("add", "-A"), ("commit", "-qm", "Theirs", *options), ("push", "-qf", "origin", f"HEAD:{branch}")):
            self.project.git(*args, cwd=self.clone)
        return self.git("rev-parse", branch)

    def files(self):
        return set(self.git("ls-tree", "--name-only", self.branch).split())


@pytest.fixture
def remote(project):
    return Remote(project)


@pytest.mark.parametrize("options", [(), ("--amend",)], ids=["on top", "rewritten"])
def test_new_work_is_stacked_on_what_a_colleague_pushed(project, remote, options):
    project.git("config", "push.followTags", "true")
    project.git("tag", "-am", "v1", "v1")
    remote.open()
    theirs = remote.push(remote.branch, {"theirs.txt": "x\n"}, *options)
    project.call("say", "Add more").exits(0)
    assert remote.git("rev-parse", f"{remote.branch}^") == theirs and not remote.git("tag")
    assert {"main.txt", "theirs.txt", "main-2.txt"} <= remote.files()
    project.commit({"mine.txt": "x\n"})
    project.call("merge").exits(0)
    assert {"main.txt", "theirs.txt", "main-2.txt", "mine.txt"} <= project.landed()


def test_revising_a_run_that_is_held_lands_nothing(project, remote):
    remote.open()
    project.call("resume", "--no-merge").exits(0)
    remote.push(remote.branch, {"theirs.txt": "x\n"})
    head = project.head()
    project.call("revise").exits(0)
    assert project.head() == head


def test_a_colleagues_commit_meets_the_check_and_the_author_mends_it(project, remote):
    remote.open()
    assert "Nothing new" in project.call("revise").exits(0).out
    theirs = remote.push(remote.branch, {"theirs.txt": "BROKEN\n"})
    project.script({"work": {"write": {"theirs.txt": "mended\n"}}})
    project.call("revise").exits(0)
    assert "BROKEN" in project.turns("work")[-1]["prompt"] and project.steps()[2:] == ["work", "review"]
    assert remote.git("rev-parse", f"{remote.branch}^") == theirs
    assert remote.git("show", f"{remote.branch}:theirs.txt") == "mended"


def test_a_revision_with_a_budget_that_is_spent_is_refused_and_can_be_asked_for_again(project, remote):
    project.script({"work": {"usage": {"cost_usd": 1}}})
    remote.open()
    remote.push(remote.branch, {"theirs.txt": "BROKEN\n"})
    project.script({"work": {"write": {"theirs.txt": "mended\n"}}})
    assert "leaves nothing" in project.call("revise", "--budget", 1).exits(2).err
    assert project.steps() == ["work", "review"]
    project.call("revise", "--budget", 5).exits(0)
    assert remote.git("show", f"{remote.branch}:theirs.txt") == "mended"


def test_a_conflict_with_the_base_is_resolved_judged_and_pushed_as_a_merge_in_bounded_rounds(project, remote):
    project.configure("[limits]\nmax_revisions = 1")
    project.git("push", "-q", "origin", "main")
    project.script({"work": {"write": {"notes.txt": "ours\n"}}, "resolve": {"write": {"notes.txt": "both\n"}}})
    remote.open()
    theirs = remote.push(remote.branch, {"theirs.txt": "x\n"})
    base = remote.push("main", {"notes.txt": "base\n", "base.txt": "x\n"})
    project.call("revise").exits(0)
    assert project.steps()[2:] == ["resolve", "review"]
    assert remote.git("log", "-1", "--format=%P", remote.branch).split() == [theirs, base]
    assert {"theirs.txt", "base.txt"} <= remote.files() and remote.git("show", f"{remote.branch}:notes.txt") == "both"
    merge = remote.git("rev-parse", remote.branch)
    project.script({})
    project.call("say", "Add more").exits(0)
    assert remote.git("rev-parse", f"{remote.branch}^") == merge
    remote.push("main", {"notes.txt": "base again\n"})
    assert "max_revisions" in project.call("revise").exits(3).err and len(project.steps()) == 6


def test_a_failed_resolution_is_tried_again_on_the_remotes_base_and_a_merge_by_hand_counts(project, remote):
    project.script({"work": {"write": {"notes.txt": "ours\n"}}, "resolve": {"exit": 1}})
    ours = remote.open()
    base = remote.push("main", {"notes.txt": "base\n"})
    project.call("revise").exits(1)
    assert remote.git("rev-parse", remote.branch) == ours
    project.script({"resolve": {"write": {"notes.txt": "both\n"}}})
    project.call("resume").exits(0)
    assert remote.git("log", "-1", "--format=%P", remote.branch).split() == [ours, base]
    remote.git("update-ref", "refs/heads/main", remote.branch)
    assert project.call("revise", "--json").exits(0).rows[-1]["outcome"] == "landed"
    project.script({})
    project.call("say", "Add more").exits(0)
    assert remote.git("rev-parse", f"{remote.branch}^") == remote.git("rev-parse", "main")


def test_reverted_work_leaves_the_pull_request_by_a_new_commit(project, remote):
    remote.run = project.run_plan([task("a"), task("b", "devops")], "--pr").exits(0).rows[-1]["run"]
    remote.branch = f"callboard/{remote.run}"
    before = remote.git("rev-parse", remote.branch)
    project.call("revert", "devops").exits(0)
    project.call("resume", "--pr").exits(0)
    assert remote.git("rev-parse", f"{remote.branch}^") == before and remote.files() & {"a.txt", "b.txt"} == {"a.txt"}


def test_a_backlog_waits_out_a_remote_that_is_briefly_out_of_reach(project, remote):
    failed = project.stage / "failed"
    once = f"test -e {failed} || {{ touch {failed}; echo Connection reset by peer >&2; exit 1; }}"
    project.git("config", "remote.origin.receivepack", f"{once}; git receive-pack")
    project.call("backlog", "add", "Add a", "--agent", "backend-dev").exits(0)
    assert "pull/7" in project.call("backlog", "run", "--pr").exits(0).out and failed.exists()


def test_a_slow_forge_holds_up_neither_another_run_nor_a_stop(project, remote):
    (remote.programs / "slow").touch()
    client = project.client()
    slow = client.run("Add a", agent="backend-dev", pr=True)
    until((remote.programs / "called").exists)
    project.run_plan([task("b")]).exits(0)
    client.stop(slow.run)
    assert client.status(slow.run).outcome == "stopped" and "b.txt" in project.landed()
    (remote.programs / "slow").unlink()
    turns = len(project.turns())
    assert client.resume(slow.run).wait().outcome == "ready" and len(project.turns()) == turns


def test_an_agents_words_cannot_swallow_the_verdicts_and_no_token_reaches_it(project, remote):
    project.configure(check=f"env >> {project.stage}/seen")
    validate = {"say": "All good @everyone\n```\nunclosed"}
    project.script({"work": {"sh": f"env >> {project.stage}/seen"}, "validate": validate, "chat": assigns(task("b"))})
    token = "ghp_scriptedscriptedscripted"
    project.run_plan([task("a")], "--pr", "--no-sandbox", GH_TOKEN=token, COPY=f"https://x:{token}@host").exits(0)
    body = (remote.programs / "body").read_text()
    assert "unclosed" in body and "```" not in body and "@everyone" not in body and "review passed" in body
    seen = (project.stage / "seen").read_text()
    assert "COPY=" in seen and token not in seen


def test_a_detached_head_gives_a_pull_request_or_a_branch_and_never_a_landing(project, remote):
    project.git("checkout", "-q", "--detach")
    assert "--pr" in project.call("run", "--solo", "Add a").exits(2).err
    remote.open()
    assert "--base=main" in (remote.programs / "words").read_text() and "main.txt" in remote.files()
    project.commit({"detached.txt": "x\n"})
    project.run_plan([task("b")], "--no-merge").exits(0)
    branch = project.client().status().branch
    assert {"b.txt", "detached.txt"} <= set(project.git("ls-tree", "--name-only", branch).split())
    assert f"git merge {branch}" in project.call("merge").exits(1).err and "b.txt" not in project.landed()
