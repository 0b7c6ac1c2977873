"""The command as a whole: help, start-up, completion and its page of the manual."""

import runpy
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from callboard.commands.application import COMMANDS

PROGRAM = Path(sys.executable).with_name("callboard")
DOCS = Path(__file__).parents[2] / "docs"
NAMES = [name for section in COMMANDS.values() for name in section]


@pytest.fixture
def call(tmp_path):
    def call(*words, **env):
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "GIT_CEILING_DIRECTORIES": str(tmp_path.parent), **env}
        return subprocess.run([PROGRAM, *words], cwd=tmp_path, env=env, input="", capture_output=True, text=True)

    return call


def test_help_lists_every_command_and_imports_nothing_heavy(call):
    done = call("--help", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"pydantic", "zmq", "git", "jinja2", "pykka", "rich", "mcp"}
    assert all(f"\n  {name} " in done.stdout for name in NAMES)


def test_the_version_is_the_packages(call):
    assert call("--version").stdout == f"callboard {version('callboard')}\n"


def test_a_misspelt_command_gets_a_suggestion(call):
    done = call("statsu")
    assert done.returncode == 2 and "'status'" in done.stderr


def test_the_shell_completes_commands_and_flags(call):
    def offers(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return call(_CALLBOARD_COMPLETE="complete_bash", **words).stdout.split()

    assert offers("callboard appr") == ["approvals", "approve"]
    assert offers("callboard run --par") == ["--parallel"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "Add it"], "git init"),
        (["run", " "], "request is empty"),
        (["run", "-"], "request is empty"),
        (["run", "--plan", "p.json", "--solo"], "--solo"),
        (["history", "--rate", "9"], "1 to 5"),
    ],
)
def test_a_wrong_call_is_one_message_and_starts_nothing(call, tmp_path, words, cause):
    done = call(*words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr and not list(tmp_path.iterdir())


def test_the_manuals_page_is_what_the_code_says():
    written = runpy.run_path(str(DOCS / "write_commands.py"))["page"]()
    assert (DOCS / "commands.md").read_text(encoding="utf-8") == written, "run: python docs/write_commands.py"
