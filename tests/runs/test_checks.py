"""What the checks find reaches the agents and the user."""

import json
import sys

import pytest

from support.project import assigns, task

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -B -m pytest -q -p no:cacheprovider"
TESTS = """import price
def test_network(): assert False
def test_net(): assert price.NET == 8, "net is wrong"
"""


def test_old_failures_are_excused_new_ones_go_back_and_evidence_is_shown(project):
    project.commit({"price.py": "NET = 8\n", "test_price.py": f"{TESTS}def test_spare(): pass\n"})
    project.configure(check=PYTEST)
    mended = {"price.py": "NET = 8\nGROSS = 12\n", "test_price.py": f"{TESTS}def test_gross(): assert price.GROSS\n"}
    project.script({"work": {"write": {"price.py": "NET = 0\n"}}, "fix": {"write": mended}})
    (project.stage / "plan.json").write_text(json.dumps([task("a")]))
    said = " ".join(project.call("run", "--plan", project.stage / "plan.json", "--yes").exits(0).out.split())
    assert project.steps("a") == ["work", "fix", "review"]
    fix = project.turns("fix")[0]["prompt"]
    assert "FAILED: test_price.py::test_net\n" in fix and "net is wrong" in fix
    assert "- test_price.py::test_network" in fix
    before_the_diff = project.turns("review")[0]["prompt"].partition("diff --git")[0]
    assert "- test_price.py::test_spare" in before_the_diff
    assert "- test_price.py::test_gross\nIt fails without" in before_the_diff
    assert "already failing on the base commit: test_price.py::test_network" in said
    assert "a adds test_price.py::test_gross it fails without its change" in said
    assert "these no longer run: test_price.py::test_spare" in said


def test_the_summary_tells_the_old_failures_that_were_fixed_from_those_that_remain(project):
    project.commit({"price.py": "NET = 0\n", "test_price.py": f"{TESTS}def test_deleted(): assert False\n"})
    project.configure(check=PYTEST)
    project.script({"work": {"write": {"price.py": "NET = 8\n", "test_price.py": TESTS}}})
    said = " ".join(project.call("run", "--agent", "backend-dev", "Fix the tests").exits(0).out.split())
    assert "failing on the base commit: test_price.py::test_network, test_price.py::test_deleted Tests" in said
    assert "and no longer do: test_price.py::test_net Tests" in said


def test_the_first_prompt_names_old_failures_and_none_that_has_been_mended_since(project):
    project.commit({"Makefile": "test:\n\t@test -e a.txt || printf 'not '; printf 'ok 1 old\\nok 2 other\\n1..2\\n'\n"})
    project.configure(check="make test")
    project.lengthen("checks.baselines", "SECONDS_FOR_TESTS")
    project.script({"chat": assigns(task("b"))})
    project.run_plan([task("a")]).exits(0)
    project.call("say", "Go on", "--yes").exits(0)
    assert ["They are excused" in turn["prompt"] for turn in project.turns("work")] == [True, False]


def test_an_edit_of_tests_that_cannot_be_loaded_waits_for_the_user_and_costs_no_turn(project):
    unloadable = "import no_such_module\ndef test_a(): pass\n"
    project.commit({"test_gpu.py": unloadable, "test_other.py": "def test_other(): pass\n"})
    project.configure(check=PYTEST)
    project.script({"work": {"write": {"test_gpu.py": f"{unloadable}def test_b(): pass\n"}}})
    project.run_plan([task("a")]).exits(3)
    (action,) = project.pending("protected_change")
    assert "test_gpu.py cannot be loaded" in action.evidence
    project.call("approve", action.id).exits(0)
    project.call("resume").exits(0)
    assert project.steps("a") == ["work", "review"] and "test_b" in project.git("show", "main:test_gpu.py")


def test_what_the_first_turn_left_out_is_still_named_after_a_fix(project):
    project.configure(check="test -e mended.txt || test ! -e a.txt")
    project.script({"work": {"write": {"a.txt": "a", ".env": "A=1"}}, "fix": {"write": {"mended.txt": "b"}}})
    project.run_plan([task("a")]).exits(0)
    assert "fix" in project.steps() and ".env" in project.call("status").exits(0).out


def test_a_left_out_file_is_named_with_its_task(project):
    project.script({"work:b": {"write": {"b.txt": "b", ".env": "A=1"}}})
    project.run_plan([task("a"), task("b")]).exits(0)
    assert ".env, of b: " in project.call("status").exits(0).out


@pytest.mark.parametrize("names_tests", [True, False])
def test_a_base_that_has_turned_red_since_the_last_run_costs_no_fix(project, names_tests):
    down = project.stage / "down"
    project.commit({"test_db.py": f"import os\ndef test_db(): assert not os.path.exists('{down}')\n"})
    project.configure(check=PYTEST if names_tests else f"test ! -e {down}")
    project.run_plan([task("a")]).exits(0)
    down.touch()
    said = project.run_plan([task("b")]).exits(3).err
    assert "The work cannot be checked" in said and "outside the repository" in said and "cannot work" not in said
    resumed = project.call("resume")
    if names_tests:
        assert "already failing on the base commit: test_db.py::test_db" in " ".join(resumed.exits(0).out.split())
    else:
        resumed.exits(1)
        assert project.pending("accept") and "b.txt" not in project.landed()
    assert project.steps("b") == ["work", "review"]


def test_a_task_is_not_blamed_for_what_earlier_work_broke_outside_the_checks_paths(project):
    project.configure('[checks.b]\ncommand = "! grep -s BROKEN *.txt"\npaths = ["b.txt"]', check=None)
    mends = {"write": {"a.txt": "mended\n"}}
    project.script({"work:a": {"write": {"a.txt": "BROKEN\n"}}, "decide": assigns(task("c")), "work:c": mends})
    result = project.run_plan([task("a"), task("b", needs=["a"])]).exits(0)
    assert sum("not blamed" in event["text"] for event in result.events("team:chat")) == 1
    assert project.steps("b") == ["work", "review"]
    assert "Earlier work broke it" in project.turns("review", "b")[0]["prompt"]
    assert project.text("a.txt") == "mended\n"
    assert len(project.turns("validate")) == 1, "work that is known to be broken is not validated"


def test_a_set_up_that_an_edit_breaks_runs_once_before_its_author_hears(project):
    failures = project.stage / "failures"
    project.configure(f'setup = "if grep -s nothing a.txt; then echo failed >> {failures}; exit 1; fi"')
    project.script({"work": {"write": {"a.txt": "nothing\n"}}, "fix": {"write": {"a.txt": "something\n"}}})
    project.run_plan([task("a")]).exits(0)
    assert failures.read_text() == "failed\n"


def test_a_resume_pays_for_no_validation_while_the_final_check_still_fails(project):
    project.configure('[checks.b]\ncommand = "! grep -s BROKEN *.txt"\npaths = ["b.txt"]', check=None)
    project.script({"work:a": {"write": {"a.txt": "BROKEN\n"}}})
    project.run_plan([task("a")]).exits(1)
    before = len(project.turns("validate"))
    project.call("resume").exits(1)
    assert len(project.turns("validate")) == before


def test_the_user_hears_once_that_a_check_which_hangs_on_the_base_has_run_out_of_time(project):
    project.configure("[limits]\nturn_timeout = 5", check="sleep 1000")
    result = project.run_plan([task("a")])
    assert [event["detail"] for event in result.events("limit:reached")].count("The check ran out of time.") == 1
