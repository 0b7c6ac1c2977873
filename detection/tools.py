"""Tells a project's set-up and check from its own files."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "requirements/*.txt", "uv.lock", "uv.toml"),
    *("poetry.lock", "pdm.lock", "Pipfile", "Pipfile.lock", ".python-version", "package.json", "package-lock.json"),
    *("npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", ".yarnrc.yml", ".npmrc", "bun.lock"),
    *("Cargo.toml", "Cargo.lock", "go.mod", "go.sum", "Gemfile", "Gemfile.lock", "composer.json", "composer.lock"),
    *("pom.xml", "build.gradle", "build.gradle.kts", "mix.exs", "mix.lock", ".gitmodules", ".gitattributes"),
)
"""A change to one of these, in any folder, makes the set-up run again."""

_FOR_TESTS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = (
    "requirements.txt",
    *(form.format(use) for use in _FOR_TESTS for form in ("requirements-{}.txt", "requirements_{}.txt")),
    *(form.format(use) for use in _FOR_TESTS for form in ("{}-requirements.txt", "requirements/{}.txt")),
    "tests/requirements.txt",
)
_TEST_FILES = ("test_*.py", "*_test.py", "test*/test_*.py")
_DEEP_TEST_FILES = ("test*/**/test_*.py", "test*/**/*_test.py", "src/**/test_*.py", "*/test_*.py", "*/tests/test_*.py")


@dataclass(frozen=True)
class Commands:
    setup: str = ""
    check: str = ""


def detect(folder: Path, setup: str | None = None, check: str | None = None) -> Commands:
    """Fills in whichever of `setup` and `check` is None. A project in several languages gets the commands of each."""
    if setup is not None and check is not None:
        return Commands(setup.strip(), check.strip())
    found = [_python(folder, check), _node(folder), _cargo(folder), _go(folder)]
    if setup is None:
        setup = " && ".join(commands.setup for commands in found if commands.setup)
    if check is None:
        check = " && ".join(commands.check for commands in found if commands.check) or _make(folder)
    return Commands(setup.strip(), check.strip())


def _python(folder: Path, check: str | None) -> Commands:
    pyproject = _parse(folder / "pyproject.toml", tomllib.loads)
    requirements = [word for name in _REQUIREMENTS if (folder / name).is_file() for word in ("-r", name)]
    declared = bool(pyproject or requirements) or (folder / "setup.py").exists()
    patterns = _TEST_FILES + _DEEP_TEST_FILES if declared else _TEST_FILES
    tests = check is None and any(next(folder.glob(pattern), None) for pattern in patterns)
    if not declared and not (tests and not (folder / "package.json").exists()):
        return Commands()

    declarations = " ".join([str(pyproject), *(_read(folder / name) for name in requirements[1::2])])
    if (folder / "manage.py").exists() and "pytest" not in declarations:
        found = "python manage.py test"
    else:
        found = "python -m pytest -q" if tests else ""
    runner = ["pytest"] if "pytest" in (found if check is None else check) else []

    project = _table(pyproject, "project")
    extras = [name for name in _table(project, "optional-dependencies") if name.lower() in _FOR_TESTS]
    extras += [name for name in _FOR_TESTS if _in_setup_files(folder, name) and name not in extras]
    groups = _table(pyproject, "dependency-groups")
    wanted_groups = [name for name in groups if name.lower() in _FOR_TESTS]
    if (folder / "uv.lock").exists():
        options = [f"--extra={name}" for name in extras] + [f"--group={name}" for name in wanted_groups]
        setup = shlex.join(["uv", "sync", "-q", *options])
        if runner and '"pytest"' not in _read(folder / "uv.lock"):
            setup += " && uv pip install -q pytest"
        return Commands(setup, found)

    if "build-system" in pyproject or (folder / "setup.py").exists() or (project and (folder / "src").is_dir()):
        wanted = ["-e", f".[{','.join(extras)}]" if extras else "."]
    else:
        # An application, not a package: only what it depends on can be installed.
        optional = _table(project, "optional-dependencies")
        wanted = _strings(project.get("dependencies")) + [r for name in extras for r in _strings(optional.get(name))]
    wanted += [requirement for name in wanted_groups for requirement in _group(groups, name, ())]
    poetry = _table(pyproject, "tool", "poetry")
    for table in (
        _table(poetry, "dev-dependencies"),
        *(_table(poetry, "group", n, "dependencies") for n in _FOR_TESTS),
    ):
        wanted += table
    wanted += requirements + [name for name in runner if name not in wanted]
    if not wanted:
        return Commands("", found)
    if "uv" in _table(pyproject, "tool"):
        return Commands(f"rm -rf .venv && uv venv -q && uv pip install -q {shlex.join(wanted)}", found)
    install = f".venv/bin/python -m pip install -q --disable-pip-version-check --no-compile {shlex.join(wanted)}"
    return Commands(f"rm -rf .venv && python3 -m venv .venv && {install}", found)


def _in_setup_files(folder: Path, extra: str) -> bool:
    """Installers only warn of an extra that does not exist, so a guess costs nothing."""
    text = _read(folder / "setup.py") + _read(folder / "setup.cfg")
    return bool(re.search(rf"extras_require.*(['\"]{extra}['\"]\s*:|^{extra}\s*=)", text, re.S | re.M))


def _group(groups: dict[str, Any], name: str, within: tuple[str, ...]) -> Iterator[str]:
    """The requirements of a dependency group, spelled out because pip before 25.1 has no --group."""
    items = groups.get(name)
    if name in within or not isinstance(items, list):
        return
    for item in cast(list[Any], items):
        if isinstance(item, str):
            yield item
        else:
            yield from _group(groups, str(_table(item).get("include-group")), (*within, name))


def _node(folder: Path) -> Commands:
    if not (folder / "package.json").exists():
        return Commands()
    package = _parse(folder / "package.json", json.loads)
    named = str(package.get("packageManager", "")).partition("@")[0]
    if (folder / "pnpm-lock.yaml").exists():
        tool, setup = "pnpm", "pnpm install --frozen-lockfile"
    elif (folder / "yarn.lock").exists():
        modern = (folder / ".yarnrc.yml").exists()
        tool, setup = "yarn", f"yarn install {'--immutable' if modern else '--frozen-lockfile'}"
    elif (folder / "package-lock.json").exists() or (folder / "npm-shrinkwrap.json").exists():
        tool, setup = "npm", "npm ci --no-audit --no-fund"
    elif named in ("pnpm", "yarn"):
        tool, setup = named, f"{named} install"
    else:
        tool, setup = "npm", "npm install --no-audit --no-fund --no-package-lock"
    needs = any(package.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies", "workspaces"))
    script = str(_table(package, "scripts").get("test", "")).strip()
    # A package.json that does not parse fails the set-up, with the tool's own account of why.
    installs = needs or not package or (folder / "pnpm-workspace.yaml").exists()
    return Commands(setup if installs else "", f"{tool} test" if script and "no test specified" not in script else "")


def _cargo(folder: Path) -> Commands:
    return Commands("cargo fetch -q", "cargo test -q") if (folder / "Cargo.toml").exists() else Commands()


def _go(folder: Path) -> Commands:
    return Commands("go mod download", "go test ./...") if (folder / "go.mod").exists() else Commands()


def _make(folder: Path) -> str:
    rules = "\n".join(_read(folder / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    return next((f"make {goal}" for goal in ("test", "check") if re.search(rf"^{goal}\s*:(?!:?=)", rules, re.M)), "")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def _parse(path: Path, loads: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return _table(loads(_read(path)))
    except (ValueError, RecursionError):
        return {}


def _table(data: Any, *keys: str) -> dict[str, Any]:
    table = cast(dict[str, Any], data) if isinstance(data, dict) else {}
    return _table(table.get(keys[0]), *keys[1:]) if keys else table


def _strings(data: Any) -> list[str]:
    return [str(item) for item in cast(list[Any], data)] if isinstance(data, list) else []
