"""Commit hooks, and the messages that they are shown."""

import pytest

from callboard.workspace.convention import recent_subjects
from callboard.workspace.git import Blocked, Git
from callboard.workspace.stacking import Entry

SQUEEZE = "git diff --cached --name-only | xargs -r sed -i 's/  */ /g'; git add -u"


@pytest.mark.parametrize("folder", [".git/hooks", ".githooks"])
def test_hooks_judge_the_staged_change_in_a_set_up_worktree(repo, folder):
    if folder == ".githooks":
        repo.git("config", "core.hooksPath", folder)
    repo.hook("pre-commit", "test -e ready.local && ! git diff --cached | grep TODO", folder)
    repo.hook("prepare-commit-msg", 'echo "Source: $2" >> "$1"', folder)
    repo.hook("commit-msg", 'echo "Ticket: 7" >> "$1"', folder)
    repo.hook("post-commit", f"touch '{repo.folder}/post-commit ran'", folder)
    stack = repo.stack(
        repo.change({"a": "fine"}), repo.change({"b": "TODO 4711"}), tooling=repo.tooling(setup=">ready.local")
    )
    assert repo.git("log", "-1", "--format=%b", stack.commits[0].commit).endswith("r1\nSource: message\nTicket: 7")
    assert stack.problem.cause == "hook" and "TODO 4711" in stack.problem.output
    assert {"a", "b"} <= repo.tree(stack.problem.commit) and not (repo.folder / "post-commit ran").exists()
    assert [cleaned.saved_ref for cleaned in repo.stacker.clean()] == [None]


def test_a_commit_msg_hook_can_refuse(repo):
    repo.hook("commit-msg", "echo needs a ticket; exit 1")
    assert "needs a ticket" in repo.stack(repo.change({"a": "a"})).problem.output


@pytest.mark.parametrize("then", ["git add a", "git diff --quiet", "exit 0"])
def test_a_formatters_result_is_what_is_stacked(repo, then):
    repo.hook("pre-commit", f"echo tidy > a; touch hook.log; {then}")
    (stacked,) = repo.stack(repo.change({"a": "messy"})).commits
    assert repo.git("show", f"{stacked.tree}:a") == "tidy" and "hook.log" not in repo.tree(stacked.commit)


def test_work_built_on_unformatted_work_does_not_conflict_with_the_formatter(repo):
    repo.hook("pre-commit", SQUEEZE)
    first = repo.change({"a": "let   a\n"})
    stack = repo.stack(first, repo.change({"a": "let   a\nlet   b\n"}, first.commit))
    assert repo.git("show", f"{stack.commits[1].commit}:a") == "let a\nlet b"


def test_a_hook_cannot_slip_a_protected_file_past_the_user(repo):
    repo.hook("pre-commit", "echo 'gates = []' > callboard.toml; git add callboard.toml")
    assert repo.stack(repo.change({"a": "a"})).problem.files == ("callboard.toml",)


@pytest.mark.parametrize("script", ["echo 'Do not commit to this branch'; exit 1", "no-such-linter"])
def test_a_refusal_that_no_change_can_mend_is_the_users(repo, script):
    repo.hook("pre-commit", script)
    with pytest.raises(Blocked, match="the work is not the cause"):
        repo.stack(repo.change({"a": "a"}))


def test_a_refusal_of_unknown_cause_goes_to_the_author_once(repo):
    repo.hook("pre-commit", "test -e wanted")
    change = repo.change({"a": "a"})
    assert repo.stack(change).problem.cause == "hook"
    with pytest.raises(Blocked):
        repo.stacker.stack(change.base, [Entry(change.base, change.commit, "A", refused_before=True)], repo.tooling())


def test_a_sign_off_is_added_only_when_the_user_has_asked_for_it(repo):
    repo.hook("commit-msg", 'grep -q "^Signed-off-by: Test <test@example.com>$" "$1"')
    change = repo.change({"a": "a"})
    with pytest.raises(Blocked, match="signoff = true"):
        repo.stack(change)
    assert repo.stack(change, signoff=True).commits
    repo.git("config", "format.signOff", "yes")
    trailers = repo.git("log", "-1", "--format=%(trailers:only,keyonly)", repo.stack(change).commits[0].commit)
    assert trailers.split() == ["Callboard-Run", "Signed-off-by"]
    with pytest.raises(Blocked, match="signoff = true"):
        repo.stack(change, signoff=False)


def test_a_persons_commit_is_kept_or_else_replayed_as_theirs(repo):
    base = repo.head()
    repo.sh("echo x > x && git add x && git commit -qm 'By hand' --author 'Other <other@example.com>'")
    entry = Entry(base, repo.head(), "", by_hand=True)
    onto = repo.stack(repo.change({"a": "a"}, base), onto=base).commits[0].commit
    repo.hook("pre-commit", "exit 1")
    assert repo.stacker.stack(base, [entry], repo.tooling()).commits[0].commit == entry.commit
    replayed = repo.stacker.stack(onto, [entry], repo.tooling()).commits[0].commit
    assert repo.git("log", "-1", "--format=%an %s %P", replayed) == f"Other By hand {onto}"


def test_the_convention_is_shown_from_what_people_wrote(repo):
    repo.git("commit", "-q", "--allow-empty", "-m", "fix(cli): exit with 2")
    repo.git("commit", "-q", "--allow-empty", "-m", "Bump x", "--author", "x <1+x[bot]@example.com>")
    private = repo.change({"a": "a"}).commit
    assert recent_subjects(Git(repo.root, repo.env), private)[0] == "fix(cli): exit with 2"
