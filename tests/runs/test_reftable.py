"""A repository that keeps its refs in a reftable, which takes a newer git than most systems have."""

import subprocess

import pytest
from install_servers import FORGES

from support.project import task
from support.servers import server

pytestmark = pytest.mark.cluster


@pytest.fixture
def project(project):
    (project.stage / "bin").mkdir()
    (project.stage / "bin/git").symlink_to(server("git", FORGES))
    project.env["PATH"] = f"{project.stage / 'bin'}:{project.env['PATH']}"
    project.git("config", "--global", "init.defaultRefFormat", "reftable")
    project.git("refs", "migrate", "--ref-format=reftable")
    return project


def test_a_run_lands_and_is_undone(project):
    project.script({"work:a": {"sh": "git add -A && git commit -qm mine && git log main"}})
    project.run_plan([task("a"), task("b")]).exits(0)
    assert {"a.txt", "b.txt"} <= project.landed()
    project.call("undo", "--yes").exits(0)
    assert "a.txt" not in project.landed()


@pytest.mark.parametrize("command", ["cherry-pick", "revert"])
def test_an_operation_in_progress_is_refused_by_name(project, command):
    project.commit({"notes.txt": "a\n"})
    project.commit({"notes.txt": "b\n"})
    subprocess.run(["git", command, "HEAD~"], cwd=project.repo, env=project.env, capture_output=True)
    assert f"git {command} --abort" in project.run_plan([task("a")]).exits(2).err
