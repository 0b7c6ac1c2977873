"""Set-ups in whole runs."""

from pathlib import Path

import pytest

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


def building(project, build="cat *.txt > built"):
    """A set-up that builds from the work, and a check that ends on a cue. Each build logs its folder and process."""
    log = project.stage / "builds"
    wait = f"test ! -e a.txt || until test -e {project.stage}/cue-go; do sleep .1; done"
    project.configure(f'setup = "if test -e ?.txt; then echo $PWD $$ >> {log}; fi; {build}"', check=wait)
    return lambda: [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def test_a_reviewer_has_its_build_of_the_work_before_the_check_ends(project):
    builds = building(project)
    project.script({"review": {"sh": "cat *.txt | cmp - built"}})
    with project.client() as client:
        following = client.run(plan=[task("a")])
        (reviewers,) = until(lambda: [path for seat, path in held(project).items() if "/gate/" in seat and path])
        until(lambda: str(reviewers) in dict(builds()))
        assert project.steps() == ["work"]
        project.cue()
        assert following.wait().outcome == "landed"
    assert [folder for folder, _ in builds()].count(str(reviewers)) == 1


@pytest.mark.parametrize("review_waits", [False, True])
def test_stop_ends_a_build_for_a_reviewer(project, review_waits):
    hang = f"test ! -e ?.txt || until test -e {project.stage}/cue-$$; do sleep .1; done"
    builds = building(project, f"cat *.txt > built; {hang}")
    with project.client() as client:
        following = client.run(plan=[task("a")])
        until(lambda: len(builds()) == 2)
        if review_waits:
            (reviewers,) = (str(path) for seat, path in held(project).items() if "/gate/" in seat)
            project.cue(next(pid for folder, pid in builds() if folder != reviewers))
            project.cue()
            until(lambda: any(each.agent == "reviewer" for each in client.events(types=["agent:status"])))
        client.stop()
        assert following.wait().outcome == "stopped"
        until(lambda: not any(alive(int(pid)) for _, pid in builds()))


def held(project):
    return held_paths(project.places.node / "worktrees")
