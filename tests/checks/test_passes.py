"""Which passes the hub lets stand for a later check."""

from callboard.bus.checks import CheckResult
from callboard.bus.work import RunConfig
from callboard.config import Settings
from callboard.rules.supervisor.passes import asked_for, known_pass, remember_pass
from callboard.rules.supervisor.state import Supervisor
from support.checking import check_job

PASS = CheckResult(passed=True, command="make test")


def stands(result, check="make test", later=None, **asked):
    """Whether a task's result answers a later job about the same tree."""
    supervisor = Supervisor()
    settings = Settings(check=check)
    supervisor.config["r1"] = RunConfig(settings=settings)
    job = check_job("commit", tree="tree", scope="task", base="base")
    remember_pass(supervisor, job, result, asked_for(settings))
    supervisor.config[asked.get("run", "r1")] = RunConfig(settings=later or settings)
    return known_pass(supervisor, job.but(**{"scope": "final", **asked})) is not None


def test_only_a_pass_of_every_check_stands_and_never_for_a_task():
    assert stands(PASS) and stands(PASS, scope="base", base="other")
    assert not stands(PASS.but(passed=False))
    assert not stands(PASS.but(partial=True))
    assert not stands(PASS, scope="task")
    assert not stands(PASS, tree="other")


def test_excuses_and_detected_checks_hold_only_for_their_base():
    excused = PASS.but(excused=("old",))
    assert stands(excused) and stands(PASS, check=None)
    assert not stands(excused, base="other")
    assert not stands(excused, scope="base")
    assert not stands(PASS, check=None, base="other")


def test_a_pass_does_not_outlive_its_settings():
    assert not stands(PASS, later=Settings(check="make test", setup="make"))
    assert not stands(PASS, check=None, later=Settings(checks={"web": {"command": "true"}}))


def test_a_pass_serves_another_run_only_as_its_base():
    assert stands(PASS, run="r2", scope="base")
    assert not stands(PASS, run="r2", scope="queue")
    assert not stands(PASS, run="r2", scope="final")
