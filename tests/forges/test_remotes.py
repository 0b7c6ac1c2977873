"""Which forge a remote is, where pushes and pull requests go, and which branch a detached HEAD stands for."""

import pytest

from callboard.errors import BadInput
from callboard.forges.catalogue import find_hosting
from callboard.workspace.detached import branch_at_head, branch_for_pull_request
from callboard.workspace.git import Git


@pytest.fixture
def hosting(project):
    (project.stage / "bin").mkdir()
    for name in ("gh", "glab"):
        (project.stage / "bin" / name).touch(0o755)

    def find(**env):
        given = {"PATH": f"{project.stage / 'bin'}:/usr/bin:/bin", "GITEA_TOKEN": "scripted-token"}
        return find_hosting(project.places, project.env | given | env)

    return find


@pytest.mark.parametrize(
    "url, env, kind, path",
    [
        ("git@github.com:Team/App.git", {}, "GitHub", "Team/App"),
        ("ssh://git@ssh.github.com:443/team/app", {}, "GitHub", "team/app"),
        ("https://user:secret@GitLab.example.org/group/sub/app.git/", {}, "GitLab", "group/sub/app"),
        ("https://codeberg.org/team/app", {}, "Gitea", "team/app"),
        ("https://git.example.org/team/app", {"GH_HOST": "git.example.org"}, "GitHub", "team/app"),
        ("git@git.example.org:team/app", {"GITEA_URL": "https://git.example.org:3000"}, "Gitea", "team/app"),
        ("../origin.git", {}, "PathRemote", None),
    ],
)
def test_a_remote_names_its_forge(project, hosting, url, env, kind, path):
    project.git("remote", "add", "origin", url)
    forge, remotes = hosting(**env)
    assert (type(forge).__name__, remotes.base.location and remotes.base.location.path) == (kind, path)


def test_a_fork_pushes_to_its_own_remote_even_if_the_branch_follows_the_original(project, hosting):
    project.git("remote", "add", "origin", "git@github.com:me/app.git")
    project.git("remote", "add", "upstream", "https://github.com/team/app")
    project.git("config", "branch.main.remote", "upstream")
    found = hosting()
    assert (found.remotes.push.name, found.remotes.base.name, found.remotes.fork.owner) == ("origin", "upstream", "me")
    references = ["7", " #7 ", "https://github.com/Team/app/issues/7#issuecomment-1"]
    assert {found.issue_number(each) for each in references} == {7}
    for wrong in ("https://github.com/me/app/issues/7", "https://example.org/team/app/issues/7", "seven", "--web"):
        with pytest.raises(BadInput):
            found.issue_number(wrong)


def test_one_remote_that_pushes_elsewhere_is_a_fork_too(project, hosting):
    project.git("remote", "add", "origin", "https://github.com/team/app")
    project.git("config", "remote.origin.pushurl", "git@github.com:team/app.git")
    assert hosting().remotes.fork is None
    project.git("config", "remote.origin.pushurl", "git@github.com:me/app.git")
    assert (hosting().remotes.fork.owner, hosting().remotes.base.location.owner) == ("me", "team")


def test_an_unknown_host_a_missing_program_and_a_missing_token_are_refused_before_any_turn(project, hosting):
    project.git("remote", "add", "origin", "https://user:hunter2-secret@git.example.org/team/app.git")
    refused = project.call("run", "--solo", "Add a", "--pr").exits(2).err
    assert 'forge = "gitea"' in refused and "hunter2" not in refused and not project.turns()
    project.configure('forge = "gitea"')
    with pytest.raises(BadInput, match="GITEA_TOKEN"):
        hosting(GITEA_TOKEN="")
    project.configure('forge = "gitlab"')
    (project.stage / "bin/glab").unlink()
    with pytest.raises(BadInput, match="needs glab"):
        hosting()


def test_a_detached_head_stands_for_the_branch_at_it_or_above_it_or_that_ci_names(project):
    git = Git(project.repo, project.env)
    project.git("branch", "callboard/abc123")
    project.git("checkout", "-q", "--detach")
    assert branch_at_head(git, {}) == "main"
    project.git("checkout", "-q", "--detach", "main")
    project.git("branch", "-m", "main", "release/2")
    project.git("checkout", "-q", "release/2")
    project.commit({})
    project.git("checkout", "-q", "HEAD^")
    assert (branch_at_head(git, {}), branch_for_pull_request(git, {})) == (None, "release/2")
    project.git("branch", "-D", "release/2")
    assert [branch_for_pull_request(git, env) for env in ({}, {"GITHUB_REF_NAME": "dev"})] == [None, "dev"]
