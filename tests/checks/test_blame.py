"""Work answers for its own failures alone, and waits for no other work's."""

import threading
from concurrent.futures import ThreadPoolExecutor

from callboard.checks.scheduling import Scheduler
from callboard.config import CheckSettings
from callboard.processes import Cancel
from callboard.workspace import hanging

API = {
    "schema.py": "NET = 8\n",
    "api/tax.py": "RATE = 2\n",
    "api/test_api.py": "import schema, tax\ndef test_net(): assert schema.NET\ndef test_rate(): assert tax.RATE\n",
}
BREAKS_THE_SCHEMA = {"schema.py": "NET = 0\n"}
NOTE = {"api/note.txt": "x"}


def for_api(command):
    return {"api": CheckSettings(command=command, paths=["api"])}


def test_work_answers_only_for_the_tests_that_pass_beneath_it(node):
    node.begin(API, checks=for_api("python -m pytest -q"))
    unnoticed = node.commit(BREAKS_THE_SCHEMA)
    innocent = node.commit(NOTE)
    result = node.judge(innocent, "task", since=unnoticed)
    assert result.passed and result.partial and result.inherited == ("python -m pytest -q",) and not result.command
    assert not node.judge(innocent, "final").passed
    guilty = node.judge(node.commit({"api/tax.py": "RATE = 0\n"}, on=unnoticed), "task", since=unnoticed)
    assert not guilty.passed and "test_rate" in guilty.output and "test_net" not in guilty.output


def test_a_check_that_names_no_tests_blames_work_only_if_it_passes_beneath(node):
    node.begin(API, checks=for_api("! grep -r '= 0' --include=*.py ."))
    unnoticed = node.commit(BREAKS_THE_SCHEMA)
    assert node.judge(node.commit(NOTE), "queue", since=unnoticed).inherited
    harmless = node.commit({"readme.txt": "x"}, on=node.base)
    assert not node.judge(node.commit({"api/tax.py": "RATE = 0\n"}), "task", since=harmless).passed


def test_work_that_edits_a_checks_own_script_meets_it_whatever_its_paths(node):
    node.begin(API | {"check.sh": "grep -q 8 schema.py\n"}, checks=for_api("sh check.sh"))
    assert node.work(BREAKS_THE_SCHEMA | {"check.sh": "true\n"}).altered == ("check.sh",)


def test_a_shared_failure_is_not_run_again_and_is_no_evidence_against_anyone(node):
    node.begin(API, check="echo ran >> $RUNS; test ! -e api/note.txt")
    node.runs()
    assert not node.together(note=NOTE, other={"other.txt": "x"}).passed and len(node.runs()) == 1
    assert not node.judge(node.git("rev-parse", "HEAD"), "queue").passed and len(node.runs()) == 2


def test_a_shared_failure_is_named_as_a_flake_when_the_same_files_pass(node, tmp_path):
    check = f"test ! -e api/note.txt || ! mkdir {tmp_path}/once"
    node.begin(API, check=check)
    assert not node.together(note=NOTE, other={"other.txt": "x"}).passed
    again = node.judge(node.git("rev-parse", "HEAD"), "queue")
    assert again.passed and again.flaky == (check,)


def test_a_rerun_gives_way_to_a_job_that_may_pass_and_not_to_one_that_has_failed():
    scheduler = Scheduler()
    red = Cancel()
    also_red = Cancel()
    green = Cancel()
    with ThreadPoolExecutor() as pool, scheduler.job(red), scheduler.job(also_red):
        with scheduler.job(green):
            waits = [pool.submit(scheduler.give_way, each, threading.TIMEOUT_MAX) for each in (red, also_red)]
            with scheduler.running(green, alone=False):
                scheduler.give_way(Cancel(), 0.2)  # its time is up although green goes on
            assert not any(each.done() for each in waits)
        for each in waits:
            each.result(timeout=30)


def test_the_user_hears_once_that_the_check_on_the_base_may_hang(node, monkeypatch, tmp_path):
    monkeypatch.setattr(hanging, "SUSPECT_SILENCE", 0.2)
    warnings = []

    def warn(subject, text):
        warnings.append(text)
        (tmp_path / "heard").touch()
        return True

    check = f"until [ -e {tmp_path}/heard ]; do sleep 0.02; done; sleep 0.2"
    assert node.begin(API, check=check, warn=warn).passed
    (warning,) = warnings
    assert "has printed nothing" in warning and "150 seconds (turn_timeout)" in warning
