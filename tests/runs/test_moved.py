"""A checkout that is renamed or copied, and where worktrees go when the user names no state folder."""

import shutil
from pathlib import Path

from support.project import task


def test_a_renamed_repository_keeps_its_runs_and_a_copy_starts_afresh(project):
    project.run_plan([task("a")], "--no-merge").exits(0)
    project.repo = project.repo.rename(project.repo.with_name("renamed"))
    project.call("merge").exits(0)
    project.run_plan([task("b")]).exits(0)
    assert {"a.txt", "b.txt"} <= project.landed() and len(project.call("history", "--json").rows) == 2
    copy = shutil.copytree(project.repo, project.repo.with_name("copy"))
    assert project.call("history", "--json", cwd=copy).rows == []


def test_default_worktrees_lie_below_no_dot_folder_and_clean_finds_them(project):
    del project.env["CALLBOARD_HOME"]
    (made, *_) = project.run_plan([task("a")]).exits(0).events("worktree:created")
    path = Path(made["path"])
    assert path.is_relative_to(Path(project.env["HOME"], "callboard-worktrees")) and "/." not in str(path)
    project.call("clean").exits(0)
    assert not path.exists()


def test_a_rename_of_case_alone_keeps_the_file(project):
    project.git("config", "core.ignoreCase", "true")
    project.script({"work": {"sh": "mv notes.txt Notes.txt"}})
    project.run_plan([task("a")]).exits(0)
    assert "notes.txt" not in project.landed() and project.text("Notes.txt") == "one\ntwo\nthree\n"
