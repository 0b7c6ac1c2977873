"""What is detected from a project's files. test_managers.py runs the real programs."""

import json

import pytest

from callboard.config import parse_settings
from callboard.detection import detect
from callboard.errors import BadInput

TEST = {"tests/test_a.py": ""}
PYTEST = "python -m pytest -q"
PROJECT = '[project]\nname = "shop"\n'
PACKAGE = """\ufeff[build-system]\r
[project.optional-dependencies]
test = ["hypothesis"]
docs = ["sphinx"]
[dependency-groups]
dev = ["ruff>=1", {include-group = "docs"}, {include-group = "typing"}]
docs = ["furo"]
typing = ["mypy", "pytest", {include-group = "dev"}]
"""
TOX = "[testenv]\nextras = tls, cli\ndeps =\n  pytest-mock\n  py38: old\n  -r{toxinidir}/x.txt\n"
CARGO = "cargo test --workspace --no-fail-fast"


def node(test="vitest", **more):
    return json.dumps({"scripts": {"test": test} if test else {}, "devDependencies": {"lib": "3"}, **more})


@pytest.fixture
def found(tmp_path):
    def found(files, settings=""):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return detect(tmp_path, parse_settings(settings))

    return found


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        ({"notes.txt": ""}, "", ""),
        ({"pyproject.toml": PACKAGE, **TEST}, "-e '.[test]' 'ruff>=1' mypy pytest", PYTEST),
        ({"pyproject.toml": PACKAGE, "uv.lock": "", **TEST}, "uv sync -q --extra=test --group=dev", PYTEST),
        ({"pyproject.toml": "[project]\ndependencies = ['flask']"}, "--no-compile flask", ""),
        ({"setup.py": "", "tox.ini": TOX, **TEST}, "-e '.[tls,cli]' pytest-mock pytest", PYTEST),
        ({"setup.py": "", "tests.py": "class A(unittest.TestCase):"}, "-e . pytest", f"{PYTEST} tests.py"),
        (
            {"setup.py": "", "requirements/dev.txt": "shop==1", "requirements/tests.txt": "pytest==8", **TEST},
            "--no-compile -r requirements/tests.txt && .venv/bin/python -m pip install -q --disable-pip-version-check "
            "--no-compile -e .",
            PYTEST,
        ),
        ({"setup.py": "", "examples/test_a.py": ""}, "-e .", ""),
        ({"requirements-dev.txt": "", "manage.py": ""}, "-r requirements-dev.txt", "python manage.py test"),
        ({"pyproject.toml": "[tool.poetry]\npackage-mode = false"}, "poetry install --no-interaction", ""),
        ({"pyproject.toml": f"[build-system]\n{PROJECT}[tool.pdm.version]"}, "-e .", ""),
        ({"package.json": node(), "package-lock.json": ""}, "npm ci --no-audit --no-fund", "npm test"),
        ({"package.json": f"\ufeff{node()}"}, "--no-package-lock", "npm test"),
        ({"package.json": node(packageManager="yarn@4.1.0"), "package-lock.json": ""}, "--no-immutable", "yarn test"),
        ({"package.json": node(), "bun.lockb": ""}, "bun install --frozen-lockfile", "bun run test"),
        ({"package.json": node(None), "bun.lock": "", "src/a.test.ts": ""}, "--frozen-lockfile", "bun test"),
        ({"package.json": '{"scripts": {"prepare": "node b.js"}}'}, "--no-package-lock", ""),
        ({"package.json": '{"scripts": {"test": "jest --watch", "test:ci": "jest"}}'}, "", "npm run test:ci"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'}, "", ""),
        ({"Cargo.toml": "", "go.mod": ""}, "cargo fetch -q && go mod download", f"{CARGO} && go test ./..."),
        ({"pom.xml": "", "mvnw": ""}, "--quiet validate", "sh mvnw --batch-mode --fail-at-end test"),
        ({"Gemfile": "gem 'jekyll'", "Lib.sln": "lib.vcxproj"}, "", ""),
        ({"Makefile": "test := 1\r\ncheck: all\r\n"}, "", "make check"),
    ],
)
def test_commands_come_from_the_projects_own_files(found, files, setup, check):
    recipe = found(files)
    assert recipe.setup.endswith(setup)
    assert bool(recipe.setup) == bool(setup)
    assert recipe.check == check
    assert found({}, 'setup = ""').setup == ""
    assert found({}, 'check = "mine"').check == "mine"


def test_rails_beside_a_package_json_gets_the_set_up_and_the_tests_of_both(found):
    rails = {"Gemfile": "", "bin/rails": "", "config/application.rb": "", "test/models/user_test.rb": ""}
    recipe = found({**rails, "package.json": node("jest")})
    assert [step.programs for step in recipe.steps] == [("npm",), ("bundle",)]
    assert recipe.check == "npm test && bin/rails test"


def test_packages_in_folders_are_found_but_not_those_that_are_no_part_of_the_product(found):
    aside = ("examples/a", "docs", "test/fixtures/a", "vendor/a", "node_modules/a", "_old", "website", "submodule")
    files = {f"{folder}/package.json": node() for folder in (*aside, "apps/web")}
    files |= {"submodule/.git": "", "scripts/package.json": node(None), "api/requirements.txt": "", "api/test_a.py": ""}
    recipe = found(files)
    assert [step.folder for step in recipe.steps] == ["api", "apps/web"]
    assert recipe.check == f"(cd api && .venv/bin/{PYTEST}) && (cd apps/web && npm test)"
    assert found({}, 'setup = "make deps"').checks[0].command == PYTEST


@pytest.mark.parametrize(
    ("script", "tested"),
    [
        (None, ["packages/a", "packages/site"]),
        ("node test.js", [".", "packages/a", "packages/site"]),
        ("pnpm -r build && node test.js", [".", "packages/a", "packages/site"]),
        ("pnpm -r test", ["."]),
        ("turbo run test", ["."]),
    ],
)
def test_a_workspace_is_installed_once_and_each_member_is_tested_once(found, script, tested):
    files = {"package.json": node(script), "pnpm-workspace.yaml": "packages:\r\n  # all\r\n  - 'packages/*'\r\nb: 1"}
    recipe = found({**files, "packages/a/package.json": node(), "packages/site/package.json": node()})
    assert recipe.setup == "pnpm install --no-lockfile"
    assert [(check.folder, check.command) for check in recipe.checks] == [(name, "pnpm test") for name in tested]


def test_a_crate_that_its_workspace_leaves_out_is_tested_apart(found):
    files = {"Cargo.toml": '[workspace]\nmembers = ["inside"]\nexclude = ["apart"]'}
    for name in ("inside", "apart"):
        files |= {f"{name}/Cargo.toml": "", f"{name}/src/lib.rs": "#[test]"}
    recipe = found(files)
    assert [check.folder for check in recipe.checks] == [".", "apart"]


def test_the_tests_of_a_python_package_inside_another_run_only_in_their_own_environment(found):
    recipe = found({"pyproject.toml": PROJECT, **TEST, "plugin/pyproject.toml": PROJECT, "plugin/test_b.py": ""})
    assert recipe.check == f"{PYTEST} --ignore=plugin && (cd plugin && .venv/bin/{PYTEST})"


def test_a_makefile_stands_in_for_the_folders_that_it_tests(found):
    recipe = found({"Makefile": "test:\n\tcd a && npm test\n", "a/package.json": node(), "b/package.json": node()})
    assert recipe.check == "make test && (cd b && npm test)"
    assert [step.folder for step in recipe.steps] == ["a", "b"]


def test_no_pytest_is_installed_for_a_check_that_brings_its_own(found):
    assert found({"test_a.py": ""}, 'check = "python -m pytest"').steps
    assert not found({"test_a.py": ""}, 'check = "/opt/py/bin/python3 -B -m pytest -q"').steps


def test_a_written_check_gets_the_set_up_of_its_own_folders_only(found):
    files = {f"{name}/package.json": node() for name in "abc"}
    assert [step.folder for step in found(files, 'check = "cd a && npm test"').steps] == ["a"]
    tables = "[checks.a]\ncommand = 'x'\nfolder = './a/'\n[checks.b]\ncommand = 'y'\nfolder = 'b'\nsetup = 'z'"
    recipe = found(files, tables)
    assert recipe.setup == "(cd a && npm install --no-audit --no-fund --no-package-lock) && (cd b && z)"
    assert recipe.check == "(cd a && x) && (cd b && y)"


@pytest.mark.parametrize(
    ("keys", "file", "meets"),
    [
        ("", "any.txt", True),
        ("final_only = true", "any.txt", False),
        ("paths = ['web/']", "web/src/a.js", True),
        ("paths = ['web']", "webhooks/a.js", False),
        ("paths = ['web/**', '*.sql']", "db/a.sql", True),
        ("paths = ['web/**/*.js']", "web/a.js", True),
    ],
)
def test_a_task_meets_the_checks_of_the_paths_that_it_touches(found, keys, file, meets):
    (check,) = found({}, f"[checks.web]\ncommand = 'true'\n{keys}").checks
    assert check.concerns([file]) == meets


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[checks.web]\nfolder = 'web'", r"no command in \[checks.web\]"),
        ("[checks.web]\ncommand = 'x'\nfolder = 'a/../..'", "outside the repository"),
        ("[checks.web]\ncomand = 'x'", 'Did you mean "command"'),
        ("check = 'x'\n[checks.web]\ncommand = 'x'", "both set"),
    ],
)
def test_a_bad_table_of_checks_is_refused_with_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_settings(text)
