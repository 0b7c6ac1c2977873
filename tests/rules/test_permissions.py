"""Which shell commands need no permission."""

import pytest

from callboard.rules.permissions import always_allows, permitted, runner_entries

ALLOW = ["npm run *", "pytest*", "tail *", "git fetch *", "! grep -q X *.txt > $(mktemp)", "ls [a]?"]


@pytest.mark.parametrize(
    "command",
    [
        "! grep -q X *.txt > $(mktemp)",
        "npm run",
        "npm  run build -- --mode 'a; $(b)'",
        "pytest -q 2>&1 | tail -5",
        "git status && npm run lint >/dev/null; git --no-pager diff HEAD~1 -- '*.py'",
        'git log --format="%h %s" -n 3',
        "git branch --show-current",
        "ls [a]?",
    ],
)
def test_allowed_commands_and_read_only_git_need_no_permission(command):
    assert permitted(command, ALLOW)


@pytest.mark.parametrize(
    "command",
    [
        "",
        ";",
        "rm x",
        "ls ab",
        "npm runner",
        *(f"npm run a{joint}rm x" for joint in (";", " && ", " || ", " | ", " & ", "\n", " #'\n")),
        "npm run $(rm x)",
        'npm run "`rm x`"',
        "npm run <(rm x)",
        "npm run a > x",
        "npm run a >/dev/null/../../x",
        "npm run a >&x",
        "npm run 'open",
        "PAGER=x git log",
        "./git status",
        "git push",
        "git branch -D main",
        "git stash",
        "git -c core.pager=x log",
        "git diff --output=x",
        "git diff '--out'put x",
        "git diff --{output,x}=y",
        "git diff *",
        "git log --ext-diff",
        "git grep -nOrm a",
        "git diff --no-index a /etc/passwd",
        "git diff /etc/passwd /dev/null",
        "git diff ../other/a a",
        "git fetch --upload-pack=x .",
        "npm run " + "a" * 30_000,
    ],
    ids=lambda command: command[:40],
)
def test_anything_else_asks(command):
    assert not permitted(command, ALLOW)


@pytest.mark.parametrize(
    ("command", "entries"),
    [
        ("git push origin main", ("git push *",)),
        ("cd web && npm run build -- --watch 2>&1 | tail -20", ("npm run build *",)),
        ("uv run python -m pytest tests/*.py", ("uv run python -m pytest *",)),
        ("ruff check . && git status && docker compose up -d", ("ruff *", "docker compose up *")),
        ("python3 tools/make.py --all", ("python3 tools/make.py *",)),
        ("python3 -c 'print(1)'", ("python3 -c 'print(1)'",)),
        ("rm -rf build", ("rm -rf build",)),
        ("echo $(date) > x", ("echo $(date) > x",)),
        ("git -c core.pager=x log", ("git -c core.pager=x log",)),
        ("rm -rf *", ()),
        ("", ()),
    ],
)
def test_always_allows_a_prefix_only_where_it_says_what_the_command_does(command, entries):
    assert always_allows(command) == entries
    assert permitted(command, entries) == bool(entries)


def test_the_test_runner_is_allowed_with_any_arguments():
    allow = runner_entries("grep -q x a && .venv/bin/pytest -q")
    assert permitted(".venv/bin/pytest tests/test_a.py -k 'a or b' 2>&1 | tail -n 30", allow)
    assert permitted("python -m pytest -x", allow)
    assert not permitted("grep -r password /home", allow)
    assert not runner_entries("")
