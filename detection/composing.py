"""Puts together what the settings say and what the project's files show."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from .folder import Folder
from .packages import Package, packages_below, packages_in
from .recipe import ROOT, Check, Given, Recipe, Step
from .tools import MAKEFILES

_OUTSIDE_PYTEST = re.compile(r"(?<!\S)/\S*(/pytest|/python[\d.]*( +-\w+)* +-m +pytest)\b")
"""One that is called by its full path, for which it is of no use to install another."""


def detect(path: Path, given: Given) -> Recipe:
    """The set-up and the checks of the project at `path`. What the settings leave open comes from its files."""
    root = Folder(path)
    if given.checks or given.check is not None:
        checks = _written_checks(given)
        steps = _steps_for_written(root, given, checks) if given.setup is None else []
    else:
        packages = [*packages_in(root), *packages_below(root)]
        tested = {package: check for package in packages if (check := _check(package))}
        checks = _with_make(root, list(tested.values()))
        needed = [each for each in packages if each in tested or (each.folder is root and _always_installed(each))]
        steps = _steps(needed, checks) if given.setup is None else []
        if given.setup is not None:  # only the detected set-up is sure to make a .venv
            checks = [replace(each, command=re.sub(r"^\S*\.venv/bin/", "", each.command)) for each in checks]
    if given.setup and given.setup.strip():
        steps.append(Step(command=given.setup.strip()))
    own = [Step(command=each.setup.strip(), folder=each.folder) for each in given.checks.values() if each.setup]
    return Recipe(tuple(dict.fromkeys([*steps, *own])), tuple(checks))


def _written_checks(given: Given) -> list[Check]:
    if given.check and given.check.strip():
        return [Check(name="check", command=given.check.strip())]
    return [Check(name=name, **each.model_dump(exclude={"setup"})) for name, each in given.checks.items()]


def _steps_for_written(root: Folder, given: Given, checks: list[Check]) -> list[Step]:
    """The root is set up, and each folder that a check runs in or names, unless the check brings its own set-up."""
    settled = {each.folder for each in given.checks.values() if each.setup is not None}
    folders = [ROOT, *(check.folder for check in checks)]
    for check in checks:
        named = re.findall(
            r"(?:\bcd|--prefix|--dir|--cwd|--directory|-C)[ =]+([\w@][\w@.-]*(?:/\w[\w.-]*)*)", check.command
        )
        folders += [root.at(check.folder).at(name).name for name in named]
    packages = [each for name in dict.fromkeys(folders) if name not in settled for each in packages_in(root.at(name))]
    commands = " ".join(check.command for check in checks)
    needed = [each for each in packages if _always_installed(each) or _check(each) or each.tool.program in commands]
    return _steps(needed, checks)


def _always_installed(package: Package) -> bool:
    return not package.tool.also_for_chores


def _check(package: Package) -> Check | None:
    tool = package.tool
    if not (command := tool.check(package.folder)):
        return None
    folder = package.folder.name
    program = tool.program_in(package.workspace or package.folder)
    return Check(
        name=tool.program if folder == ROOT else f"{folder} ({tool.program})",
        command=command,
        folder=folder,
        detected=True,
        programs=() if tool.language == "python" else (program,),  # the set-up makes its own Python
        junit=tool.junit(package.folder),
    )


def _steps(packages: Iterable[Package], checks: list[Check]) -> list[Step]:
    steps: list[Step] = []
    for package in packages:
        home = package.workspace or package.folder
        own = [check for check in checks if check.folder == home.name or not check.detected]
        with_pytest = any("pytest" in _OUTSIDE_PYTEST.sub("", check.command) for check in own)
        if command := package.tool.setup_in(home, with_pytest):
            programs = (package.tool.program_in(home),)
            rebuild = package.tool.rebuild(home)
            steps.append(Step(command=command, folder=home.name, detected=True, programs=programs, rebuild=rebuild))
    return steps


def _with_make(root: Folder, checks: list[Check]) -> list[Check]:
    """A Makefile's tests stand in where the root has no others, and for the folders that it names."""
    if any(check.folder == ROOT for check in checks):
        return checks
    rules = "\n".join(root.text(name) for name in MAKEFILES if root.has(name))
    for goal in ("test", "check"):
        if rule := re.search(rf"^{goal}\s*:(?!:?=).*(\n\t.*)*", rules, re.M):
            words = re.findall(r"[\w@.-]+(?:/[\w@.-]+)*", rule[0])
            left = [check for check in checks if check.folder not in words]
            return [Check(name="make", command=f"make {goal}", detected=True, programs=("make",)), *left]
    return checks
