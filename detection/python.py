"""How Python projects are installed and tested. Each gets the environment `.venv` in its own folder."""

import configparser
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from .folder import Folder, is_member, items, strings, table

PYPROJECT = "pyproject.toml"

_FOR_TESTS = ("test", "tests", "testing", "dev", "develop", "development")
_FOR_DOCS = ("doc", "docs", "documentation")
"""No test needs these, and their tools often need a newer Python than the project does."""
_REQUIREMENTS = [
    "requirements.txt",
    *(
        form.format(use)
        for use in _FOR_TESTS
        for form in ("requirements-{}.txt", "requirements_{}.txt", "requirements.{}.txt", "{}-requirements.txt")
    ),
    *(form.format(use) for use in _FOR_TESTS for form in ("{}_requirements.txt", "{}/requirements.txt")),
    *(form.format(use) for use in _FOR_TESTS for form in ("requirements/{}.txt", "requirements/requirements-{}.txt")),
]
_TEST_FILES = ("test_*.py", "*_test.py")
_NOT_TESTS = re.compile(r"_?(examples?|samples?|docs?|fixtures?|benchmarks?)", re.I)
_PIP = ".venv/bin/python -m pip install -q --disable-pip-version-check --no-compile"
_AFRESH = "rm -rf .venv && env -u VIRTUAL_ENV -u CONDA_PREFIX"
"""These tools would install into whichever environment is active, and leave what is no longer required."""


def uses_uv(folder: Folder) -> bool:
    declared = folder.table(PYPROJECT, "project") or folder.table(PYPROJECT, "tool", "uv", "workspace")
    locked_otherwise = folder.has("poetry.lock", "pdm.lock", "Pipfile.lock")
    named = "uv" in folder.table(PYPROJECT, "tool") and not locked_otherwise
    return bool(declared) and (folder.has("uv.lock") or named)


def uses_poetry(folder: Folder) -> bool:
    named = {"dependencies", "group", "package-mode"} & folder.table(PYPROJECT, "tool", "poetry").keys()
    return folder.has(PYPROJECT) and (folder.has("poetry.lock") or bool(named))


def uses_pdm(folder: Folder) -> bool:
    # The rest of [tool.pdm] may be only for its build backend, which any installer can use.
    named = "dev-dependencies" in folder.table(PYPROJECT, "tool", "pdm")
    return folder.has(PYPROJECT) and (folder.has("pdm.lock") or named)


def uses_pip(folder: Folder) -> bool:
    if folder.parent:
        return _is_project(folder)
    if _is_declared(folder) or folder.has(PYPROJECT):
        return True
    return not folder.has("package.json") and any(place.files(*_TEST_FILES) for place in _usual_places(folder))


def _usual_places(folder: Folder) -> list[Folder]:
    return [folder, *(child for child in folder.children if child.path.name.startswith("test"))]


def _is_declared(folder: Folder) -> bool:
    return _is_package(folder) or folder.has("Pipfile", "manage.py") or bool(_requirement_files(folder))


def _is_package(folder: Folder) -> bool:
    declared = {"project", "build-system"} & folder.table(PYPROJECT).keys()
    named = declared or uses_poetry(folder) or uses_uv(folder)
    return bool(named) or (folder.has("setup.py") and not folder.has("__init__.py"))


def _is_project(folder: Folder) -> bool:
    """Inside another project, a mere list of requirements does not make one."""
    if _is_package(folder) or folder.has("Pipfile"):
        return True
    lists_its_needs = folder.has("requirements.txt", "requirements-dev.txt") and not folder.path.name.startswith("test")
    return lists_its_needs and not any(_is_package(above) for above in folder.ancestors())


def uv_workspace(folder: Folder) -> Folder | None:
    if not folder.has(PYPROJECT):
        return None
    for above in folder.ancestors():
        workspace = above.table(PYPROJECT, "tool", "uv", "workspace")
        patterns = strings(workspace.get("members")) + [f"!{each}" for each in strings(workspace.get("exclude"))]
        if is_member(folder.below(above), patterns):
            return above
    return None


def uv_setup(folder: Folder, with_pytest: bool) -> str:
    is_workspace = "workspace" in folder.table(PYPROJECT, "tool", "uv")
    projects = [folder, *(each for each in folder.walk() if uv_workspace(each) is folder)] if is_workspace else [folder]
    options = ["--all-packages"] if is_workspace else []
    options += [f"--extra={name}" for project in projects for name in _extras(project)]
    options += [f"--group={name}" for project in projects for name in _groups(project)]
    options += [f"--reinstall-package={name}" for name in _with_cache_keys(folder)]
    setup = shlex.join(["uv", "sync", "-q", *dict.fromkeys(options)])
    wanted = with_pytest or any(has_tests(project) for project in projects[1:])
    if wanted and not any(_names_pytest(_declared_requirements(project)) for project in projects):
        return f"{setup} && uv pip install -q --python .venv pytest"
    return setup


def _with_cache_keys(folder: Folder) -> list[str]:
    """The packages whose last build uv may reuse although their pyproject.toml is new."""
    keyed = (each for each in folder.walk() if "cache-keys" in each.table(PYPROJECT, "tool", "uv"))
    return [name for each in keyed if isinstance(name := each.table(PYPROJECT, "project").get("name"), str)]


def poetry_setup(folder: Folder, with_pytest: bool) -> str:
    poetry = folder.table(PYPROJECT, "tool", "poetry")
    groups = [name for name in _chosen(table(poetry, "group")) if table(poetry, "group", name).get("optional")]
    options = [f"--with={name}" for name in groups]
    options += [f"--extras={name}" for name in (*_extras(folder), *_chosen(table(poetry, "extras")))]
    install = shlex.join(["poetry", "install", "--no-interaction", *options])
    setup = f"{_AFRESH} POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true {install}"
    return _and_pytest(setup, folder, with_pytest)


def pdm_setup(folder: Folder, with_pytest: bool) -> str:
    extras = _extras(folder)
    if folder.has("pdm.lock"):  # PDM refuses a group that was not locked
        locked = strings(folder.table("pdm.lock", "metadata").get("groups"))
        extras = [name for name in extras if name in locked]
    install = shlex.join(["pdm", "install", "--frozen-lockfile", *(f"--group={name}" for name in extras)])
    settings = "PDM_USE_VENV=1 PDM_VENV_IN_PROJECT=1 PDM_IGNORE_SAVED_PYTHON=1 PDM_CHECK_UPDATE=0"
    return _and_pytest(f"{_AFRESH} {settings} {install}", folder, with_pytest)


def pipenv_setup(folder: Folder, with_pytest: bool) -> str:
    install = "pipenv sync --dev" if folder.has("Pipfile.lock") else "pipenv install --dev --skip-lock"
    return _and_pytest(f"{_AFRESH} PIPENV_VENV_IN_PROJECT=1 {install}", folder, with_pytest)


def _and_pytest(setup: str, folder: Folder, wanted: bool) -> str:
    if wanted and not _names_pytest(_declared_requirements(folder)):
        return f"{setup} && .venv/bin/python -m ensurepip && {_PIP} pytest"
    return setup


def _pip_extras(folder: Folder) -> list[str]:
    named = [name for name in _FOR_TESTS if _in_setup_files(folder, name)]
    return list(dict.fromkeys([*_extras(folder), *named, *_tox(folder, "extras")]))


def _editable(folder: Folder) -> list[str] | None:
    """The words that have pip install the project itself, if it can be installed."""
    pyproject = folder.table(PYPROJECT)
    if "build-system" in pyproject or folder.has("setup.py") or ("project" in pyproject and folder.has("src")):
        return ["-e", f".[{','.join(extras)}]" if (extras := _pip_extras(folder)) else "."]
    return None


def pip_rebuild(folder: Folder) -> str | None:
    words = _editable(folder)
    return f"{_PIP} {shlex.join(words)}" if words else None


def pip_setup(folder: Folder, with_pytest: bool) -> str:
    pyproject = folder.table(PYPROJECT)
    if (wanted := _editable(folder)) is None:
        # An application, not a package: only what it depends on can be installed.
        optional = table(pyproject, "project", "optional-dependencies")
        wanted = strings(table(pyproject, "project").get("dependencies"))
        wanted += [requirement for name in _pip_extras(folder) for requirement in strings(optional.get(name))]
    named = [each for name in _groups(folder) for each in _group(table(pyproject, "dependency-groups"), name, ())]
    named += _hatch_requirements(folder)
    files = _requirement_files(folder)
    if not _names_pytest([*named, *map(folder.text, files)]):
        named += [each for each in _tox(folder, "deps") if not each.startswith("-")]
    if with_pytest and not any(re.search(r"^pytest\b(?!-)", folder.text(name), re.M) for name in files):
        named.append("pytest")
    # The files go apart, since they may hold hashes, or pin a release of this very project that a tool of theirs needs.
    lists = ([word for name in files for word in ("-r", name)], [*wanted, *dict.fromkeys(named)])
    installs = [f"{_PIP} {shlex.join(words)}" for words in lists if words]
    return " && ".join(["rm -rf .venv && python3 -m venv .venv", *installs]) if installs else ""


def _requirement_files(folder: Folder) -> list[str]:
    """Those for development are left out where those for tests will do, since their pins may disagree."""
    files = [name for name in _REQUIREMENTS if folder.has(name.partition("/")[0]) and folder.has(name)]
    if _names_pytest([folder.text(name) for name in files if "test" in name]):
        return [name for name in files if "dev" not in name]
    return files


def _chosen(options: dict[str, Any]) -> list[str]:
    """The extras or groups that the tests need: those so named, or else those that bring pytest."""
    named = [name for name in options if name.lower() in _FOR_TESTS]
    return named or [name for name, content in options.items() if _names_pytest([str(content)])][:1]


def _extras(folder: Folder) -> list[str]:
    optional = folder.table(PYPROJECT, "project", "optional-dependencies")
    return list(dict.fromkeys([*_chosen(optional), *(name for name in _tox(folder, "extras") if name in optional)]))


def _groups(folder: Folder) -> list[str]:
    return _chosen(folder.table(PYPROJECT, "dependency-groups"))


def _group(groups: dict[str, Any], name: str, within: tuple[str, ...]) -> Iterator[str]:
    """The requirements of a dependency group, spelled out because pip before 25.1 has no --group."""
    if name in within or (within and name.lower() in _FOR_DOCS):
        return
    for item in items(groups.get(name)):
        if isinstance(item, str):
            yield item
        else:
            yield from _group(groups, str(table(item).get("include-group")), (*within, name))


def _in_setup_files(folder: Folder, extra: str) -> bool:
    """Installers only warn of an extra that does not exist, so a guess costs nothing."""
    text = folder.text("setup.py") + folder.text("setup.cfg")
    return bool(re.search(rf"extras_require.*(['\"]{extra}['\"]\s*:|^{extra}\s*=)", text, re.S | re.M))


def _tox(folder: Folder, key: str) -> list[str]:
    """What tox gives every test environment. Lines with a condition or a substitution are left out."""
    lines = strings(folder.table(PYPROJECT, "tool", "tox", "env_run_base").get(key))
    lines += strings(folder.table("tox.toml", "env_run_base").get(key))
    with suppress(configparser.Error):
        ini = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
        ini.read_string(folder.text("tox.ini"))
        lines += re.split(r"[,\n]" if key == "extras" else r"\n", ini.get("testenv", key))
    return [line.strip() for line in lines if line.strip() and not re.search(r"[:{]", line)]


def _hatch_requirements(folder: Folder) -> list[str]:
    environments = folder.table(PYPROJECT, "tool", "hatch", "envs")
    chosen = [table(environments, name) for name in ("default", "hatch-test", *_FOR_TESTS)]
    listed = [each.get(key) for each in chosen for key in ("dependencies", "extra-dependencies")]
    return [requirement for each in listed for requirement in strings(each) if "{" not in requirement]


def _declared_requirements(folder: Folder) -> list[str]:
    """Texts that name what the project's own tool installs for the tests."""
    pyproject = folder.table(PYPROJECT)
    optional = table(pyproject, "project", "optional-dependencies")
    tools = [table(pyproject, "tool", name) for name in ("uv", "poetry", "pdm")]
    return [
        *strings(table(pyproject, "project").get("dependencies")),
        *(str(optional[name]) for name in _extras(folder)),
        *(each for name in _groups(folder) for each in _group(table(pyproject, "dependency-groups"), name, ())),
        *(str(tool.get(key)) for tool in tools for key in ("dependencies", "dev-dependencies", "group")),
        folder.text("Pipfile"),
    ]


def _names_pytest(texts: list[str]) -> bool:
    return any(re.search(r"\bpytest\b", text, re.I) for text in texts)


def has_tests(folder: Folder) -> bool:
    def is_its_own(place: Folder) -> bool:
        return not (_NOT_TESTS.fullmatch(place.path.name) or _is_project(place))

    patterns = (*_TEST_FILES, *_pytest_option(folder, "python_files"))
    return any(place.files(*patterns) for place in folder.walk(is_its_own))


def _pytest_option(folder: Folder, key: str) -> list[str]:
    own = folder.table(PYPROJECT, "tool", "pytest")
    value = table(own, "ini_options").get(key) or own.get(key)
    if value:
        return value.split() if isinstance(value, str) else strings(value)
    text = "\n".join(folder.text(name) for name in ("pytest.ini", "tox.ini", "setup.cfg"))
    found = re.search(rf"^{key}\s*=(.*(?:\n[ \t]+\S.*)*)", text, re.M)
    return found[1].split() if found else []


def check(folder: Folder) -> str:
    home = uv_workspace(folder) or folder
    python = os.path.relpath(home.path / ".venv/bin/python", folder.path) if home.parent else "python"
    declared = [*_declared_requirements(folder), *map(folder.text, _requirement_files(folder))]
    if folder.has("manage.py") and not _names_pytest(declared):
        return f"{python} manage.py test"
    if home is not folder and _in_testpaths(folder, home):
        return ""
    projects = [each for each in folder.walk(_may_hold_tests) if each is not folder and _is_project(each)]
    taken_in = [each for each in projects if uv_workspace(each) is folder and _in_testpaths(each, folder)]
    if taken_in or has_tests(folder):
        apart = [] if _pytest_option(folder, "testpaths") else [each for each in projects if has_tests(each)]
        return shlex.join([python, "-m", "pytest", "-q", *(f"--ignore={each.below(folder)}" for each in apart)])
    return _other_tests(folder, python)


def _may_hold_tests(folder: Folder) -> bool:
    return not (folder.has("__init__.py") or folder.path.name in ("test", "tests"))


def _in_testpaths(member: Folder, workspace: Folder) -> bool:
    parts = member.below(workspace).split("/")
    patterns = [pattern.removeprefix("./").strip("/").split("/") for pattern in _pytest_option(workspace, "testpaths")]
    return any(all(map(fnmatchcase, parts, pattern)) for pattern in patterns)


def _other_tests(folder: Folder, python: str) -> str:
    """pytest does not look for tests under unittest's older names, such as tests.py, so they are named to it."""
    places = [folder, *(child for child in folder.children if not _is_project(child))]
    files = [
        os.path.join(place.below(folder), name).removeprefix("./")
        for place in places
        for name in place.files("test*.py")
        if re.search(r"TestCase\)|^def test", place.text(name), re.M)
    ]
    return shlex.join([python, "-m", "pytest", "-q", *files]) if files else ""
