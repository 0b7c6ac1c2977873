"""What the checks find reaches the agents and the user."""

import json
import sys

from support.project import task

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
