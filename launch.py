"""Starts a repository's hub. Light, so that a command can do it before its own slow imports."""

import gc
import shutil
import subprocess
import sys
import time
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .errors import CallboardError
from .places import Places, find_root, state_home

ALREADY_RUNNING = 75
MOST_STARTS = 10
WINDOW_SECONDS = 60


def module_command(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", f"callboard.{module}", *map(str, arguments)]


@contextmanager
def uncollected() -> Generator[None]:
    """For a process's slow imports. What they make lasts, so searching it for garbage only causes pauses."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class Launcher:
    def __init__(self, places: Places, env: Mapping[str, str]) -> None:
        self.places = places
        self.env = env
        self._process: subprocess.Popen[bytes] | None = None
        self._starts: list[float] = []

    def ensure_hub(self) -> None:
        """Returns at once. A hub that this launcher started and that could not run is an error."""
        if self._process and self._process.poll() is None:
            return
        failed = self._process and self._process.returncode > 0 and self._process.returncode != ALREADY_RUNNING
        self._process = None
        self._starts = [start for start in self._starts if start > time.monotonic() - WINDOW_SECONDS]
        if failed or len(self._starts) >= MOST_STARTS:
            raise CallboardError(self._last_words())
        if self.places.hub_pid() is not None or self.places.resident_address() is not None:
            return
        self.places.make()
        self._starts.append(time.monotonic())
        with self.places.hub_log.open("ab") as log:
            self._process = subprocess.Popen(
                module_command("actors.hub.boot", self.places.home, self.places.root),
                cwd=self.places.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _last_words(self) -> str:
        if shutil.disk_usage(self.places.folder).free < 1_000_000:
            return f"The disk that holds {self.places.folder} is full. Make room, then run `callboard resume`."
        lines = self.places.hub_log.read_text(errors="replace").strip().splitlines()
        return f"The hub stopped: {lines[-1] if lines else 'it gave no reason.'} (Its log is {self.places.hub_log}.)"


def local_launcher(folder: Path, env: Mapping[str, str]) -> Launcher:
    places = Places(state_home(env), find_root(folder, env))
    places.require_access()
    places.follow_rename()
    return Launcher(places, env)
