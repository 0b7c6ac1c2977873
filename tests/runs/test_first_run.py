"""Ordinary projects with no check or set-up in their settings: the check judges the worktree's code."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.project import task

PYPROJECT = """\
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"

[project]
name = "shop"
version = "1"
description = "A shop"
"""
REGISTRY_VARIABLES = ("PIP_", "SSL_CERT", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def assert_the_check_judged_the_work(project, outcome, command, file):
    """The first try breaks the code, which only a check of the worktree can see."""
    checks = [(event["scope"], event["passed"]) for event in outcome.events("check:finished")]
    assert ("base", True) in checks and [passed for scope, passed in checks if scope == "task"] == [False, True]
    assert command in project.turns("fix")[0]["prompt"] and project.steps("a") == ["work", "fix", "review"]
    assert project.git("diff", "--name-only", "main^", "main") == f"{file}\n"
    assert not project.git("status", "--porcelain")


def test_a_python_project_in_editable_mode_with_the_users_environment_active(project):
    """The one test here that needs a package index: the detected set-up installs the project and pytest."""
    code, venv = "src/shop/__init__.py", project.repo / ".venv"
    test = "import shop\n\n\ndef test_price():\n    assert shop.PRICE > 0\n"
    files = {"pyproject.toml": PYPROJECT, code: "PRICE = 1\n", "tests/test_shop.py": test, ".gitignore": ".venv\n"}
    project.write(files)
    project.configure(check=None)
    project.env |= {name: value for name, value in os.environ.items() if name.upper().startswith(REGISTRY_VARIABLES)}
    probe = [sys._base_executable, "-m", "pip", "download", "-q", "--retries=0", "-d", project.stage, "flit_core"]
    if subprocess.run(probe, env=project.env, capture_output=True).returncode:
        pytest.skip("needs pip and a package index")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (link := next(venv.glob("lib/*/site-packages")) / "shop.pth").write_text(str(project.repo / "src"))
    project.script({"work": {"write": {code: "PRICE = -1\n"}}, "fix": {"write": {code: "PRICE = 2\n"}}})
    outcome = project.run_plan([task("a")], VIRTUAL_ENV=str(venv), PATH=f"{venv}/bin:/usr/bin:/bin").exits(0)
    assert_the_check_judged_the_work(project, outcome, "python -m pytest", code)
    assert list(link.parent.iterdir()) == [link] and link.read_text() == str(project.repo / "src")


@pytest.mark.skipif(not shutil.which("npm", path="/usr/bin:/bin"), reason="needs npm")
def test_a_node_project_with_a_dependency(project):
    package = {"scripts": {"test": "node --test"}, "dependencies": {"prices": "file:prices"}}
    test = "require('node:test')('price', () => require('node:assert').ok(require('prices') > 0))"
    code = "prices/index.js"
    project.write({"package.json": json.dumps(package), "prices/package.json": '{"name": "prices"}'})
    project.write({code: "module.exports = 1", "shop.test.js": test})
    project.configure(check=None)
    project.script({"work": {"write": {code: "module.exports = -1"}}, "fix": {"write": {code: "module.exports = 2"}}})
    outcome = project.run_plan([task("a")], npm_config_offline="true", npm_config_update_notifier="false").exits(0)
    assert_the_check_judged_the_work(project, outcome, "npm test", code)
