"""Set-ups in whole runs."""

from pathlib import Path

from callboard.workspace.records import held_paths
from support.project import alive, plans, task, until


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


def slow_install(project):
    """It logs its process, and ends on a cue."""
    log = project.stage / "installs"
    setup = f"echo $$ >> {log}; until test -e {project.stage}/cue-go; do sleep .1; done; mkdir a"
    project.configure(f'setup = "{setup}"', check="")
    project.script({"plan": plans(task("a"))})
    project.call("run", "Write a file").exits(3)
    until(log.exists)
    return log


def test_the_install_goes_on_while_the_plan_waits_for_approval(project):
    log = slow_install(project)
    project.cue()
    until(lambda: list(project.places.worktrees.glob("setups/*/files/a")))
    project.call("approve", project.client().approvals()[0].id).exits(0)
    project.call("resume").exits(0)
    assert "a.txt" in project.landed() and len(log.read_text().split()) == 1
    until(lambda: not list(project.places.worktrees.glob("callboard-*/a")))


def test_the_user_hears_once_of_a_silent_install_although_the_turn_that_began_it_is_over(project):
    hurry = "import callboard.workspace.hanging as module\nmodule.SUSPECT_SILENCE = 0.2"
    project.write({project.root / "python/sitecustomize.py": hurry})
    project.env["PYTHONPATH"] = str(project.root / "python")
    ended = f"test -e {project.stage}/cue-go"
    setup = f"until test -e {project.stage}/cue-hang; do printf .; sleep .02; done"
    project.configure(f'setup = "{setup}; until {ended}; do sleep .1; done; mkdir a"', check="")
    project.script({"plan": plans(task("a"), task("b"))})
    command = project.start("run", "Write two files", "--yes", "--json")
    until(lambda: "task:started" in command.out)
    project.cue("hang")
    until(lambda: "has printed nothing" in command.out)
    project.cue()
    (warning,) = (each["text"] for each in command.wait().exits(0).events("team:chat") if "If it hangs" in each["text"])
    assert warning.startswith("The set-up `until") and "set `setup` in callboard.toml" in warning


def test_stop_ends_the_install_of_a_run_whose_plan_waits(project):
    log = slow_install(project)
    project.call("stop")
    until(lambda: not alive(int(log.read_text())))


def test_clean_takes_the_worktrees_of_a_stopped_run_although_its_node_lives(project):
    project.script({"work": {"wait": "never"}})
    with project.client() as client:
        client.run(plan=[task("a")])
        until(lambda: project.turns("work"))
        client.stop()
        until(lambda: all(each.removed for each in client.project.clean()))
        assert project.node() and not list(project.places.worktrees.glob("callboard-*"))


def test_a_reviewer_has_its_copy_before_the_check_ends(project):
    wait = f"test ! -e a.txt || until test -e {project.stage}/cue-go; do sleep .1; done"
    project.configure('setup = "mkdir node_modules; pwd > node_modules/home"', check=wait)
    with project.client() as client:
        following = client.run(plan=[task("a")])
        reviewers = until(lambda: [path for seat, path in held(project).items() if "/gate/" in seat and path])
        home = Path(reviewers[0], "node_modules/home")
        until(lambda: home.exists() and home.read_text() == f"{reviewers[0]}\n")
        assert project.steps() == ["work"]
        project.cue()
        assert following.wait().outcome == "landed"


def held(project):
    return held_paths(project.places.node / "worktrees")
