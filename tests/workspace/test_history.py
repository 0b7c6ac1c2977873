import json

import pytest

from callboard.workspace.checkout import survey
from callboard.workspace.git import Blocked
from callboard.workspace.history import FileChange, History


def test_each_change_becomes_one_commit_by_the_user(repo):
    base = repo.head()
    repo.land({"a.txt": "a\n"}, {"b.txt": "b\n"})
    assert repo.git("log", "--format=%s %an %cn", f"{base}..") == "Task 1 Test Test\nTask 0 Test Test"
    assert repo.text("a.txt") + repo.text("b.txt") == "a\nb\n" and repo.git("status", "--porcelain") == ""


def test_a_change_that_adds_nothing_makes_no_commit(repo):
    first, again, nothing = repo.stack(*map(repo.change, [{"a": "a"}, {"a": "a"}, {}])).commits
    assert (first.empty, again.empty, nothing.empty) == (False, True, True)
    assert first.commit == again.commit == nothing.commit


def test_only_the_change_is_replayed_when_its_base_is_no_ancestor(repo):
    dropped = repo.stack(repo.change({"dropped.txt": "x"})).commits[0].commit
    change = repo.change({"kept.txt": "x"}, base=dropped)
    repo.commit({"mine.txt": "x"})
    assert repo.tree(repo.stack(change).commits[0].commit) == {".gitignore", "notes.txt", "mine.txt", "kept.txt"}


def test_a_conflict_comes_back_with_both_sides_and_markers_are_found(repo):
    stack = repo.stack(*(repo.change({"notes.txt": f"one\n{side}\nthree\n"}) for side in "ab"), repo.change({"c": "c"}))
    (first,), problem = stack.commits, stack.problem
    assert (problem.cause, problem.files) == ("conflict", ("notes.txt",)) and "CONFLICT (content)" in problem.output
    assert repo.head(f"{problem.commit}^") == first.commit
    worktree = repo.start(problem.commit)
    assert "\na\n=======\nb\n>>>>>>>" in (worktree.path / "notes.txt").read_text()
    assert worktree.snapshot(first.commit, "r1/b", repo.tooling(), problem.files).markers == ("notes.txt",)
    repo.write({"notes.txt": "one\na\nb\nthree\n"}, worktree.path)
    resolved = worktree.snapshot(first.commit, "r1/b", repo.tooling(), problem.files)
    assert resolved.markers == () and repo.stack(resolved, onto=first.commit).problem is None


def test_a_binary_conflict_says_how_to_see_the_other_side(repo):
    problem = repo.stack(repo.change({"my logo.bin": b"\0a"}), repo.change({"my logo.bin": b"\0b"})).problem
    assert repo.git("show", f"{problem.commit}:my logo.bin") == "\0a"
    assert repo.sh(problem.output.rpartition("Yours: ")[2]) == "\0b"


@pytest.mark.parametrize("order", [1, -1])
def test_an_edit_survives_its_conflict_with_a_deletion(repo, order):
    problem = repo.stack(*map(repo.change, [{"notes.txt": None}, {"notes.txt": "edited"}][::order])).problem
    assert problem.files == ("notes.txt",) and "modify/delete" in problem.output and "has none" in problem.output
    assert repo.git("show", f"{problem.commit}:notes.txt") == "edited"


def test_without_an_identity_snapshots_work_and_nothing_is_stacked(repo):
    (repo.folder / "home/.gitconfig").write_text("")
    change = repo.change({"a": "a"})
    with pytest.raises(Blocked, match=r"identity.*user\.email"):
        repo.stack(change)
    repo.sh("git config user.name Late && git config user.email late@example.com")
    assert repo.git("log", "-1", "--format=%an", repo.stack(change).commits[0].commit) == "Late"


def test_commits_are_signed_or_not_made(repo):
    key = repo.folder / "key"
    repo.sh(f"git config commit.gpgsign yes && git config gpg.format ssh && git config user.signingkey '{key}'")
    change = repo.change({"a": "a"})
    with pytest.raises(Blocked, match="signing failed"):
        repo.stack(change)
    repo.sh(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
    assert "BEGIN SSH SIGNATURE" in repo.git("cat-file", "commit", repo.stack(change).commits[0].commit)


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_the_first_commit_of_a_repository_is_a_root_and_can_be_undone(make_repo, hashes):
    repo = make_repo("empty", f"--object-format={hashes}")
    base = survey(repo.root, repo.env).base
    assert survey(repo.root, repo.env).base == base
    tip = repo.stack(repo.change({"a": "a"}, base), repo.change({"b": "b"}, base), onto=base).commits[-1].commit
    assert repo.history.land("main", base, tip).landed and repo.history.land("main", base, tip).landed
    assert repo.git("log", "--format=%s") == "Task 1\nTask 0" and repo.text("b") == "b"
    assert [change.path for change in repo.history.files(base, tip)] == ["a", "b"]
    repo.undoing.undo(ids(repo), repo.history)
    assert repo.tree() == set()


def test_the_run_branch_is_not_moved_under_the_user(repo):
    base, tip = repo.ready({"a": "a"})
    repo.run_branch.move(tip)
    repo.run_branch.move(base)
    repo.git("switch", "-q", "callboard/r1")
    with pytest.raises(Blocked, match="checked out"):
        repo.run_branch.move(tip)
    repo.run_branch.remove()
    assert repo.head("callboard/r1") == base


def test_refs_are_dropped_despite_stale_locks(repo):
    for ref in ("r1/x", "r1/tip", "r10/x"):
        repo.git("update-ref", f"refs/callboard/{ref}", "HEAD")
    repo.sh("touch -t 202001010000 .git/refs/callboard/r1/tip.lock .git/packed-refs.lock")
    repo.history.drop_refs("r1")
    assert repo.git("for-each-ref", "--format=%(refname)", "refs/callboard") == "refs/callboard/r10/x"


def test_files_come_from_git(repo):
    base, tip = repo.ready("mv notes.txt 'é\t.txt'; printf '\\0' > z.bin; seq 2 > .gitignore")
    assert repo.history.files(base, tip) == (
        FileChange(".gitignore", "modified", 2, 1),
        FileChange("z.bin", "added", 0, 0),
        FileChange("é\t.txt", "renamed", 0, 0),
    )
    assert "-*.local\n+1\n" in repo.history.diff(base, tip)


def test_odd_git_settings_break_nothing(repo):
    settings = """core.autocrlf=true core.safecrlf=true diff.external=false diff.noprefix=true color.ui=always
        status.showUntrackedFiles=no core.quotepath=true merge.ff=false merge.verifySignatures=true gc.auto=1
        log.showSignature=true core.ignoreStat=true core.splitIndex=true branch.main.mergeoptions=--squash
        i18n.commitEncoding=latin1 grep.patternType=perl core.abbrev=5 status.branch=false"""
    for setting in settings.split():
        repo.git("config", *setting.split("="))
    for hook in ("post-checkout", "post-index-change"):
        repo.hook(hook, "exit 1")
    base = repo.head()
    tip = repo.land({"é.txt": "a\nb\r\n"}, {"notes.txt": "new\r\n"})
    assert repo.git("show", "main:notes.txt") == "new" and "+++ b/é.txt" in repo.history.diff(base, tip)
    assert len(repo.undoing.last_landing().commits) == 2


def test_a_linked_worktree_can_be_the_checkout(repo):
    linked = repo.folder / "linked"
    repo.git("worktree", "add", "-q", "-b", "release/2.x", str(linked))
    history = History(linked, repo.env, repo.state / "scratch")
    assert survey(linked, repo.env).branch == "release/2.x"
    assert history.land("release/2.x", *repo.ready({"a": "a"})).landed
    assert (linked / "a").exists() and not (repo.root / "a").exists()


def ids(repo):
    return tuple(commit.id for commit in repo.undoing.last_landing().commits)


def test_undo_is_a_stack_that_keeps_later_work_and_is_safe_to_repeat(repo):
    repo.land({"a": "a"}, {"b": "b"}, run="r1")
    repo.land({"c": "c"}, run="r2")
    repo.commit({"mine": "mine"})
    shown = ids(repo)
    head = repo.undoing.undo(shown, repo.history)
    assert repo.undoing.undo(shown, repo.history) == head == repo.head() and repo.tree() >= {"a", "b", "mine"}
    assert [(c.subject, c.run) for c in repo.undoing.last_landing().commits] == [("Task 1", "r1"), ("Task 0", "r1")]
    repo.undoing.undo(ids(repo), repo.history)
    assert repo.tree() == {".gitignore", "notes.txt", "mine"} and ids(repo) == ()


def test_undo_refuses_a_conflict_and_a_landing_that_was_not_shown(repo):
    repo.land({"a": "a"})
    shown = ids(repo)
    head = repo.commit({"a": "mine"})
    with pytest.raises(Blocked, match="conflicts with later work in a"):
        repo.undoing.undo(shown, repo.history)
    assert repo.head() == head
    repo.land({"b": "b"}, run="r2")
    with pytest.raises(Blocked, match="no longer"):
        repo.undoing.undo(shown, repo.history)


def test_the_objects_and_the_refs_that_the_journal_names_are_synced_to_disk(repo):
    trace = repo.folder / "trace"
    repo.env["GIT_TRACE2_EVENT"] = str(trace)
    repo.land({"new.txt": "new\n"})
    events = [json.loads(line) for line in trace.read_text().splitlines()]
    verbs = {event["sid"]: event["name"] for event in events if event["event"] == "cmd_name"}
    synced = {verbs[event["sid"]] for event in events if event.get("category") == "fsync"}
    assert synced >= {"update-index", "write-tree", "commit-tree", "update-ref", "merge"}
