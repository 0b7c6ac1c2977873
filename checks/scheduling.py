"""Decides when each of a node's checks may run."""

import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress

import psutil

from ..processes import Cancel

STARTING_SECONDS = 0.2
"""How long a check takes to show whether it uses the CPU."""


class Stopped(Exception):
    """The job was cancelled."""


class Scheduler:
    """Checks run side by side, unless one needs the node to itself, or they already keep every core busy."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running: list[threading.Event] = []
        self._alone = 0
        """How many run alone, or wait to."""
        self._working_out: set[str] = set()
        self._promising: set[Cancel] = set()
        """The jobs under way that have met no failure."""
        self._last_start = 0.0
        self.one_at_a_time = False
        """Set once a check has failed beside another, and passed alone."""

    @contextmanager
    def job(self, cancel: Cancel) -> Generator[None]:
        """A job is known by its `cancel`."""
        with self._changed:
            self._promising.add(cancel)
        try:
            yield
        finally:
            self.give_way(cancel, 0)

    def give_way(self, cancel: Cancel, seconds: float) -> None:
        """A failure's rerun holds up every other check, so the jobs that may yet pass get this long to end first."""
        until = time.monotonic() + seconds
        with self._changed:
            self._promising.discard(cancel)
            self._changed.notify_all()
            others = set(self._promising)
            self._wait(lambda: others.isdisjoint(self._promising) or time.monotonic() >= until, cancel)

    @contextmanager
    def running(self, cancel: Cancel, *, alone: bool) -> Generator[threading.Event]:
        """Yields an event that is set if another check runs at any time during this one."""
        crowded = threading.Event()
        alone = alone or self.one_at_a_time
        self._count_alone(1 if alone else 0)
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
            self._count_alone(-1 if alone else 0)

    def _has_a_core(self) -> bool:
        """Checks that starve each other all end late, and their tests time out. Those that mostly wait do no harm."""
        cores = os.cpu_count() or 1
        if len(self._running) < cores:
            return True
        return time.monotonic() - self._last_start >= STARTING_SECONDS and _busy_processes() < cores

    def _count_alone(self, change: int) -> None:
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
