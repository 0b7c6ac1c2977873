"""Makes a run's worktrees and sets them up while its lead plans."""

import contextlib
import os
import threading

from ...bus.jobs import Stock
from ...errors import CallboardError
from ...processes import Cancel
from ...workspace.pool import Pool
from ...workspace.tooling import Tooling
from ...workspace.waiting import bounded

MOST_SET_UP = 4
"""Each takes the disk of an installation, and a job that finds none makes its own copy."""


class Spares:
    """The order names no settings, so the set-up begins when the run's first job has brought them."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._cancel = Cancel()
        self._tooling: Tooling | None = None
        self._told = threading.Event()
        self._installed = threading.Event()
        self._installed.set()

    def order(self, stock: Stock) -> None:
        self._installed.clear()
        threading.Thread(target=self._make, args=(stock,), name="spares", daemon=True).start()

    def use(self, tooling: Tooling) -> None:
        self._tooling = tooling
        self._told.set()

    def await_install(self) -> None:
        """Returns once the first spare is set up, so that the next worktree needs only a copy."""
        self._installed.wait()

    def stop(self) -> None:
        self._told.set()
        threading.Thread(target=self._cancel.set, name="spares", daemon=True).start()

    def _make(self, stock: Stock) -> None:
        # The job that needs the worktree reports the cause.
        with contextlib.suppress(CallboardError, OSError), bounded(self._cancel):
            try:
                self._pool.stock(min(stock.count, 1), stock.commit, stock.env or os.environ)
                self._told.wait(1)
                shared = self._set_up(1, stock.commit)
            finally:
                self._installed.set()
            self._pool.stock(stock.count - self._pool.held(f"{stock.run}/"), stock.commit, stock.env or os.environ)
            if shared:
                self._set_up(min(stock.count, MOST_SET_UP), stock.commit)

    def _set_up(self, count: int, commit: str) -> bool:
        # A set-up with a teardown starts services, which a spare that is never used has no need of.
        tooling = self._tooling
        return bool(tooling and not tooling.teardown and self._pool.set_up_spares(count, commit, tooling, self._cancel))
