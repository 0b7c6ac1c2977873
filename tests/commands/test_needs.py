"""What a project needs and lacks is named before any turn, and `doctor` says what a run would meet."""

import shutil
import sys

import pytest

from support.project import plans, task

POETRY = {"pyproject.toml": "[tool.poetry]\npackage-mode = false\n", "poetry.lock": "", "test_a.py": ""}
PYTEST = f"{sys.executable} -B -m pytest -q -p no:cacheprovider"
NEEDS_A_KEY = "import os\ndef test_key():\n    assert os.path.exists('.' + 'env') or os.environ['SHOP_KEY']\n"


def test_a_missing_tool_is_named_before_any_turn(project):
    project.commit(POETRY)
    project.configure(check=None)
    assert "needs poetry" in project.run_plan([task("a")]).exits(2).err
    assert not project.turns()
    assert "needs poetry" in project.call("doctor").exits(1).out


def test_a_tool_that_the_set_up_installs_or_only_an_untracked_folder_needs_is_not_missing(project):
    project.configure(check=None)
    project.write({f"scratch/{name}": text for name, text in POETRY.items()})
    project.call("doctor").exits(0)
    shutil.rmtree(project.repo / "scratch")
    project.commit({"go.mod": "module a\n"})
    installs_go = "mkdir -p node_modules/.bin && ln -s /bin/true node_modules/.bin/go"
    project.configure(f'setup = "{installs_go}"', check=None)
    project.run_plan([task("a")]).exits(0)


def test_a_written_check_whose_program_is_missing_costs_no_turn(project):
    project.configure(check="no-such-program --all || { sleep 1; exit 127; }")  # time for a turn to start
    assert "no-such-program" in project.call("run", "Add a page", "--yes").exits(3).err
    assert not project.turns()


@pytest.mark.parametrize(("check", "file"), [("test -f .env", ".env"), (PYTEST, ".env"), ("sh ci.sh", "conf/db.local")])
def test_a_check_that_needs_an_ignored_file_points_to_copy_before_any_turn(project, check, file):
    project.commit({".gitignore": ".env\n*.local\n", "ci.sh": "cat conf/db.local", "test_key.py": NEEDS_A_KEY})
    project.write({file: "\ufeffSHOP_KEY=not-for-the-journal\r\n"})
    project.configure(check=check)
    assert f'copy = ["{file}"]' in project.run_plan([task("a")]).exits(3).err
    assert not project.turns()
    project.configure(f'copy = ["{file}"]', check=check)
    project.call("resume").exits(0)
    assert "a.txt" in project.landed()


def test_an_ignored_file_holds_a_run_once_at_most_and_only_if_a_failure_points_to_it(project):
    project.write({".env": "OTHER_KEY=1\n"})
    project.commit({"test_key.py": "import os\ndef test_key():\n    assert os.environ['SHOP_KEY']\n"})
    project.configure(check=PYTEST)
    project.script({"plan": plans(task("a"))})
    project.call("run", "Add a page", "--yes").exits(0)
    project.write({".env": "SHOP_KEY=1\n"})
    project.run_plan([task("b")]).exits(3)
    project.call("resume").exits(0)


@pytest.mark.parametrize(
    ("setup", "check", "code", "words"),
    [
        ("touch ready", "test -e ready", 0, "the check passes"),
        ("echo no luck; false", "true", 1, "no luck"),
        ("", "no-such-program", 1, "a program that is missing"),
        ("", "false", 0, "not only in named tests"),
        ("", PYTEST, 0, "would excuse: test_key.py::test_key"),
    ],
)
def test_doctor_runs_the_set_up_and_the_check_away_from_the_checkout(project, setup, check, code, words):
    project.commit({"test_key.py": NEEDS_A_KEY})
    project.configure(f'setup = "{setup}"', check=check)
    findings = project.call("doctor", "--check", "--json").exits(code).rows
    (result,) = (finding for finding in findings if finding["name"] == "result")
    assert words in result["detail"] + result["remedy"]
    assert not project.git("status", "--porcelain", "--ignored")
