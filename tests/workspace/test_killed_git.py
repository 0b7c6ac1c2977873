"""A git that is killed is run again, whichever command it is and whatever it leaves behind."""

import shutil

import pytest

from callboard.places import find_root
from callboard.workspace import bundles
from callboard.workspace.agent_setup import copy_agent_setup
from callboard.workspace.git import Blocked, Git
from callboard.workspace.origin import open_origin
from callboard.workspace.pull_request import RemoteBranch

DYING = """#!/bin/sh
case " $* " in *" {verb} "*)
    if mkdir '{mark}' 2>/dev/null; then {first}
        kill -9 $$
    fi
esac
exec {git} "$@"
"""
ALL_OF_IT = '$git "$@" | head -c 20'


@pytest.fixture
def kill(repo):
    """The next git with this verb runs the shell command `first`, in which $git is the real one, and is killed."""
    program = repo.folder / "dying/git"
    mark = repo.folder / "killed"
    git = shutil.which("git")
    program.parent.mkdir()
    repo.env["PATH"] = f"{program.parent}:{repo.env['PATH']}"

    def kill(verb, first=ALL_OF_IT):
        program.write_text(DYING.format(verb=verb, mark=mark, first=f"git={git}; {first}", git=git))
        program.chmod(0o755)

    yield kill
    assert mark.exists()


def test_the_checkout_is_found(repo, kill):
    kill("rev-parse")
    assert find_root(repo.root, repo.env) == repo.root


def test_the_settings_are_read_whole(repo, kill):
    kill("config")
    assert open_origin(repo.root, repo.env).value("user.email") == "test@example.com"


def test_a_call_with_a_time_limit_gets_its_answer(repo, kill):
    kill("ls-files")
    assert Git(repo.root, repo.env).attempt("ls-files", timeout=60).out == ".gitignore\nnotes.txt\n"


@pytest.mark.parametrize("verb", ["index-pack", "create"])
def test_a_bundle_arrives(repo, kill, verb):
    bundle = repo.folder / "sent.bundle"
    node = repo.folder / "node.git"
    kill(verb, "cat >/dev/null" if verb == "index-pack" else f"touch '{bundle}.lock'")
    bundles.init_bare(node, repo.env)
    bundles.pack(repo.root, repo.head(), [], bundle, repo.env)
    bundles.unpack(node, bundle, repo.head(), repo.env)
    assert bundles.has(node, repo.head(), repo.env)


def test_an_agents_own_commits_are_saved(repo, kill):
    worktree = repo.start()
    repo.sh("echo x > a && git add a && git commit -qm Mine", worktree.path)
    kill("index-pack", "cat >/dev/null")
    assert "Mine" in repo.git("log", "--format=%s", worktree.park(repo.env).ref)


def test_a_patch_is_read_whole(repo, kill):
    kill("diff-tree")
    assert repo.change({"a": "x", "b": "y"}).files == ("a", "b")


def test_the_lock_of_a_temporary_index_is_freed(repo, kill):
    kill("read-tree", 'touch "$GIT_INDEX_FILE.lock"')
    Git(repo.root, repo.env)("read-tree", "HEAD", env={"GIT_INDEX_FILE": str(repo.folder / "index")})
    assert (repo.folder / "index").exists()


def test_a_lock_that_was_there_before_stays(repo, kill):
    repo.sh("touch -t 202001010000 .git/index.lock")
    kill("read-tree", ":")
    with pytest.raises(Blocked, match="File exists"):
        Git(repo.root, repo.env)("read-tree", "HEAD")
    assert (repo.root / ".git/index.lock").exists()


def test_instructions_are_copied_on_a_node_without_a_checkout(repo, kill):
    commit = repo.commit({"AGENTS.md": "Be brief."})
    kill("checkout-index")
    copy_agent_setup(repo.root / ".git", commit, repo.env, repo.folder / "copied")
    assert (repo.folder / "copied/AGENTS.md").read_text() == "Be brief."


@pytest.mark.parametrize("verb", ["push", "fetch"])
@pytest.mark.parametrize("first", [":", "echo 'error: git-remote-https died of signal 9' >&2; exit 128"])
def test_a_pull_requests_branch_is_pushed_and_read(repo, kill, verb, first):
    repo.git("init", "-q", "--bare", "../remote.git")
    repo.git("remote", "add", "origin", "../remote.git")
    kill(verb, first)
    branch = RemoteBranch(repo.root, repo.env, "r1", "callboard/r1", "origin")
    assert branch.push(repo.head()) is None
    assert branch.fetch() == repo.head()


def test_a_git_that_is_always_killed_gives_no_answer(repo, kill):
    kill("merge-base", f"[ -e '{repo.folder}/enough' ] || rmdir '{repo.folder}/killed'")
    git = Git(repo.root, repo.env)
    with pytest.raises(Blocked, match="is killed each time"):
        git.contains("HEAD", "HEAD")
    (repo.folder / "enough").touch()
    assert git.contains("HEAD", "HEAD")
