import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from callboard.workspace.git import Blocked

DYING_OWNER = """import os, sys
from pathlib import Path
from callboard.workspace.pool import Pool
root, state, seat, base = sys.argv[1:]
os.environ["OWNER"] = str(os.getpid())
worktree = Pool(Path(root), Path(state, "worktrees"), Path(state)).claim(seat, "dev", base, os.environ)
worktree.begin("job", base, os.environ, writes=True)
(worktree.path / "half.txt").write_text("half")
os.kill(os.getpid(), 9)
"""


def work_and_die(repo, seat="r1/dev"):
    command = [sys.executable, "-c", DYING_OWNER, repo.root, repo.state, seat, repo.head()]
    assert subprocess.run(command, env=repo.env).returncode == -9


def worktrees(repo):
    return len(list(repo.state.glob("worktrees/callboard-*")))


def branches(repo):
    return repo.git("for-each-ref", "--format=%(refname:short)", "refs/heads/agent").split()


def test_eight_are_made_at_once_and_stock_adds_no_surplus(repo):
    base = repo.head()
    with ThreadPoolExecutor(9) as threads:
        stocked = threads.submit(repo.pool.stock, 1, base, repo.env)
        made = list(threads.map(lambda n: repo.pool.claim(f"r1/{n}", f"dev-{n}", base, repo.env), range(8)))
        stocked.result()
    assert len({worktree.path for worktree in made}) == worktrees(repo) == 8
    for n, worktree in enumerate(made):
        worktree.begin("job", base, repo.env, writes=True)
        worktree.show_branch(repo.env)
        assert worktree.fresh and worktree.branch.startswith(f"agent/dev-{n}-")
        assert repo.git("status", "--short", "--branch", cwd=worktree.path) == f"## {worktree.branch}"


def test_a_released_worktree_goes_back_to_its_agent_with_unfinished_work_saved(repo):
    ada, bob = repo.start(seat="r1/ada"), repo.start(seat="r1/bob")
    assert not repo.pool.claim("r1/bob", "bob", repo.head(), repo.env).fresh
    repo.write({"half.txt": "x"}, bob.path)
    repo.pool.release("r1/")
    assert "half.txt" in repo.tree(repo.git("for-each-ref", "--format=%(refname)", "refs/callboard/saved"))
    repo.pool.stock(2, repo.head(), repo.env)
    assert (repo.start(seat="r2/bob").path, repo.start(seat="r2/eve").path) == (bob.path, ada.path)
    assert not (bob.path / "half.txt").exists() and worktrees(repo) == 2
    assert [branch.split("-")[0] for branch in branches(repo)] == ["agent/bob", "agent/eve"]


def test_after_kill_9_a_job_finds_its_files_despite_stale_locks(repo):
    work_and_die(repo)
    (index,) = repo.state.glob("worktrees/*.index")
    for file in (index, index.with_name(f"draft-{index.name}"), *repo.root.glob(".git/refs/heads/agent/*")):
        repo.sh(["touch", "-t", "202001010000", f"{file}.lock"])
    worktree = repo.start(job="job")
    assert not worktree.fresh and worktree.snapshot(repo.head(), "r1/a", repo.tooling()).files == ("half.txt",)


def test_a_half_made_worktree_is_made_again(repo):
    repo.write({".git/info/attributes": "notes.txt filter=trap\n"})
    repo.hook("trap", '[ -z "$OWNER" ] || kill -9 $OWNER $PPID; exec cat', "../home")
    repo.git("config", "filter.trap.smudge", 'exec "$HOME/trap"')
    work_and_die(repo)
    assert repo.change({"a": "a"}).files == ("a",) and worktrees(repo) == 1


def test_a_worktree_deleted_by_hand_is_made_again(repo):
    shutil.rmtree(repo.start().path)
    assert repo.change({"a": "a"}).files == ("a",) and worktrees(repo) == 1


def test_a_job_keeps_its_files_when_the_repository_is_renamed(repo):
    work_and_die(repo)
    repo.root = repo.root.rename(repo.folder / "renamed")
    repo.pool = repo.new_pool()
    worktree = repo.start(job="job")
    assert repo.git("status", "--short", cwd=worktree.path) == "?? half.txt"
    assert worktree.snapshot(repo.head(), "r1/a", repo.tooling()).files == ("half.txt",)


def test_a_repository_that_is_cloned_again_gets_working_worktrees_and_unsaved_files_are_kept(repo):
    repo.git("clone", "-q", "--bare", "--no-local", ".", "../origin.git")
    repo.commit({"unpushed.txt": "x"})
    work_and_die(repo, "r1/dev")
    repo.start(seat="r2/ada").snapshot(repo.head(), "r2/a", repo.tooling())
    repo.pool.release("r2/")
    shutil.rmtree(repo.root)
    repo.git("clone", "-q", "origin.git", str(repo.root), cwd=repo.folder)
    repo.pool = repo.new_pool()
    worktree = repo.start(seat="r3/bob")
    assert not (worktree.path / "unpushed.txt").exists() and worktrees(repo) == 2
    (cleaned,) = repo.pool.clean(repo.env, only="r1/dev")
    assert Path(cleaned.saved_files, "half.txt").read_text() == "half"


def test_a_users_branch_named_agent_stays_and_agents_still_get_theirs(repo):
    repo.git("branch", "agent")
    change = repo.change({"a": "a"})
    assert repo.git("branch", "--list", "agent-dev-*", "--format=%(objectname)") == change.commit
    repo.pool.release("r1/")
    assert repo.git("branch", "--format=%(refname:short)").split() == ["agent", "main"]


@pytest.mark.parametrize("use", ["true", "git commit -q --allow-empty -m mine && git switch -q main"])
def test_an_agents_branch_that_the_user_has_checked_out_or_committed_on_is_left_alone(repo, use):
    base = repo.head()
    repo.change({"a": "a"})
    (branch,) = branches(repo)
    repo.sh(f"git switch -q {branch} && {use}")
    theirs = repo.head(branch)
    assert repo.change({"b": "b"}, base).files == ("b",)
    repo.pool.release("r1/")
    assert repo.head(branch) == theirs and repo.git("status", "--short") == ""


def test_clean_saves_a_dead_owners_work_and_spares_the_living_and_the_kept(repo):
    work_and_die(repo, "r1/dev")
    work_and_die(repo, "r2/dev")
    live = repo.start(seat="r3/dev")
    (gone,) = [cleaned for cleaned in repo.new_pool().clean(repo.env, keep=["r2/"]) if cleaned.removed]
    assert "half.txt" in repo.tree(gone.saved_ref) and not gone.path.exists() and gone.branch not in branches(repo)
    assert worktrees(repo) == 2 and live.path.exists()


def test_firing_saves_commits_and_untracked_files_but_no_copies(repo):
    other, worktree = (
        repo.start(seat="hired/bob"),
        repo.start(seat="hired/ada", tooling=repo.tooling(copies={".env": b"K=1"})),
    )
    repo.sh("echo x > a && git add a && git commit -qm mine && echo y > b", worktree.path)
    (fired,) = repo.pool.clean(repo.env, only="hired/ada")
    assert repo.tree(fired.saved_ref) - repo.tree() == {"a", "b"} and "mine" in repo.git("log", fired.saved_ref)
    assert branches(repo) == [other.branch]


@pytest.mark.parametrize("landed", [False, True])
def test_clean_saves_a_snapshot_only_if_it_has_not_landed(repo, landed):
    base, tip = repo.ready({"a": "a"})
    if landed:
        repo.history.land("main", base, tip)
    (cleaned,) = repo.pool.clean(repo.env, only="r1/dev")
    assert cleaned.removed and (cleaned.saved_ref is None) == landed and worktrees(repo) == 0


def test_an_owner_on_another_machine_lives_by_its_heartbeat(repo):
    repo.start()
    (file,) = repo.state.glob("worktrees/*.owner")
    file.write_text(json.dumps({**json.loads(file.read_text()), "machine": "elsewhere", "started": "other"}))
    age = ["touch", "-t", "202001010000", file]
    repo.sh(age)
    repo.pool.beat()
    assert not repo.new_pool().clean(repo.env)[0].removed
    repo.sh(age)
    assert repo.new_pool().clean(repo.env)[0].removed


def test_a_newer_record_is_refused_and_kept(repo):
    repo.start()
    (file,) = repo.state.glob("worktrees/*.owner")
    file.write_text('{"format": 99}')
    with pytest.raises(Blocked, match="newer Callboard"):
        repo.new_pool().clean(repo.env)
    assert file.read_text() == '{"format": 99}'
