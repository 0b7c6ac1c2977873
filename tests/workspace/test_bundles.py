import random

import pytest

from callboard.workspace.bundles import has, init_bare, pack, tidy, tips, unpack
from callboard.workspace.checkout import survey
from callboard.workspace.git import Blocked
from callboard.workspace.pool import Pool


@pytest.fixture
def bare(repo):
    for _ in range(2):
        init_bare(repo.folder / "node/repo.git", repo.env)
    return repo.folder / "node/repo.git"


def send(repo, source, target, commit, have=None):
    file = repo.folder / "code.bundle"
    pack(source, commit, tips(target, repo.env) if have is None else have, file, repo.env)
    unpack(target, file, commit, repo.env)
    return file.stat().st_size


def test_work_travels_to_a_node_and_back_and_only_what_is_new_is_sent(repo, bare):
    base = repo.commit({"big.bin": random.Random(1).randbytes(200_000)})
    assert not has(bare, base, repo.env) and send(repo, repo.root, bare, base) > 200_000
    worktree = Pool(bare, repo.folder / "node/worktrees", repo.state).claim("r1/dev", "dev", base, repo.env)
    worktree.begin("job", base, repo.env, writes=True)
    repo.write({"a": "a"}, worktree.path)
    change = worktree.snapshot(base, "r1/a", repo.tooling())
    assert send(repo, bare, repo.root, change.commit, [base, "f" * 40, "--all"]) < 2000
    refs = repo.git("for-each-ref", "--format=%(refname)").split()
    assert refs == [f"refs/callboard/received/{change.commit}", "refs/heads/main"] and repo.head() == base
    assert "a" in repo.tree(repo.stack(change).commits[0].commit)


def test_sending_what_the_receiver_has_is_harmless(repo, bare):
    first, second = repo.head(), repo.commit({"a": "a"})
    for commit in (second, second, first):
        send(repo, repo.root, bare, commit)
    assert has(bare, first, repo.env) and set(tips(bare, repo.env)) == {first, second}


def test_the_base_of_an_empty_repository_travels(make_repo, repo, bare):
    empty = make_repo("empty")
    base = survey(empty.root, empty.env).base
    send(repo, empty.root, bare, base)
    assert has(bare, base, repo.env)


@pytest.mark.parametrize("damage", [lambda b: b[:-30], lambda b: b[:-60] + b"x" * 10 + b[-50:], lambda b: b"junk"])
def test_a_damaged_bundle_is_refused(repo, bare, damage):
    file = repo.folder / "code.bundle"
    pack(repo.root, repo.head(), [], file, repo.env)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(Blocked):
        unpack(bare, file, repo.head(), repo.env)
    assert tips(bare, repo.env) == () and not has(bare, repo.head(), repo.env)


def test_a_bundle_without_the_commit_or_its_history_is_refused(repo, bare):
    first, second, file = repo.head(), repo.commit({"a": "a"}), repo.folder / "code.bundle"
    with pytest.raises(Blocked, match="prerequisite"):
        send(repo, repo.root, bare, second, [first])
    pack(repo.root, first, [], file, repo.env)
    with pytest.raises(Blocked, match="does not hold"):
        unpack(bare, file, second, repo.env)
    with pytest.raises(Blocked, match="not a commit id"):
        unpack(bare, file, "--all", repo.env)


def test_a_tree_that_would_write_into_git_is_refused(repo, bare):
    tree = repo.sh("printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:notes.txt) | git mktree")
    with pytest.raises(Blocked, match="hasDotgit"):
        send(repo, repo.root, bare, repo.git("commit-tree", "-m", "bad", tree))


def test_tidying_joins_packs_and_loses_no_commit(repo, bare):
    commits = [repo.commit({"a": str(number)}) for number in range(4)]
    for commit in commits:
        send(repo, repo.root, bare, commit)
    tidy(bare, repo.env)
    assert len(list(bare.glob("objects/pack/*.pack"))) < len(commits)
    assert all(has(bare, commit, repo.env) for commit in commits)
