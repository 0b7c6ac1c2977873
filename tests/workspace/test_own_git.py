"""What agents, set-up and checks do with git stays in their worktree, and Callboard's git runs none of it."""

import shutil
import threading
from pathlib import Path

import pytest

from callboard.processes import Cancel
from callboard.workspace import waiting
from callboard.workspace.git import Blocked
from support.project import alive

EVERYTHING = (
    "echo x > a && git add a && git commit -qm mine && git branch side && git tag v1 && git config user.name Bot"
    " && git config core.hooksPath .husky && echo y > b && git stash -qu && git stash pop -q && git stash clear"
    " && git branch -D main && git gc -q --prune=now"
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_commits_branches_tags_stashes_and_settings_reach_nothing_of_the_users(repo):
    repo.sh("echo draft > notes.txt && git stash -q")
    before = repo.sh("git for-each-ref refs/heads/main refs/tags refs/stash; cat .git/config; git stash list")
    worktree = repo.start(tooling=repo.tooling(setup="git config user.email setup@example.com"))
    assert repo.git("stash", "list", cwd=worktree.path) == ""
    repo.sh(EVERYTHING, worktree.path)
    mine = repo.git("rev-parse", "HEAD", cwd=worktree.path)
    change = worktree.snapshot(repo.head(), "r1/a", repo.tooling())
    assert (change.files, change.left_out) == (("a", "b"), ()) and repo.head(worktree.branch) == change.commit
    assert repo.sh("git for-each-ref refs/heads/main refs/tags refs/stash; cat .git/config; git stash list") == before
    assert repo.sh(f"git cat-file -t {mine}", check=False) == "" and repo.git("branch", "--list", "side") == ""


def test_an_agent_sees_history_tags_and_the_users_identity_but_no_login(repo):
    repo.sh("git tag -am one v1 && git config user.name 'Lo\"cal' && git remote add origin https://me:hunter2@h/r")
    repo.git("config", "http.extraHeader", "Authorization: hunter2")
    path = repo.start().path
    assert repo.sh("git describe; git config user.name; git rev-parse main", path) == f'v1\nLo"cal\n{repo.head()}'
    assert "hunter2" not in (path / ".git/config").read_text()


@pytest.fixture
def with_library(repo, make_repo):
    library = make_repo("library")
    library.commit({"lib.txt": "lib\n"})
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.git("submodule", "add", "-q", str(library.root), "lib")
    repo.commit({})
    return library


@pytest.mark.parametrize("where", [".", "lib", "nested"])
def test_callboards_git_runs_nothing_that_an_agent_set_up(repo, with_library, where):
    trap = f"touch '{repo.folder}/sprung'; cat"
    plant = (
        f'git init -q {where} && cd {where} && git config core.fsmonitor "{trap}" && git config filter.x.clean "{trap}"'
        f" && git config filter.x.smudge \"{trap}\" && echo '* filter=x' > .gitattributes && echo x > lib.txt"
    )
    assert repo.judge(plant, repo.tooling(check="true"))[1].passed
    repo.pool.clean(repo.env, only="r1/dev")
    assert not (repo.folder / "sprung").exists()


def test_the_users_filter_runs_their_own_script_and_not_the_agents(repo):
    repo.git("config", "filter.shout.clean", "sh ./shout.sh")
    repo.commit({"shout.sh": "tr a-z A-Z", ".gitattributes": "*.loud filter=shout\n"})
    change = repo.change({"shout.sh": f"touch '{repo.folder}/sprung'; cat", "a.loud": "hello"})
    assert repo.git("show", f"{change.commit}:a.loud") == "HELLO" and not (repo.folder / "sprung").exists()


@pytest.mark.parametrize(
    "aside", ["git stash -qu", "git switch -qc side && git add . && git commit -qm x && git switch -q -"]
)
def test_work_in_a_stash_or_on_a_side_branch_is_named_and_can_be_fetched(repo, aside):
    change = repo.change(f"echo work > a && {aside}")
    (left,) = change.left_out
    repo.git("fetch", "-q", left.saved, f"{left.path}:refs/found")
    assert change.files == () and left.may_be_work and "+work" in repo.git("log", "-p", "refs/found")


def test_an_author_finds_its_stashes_and_branches_again_and_those_that_it_leaves_stay_named(repo):
    stashes = "touch a && git stash -qu && touch b && git stash -qu && touch c && git stash -qu"
    first = repo.change(
        f"{stashes} && git switch -qc side && touch d && git add d && git commit -qm d && git switch -q -"
    )
    second = repo.change("git stash pop -q", first.commit)
    assert second.files == ("c",)
    assert {left.path for left in second.left_out} == {"refs/heads/side", "refs/stash", "refs/stash-1"}
    third = repo.change("git stash pop -q && git stash pop -q && git merge -q --no-edit side", second.commit)
    assert (third.files, third.left_out) == (("a", "b", "d"), ())


@pytest.mark.parametrize(
    ("detour", "files", "is_asked"),
    [
        ("git switch -qc feature main", ("b",), True),
        ("git reset -q --hard main", ("b",), True),
        ("git reset -q --soft main", ("b",), False),
        ("git switch -qc feature main~", ("b",), True),
        ("git switch -qc feature $(git commit-tree -p main~ -m Reworded main^{tree})", ("b",), True),
        ("git switch -qc feature $(git commit-tree -m Squashed main^{tree})", ("b",), True),
        ("rm -rf .git a && git init -q && git add -A", ("a", "b"), False),
        ("git switch -qc feature && git rm -q a", ("a", "b"), False),
        ("git rm -q a && git commit -q --amend --allow-empty --no-edit", ("a", "b"), False),
    ],
)
def test_an_agent_that_goes_back_to_the_users_branch_removes_no_work_that_it_builds_on(repo, detour, files, is_asked):
    repo.commit({"unpushed": "the user's"})
    needed = repo.change({"a": "needed"}).commit
    change = repo.change(f"{detour} && touch b && git add b && git commit -qm b", needed)
    assert change.files == files and any(left.may_be_work for left in change.left_out) == is_asked


@pytest.mark.parametrize(
    ("detour", "files"),
    [
        ("switch -qc docs main", ("a", "b")),
        ("reset -q --hard main", ("b",)),
        ("switch -qc docs && git reset -q --soft main && git rm -qf a", ("b",)),
        (
            "switch -qc docs && git mv a c && git commit -q --amend -m c && git switch -q main && git switch -",
            ("b", "c"),
        ),
    ],
)
def test_an_agents_earlier_turn_survives_a_new_branch_but_not_its_own_reset(repo, detour, files):
    worktree = repo.start(repo.change({"a": "first turn"}).commit)
    repo.sh(f"git {detour} && touch b", worktree.path)
    assert worktree.snapshot(repo.head(), "r1/a", repo.tooling()).files == files


@pytest.mark.parametrize("squash", ["reset -q --soft main && git commit -qm all", "rebase -qf main"])
def test_an_agent_that_rewrites_history_may_still_delete_a_file_of_the_work_that_it_builds_on(repo, squash):
    needed = repo.change({"a": "1", "b": "2", "c": "3"}).commit
    change = repo.change(f"git rm -q a && git commit -qm less && git {squash}", needed)
    assert (change.files, change.left_out) == (("a",), ())


def test_a_conflict_with_the_work_that_an_agent_has_left_is_named_and_the_rest_is_put_back(repo):
    needed = repo.change({"a": "needed", "notes.txt": "theirs"}).commit
    change = repo.change("git switch -qc feature main && echo mine > notes.txt", needed)
    (left,) = change.left_out
    assert change.files == ("notes.txt",) and repo.git("show", f"{change.commit}:notes.txt") == "mine"
    assert left.may_be_work and "notes.txt" in left.why


def test_nobody_is_asked_about_a_stash_that_has_been_applied(repo):
    change = repo.change("echo more >> notes.txt && seq 5 > a && git stash -qu && git stash apply -q && seq 2 6 > a")
    assert [(left.path, left.may_be_work) for left in change.left_out] == [("refs/stash", False)]


def test_an_author_is_asked_about_a_stash_with_other_work_in_a_file_of_its_change(repo):
    change = repo.change("echo this >> notes.txt && git stash -q && echo that >> notes.txt")
    assert [(left.path, left.may_be_work) for left in change.left_out] == [("refs/stash", True)]


def test_a_branch_that_has_moved_during_a_kill_is_not_taken_for_the_agents_work(repo):
    def snapshot(message):
        return repo.git("commit-tree", "-p", "HEAD", "-m", message, "HEAD^{tree}")

    repo.git("branch", "agent/other", snapshot("first"))
    repo.sh("echo work > a", repo.start(job="turn").path)
    repo.git("branch", "-f", "agent/other", snapshot("second"))
    repo.pool = repo.new_pool()
    change = repo.start(job="turn").snapshot(repo.head(), "r1/a", repo.tooling())
    assert (change.files, change.left_out) == (("a",), ())


def test_submodules_are_there_without_the_network_and_edits_in_them_are_saved_but_not_judged(repo, with_library):
    shutil.rmtree(with_library.root)
    edits = "echo edit >> lib/lib.txt; echo new > lib/new.txt"
    change, result = repo.judge(edits, repo.tooling(check="cat lib/*.txt; git status --short; git -C lib log -1 >&-;:"))
    saved = {left.path: Path(left.saved).read_text() for left in change.left_out if left.may_be_work}
    assert change.files == () and saved == {"lib/lib.txt": "lib\nedit\n", "lib/new.txt": "new\n"}
    assert result.output.startswith("lib\n") and "new" not in result.output and "edit" not in result.output


def test_a_submodule_that_cannot_be_had_stops_the_job_with_the_cause(repo, with_library):
    shutil.rmtree(with_library.root)
    shutil.rmtree(repo.root / ".git/modules")
    with pytest.raises(Blocked, match="Cannot fetch a submodule"):
        repo.start()


def test_a_submodule_moves_only_to_a_commit_that_others_can_fetch(repo, with_library):
    change = repo.change("cd lib && echo 2 > lib.txt && git commit -qam fix")
    assert change.files == () and [left.path for left in change.left_out] == ["lib", "lib/lib.txt"]
    newer = with_library.commit({"lib.txt": "newer\n"})
    change, result = repo.judge(f"cd lib && git fetch -q && git checkout -q {newer}", repo.tooling(check="cat lib/*"))
    assert (change.files, change.left_out, result.output) == (("lib",), (), "newer\n")


def test_a_submodule_can_be_added_and_removed(repo, with_library):
    edits = f"git submodule add -q '{with_library.root}' other && git rm -qf lib"
    change, result = repo.judge(edits, repo.tooling(check="cat other/lib.txt && test ! -e lib"))
    assert (change.files, change.left_out) == ((".gitmodules", "lib", "other"), ()) and result.passed


@needs("git-lfs")
def test_large_files_are_there_and_new_ones_land_whatever_their_size(repo):
    repo.sh("git lfs install --local && git lfs track '*.bin' && echo old > old.bin")
    repo.commit({})
    tooling = repo.tooling(most_file_bytes=10, check="cat *.bin")
    edits = "rm old.bin && git checkout -q old.bin && seq 9 > new.bin && git add . && git commit -qm mine"
    change, result = repo.judge(edits, tooling)
    assert change.files == ("new.bin",) and result.output.endswith("9\nold\n")
    assert "git-lfs" in repo.git("show", f"{change.commit}:new.bin")
    repo.git("merge", "-q", change.commit)
    assert repo.text("new.bin").endswith("9\n")


@needs("git-lfs")
def test_large_files_that_cannot_be_had_stop_the_job_with_the_cause(repo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"
    repo.commit({".gitattributes": "*.bin filter=lfs\n", "a.bin": pointer})
    with pytest.raises(Blocked, match=r"a\.bin"):
        repo.start()


@needs("git-crypt")
def test_an_unlocked_git_crypt_repository_is_plain_in_the_worktree_and_encrypted_in_the_commit(repo):
    repo.sh("git-crypt init")
    repo.commit({".gitattributes": "*.key filter=git-crypt diff=git-crypt\n", "a.key": "plain\n"})
    change, result = repo.judge("echo more >> a.key && git commit -qam mine", repo.tooling(check="cat a.key"))
    assert change.files == ("a.key",) and result.output == "plain\nmore\n"
    assert repo.sh(f"git cat-file blob {change.commit}:a.key | head -c 9") == "\0GITCRYPT"


def test_hooks_see_the_branch_and_the_staged_change(repo):
    change = repo.change({"a": "a"})
    worktree = repo.pool.claim("hooks", "", change.commit, repo.env)
    worktree.begin("hooks", change.commit, repo.env, writes=False)
    worktree.show_staged("main", change.base)
    assert repo.sh("git status -sb; echo b > a; touch loose added; git add added", worktree.path) == "## main\nA  a"
    assert repo.git("diff", "--name-only", change.tree, worktree.tree_after_hooks()).split() == ["a", "added"]


@pytest.mark.parametrize("end", ["was stopped", "was ended after"])
def test_a_git_that_hangs_in_a_filter_ends_with_the_filter(repo, monkeypatch, end):
    monkeypatch.setattr(waiting, "LEAST_SECONDS", 0)
    monkeypatch.setattr(waiting, "GRACE_SECONDS", 0.2)
    pipe, cancel = repo.folder / "pid", Cancel()
    repo.sh(["mkfifo", pipe])
    repo.commit({".gitattributes": "*.slow filter=hang\n"})
    repo.git("config", "filter.hang.clean", f"trap '' TERM; echo $$ > '{pipe}' && exec sleep 600")
    worktree, filters = repo.start(), []
    repo.write({"a.slow": "x"}, worktree.path)

    def stop_once_it_hangs():
        filters.append(int(pipe.read_text()))
        if end == "was stopped":
            cancel.set()

    threading.Thread(target=stop_once_it_hangs, daemon=True).start()
    with waiting.bounded(cancel, 600 if end == "was stopped" else 2), pytest.raises(Blocked, match=end):
        worktree.snapshot(repo.head(), "r1/a", repo.tooling())
    assert not alive(filters[0])
    repo.git("config", "filter.hang.clean", "cat")
    assert worktree.snapshot(repo.head(), "r1/a", repo.tooling()).files == ("a.slow",)


@pytest.fixture
def private_forge(repo, with_library):
    """A stand-in for ssh that serves the library, and notes each time that the user's login is used."""
    login = repo.folder / "login"
    login.write_text(f"#!/bin/sh\necho \"$@\" >> '{login}-used'\nexec git upload-pack '{with_library.root}'\n")
    login.chmod(0o755)
    repo.env |= {"GIT_SSH": str(login), "GIT_SSH_VARIANT": "simple"}
    return repo.folder / "login-used"


def test_an_address_that_an_agent_wrote_is_not_fetched_with_the_users_login(repo, with_library, private_forge):
    add = f"git submodule add -q '{with_library.root}' other && git config -f .gitmodules submodule.other.url"
    change = repo.change(f"{add} forge.invalid:private")
    assert "other" not in change.files and "without your credentials" in change.left_out[0].why
    assert not private_forge.exists()
    repo.git("config", "-f", ".gitmodules", "submodule.other.url", "forge.invalid:private")
    assert "other" in repo.change(f"{add} forge.invalid:private").files and private_forge.exists()


def test_an_agent_may_add_a_submodule_that_it_could_read_itself_and_no_other(repo, with_library):
    edits = ""
    for name, place in (("open", repo.folder / "open"), ("hidden", repo.folder / "home/.password-store")):
        repo.git("clone", "-q", str(with_library.root), str(place))
        edits += f"git submodule add -q '{place}' {name}; "
    del repo.env["CALLBOARD_SANDBOX_WRITE"]
    change, result = repo.judge(edits, repo.tooling(check="cat open/lib.txt"))
    assert (change.files, result.output) == ((".gitmodules", "open"), "lib\n")
