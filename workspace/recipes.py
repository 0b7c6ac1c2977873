"""The set-up and the checks that a worktree's files call for."""

import re
import threading
from pathlib import Path
from typing import NamedTuple

from ..detection import Check, Recipe, Step, detect
from .folder import WorktreeFolder
from .leftovers import is_installed
from .remembered import Remembered
from .tooling import Tooling

_MAKE_VENV = Step(command="python3 -m venv .venv", detected=True)
_MOST_COMMITS = 500


class _Found(NamedTuple):
    recipe: Recipe
    suits_all: bool
    """What a set-up leaves besides packages, such as a lock file, may lead to steps that suit no other worktree."""


_searching = threading.Lock()
"""A turn asks for its check before it begins, so no search that began on a commit's own files outlasts them."""
_of_commits = Remembered[tuple[Path, str, str], _Found](_MOST_COMMITS)
"""By the repository, the commit and what the settings give."""


class Recipes:
    """Each job asks several times, and in a large repository a search takes tens of milliseconds."""

    def __init__(self, folder: WorktreeFolder) -> None:
        self._folder = folder
        self._recipes: dict[str, Recipe] = {}
        self._as_committed = False

    def files_changed(self, *, to_the_commit: bool) -> None:
        with _searching:
            self._recipes = {}
            self._as_committed = to_the_commit

    def of(self, tooling: Tooling) -> Recipe:
        given = _given(tooling)
        with _searching:
            if given not in self._recipes:
                self._recipes[given] = self._find(tooling)
            return self._recipes[given]

    def known_checks(self, commit: str, tooling: Tooling) -> tuple[Check, ...] | None:
        """None until some worktree has been asked at that commit."""
        found = _of_commits.get(self._key(commit, tooling))
        return found.recipe.checks if found else None

    def _key(self, commit: str, tooling: Tooling) -> tuple[Path, str, str]:
        return self._folder.layout.repo, commit, _given(tooling)

    def _find(self, tooling: Tooling) -> Recipe:
        root = self._folder.path
        contents = self._folder.contents
        if not self._as_committed:
            return detect(root, tooling)
        key = self._key(contents.commit, tooling)
        if (found := _of_commits.get(key)) and found.suits_all:
            return found.recipe
        suits_all = all(is_installed(root, path) for path in contents.outputs)
        return _of_commits.put(key, _Found(detect(root, tooling), suits_all)).recipe

    def steps(self, tooling: Tooling) -> list[Step]:
        steps = list(self.of(tooling).steps)
        given = " ".join(step.command for step in steps if not step.detected)
        if re.search(r"\bpip3?\b", given) and "venv" not in given:
            # Otherwise `pip install -e .` would point the user's own environment at this worktree.
            return [_MAKE_VENV, *steps]
        return steps


def _given(tooling: Tooling) -> str:
    return repr((tooling.setup, tooling.check, tooling.checks))
