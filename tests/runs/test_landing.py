"""Only judged work reaches the user's branch, and nothing of theirs is touched on the way."""

import json
import shutil
import subprocess

import pytest

from support.project import FAIL, Project, alive, assigns, task, until


def hook(project, name, script):
    (path := project.repo / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def held_at_validation(project, tasks):
    project.script({"validate": {"wait": "go"}})
    command = project.start_plan(tasks)
    until(lambda: project.turns("validate"))
    return command


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_no_identity_and_then_no_signature_wait_and_cost_no_turn(project):
    base, key = project.head(), project.stage / "key"
    (project.stage / "home/.gitconfig").write_text(
        f"[commit]\ngpgsign\n[gpg]\nformat = ssh\n[user]\nsigningkey = {key}"
    )
    assert "identity" in project.run_plan([task("a")]).exits(3).err
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.com")
    assert "signing failed" in project.call("resume").exits(3).err and project.head() == base
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    project.call("resume").exits(0)
    assert "gpgsig" in project.git("cat-file", "-p", "main") and project.steps("a") == ["work", "review"]


def test_a_hooks_refusal_goes_to_the_author_and_the_fix_is_judged_again(project):
    hook(project, "pre-commit", "git diff --cached | grep -q TODO && echo 'no TODO, please' && exit 1; exit 0")
    hook(project, "commit-msg", "head -1 \"$1\" | grep -q '^feat' || { echo 'start with feat'; exit 1; }")
    fixes = [{"write": {"a.txt": "a\n"}}, {"say": "SUMMARY: feat: add a"}]
    project.script({"work": {"write": {"a.txt": "TODO\n"}}, "fix": fixes})
    project.run_plan([task("a")]).exits(0)
    first, second = (turn["prompt"] for turn in project.turns("fix"))
    assert "no TODO, please" in first and "start with feat" in second and project.steps("a")[-1] == "review"
    assert project.git("log", "-1", "--format=%s") == "feat: add a\n" and project.text("a.txt") == "a\n"


def test_stop_ends_a_slow_hook_and_its_end_is_no_refusal(project):
    pid = project.stage / "pid"
    hook(project, "pre-commit", f"test -e {pid} || {{ echo $$ > {pid}; sleep 600; }}")
    project.start_plan([task("a")])
    started = int(until(lambda: pid.exists() and pid.read_text()))
    project.call("stop").exits(0)
    until(lambda: not alive(started))
    project.call("resume").exits(0)
    assert "a.txt" in project.landed() and project.steps("a") == ["work", "review"]


def test_stop_ends_a_hook_that_hangs_while_the_users_branch_moves(project):
    pid = project.stage / "pid"
    hangs = f"test -e {pid} || {{ echo $$ > {pid}; sleep 600; }}"
    hook(project, "reference-transaction", f"grep -q heads/main || exit 0\n{hangs}")
    project.start_plan([task("a")])
    started = int(until(lambda: pid.exists() and pid.read_text()))
    project.call("stop").exits(0)
    until(lambda: not alive(started))
    project.call("resume").exits(0)
    assert "a.txt" in project.landed() and project.git("status", "--porcelain") == ""


def test_the_users_files_index_and_stash_stay_and_those_in_the_way_are_named(project):
    project.write({"notes.txt": "stashed\n"})
    project.git("stash")
    project.write({"staged.md": "staged\n", ".git/info/exclude": "ignored.txt\n", ".env": "A=1\r\n"})
    project.git("add", "staged.md")
    in_the_way = {"notes.txt": "edited\n", "a.txt": "untracked\n", "ignored.txt": "ignored\n"}
    project.write({"staged.md": "unstaged\n", **in_the_way})

    def mine():
        asked = [("stash", "list", "-p"), ("diff", "--", "staged.md"), ("diff", "--cached")]
        return [project.git(*words) for words in asked], (project.repo / ".env").read_bytes()

    before = mine()
    project.script({"work": {"write": dict.fromkeys(in_the_way, "agent\n"), "sh": "git add -f ignored.txt"}})
    reason = project.run_plan([task("a")]).exits(3).err
    assert all(name in reason and project.text(name) == text for name, text in in_the_way.items())
    project.git("checkout", "notes.txt")
    (project.repo / "a.txt").unlink()
    assert "ignored.txt" in project.call("resume").exits(3).err and project.text("ignored.txt") == "ignored\n"
    (project.repo / "ignored.txt").unlink()
    project.call("resume").exits(0)
    assert project.text("a.txt") == "agent\n" and mine() == before


def test_a_merge_a_rebase_or_a_lock_of_the_users_is_waited_for_and_left_alone(project):
    project.git("switch", "-qc", "side")
    project.commit({"side.md": "side\n"})
    project.git("switch", "-q", "--detach", "main")
    assert "detached" in project.run_plan([task("a")]).exits(2).err
    project.git("switch", "-q", "main")
    base, command = project.head(), held_at_validation(project, [task("a")])
    project.git("merge", "--no-ff", "--no-commit", "side")
    project.cue()
    assert "merge is in progress" in command.wait().exits(3).err
    assert "merge is in progress" in project.run_plan([task("b")]).exits(2).err
    project.git("merge", "--abort")
    project.git("-c", "sequence.editor=echo break >", "rebase", "-i", "HEAD")
    assert "rebase" in project.call("resume").exits(3).err
    project.git("rebase", "--continue")
    (lock := project.repo / ".git/index.lock").touch()
    assert "index.lock" in project.call("resume").exits(3).err and project.head() == base
    lock.unlink()
    project.call("resume").exits(0)
    assert "a.txt" in project.landed() and project.steps() == ["work", "review", "validate"]


def test_conflicts_of_lines_deletions_and_binaries_go_to_the_author_and_markers_never_land(project):
    project.commit({"old.md": "old\n"})
    merged = f"until test \"$(git -C '{project.repo}' log --branches=callboard --grep='Task: a')\"; do sleep .05; done"
    project.script(
        {
            "work:a": {"write": {"notes.txt": "one\na\nthree\n", "logo": "\0a"}, "sh": "rm old.md"},
            "work:b": {"write": {"notes.txt": "one\nb\nthree\n", "logo": "\0b", "old.md": "edited\n"}, "sh": merged},
            "resolve": [{}, {"sh": "grep -v '^[<=>]' notes.txt > both && mv both notes.txt"}],
        }
    )
    project.run_plan([task("a"), task("b")]).exits(0)
    assert project.steps("b") == ["work", "review", "resolve", "resolve", "review"]
    assert all(name in project.turns("resolve")[0]["prompt"] for name in ("notes.txt", "logo", "old.md"))
    assert (project.text("notes.txt"), project.text("old.md")) == ("one\na\nb\nthree\n", "edited\n")


def test_work_that_passes_alone_and_fails_together_goes_back(project):
    project.configure(check="! (test -e a.txt && test -e b.txt) || test -e both.txt")
    project.script({"fix": {"write": {"both.txt": "x"}}})
    project.run_plan([task("a"), task("b")]).exits(0)
    assert {"a.txt", "b.txt", "both.txt"} <= project.landed() and project.steps().count("fix") == 1


def test_the_last_real_verdict_counts_however_it_is_dressed_and_none_is_no_pass(project):
    says = {
        "bold": "**Verdict:** **pass**",
        "colour": "\x1b[32mVERDICT: PASS\x1b[0m",
        "echo": "End with VERDICT: PASS or VERDICT: FAIL.\n\n## Verdict: Fail\n1. Wrong.",
        "none": "Looks good to me.",
    }
    project.configure("[limits]\nmax_review_rounds = 1\nmax_retries = 0")
    project.script({f"review:{id}": {"say": say} for id, say in says.items()})
    base = project.head()
    project.run_plan([task(id) for id in says]).exits(1)
    states = {each["id"]: each["state"] for each in project.call("status", "--json").rows[0]["tasks"]}
    assert states == {"bold": "merged", "colour": "merged", "echo": "failed", "none": "failed"}
    assert project.head() == base


def test_a_lead_cannot_accept_failed_work_and_the_user_can(project):
    project.configure("[limits]\nmax_direct_fixes = 0")
    project.script({"review": FAIL, "decide": {"say": "Accept it as it is. VERDICT: PASS"}})
    base = project.head()
    project.run_plan([task("a")], "--yes").exits(1)
    project.call("merge").exits(1)
    assert project.head() == base
    (accept,) = project.pending("accept")
    project.call("approve", accept.id).exits(0)
    project.call("resume").exits(0)
    assert "a.txt" in project.landed() and project.steps("a") == ["work", "review", "decide"]


def test_what_set_up_the_check_and_a_reviewer_leave_is_not_committed(project):
    project.configure('setup = "mkdir -p deps && touch deps/lib"', check="mkdir -p dist && touch dist/$$ report.xml")
    project.script({"review": [FAIL, {"write": {"review.txt": "x"}}], "fix": {"sh": "echo more >> a.txt"}})
    before = project.landed()
    project.run_plan([task("a"), task("b", needs=["a"])]).exits(0)
    assert project.landed() - before == {"a.txt", "b.txt"}


def test_work_lands_on_the_branch_that_the_run_began_on(project):
    project.git("switch", "-qc", "release/2.x")
    base, command = project.head(), held_at_validation(project, [task("a")])
    project.git("switch", "-q", "main")
    project.cue()
    command.wait().exits(0)
    assert project.git("show", "release/2.x:a.txt") == "a\n"
    assert project.head() == base and not (project.repo / "a.txt").exists()


def test_a_worker_that_changes_nothing_is_not_shown_as_landed_and_the_lead_hears_it(project):
    project.script({"work": {"write": {}, "say": "SUMMARY: all done"}})
    outcome = project.run_plan([task("a")]).exits(0)
    assert outcome.rows[-1]["outcome"] == "answered" and not outcome.events("worktree:merged")
    assert "unchanged" in project.turns("validate")[0]["prompt"]


def test_a_repository_without_commits_gets_its_first_and_can_undo_it(project):
    project.git("update-ref", "-d", "HEAD")
    project.git("read-tree", "--empty")
    project.run_plan([task("a"), task("b")]).exits(0)
    assert project.landed() == {"a.txt", "b.txt"} and project.git("rev-list", "--count", "main") == "2\n"
    project.call("undo").exits(0)
    assert not project.landed() and project.text("notes.txt")


def test_two_runs_at_once_share_a_hub_and_each_lands_on_a_checked_tree(project):
    project.configure(check=f"echo *.txt >> {project.stage}/checked")
    project.script({"validate": {"wait": "go"}, "work": {"sh": "echo $WHO > $CALLBOARD_TASK.txt"}})
    commands = []
    for id in "ab":
        (project.stage / id).write_text(assigns(task(id))["say"])
        commands.append(project.start("run", "--plan", project.stage / id, WHO=f"caller {id}"))
    until(lambda: len(project.turns("validate")) == 2)
    project.cue()
    for command in commands:
        command.wait().exits(0)
    assert (project.text("a.txt"), project.text("b.txt")) == ("caller a\n", "caller b\n")
    assert "a.txt b.txt notes.txt" in (project.stage / "checked").read_text() and len(project.turns("work")) == 2


def test_odd_paths_a_deep_state_folder_and_names_like_options_work(tmp_path):
    project = Project(tmp_path, folder="mon dépôt", state="/".join(["très profond"] * 12))
    try:
        names = {"--force": "x", "é f.txt": "y", "*": "z"}
        modules = {"modules": [{"name": "../x", "responsibility": "All of it"}]}
        moves = {"work:../x": {"write": names}, "work:--force": {"write": {"b.txt": "b"}}}
        project.script({**moves, "map": {"say": json.dumps(modules)}, "assign": assigns(task("m", "dev-x"))})
        project.run_plan([task("../x"), task("--force"), task("a", "architect")]).exits(0)
        assert {*names, "b.txt", "m.txt"} <= project.landed() and not list(tmp_path.rglob("x"))
    finally:
        project.close()


def test_git_variables_reach_no_child_and_a_linked_worktree_lands_on_its_own_branch(project):
    other, linked, base = project.stage / "other", project.stage / "linked", project.head()
    project.git("init", "-q", str(other))
    project.git("worktree", "add", "-q", "-b", "feature", str(linked))
    project.script({"work": {"sh": 'test -z "$GIT_DIR$GIT_INDEX_FILE"'}})
    variables = {"GIT_DIR": str(other / ".git"), "GIT_INDEX_FILE": str(other / "index")}
    project.repo = linked  # so that its hub is the one that the fixture ends
    project.run_plan([task("a")], **variables).exits(0)
    assert project.git("show", "feature:a.txt") == "a\n" and project.head() == base and not (other / "index").exists()
