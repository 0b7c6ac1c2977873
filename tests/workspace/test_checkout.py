import pytest

from callboard.errors import BadInput
from callboard.workspace.checkout import MAX_COPY_BYTES, Survey, read_copies, survey
from callboard.workspace.detached import branch_at_head
from callboard.workspace.git import Blocked, Git, child_env


def test_uncommitted_files_are_named_and_the_index_is_not_written(repo):
    repo.git("config", "status.showUntrackedFiles", "no")
    repo.sh("echo x > 'é a' && echo x > staged && git add staged && echo x >> notes.txt && touch .gitignore a.local")
    index = (repo.root / ".git/index").read_bytes()
    assert survey(repo.root, repo.env) == Survey("main", repo.head(), ("notes.txt", "staged", "é a"))
    assert (repo.root / ".git/index").read_bytes() == index


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_an_operation_in_progress_is_refused_by_name(repo, command):
    repo.sh("git switch -qc other && echo a > notes.txt && git commit -qam a && git switch -q main")
    repo.commit({"notes.txt": "b\n"})
    repo.sh(f"git {command} other", check=False)
    with pytest.raises(BadInput, match=f"git {command} --abort"):
        survey(repo.root, repo.env)


def test_a_detached_head_is_refused(repo):
    repo.git("switch", "-q", "--detach")
    with pytest.raises(BadInput, match="detached"):
        survey(repo.root, repo.env)


def test_copies_may_be_names_globs_and_folders(repo):
    repo.write({".env": "a", "web/.env.local": "b", "certs/[1].pem": "c"})
    found = read_copies(repo.root, [" ./.env ", "**/.env.*", "certs/", "certs/[1].pem", "absent", ".git/config"])
    assert found == {".env": b"a", "web/.env.local": b"b", "certs/[1].pem": b"c"}


@pytest.mark.parametrize("pattern", ["../home/.gitconfig", "/nowhere", "link", "", "huge"])
def test_copies_from_outside_or_past_the_limit_are_refused(repo, pattern):
    repo.sh("ln -s ../home/.gitconfig link")
    with (repo.root / "huge").open("wb") as file:
        file.truncate(MAX_COPY_BYTES + 1)
    with pytest.raises(BadInput, match="copy: "):
        read_copies(repo.root, [pattern])


def test_children_get_neither_the_repository_nor_the_virtual_environment():
    env = {"GIT_DIR": "x", "GIT_INDEX_FILE": "x", "GIT_SSH": "ssh", "PYTHONPATH": "x", "VIRTUAL_ENV": "/v"}
    assert child_env({**env, "PATH": "/v/bin:/bin"}) == {"GIT_SSH": "ssh", "PATH": "/bin"}


def test_git_gets_the_given_environment_and_not_the_processes_own(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    monkeypatch.setenv("ONLY_OURS", "1")
    git = Git(repo.root, {**repo.env, "GIT_INDEX_FILE": "/nowhere", "GIVEN": "1"})
    seen = git("-c", "alias.show-env=!env", "show-env")
    assert "GIVEN=1" in seen and "ONLY_OURS" not in seen and "/nowhere" not in seen


def test_git_in_a_missing_folder_never_runs_somewhere_else(repo, monkeypatch):
    monkeypatch.chdir(repo.root)
    with pytest.raises(Blocked, match="gone"):
        Git(repo.folder / "gone", repo.env)("status")


def test_a_detached_head_stands_for_the_users_branch_and_never_for_one_of_callboards(repo):
    repo.git("branch", "-m", "agent-support")
    repo.git("switch", "-q", "--detach")
    for name in ("agent-dev-0123abcd", "agent/dev-0123abcd", "callboard-3f9a1c", "callboard/3f9a1c"):
        repo.git("branch", name)
    assert branch_at_head(Git(repo.root, repo.env), {}) == "agent-support"
