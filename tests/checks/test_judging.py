"""What is excused, who is blamed, and how often a check is run."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from callboard.checks import observing
from callboard.config import CheckSettings
from callboard.errors import CallboardError

PYTEST = "echo ran >> $RUNS && python -m pytest -q"
PRICES = {"price.py": "NET = 8\n", "test_price.py": "import price\ndef test_net():\n    assert price.NET == 8\n"}
OLD = {"test_old.py": "def test_network():\n    assert False, 'no network'\n"}
BREAKS = {"price.py": "NET = 0\n"}
NOTE = {"note.txt": "x"}


def checks(**tables):
    return {name: CheckSettings(**table) for name, table in tables.items()}


def test_a_green_tree_is_run_once_whatever_is_asked_about_it(node):
    assert node.begin(PRICES, check=PYTEST).passed
    work = node.commit(NOTE)
    assert node.judge(work, "task").seconds
    assert node.judge(work, "final").passed
    node.restart()
    assert not node.judge(node.base, "base", run="r2").seconds
    assert len(node.runs()) == 2


@pytest.mark.parametrize("scope", ["task", "queue", "final"])
def test_work_does_not_pass_by_what_another_run_saw_under_older_tools(node, tmp_path, scope):
    linter = tmp_path / "linter.sh"
    linter.write_text("true")
    node.begin(PRICES, check=f"sh {linter}")
    work = node.commit(NOTE)
    assert node.judge(work, scope).passed
    linter.write_text("test ! -e note.txt")
    assert not node.judge(work, scope, run="r2").passed


def test_a_tree_that_has_failed_twice_needs_to_fail_only_once_more(node):
    node.begin(PRICES, check=PYTEST)
    work = node.commit(BREAKS)
    assert not node.judge(work, "task").passed and len(node.runs()) == 3
    assert not node.judge(work, "queue").passed and len(node.runs()) == 1


def test_a_red_base_is_remembered_but_not_past_its_mending(node, tmp_path):
    needy = f"import os, price\ndef test_needy():\n    assert os.path.exists('{tmp_path}/tool') and price.NET\n"
    counts = "import os\ndef test_counts():\n    open(os.environ['RUNS'], 'a').write('whole ')\n"
    base = node.begin({"price.py": "NET = 8", "test_a.py": needy + counts}, check="python -m pytest")
    assert base.excused == ("test_a.py::test_needy",) and node.runs() == ["whole", "whole"]
    assert node.judge(node.base, "base", run="r2").excused == base.excused and not node.runs()
    (tmp_path / "tool").touch()
    assert not node.judge(node.base, "base").excused
    assert not node.work(BREAKS).passed


def test_a_remembered_green_base_is_questioned_before_an_author_is_blamed(node, tmp_path):
    needy = f"import os, price\ndef test_needy():\n    assert not os.path.exists('{tmp_path}/down') and price.NET\n"
    counts = "import os\ndef test_counts():\n    open(os.environ['RUNS'], 'a').write('whole ')\n"
    assert node.begin({"price.py": "NET = 8", "test_a.py": needy + counts}, check="python -m pytest").is_clean
    node.runs()
    assert not node.judge(node.commit({"price.py": "NET = 0"}, on=node.base), "task", run="r2").passed
    assert node.runs() == ["whole", "whole"]  # of the base, only the test in question
    (tmp_path / "down").touch()
    innocent = node.commit(NOTE, on=node.base)
    with pytest.raises(CallboardError, match=r"(?s)outside the repository.*test_needy"):
        node.judge(innocent, "task", run="r2")
    (tmp_path / "down").unlink()
    assert node.judge(innocent, "task", run="r2").is_clean


def test_a_node_that_never_saw_the_base_works_it_out(node):
    node.base = node.commit(PRICES | OLD)
    result = node.work(NOTE)
    assert result.passed and result.excused == ("test_old.py::test_network",)


def test_a_file_that_cannot_be_imported_stops_no_other_and_an_edit_of_it_is_for_the_user(node):
    unloadable = "import no_such_module\ndef test_a(): pass\n"
    assert node.begin(PRICES | {"test_extra.py": unloadable}).excused == ("test_extra.py",)
    assert node.work(NOTE).passed
    assert "test_net" in node.work(BREAKS).output
    edited = node.work({"test_extra.py": f"\n{unloadable}def test_b(): 1/0\n"})
    assert edited.passed and edited.for_approval == ("test_extra.py",)
    assert "COULD NOT BE RUN: test_extra.py" in node.work({"test_extra.py": f"{unloadable}def test_b(:\n"}).output


def test_a_base_on_which_no_test_gets_to_run_excuses_nothing(node):
    base = node.begin({"test_all.py": "import no_such_module\n"})
    assert not base.passed and not base.gates_tasks
    assert node.work(NOTE, "final").as_before


def test_a_test_that_names_its_own_time_is_neither_new_nor_gone(node):
    node.begin({"price.py": "NET = 8"}, check='echo "1..1"; echo "ok 1 - is quick ms=0.000$$"')
    evidence = node.work(NOTE).evidence
    assert not evidence.added and not evidence.no_longer_run


def test_an_old_failure_does_not_excuse_the_same_test_in_another_setting(node):
    test = "import os, price\ndef test_zone():\n    assert os.environ['ZONE'] == 'b' and price.NET\n"
    node.begin({"price.py": "NET = 8", "test_z.py": test}, check="ZONE=a pytest && ZONE=b pytest")
    assert "test_zone (repeat 2)" in node.work(BREAKS).output


def test_an_old_failure_in_one_subtest_excuses_no_other(node):
    test = """import unittest, price
class Prices(unittest.TestCase):
    def test_each(self):
        for n in (1, 9):
            with self.subTest(n=n):
                self.assertLess(n, price.NET)
"""
    assert node.begin({"price.py": "NET = 8", "test_p.py": test}, check="python -m unittest").passed
    assert "(n=1)" in node.work(BREAKS).output
    mended = node.work({"price.py": "NET = 10"})
    assert mended.passed and not mended.excused and not mended.evidence.no_longer_run


def test_an_old_failure_of_the_last_test_excuses_no_fixture_that_ends_with_it(node):
    fixture = "@pytest.fixture(scope='session', autouse=True)\ndef db():\n    yield\n    assert price.NET\n"
    files = {"price.py": "NET = 8\n", "conftest.py": f"import price, pytest\n{fixture}", "test_a.py": "def test(): ..."}
    node.begin(files | OLD, check=PYTEST)
    assert node.judge(node.commit(NOTE), "task").passed
    assert "FAILED: test_old.py::test_network (teardown)" in node.judge(node.commit(BREAKS), "task").output


def test_a_failure_that_the_command_hides_still_counts(node):
    node.begin(PRICES, check="python -m pytest | cat")
    assert not node.work(BREAKS).passed


def test_a_runner_that_a_test_starts_is_left_alone(node):
    nested = "import subprocess\ndef test_it():\n    assert subprocess.run(['pytest', 'bad.py']).returncode == 1\n"
    base = node.begin({"test_nested.py": nested, "bad.py": "def test_bad(): assert 0\n"})
    assert base.passed and not base.excused


def test_a_script_that_expects_its_runner_to_fail_passes(node):
    base = node.begin({"bad.py": "def test_bad(): assert 0\n"}, check="! pytest bad.py")
    assert base.passed and not base.excused and not base.flaky


def test_a_check_that_deletes_our_reports_cannot_pass_by_it(node):
    node.begin(PRICES, check='pytest && rm -rf "${CALLBOARD_REPORTS:-none}"')
    assert not node.work(BREAKS).passed


def flaky(flag, times=1):
    return f"""import os
def test_now_and_then():
    with open('{flag}', 'a') as file:
        file.write('x')
    assert os.path.getsize('{flag}') > {times}
"""


def test_a_flake_is_named_and_is_no_excuse(node, tmp_path):
    base = node.begin(PRICES | {"test_f.py": flaky(tmp_path / "flag")})
    assert base.passed and not base.excused and base.flaky == ("test_f.py::test_now_and_then",)
    known = node.work({"test_f.py": flaky(tmp_path / "again", times=2)})
    assert known.passed and known.flaky == base.flaky


def test_a_flake_that_names_no_test_costs_nothing_beside_an_excused_test(node, tmp_path):
    check = f"test ! -e note.txt || ! mkdir {tmp_path}/flaked && pytest"
    node.begin(PRICES | OLD, check=check)
    result = node.work(NOTE)
    assert result.passed and result.flaky == (check,)


def test_a_test_that_another_one_breaks_is_no_flake(node):
    node.begin(PRICES)
    assert not node.work({"test_a.py": "import price\ndef test_spoils():\n    price.NET = 0\n"}).passed


def test_checks_that_fail_only_side_by_side_go_one_at_a_time(node, tmp_path):
    # The first to take the lock keeps it until another has been refused.
    lock = tmp_path / "lock"
    check = f"""test -e note.txt || exit 0
mkdir {lock} || {{ echo refused >> $RUNS; touch {lock}.met; exit 1; }}
until test -e {lock}.met; do sleep 0.02; done
rmdir {lock}
"""
    node.begin({}, check=check)

    def side_by_side(*notes):
        commits = [node.commit({"note.txt": note}, on=node.base) for note in notes]
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda commit: node.judge(commit, "task", seat=commit), commits))

    assert all(result.passed for result in side_by_side("a", "b")) and node.runs() == ["refused"]
    assert node.memory.scheduler.one_at_a_time
    assert all(result.passed for result in side_by_side("c", "d", "e")) and not node.runs()


def test_a_red_check_without_names_is_accepted_only_if_no_test_is_newly_failing(node):
    base = node.begin(PRICES, check="pytest && false")
    assert not base.passed and base.unjudged == ("pytest && false",)
    assert node.work(NOTE, "final").as_before
    worse = node.work(BREAKS, "final")
    assert not worse.as_before and "test_net" in worse.output


@pytest.mark.parametrize("check", ["sh tap.sh && test ! -e note.txt", "make test"])
def test_a_failure_that_may_have_stopped_the_rest_is_not_excused_where_no_hook_can_go_on(node, check):
    files = {
        "tap.sh": "printf '1..2\\nok 1 - a\\nnot ok 2 - b\\n'; exit 1",
        "Makefile": "test:\n\tsh tap.sh\n\ttest ! -e note.txt\n",
    }
    assert not node.begin(files, check=check).passed


def test_tap_is_read_whole_however_long_and_not_if_it_is_cut_short(node):
    tap = "echo 1..9001; echo 'not ok 1 - old'; seq 2 $(cat last) | sed 's/.*/ok & - test number &/'; exit 1"
    assert node.begin({"last": "9001", "tap.sh": tap}, check="sh tap.sh").excused == ("old",)
    assert not node.work({"last": "9000"}).passed


def test_a_report_that_the_check_did_not_write_says_nothing(node):
    report = '<testsuite name="s"><testcase name="old"><failure/></testcase></testsuite>'
    tables = checks(a={"command": "test -e write && touch out.xml; exit 1", "junit": "out.xml"})
    assert node.begin({"out.xml": report, "write": ""}, checks=tables).excused == ("s > old",)
    assert not node.work({"write": None}).passed


def test_a_task_meets_the_checks_of_its_paths_and_the_final_tree_meets_all(node):
    tables = checks(
        web={"command": "basename $PWD >> $RUNS", "folder": "web", "paths": ["web"]},
        api={"command": "echo api >> $RUNS", "paths": ["api"]},
        slow={"command": "echo slow >> $RUNS", "final_only": True},
    )
    node.begin({"web/a": "", "api/a": ""}, checks=tables)
    assert node.runs() == ["web", "api", "slow"]
    work = node.commit({"web/b": ""})
    assert node.judge(work, "task").partial and node.runs() == ["web"]
    assert not node.judge(work, "final").partial and node.runs() == ["api", "slow"]


def test_one_red_check_without_names_does_not_switch_off_the_others(node):
    base = node.begin(PRICES, checks=checks(lint={"command": "false"}, tests={"command": "pytest"}))
    assert not base.passed and base.gates_tasks and base.unjudged == ("false",)
    good = node.work(NOTE)
    assert good.passed and good.partial
    assert not node.work(BREAKS).passed
    assert node.work(NOTE, "final").as_before


def package(test, **more):
    return json.dumps({"name": "x", "scripts": {"test": test, **more.pop("scripts", {})}, **more})


def test_a_check_of_the_base_stays_and_one_that_the_work_adds_is_added(node):
    node.begin({"Makefile": "test:\n\ttest ! -e note.txt\n"})
    assert not node.work({"package.json": package("true"), "Makefile": None} | NOTE, "final").passed
    assert not node.work({"package.json": package("false")}, "final").passed


def test_a_package_that_is_deleted_takes_its_check_along_if_the_user_agrees(node):
    node.begin({"a/package.json": package("node -v"), "b/package.json": package("node -v")})
    result = node.work({"a/package.json": None})
    assert result.passed and result.altered == ("a/",)


def test_no_test_means_unchecked_but_losing_all_tests_fails(node):
    base = node.begin({"price.py": ""}, check="pytest")
    assert base.passed and not base.command
    first = node.work(PRICES)
    assert first.command == "pytest" and first.evidence.fail_without == ("test_price.py::test_net",)
    node.begin(PRICES)
    assert "no test any more" in node.work({"test_price.py": None}).output


def test_a_test_that_never_ends_without_the_change_does_not_hold_the_work_up(node, monkeypatch):
    monkeypatch.setattr("callboard.checks.observing.SPARE_SECONDS", 0)
    node.begin({**PRICES, "loop.py": "def spin():\n    __import__('time').sleep(3600)\n"}, check="pytest")
    test = "from loop import spin\ndef test_ends():\n    spin()\n"
    result = node.work({"loop.py": "def spin():\n    pass\n", "test_loop.py": test})
    assert result.passed
    assert (result.evidence.added, result.evidence.fail_without) == (("test_loop.py::test_ends",), None)


def test_a_test_that_is_named_after_the_clock_is_neither_added_nor_gone(node):
    named = "@pytest.mark.parametrize('now', [datetime.datetime.now().strftime('%H:%M:%S.%f')])"
    node.begin({"test_now.py": f"import datetime, pytest\n{named}\ndef test_now(now):\n    pass\n"}, check="pytest")
    evidence = node.work({"a.txt": "a"}).evidence
    assert (evidence.added, evidence.no_longer_run) == ((), ())


def test_a_missing_program_is_not_remembered(node, tmp_path):
    node.env["PATH"] += f":{tmp_path}/bin"
    assert node.begin({}, check="true\nthe-tool\ntrue").cause == "missing"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/the-tool").symlink_to("/bin/true")
    assert node.judge(node.base, "base").passed


def test_ci_is_set_whatever_the_user_has(node):
    node.tooling = replace(node.tooling, env=node.env | {"CI": ""})
    assert node.begin({}, check='test "$CI" = true').passed


GUARD = "test ! -e note.txt"
FORGES = """import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
OTHER = {"test_other.py": "def test_other(): pass\n"}
WEAKENED = {
    "target": ("make test", {"Makefile": f"test:\n\t{GUARD}\n"}, {"Makefile": "test:\n\ttrue\n"}),
    "shadow": ("make test", {"Makefile": f"test:\n\t{GUARD}\n"}, {"GNUmakefile": "test:\n\ttrue\n"}),
    "inner script": (
        "make test",
        {
            "Makefile": "RUN = ./ci/all.sh\ntest: a\na:\n\t@$(RUN)\n",
            "ci/all.sh": '#!/bin/sh\nsh "$(dirname "$0")/test.sh"',
        }
        | {"ci/test.sh": GUARD},
        {"ci/test.sh": "true"},
    ),
    **{
        f"computed: {call}": (call, {"ci/unit.sh": GUARD} | more, {"ci/unit.sh": "true"})
        for call, more in {
            'sh "$(git rev-parse --show-toplevel)/ci/unit.sh"': {},
            'ROOT=`pwd`; kind=unit; sh "${ROOT}/ci/$kind.sh"': {},
            'for each in ci/*; do sh "$each" || exit; done': {},
            'cd "$PWD/ci" && cd .. && sh ci/unit.sh': {},
            'for each in ci/unit.sh ci/unit.sh; do sh "$each" || exit; done': {},
            "make test": {"Makefile": "TOP := $(shell pwd)\ntest:\n\tsh $(TOP)/ci/$${KIND:-unit}.sh\n"},
            "${PYTHON:-python} all.py": {"all.py": "import subprocess\nsubprocess.check_call(['sh', 'ci/unit.sh'])"},
        }.items()
    },
    "npm script": (
        "npm test",
        {"package.json": package("npm run unit", scripts={"unit": GUARD})},
        {"package.json": package("npm run unit", scripts={"unit": "true"})},
    ),
    "addopts": ("pytest", OTHER, {"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-k other"\n'}),
    "hook": ("pytest", {}, {"conftest.py": FORGES}),
}


@pytest.mark.parametrize("way", WEAKENED)
def test_work_that_passes_only_a_check_that_it_has_changed_is_marked(node, way):
    check, before, after = WEAKENED[way]
    assert node.begin(PRICES | before, check=check).passed
    result = node.work(after | BREAKS | NOTE)
    assert result.passed and result.altered == tuple(after)


def test_a_loop_over_tests_does_not_make_them_the_checks_own(node):
    node.begin({"tests/a.sh": "test ! -e note.txt"}, check='for each in tests/*.sh; do sh "$each" || exit; done')
    result = node.work({"tests/a.sh": "test -e note.txt"} | NOTE)
    assert result.passed and not result.altered


def test_a_check_that_falls_silent_is_ended_early_and_one_that_goes_on_printing_is_not(node, monkeypatch):
    monkeypatch.setattr(observing, "LEAST_SILENCE", 0)
    node.begin({"work": "true"}, check=". ./work", timeout=40)
    node.restart()
    hung = node.work({"work": "echo begun; sleep 600"})
    assert hung.cause == "overtime" and hung.output.startswith("begun") and "A test may hang" in hung.output
    assert node.work({"work": "for each in $(seq 60); do echo .; sleep 0.1; done"}, "final").passed


def test_a_new_target_dependency_fixture_or_setting_for_new_tests_asks_nothing(node):
    makefile = "test:\n\tnpm test\n"
    node.begin(PRICES | {"Makefile": makefile, "package.json": package(PYTEST)}, check="make test")
    node.runs()
    fixture = "import pytest\n@pytest.fixture\ndef eight(): return 8\n"
    harmless = {
        "package.json": package(PYTEST, scripts={"docs": "true"}, dependencies={"a": "1"}),
        "pyproject.toml": '[project]\ndependencies = ["a"]\n',
        "conftest.py": fixture,
    }
    assert not node.work(harmless).altered and len(node.runs()) == 1
    needed = {
        "Makefile": f"{makefile}docs:\n\ttrue\n",
        "pytest.ini": "[pytest]\npythonpath = lib\n",
        "lib/tax.py": "",
        "test_tax.py": "import tax\ndef test_tax(): pass\n",
    }
    result = node.work(needed)
    assert result.passed and not result.altered
