"""Readies a reviewer's worktree during the check, so that the review waits for no copy and no build."""

import contextlib
import os
import threading
from collections.abc import Callable

from ...bus.jobs import Result
from ...errors import CallboardError
from ...workspace.worktree import Worktree
from .running import RunningJob

YIELDS_SECONDS = 0.2
"""The jobs that start at the same time need a set-up now, so they get the first pick of the idle copies."""
_LOOK_SECONDS = 0.05
_building = threading.Semaphore(max((os.cpu_count() or 1) - 1, 1))
"""One core is left to the check."""


class Ahead:
    def __init__(self, running: RunningJob) -> None:
        self._running = running
        self._overtaken = threading.Event()
        self._worktree: Worktree | None = None
        self.has_steps = False
        """Whether the project is known to have a set-up."""

    def set_up(self, worktree: Worktree) -> None:
        running = self._running
        tooling = running.tooling
        self._worktree = worktree
        self.has_steps = bool(worktree.recipes.steps(tooling))
        running.finish(Result())
        if self._overtaken.wait(YIELDS_SECONDS):
            return
        with contextlib.suppress(CallboardError, OSError):  # the review reports the cause
            if not worktree.copy_setup(tooling, running.cancel, self._overtaken):
                with _building:
                    worktree.build_ahead(tooling, running.cancel, self._overtaken)

    def give_way(self, to: RunningJob) -> None:
        """Nothing more is begun. A set-up that is under way goes on only if that job can use it."""
        self._overtaken.set()
        if to.job.commit != self._running.job.commit:
            threading.Thread(target=self._running.cancel.set, name="cancel", daemon=True).start()

    def end(self) -> None:
        """Returns once it runs nothing and will claim nothing, so that its seat can be freed for good."""
        self._overtaken.set()
        self._running.cancel.set()
        self.wait(self._running)

    def wait(self, waiter: RunningJob) -> None:
        """Follows `give_way`, and returns once the worktree is free."""
        self._await(self._running.over.wait, waiter)
        if worktree := self._worktree:
            self._await(worktree.lock.acquire, waiter)
            worktree.lock.release()

    def _await(self, has_come: Callable[..., bool], waiter: RunningJob) -> None:
        """By now only the waiter knows of this work, so its stop must end that too."""
        while not has_come(timeout=_LOOK_SECONDS):
            if waiter.cancel.is_set():
                self._running.cancel.set()
