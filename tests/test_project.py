"""What a client can do with the repository at hand."""

import shutil

import pytest

from callboard.bus.work import Hire
from callboard.errors import BadInput, CallboardError
from support.project import task, until


@pytest.mark.parametrize(
    ("traits", "cause"),
    [
        ({"name": "../x"}, "cannot be a name"),
        ({"name": "--force"}, "cannot be a name"),
        ({"name": "backend-dev-2"}, "is kept"),
        ({"name": "qa-tests"}, "is kept"),
        ({"name": "reviewer"}, "is kept"),
        ({"role": "astronaut"}, "no role"),
        ({"backend": "claud"}, 'Did you mean "claude"'),
        ({"colour": "red;background:url(x)"}, "no colour"),
    ],
)
def test_a_bad_hire_is_refused_with_the_cause(project, traits, cause):
    with pytest.raises(BadInput, match=cause):
        project.client().project.vetted(Hire(**{"name": "ada", "role": "devops", **traits}))


def test_init_does_not_freeze_todays_dependencies_into_the_set_up(project):
    (project.repo / "callboard.toml").unlink()
    project.write({"pyproject.toml": '[project]\nname = "app"\ndependencies = ["flask"]\n', "test_app.py": ""})
    local = project.client().project
    assert "flask" in local.init()["setup"]
    assert local.settings().setup is None and "pytest" in local.settings().check


def test_init_writes_what_it_detected_and_never_overwrites(project):
    local = project.client().project
    with pytest.raises(CallboardError, match="exists already"):
        local.init()
    assert local.settings().backend == "scripted"
    (project.repo / "callboard.toml").unlink()
    project.write({"Makefile": "test:\n\ttrue\n"})
    assert local.init() == {"backend": "", "setup": "", "check": "make test"}
    assert local.settings().model_dump(exclude_defaults=True).keys() <= {"check", "limits"}
    assert local.settings().check == "make test"
    # Every line that is offered works once its # is taken away.
    lines = project.text("callboard.toml").splitlines()[1:]
    project.write({"callboard.toml": "\n".join(line.removeprefix("# ") for line in lines)})
    assert local.settings().allow == ("npm run *",)


def test_an_area_is_set_with_comments_kept_and_a_bad_value_refused(project):
    project.configure("# my note")
    local = project.client().project
    assert local.set_area("dev", max_parallel=3, budget_usd=2.5).area("dev").max_parallel == 3
    with pytest.raises(BadInput, match="max_parallel"):
        local.set_area("dev", max_parallel=0)
    with pytest.raises(CallboardError, match="An agent cannot"):
        agents = project.client()
        agents.env["CALLBOARD_AGENT"] = "devops"
        agents.project.set_area("dev", max_parallel=9)
    assert local.settings().area("dev").max_parallel == 3 and "# my note" in project.text("callboard.toml")


def test_an_agents_diff_holds_only_its_work_and_waits_until_it_has_finished(project):
    project.script({"work:b": {"wait": "go"}})
    client = project.client()
    following = client.run(plan=[task("a"), task("b", "devops")], no_merge=True)
    until(lambda: project.turns("work", "b"))
    with pytest.raises(CallboardError, match="at work"):
        client.project.diff("devops")
    project.cue()
    following.wait()
    assert "b.txt" in client.project.diff("DevOps") and "a.txt" not in client.project.diff("devops")
    assert [file.path for file in client.project.changes()] == ["a.txt", "b.txt"]
    with pytest.raises(BadInput, match="no run or agent"):
        client.project.diff("--output=x")


def test_a_log_that_is_not_on_this_machine_is_read_from_events(project):
    client = project.client()
    client.run(plan=[task("a")]).wait()
    shutil.rmtree(project.places.node / "logs")
    text = "".join(client.project.logs("backend-dev"))
    assert "not on this machine" in text and "wrote a.txt" in text
