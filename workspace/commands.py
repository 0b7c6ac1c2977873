"""The set-up and the checks that a worktree's files call for."""

import re

from ..detection import Recipe, Step, detect
from .folder import WorktreeFolder
from .tooling import Tooling

_MAKE_VENV = Step(command="python3 -m venv .venv", detected=True)


class Commands:
    """A job asks several times, and in a large repository each search takes tens of milliseconds."""

    def __init__(self, folder: WorktreeFolder) -> None:
        self._folder = folder
        self._recipes: dict[str, Recipe] = {}
        """By what the settings give."""

    def forget(self) -> None:
        """The files have changed."""
        self._recipes = {}

    def recipe(self, tooling: Tooling) -> Recipe:
        recipes = self._recipes  # what is found while the files change is forgotten with the rest
        given = repr((tooling.setup, tooling.check, tooling.checks))
        if given not in recipes:
            recipes[given] = detect(self._folder.path, tooling)
        return recipes[given]

    def steps(self, tooling: Tooling) -> list[Step]:
        steps = list(self.recipe(tooling).steps)
        given = " ".join(step.command for step in steps if not step.detected)
        if re.search(r"\bpip3?\b", given) and "venv" not in given:
            # Otherwise `pip install -e .` would point the user's own environment at this worktree.
            return [_MAKE_VENV, *steps]
        return steps
