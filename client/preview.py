"""A run's result, ready to be looked at: in a private copy of its commit."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ..config import Settings
from ..errors import CallboardError
from ..places import Places
from ..processes import Cancel, Process, Start, unconfined
from ..workspace import previews
from ..workspace.checkout import read_copies
from ..workspace.pool import Pool
from ..workspace.tooling import Tooling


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
        commit: str,
        *,
        no_sandbox: bool = False,
    ) -> None:
        self.preview: previews.Preview | None = None
        self.cancel = Cancel()
        """Another thread may set it, to end a `serve` that waits for the set-up or for the server."""
        self._places = places
        self._env = env
        self._settings = settings
        self._opened = ExitStack()
        self._serving: previews.Serving | None = None
        self._no_sandbox = no_sandbox
        self._start: Start = unconfined
        pool = preview_pool(places)
        seat = f"preview/{os.urandom(4).hex()}"
        self._opened.callback(pool.clean, env, only=seat, save=False)
        self._worktree = pool.claim(seat, "", commit, env)
        self._worktree.begin(seat, commit, env, writes=False)
        self.folder: Path = self._worktree.path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def serve(self) -> str:
        """Returns the address, once it answers."""
        if self.preview is None:
            raise CallboardError("This run made nothing to preview.", "`callboard diff` shows its work.")
        if self._serving is None:
            env = self.ready() if self.preview.kind == "server" else self._env
            records = self._places.folder / "preview-processes"
            serving = previews.serve(self.preview, self.folder, env, records, self._start, self.cancel)
            self._serving = self._opened.enter_context(serving)
        return self._serving.url

    def death(self) -> str | None:
        """How the server has ended, if it has done so by itself."""
        return self._serving.death() if self._serving else None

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
        settings = self._settings
        copies = read_copies(self._places.root, settings.copy_files)
        tooling = Tooling.of(settings, copies, self._env, no_sandbox=self._no_sandbox)
        if not (result := self._worktree.set_up(tooling, self.cancel)).passed:
            raise CallboardError(f"The set-up `{result.command}` failed, so there is no preview.\n{result.output}")
        env = self._worktree.shell.environment(tooling)
        if confinement := self._worktree.shell.confinement(tooling):
            self._start = confinement.start
            return confinement.environment(env)
        return env
