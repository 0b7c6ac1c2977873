"""A run's result, ready to be looked at: in the user's checkout once it has landed, else in a private copy."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ..config import Settings
from ..errors import CallboardError
from ..places import Places
from ..workspace import previews
from ..workspace.checkout import read_copies
from ..workspace.pool import Pool
from ..workspace.tooling import Tooling
from ..workspace.worktree import Worktree


def preview_pool(places: Places) -> Pool:
    places.make()
    return Pool(places.root, places.folder / "previews", places.folder / "preview-processes", places.worktrees)


class OpenPreview:
    """Nothing of an agent's runs before `serve` or `run`. Closing it ends the server and removes the copy."""

    def __init__(self, places: Places, env: Mapping[str, str], settings: Settings, commit: str | None) -> None:
        """With `commit`, the files are a private copy of it."""
        self.preview: previews.Preview | None = None
        self.folder: Path = places.root
        self._places, self._env, self._settings = places, env, settings
        self._opened = ExitStack()
        self._worktree: Worktree | None = None
        self._url = ""
        if commit:
            pool, seat = preview_pool(places), f"preview/{os.urandom(4).hex()}"
            self._opened.callback(pool.clean, env, only=seat, save=False)
            self._worktree = pool.claim(seat, "", commit, env)
            self._worktree.begin(seat, commit, env, writes=False)
            self.folder = self._worktree.path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def serve(self) -> str:
        """Returns the address, once it answers."""
        if self.preview is None:
            raise CallboardError("This run made nothing to preview. `callboard diff` shows its work.")
        if not self._url:
            env = self.ready() if self.preview.kind == "server" else self._env
            serving = previews.serve(self.preview, self.folder, env, self._places.folder / "preview-processes")
            self._url = self._opened.enter_context(serving).url
        return self._url

    def ready(self) -> Mapping[str, str]:
        """Sets the private copy up, and returns the environment in which to run a command there."""
        if self._worktree is None:
            return self._env
        settings = self._settings
        copies = read_copies(self._places.root, settings.copy_files)
        tooling = Tooling.of(settings, copies, self._env)
        if not (result := self._worktree.set_up(tooling)).passed:
            raise CallboardError(f"The set-up `{result.command}` failed, so there is no preview.\n{result.output}")
        return self._worktree.environment(tooling)
