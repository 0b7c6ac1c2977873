"""A run's result, ready to be looked at: in the user's checkout once it has landed, else in a private copy."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ..config import Settings
from ..errors import CallboardError
from ..places import Places
from ..processes import Process, Start, unconfined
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

    def __init__(
        self,
        places: Places,
        env: Mapping[str, str],
        settings: Settings,
        commit: str | None,
        *,
        no_sandbox: bool = False,
    ) -> None:
        """With `commit`, the files are a private copy of it."""
        self.preview: previews.Preview | None = None
        self.folder: Path = places.root
        self._places, self._env, self._settings = places, env, settings
        self._opened = ExitStack()
        self._worktree: Worktree | None = None
        self._url = ""
        self._no_sandbox = no_sandbox
        self._start: Start = unconfined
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
            serving = previews.serve(
                self.preview, self.folder, env, self._places.folder / "preview-processes", self._start
            )
            self._url = self._opened.enter_context(serving).url
        return self._url

    def run(self) -> int:
        """Runs the preview's command on this process's terminal, and returns its exit code."""
        if not (self.preview and self.preview.command):
            raise CallboardError("This preview has no command to run.")
        env = self.ready()

        def spawn(argv: Sequence[str]) -> Process:
            return subprocess.Popen(argv, cwd=self.folder, env=env)

        with self._start(["/bin/sh", "-c", self.preview.command], spawn) as process:
            return process.wait()

    def ready(self) -> Mapping[str, str]:
        """Sets the private copy up, and returns the environment in which to run a command there."""
        if self._worktree is None:
            return self._env
        settings = self._settings
        copies = read_copies(self._places.root, settings.copy_files)
        tooling = Tooling.of(settings, copies, self._env, no_sandbox=self._no_sandbox)
        if not (result := self._worktree.set_up(tooling)).passed:
            raise CallboardError(f"The set-up `{result.command}` failed, so there is no preview.\n{result.output}")
        env = self._worktree.environment(tooling)
        if confinement := self._worktree.confinement(tooling):
            self._start = confinement.start
            return confinement.environment(env)
        return env
