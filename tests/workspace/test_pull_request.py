import pytest

from callboard.errors import BadInput
from callboard.workspace.git import Blocked
from callboard.workspace.pull_request import open_pull_request, require_pull_requests

ADDRESS = "https://forge.example/o/r/pull/7"
SCRIPTED_GH = f"""cd "$(dirname "$0")"
case $2 in
create) test -e body && echo "already exists" >&2 && exit 1; printf '%s\\n' "$@" > words; cat > body; echo {ADDRESS};;
list) echo '[{{"url": "{ADDRESS}"}}]';;
esac"""


@pytest.fixture
def remote(repo):
    repo.sh("git init -q --bare ../remote.git && git remote add origin ../remote.git")
    repo.hook("gh", SCRIPTED_GH, "../bin")
    repo.env["PATH"] = f"{repo.folder / 'bin'}:{repo.env['PATH']}"
    return repo.folder / "remote.git"


def propose(repo, tip):
    options = {"branch": "callboard/r1", "base_branch": "main", "title": "--web é\nmore", "body": "The plan\n$(x)"}
    return open_pull_request(repo.root, repo.env, tip=tip, **options)


def test_only_the_run_branch_is_pushed_and_a_repeat_finds_the_same_pull_request(repo, remote):
    repo.sh("git config push.followTags true && git tag -am v1 v1")
    for name in ("first", "rebuilt"):
        _, tip = repo.ready({name: "a"})
        assert propose(repo, tip) == ADDRESS
        assert repo.git("show-ref", cwd=remote) == f"{tip} refs/heads/callboard/r1"
    assert repo.text("../bin/body") == "The plan\n$(x)"
    assert repo.text("../bin/words") == "pr\ncreate\n--head=callboard/r1\n--base=main\n--title=--web é\n--body-file=-\n"


def test_what_someone_else_pushed_is_not_overwritten(repo, remote):
    propose(repo, repo.ready({"a": "a"})[1])
    _, theirs = repo.ready({"theirs": "x"})
    repo.git("push", "-qf", str(remote), f"{theirs}:refs/heads/callboard/r1")
    with pytest.raises(Blocked, match="Cannot push"):
        propose(repo, repo.ready({"b": "b"})[1])
    assert repo.git("rev-parse", "callboard/r1", cwd=remote) == theirs


def test_a_refusal_by_gh_is_passed_on(repo, remote):
    repo.hook("gh", "echo 'please run: gh auth login' >&2; exit 4", "../bin")
    with pytest.raises(Blocked, match="gh auth login"):
        propose(repo, repo.head())


def test_a_missing_remote_or_gh_is_named(repo, remote):
    require_pull_requests(repo.root, repo.env)
    (repo.folder / "bin/gh").unlink()
    repo.sh('ln -s "$(command -v git)" ../bin/git')
    with pytest.raises(BadInput, match="needs gh"):
        require_pull_requests(repo.root, {**repo.env, "PATH": str(repo.folder / "bin")})
    repo.git("remote", "remove", "origin")
    with pytest.raises(BadInput, match="needs a remote"):
        require_pull_requests(repo.root, repo.env)
