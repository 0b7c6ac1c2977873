"""Puts together what the settings say and what the project's files show."""

from pathlib import Path

from . import tools
from .recipe import Check, Given, Recipe, Step


def detect(root: Path, given: Given) -> Recipe:
    found = tools.detect(root, given.setup, given.check)
    steps = [Step(command=found.setup, detected=given.setup is None)] if found.setup else []
    checks = [Check(name="check", command=found.check, detected=given.check is None)] if found.check else []
    if given.checks:
        steps += [Step(command=each.setup, folder=each.folder) for each in given.checks.values() if each.setup]
        checks = [Check(name=name, **each.model_dump(exclude={"setup"})) for name, each in given.checks.items()]
    return Recipe(tuple(steps), tuple(checks))
