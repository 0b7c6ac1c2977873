"""Set-ups in whole runs."""

from support.project import plans, task


def test_a_run_installs_once_a_later_one_not_at_all_and_clean_frees_the_disk(project):
    log = project.stage / "installs"
    setup = f"echo >> {log}; mkdir node_modules && cp package-lock.json node_modules/dep"
    project.write({"package-lock.json": "1"})
    project.configure(f'setup = "{setup}"', check="test -e node_modules/dep")
    sees_it = {"sh": "test -e node_modules/dep"}
    project.script({"plan": plans(*map(task, "abcd")), "work": sees_it, "review": sees_it, "validate": sees_it})
    project.call("run", "Write four files", "--yes", "--parallel", "4").exits(0)
    project.run_plan([task("e")]).exits(0)
    assert log.read_text() == "\n" and project.steps().count("review") == 5
    assert "the set-ups (" in project.call("clean").exits(0).out
    assert not list(project.places.worktrees.glob("setups/*"))
