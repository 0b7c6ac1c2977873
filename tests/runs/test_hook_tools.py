"""Whole runs under the real husky, commitlint, lint-staged and pre-commit, with scripted agents."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from install_hooks import FOLDER

from support.project import task


@pytest.fixture
def tools(project):
    if not ((FOLDER / "installed.json").exists() and (node := shutil.which("node"))):
        pytest.skip("The hook tools are not installed: they need Node.js and `python tests/install_hooks.py`")
    (folder := project.stage / "bin").mkdir()
    (folder / "node").symlink_to(Path(node).resolve())
    project.env["PATH"] = f"{folder}:{FOLDER}/node_modules/.bin:{FOLDER}/python/bin:{project.env['PATH']}"
    return lambda *command: subprocess.run(command, cwd=project.repo, env=project.env, check=True, capture_output=True)


def test_the_first_message_passes_commitlint_and_what_lint_staged_formats_lands(project, tools):
    project.configure('setup = "husky"\nsignoff = true', check="! grep -s '  ' *.js")
    rules = str(FOLDER / "node_modules/@commitlint/config-conventional/lib/index.js")
    project.commit(
        {
            "package.json": json.dumps({"lint-staged": {"*.js": "prettier --write"}}),
            ".commitlintrc.json": json.dumps({"extends": [rules], "rules": {"signed-off-by": [2, "always"]}}),
            ".husky/pre-commit": "lint-staged\n",
            ".husky/commit-msg": 'commitlint --edit "$1"\n',
        }
    )
    tools("husky")
    body = "SUMMARY: " + "People asked for a greeting, and there was none. " * 6
    project.script(
        {
            "work:a": {"write": {"a.js": "let a=1"}, "say": f"COMMIT: feat(a): greet people\n{body}"},
            "work:b": {"write": {"a.js": "let a=1\nlet b=2"}, "say": body},
        }
    )
    project.run_plan([task("a"), task("b", needs=["a"], title="Add a second greeting")]).exits(0)
    assert project.git("log", "-2", "--format=%s") == "feat: add a second greeting\nfeat(a): greet people\n"
    assert project.text("a.js") == "let a = 1;\nlet b = 2;\n" and not {"fix", "resolve"} & set(project.steps())
    assert ".commitlintrc.json" in project.turns("work")[0]["prompt"]
    assert project.git("stash", "list") == ""


def test_pre_commit_guards_main_for_the_user_to_settle_and_its_fixes_cost_no_turn(project, tools):
    hooks = [
        {"id": "end", "name": "end", "entry": "end-of-file-fixer", "language": "system"},
        {"id": "guard", "name": "don't commit to branch", "entry": "no-commit-to-branch", "language": "system"},
    ]
    hooks[1] |= {"always_run": True, "pass_filenames": False}
    project.commit({".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})})
    tools("pre-commit", "install")
    project.script({"work": {"write": {"a.txt": "a"}}})
    assert "don't commit to branch" in project.run_plan([task("a")]).exits(3).err

    project.git("switch", "-qc", "feature")
    project.run_plan([task("a")]).exits(0)
    assert project.text("a.txt") == "a\n" and "fix" not in project.steps()
