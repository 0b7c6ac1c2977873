"""The set-up and the checks that a worktree's files call for."""

import re
import threading
from pathlib import Path

from ..detection import Recipe, Step, detect
from .folder import WorktreeFolder
from .leftovers import is_installed
from .tooling import Tooling

_MAKE_VENV = Step(command="python3 -m venv .venv", detected=True)
_MOST_COMMITS = 100

_searching = threading.Lock()
"""A turn asks for its check before it begins, so no search that began on a commit's own files outlasts them."""
_of_commits: dict[tuple[Path, str, str], Recipe] = {}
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
        given = repr((tooling.setup, tooling.check, tooling.checks))
        with _searching:
            if given not in self._recipes:
                self._recipes[given] = self._find(tooling, given)
            return self._recipes[given]

    def _find(self, tooling: Tooling, given: str) -> Recipe:
        root = self._folder.path
        contents = self._folder.contents
        key = self._folder.layout.repo, contents.commit, given
        if self._as_committed and key in _of_commits:
            return _of_commits[key]
        recipe = detect(root, tooling)
        # What else a set-up leaves, such as a lock file, may have led to a recipe that suits no other worktree.
        if self._as_committed and all(is_installed(root, path) for path in contents.outputs):
            if len(_of_commits) >= _MOST_COMMITS:
                _of_commits.clear()
            _of_commits[key] = recipe
        return recipe

    def steps(self, tooling: Tooling) -> list[Step]:
        steps = list(self.of(tooling).steps)
        given = " ".join(step.command for step in steps if not step.detected)
        if re.search(r"\bpip3?\b", given) and "venv" not in given:
            # Otherwise `pip install -e .` would point the user's own environment at this worktree.
            return [_MAKE_VENV, *steps]
        return steps
