"""The worktree manager: readies worktrees, commits what agents leave, and runs checks."""

import contextlib
import os
import threading
from collections.abc import Callable
from typing import NamedTuple, Protocol

from ...bus.jobs import Check, Result, Stock, Turn, Vacate
from ...bus.work import Change
from ...checks.running import check as run_check
from ...errors import CallboardError
from ...workspace.pool import Pool
from ...workspace.worktree import Worktree
from .base import NodeActor
from .running import CANCELLED, RunningJob


class Source(Protocol):
    """How commits get to and from the hub's repository."""

    def fetch(self, running: RunningJob, *commits: str) -> None: ...

    def publish(self, running: RunningJob, change: Change) -> None: ...


class SameRepository:
    def fetch(self, running: RunningJob, *commits: str) -> None:
        """The local node's worktrees share the hub's objects."""

    def publish(self, running: RunningJob, change: Change) -> None:
        """The local node's worktrees share the hub's objects."""


class Prepare(NamedTuple):
    running: RunningJob
    placed: Callable[[Worktree], None]
    """Called once the files are there, and before a writer's set-up."""
    ready: Callable[[Worktree], None]
    begun: bool
    """The agent has been at this try before, so the worktree may hold its work."""


class Snapshot(NamedTuple):
    running: RunningJob
    worktree: Worktree
    result: Result


class RunCheck(NamedTuple):
    running: RunningJob


class WorktreeManager(NodeActor):
    def __init__(self, pool: Pool, source: Source) -> None:
        super().__init__()
        self._pool, self._source = pool, source
        self._ahead: dict[str, threading.Event] = {}
        """By seat: set when the worktree that is being readied ahead of a turn is out of our hands."""

    def on_receive(self, message: Prepare | Snapshot | RunCheck | Stock | Vacate) -> None:
        match message:
            case Prepare(running=running):
                before = self._ahead.pop(running.job.seat, None)
                if running.lease.ahead:
                    self._ahead[running.job.seat] = running.over
                running.in_background(lambda: self._prepare(message, before))
            case Snapshot():
                message.running.in_background(lambda: self._snapshot(*message))
            case RunCheck():
                message.running.in_background(lambda: self._check(message.running))
            case Stock():
                threading.Thread(target=self._stock, args=(message,), name="stock", daemon=True).start()
            case Vacate():
                with contextlib.suppress(CallboardError, OSError):  # the seats stay taken until `clean`
                    self._pool.release(f"{message.run}/")

    def _stock(self, stock: Stock) -> None:
        with contextlib.suppress(CallboardError, OSError):  # the job that needs the worktree reports the cause
            self._pool.stock(stock.count, stock.commit, stock.env or os.environ)

    def _open(self, running: RunningJob) -> Worktree:
        job = running.job
        self._source.fetch(running, job.commit, *([job.base] if isinstance(job, Turn) and job.base else []))
        worktree = self._pool.claim(job.seat, job.agent, job.commit, running.env)
        if worktree.fresh:
            running.progress("worktree-created", str(worktree.path))
        worktree.begin(job.id, job.commit, running.env, writes=isinstance(job, Turn) and job.writes)
        return worktree

    def _prepare(self, order: Prepare, before: threading.Event | None) -> None:
        running, job = order.running, order.running.job
        assert isinstance(job, Turn)
        if before:
            before.wait()
        worktree = self._open(running)
        order.placed(worktree)
        if running.lease.ahead:
            return running.finish(Result())
        ready = worktree.set_up(running.tooling, running.cancel) if job.writes else None
        if running.cancel.is_set():
            return running.finish(CANCELLED)
        # On top of its own work, a set-up that fails is the agent's to mend.
        if ready and not ready.passed and job.commit == job.base and (worktree.fresh or not order.begun):
            text = f"The set-up `{ready.command}` failed; `setup` in callboard.toml sets another.\n{ready.output}"
            return running.finish(Result(fault="setup", text=text, unbegun=True))
        if worktree.fresh:
            running.progress("worktree-ready", str(worktree.path))
        return order.ready(worktree)

    def _snapshot(self, running: RunningJob, worktree: Worktree, result: Result) -> None:
        job = running.job
        assert isinstance(job, Turn)
        change = worktree.snapshot(job.base, f"{job.run}/{job.task}", running.tooling, job.brief.conflicts)
        self._source.publish(running, change)
        running.finish(result.but(change=change))

    def _check(self, running: RunningJob) -> None:
        assert isinstance(running.job, Check)
        check = run_check(self._open(running), running.tooling, running.cancel)
        running.finish(
            CANCELLED if running.cancel.is_set() else Result(check=check.but(output=running.safe(check.output)))
        )
