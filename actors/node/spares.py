"""Makes a run's worktrees and sets them up while its lead plans."""

import contextlib
import os
import threading
import time

from ...bus.jobs import Stock
from ...errors import CallboardError
from ...processes import Cancel
from ...workspace.pool import Pool
from ...workspace.tooling import Tooling
from ...workspace.waiting import bounded
from ...workspace.worktree import Worktree
from .running import RunningJob

MOST_SET_UP = 5
"""With those that jobs hold. Each takes the disk of an installation, and a job that finds none gets its own."""
FIRST_JOB_SECONDS = 5
"""The first job's worktree is made first, since the user waits for that one."""
STARTING_SECONDS = 0.2
"""The first agents then start, and would be slowed by the making of spares."""


class Spares:
    """The order names no settings, so the set-up begins when the run's first job has brought them."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._cancel = Cancel()
        self._tooling: Tooling | None = None
        self._count = 0
        self._told = threading.Event()

    def order(self, stock: Stock) -> None:
        self._count = stock.count
        threading.Thread(target=self._make, args=(stock,), name="spares", daemon=True).start()

    def use(self, tooling: Tooling) -> None:
        self._tooling = tooling
        self._told.set()

    def stop(self) -> None:
        self._told.set()
        threading.Thread(target=self._cancel.set, name="spares", daemon=True).start()

    def serve_reader(self, running: RunningJob, worktree: Worktree) -> None:
        """Sets up a worktree that is in use. The installation is made in another, where it is fit to be kept."""
        tooling = running.tooling
        # The reader can still read.
        with contextlib.suppress(CallboardError, OSError), bounded(self._cancel):
            if worktree.copy_setup(tooling, self._cancel, running.over):
                return
            if not tooling.teardown:
                seat = f"{running.job.run}/set-up/{running.job.id}/"
                try:
                    spare = self._pool.claim(seat, "", running.job.commit, tooling.env)
                    spare.stock(running.job.commit, tooling, self._cancel)
                finally:
                    self._pool.release(seat)
            worktree.set_up_meanwhile(tooling, self._cancel, running.over)

    def _make(self, stock: Stock) -> None:
        env = stock.env or os.environ
        # The job that needs the worktree reports the cause.
        with contextlib.suppress(CallboardError, OSError), bounded(self._cancel):
            self._told.wait(FIRST_JOB_SECONDS)
            time.sleep(STARTING_SECONDS)
            # One at a time, so that the jobs which begin meanwhile are counted, and need not share the disk with us.
            made = 0
            while made < self._lacking(stock.run) and not self._cancel.is_set():
                made += 1
                self._pool.stock(made, stock.commit, env)
            # A set-up with a teardown starts services, which a spare that is never used has no need of.
            if self._tooling and not self._tooling.teardown:
                wanted = self._lacking(stock.run, MOST_SET_UP)
                self._pool.set_up_spares(wanted, stock.commit, self._tooling, self._cancel)

    def _lacking(self, run: str, most: int | None = None) -> int:
        return max(0, min(self._count, most or self._count) - self._pool.held(f"{run}/"))
