"""What a node remembers of the checks that it has run, and how its checks take turns."""

import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ..detection import Check
from ..processes import Cancel
from .outcomes import Outcome

FORMAT = 1
MOST_OUTCOMES = 500
MOST_BYTES = 200_000_000
MOST_COMMITS = 500
STARTING_SECONDS = 0.2
"""How long a check takes to show whether it uses the CPU."""


class Stopped(Exception):
    """The job was cancelled."""


class Memory:
    """Outcomes rest on disk, one file for each. Any of them can be worked out again, so a bad one counts as none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / f"format-{FORMAT}"
        self._lock = threading.Lock()
        self._confirmed: dict[str, set[str]] = {}
        self._checks: dict[str, tuple[Check, ...]] = {}
        self.flaky: set[str] = set()
        """A test that is known to be flaky gets a third try."""
        self.turns = Turns()

    def recall(self, key: str) -> Outcome | None:
        file = self._folder / key
        with suppress(OSError, ValueError):
            outcome = Outcome.model_validate_json(file.read_bytes())
            file.touch()
            return outcome
        return None

    def keep(self, key: str, outcome: Outcome, run: str) -> None:
        cases = {name: case.but(output="") for name, case in outcome.cases.items()}
        with self._lock, suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = self._folder / "draft"
            draft.write_text(outcome.but(cases=cases, flaky=(), seconds=0.0).model_dump_json(), encoding="utf-8")
            draft.replace(self._folder / key)
            self._confirmed.setdefault(key, set()).add(run)
            self._forget_the_oldest()

    def _forget_the_oldest(self) -> None:
        files = sorted(((file.stat(), file) for file in self._folder.iterdir()), key=lambda each: -each[0].st_mtime_ns)
        size = 0
        for number, (facts, file) in enumerate(files):
            size += facts.st_size
            if number >= MOST_OUTCOMES or (number and size > MOST_BYTES):
                file.unlink()
                self._confirmed.pop(file.name, None)

    def is_confirmed(self, key: str, run: str) -> bool:
        """Whether this process saw it in this run. An older failure may since have been mended by the user."""
        return run in self._confirmed.get(key, ())

    def doubt(self, run: str) -> None:
        with self._lock:
            for runs in self._confirmed.values():
                runs.discard(run)

    def checks_at(self, key: str) -> tuple[Check, ...] | None:
        return self._checks.get(key)

    def keep_checks(self, key: str, checks: tuple[Check, ...]) -> None:
        with self._lock:
            self._checks[key] = checks
            while len(self._checks) > MOST_COMMITS:
                del self._checks[next(iter(self._checks))]


class Turns:
    """Checks run side by side, unless one needs the node to itself, or they already keep every core busy."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running: list[threading.Event] = []
        self._alone = 0
        """How many run alone, or wait to."""
        self._working_out: set[str] = set()
        self._last_start = 0.0
        self.one_at_a_time = False
        """Set once a check has failed beside another, and passed alone."""

    @contextmanager
    def running(self, cancel: Cancel, *, alone: bool) -> Generator[threading.Event]:
        """Yields an event that is set if another check runs at any time during this one."""
        crowded = threading.Event()
        alone = alone or self.one_at_a_time
        self._alone_by(alone)
        try:
            with self._changed:
                self._wait(lambda: not self._running if alone else not self._alone and self._has_a_core(), cancel)
                self._last_start = time.monotonic()
                self._running.append(crowded)
                for each in self._running if len(self._running) > 1 else ():
                    each.set()
            yield crowded
        finally:
            with self._changed:
                self._running = [each for each in self._running if each is not crowded]
            self._alone_by(-alone)

    def _has_a_core(self) -> bool:
        """Checks that starve each other all end late, and their tests time out. Those that mostly wait do no harm."""
        cores = os.cpu_count() or 1
        if len(self._running) < cores:
            return True
        return time.monotonic() - self._last_start >= STARTING_SECONDS and _busy_processes() < cores

    def _alone_by(self, change: int) -> None:
        with self._changed:
            self._alone += change
            self._changed.notify_all()

    @contextmanager
    def working_out(self, key: str, cancel: Cancel) -> Generator[None]:
        """Whoever needs an outcome that another job is working out waits for that one."""
        with self._changed:
            self._wait(lambda: key not in self._working_out, cancel)
            self._working_out.add(key)
        try:
            yield
        finally:
            with self._changed:
                self._working_out.remove(key)
                self._changed.notify_all()

    def _wait(self, is_free: Callable[[], bool], cancel: Cancel) -> None:
        while not self._changed.wait_for(is_free, timeout=0.1):
            if cancel.is_set():
                raise Stopped


def _busy_processes() -> int:
    busy = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            busy += child.status() == psutil.STATUS_RUNNING
    return busy
