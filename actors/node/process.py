"""A node: takes leases from its hub, gives each to an agent or the worktree manager, and reports back."""

import fcntl
import logging
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import pykka

from ...backends.catalogue import installed
from ...bus.codec import RELEASE
from ...bus.jobs import HEARTBEAT_SECONDS, Cancel, Check, Finished, Heartbeat, Lease, Permitted, Result, Stock, Vacate
from ...bus.model import Message
from ...bus.peer import Peer
from ...bus.requests import Ok, Request
from ...checks.baselines import Baselines
from ...checks.memory import Memory
from ...places import worktrees_folder
from ...processes import sweep
from ...sandbox import temporary
from ...workspace.pool import Pool
from .agent import Agent, Rest
from .reports import Reports
from .running import CANCELLED, RunningJob
from .store import NodeStore
from .watchdog import Watchdog
from .worktrees import RunCheck, Source, WorktreeManager

REMEMBERED_LEASES = 2000
SHUTDOWN_SECONDS = 5
GRACE_SECONDS = 0.5
"""For a turn that is just ending. Its last words may be what stopped the hub, on a full disk."""


class Node:
    """Its `Watcher` methods run on the connection's thread, and only pass messages on."""

    lapse_seconds: ClassVar[int] = 60
    """How long jobs outlast the hub's silence. The hub's own node has paused them, so it can wait for a slow disk."""

    def __init__(
        self,
        name: str,
        address: str,
        repo: Path,
        folder: Path,
        source: Source,
        slots: int | None = None,
        options: Mapping[int, int | bytes] | None = None,
    ) -> None:
        logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = (folder / "node.lock").open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)  # an earlier node may still be ending its turns
        sweep(folder / "processes")
        self._reports = Reports(folder / "scratch")
        self.name = name
        self.slots = slots
        self.jobs: dict[str, RunningJob] = {}
        """Until the hub has journalled their results."""
        self._boot = os.urandom(6).hex()
        self._backends = installed(os.environ)
        self._seen: deque[str] = deque(maxlen=REMEMBERED_LEASES)
        self._closing = threading.Event()
        self._store = NodeStore(folder)
        self._pool = Pool(repo, folder / "worktrees", folder / "processes", worktrees_folder(folder))
        self._manager = WorktreeManager.start(
            self._pool, source, Memory(folder / "checks"), Baselines(folder / "checks")
        )
        self._agents: dict[str, tuple[pykka.ActorRef[Any], str]] = {}
        """By seat, each with the run that it last worked in."""
        self._ahead: defaultdict[str, list[RunningJob]] = defaultdict(list)
        """By run, the jobs that only get ready. They have no lease that the hub could cancel."""
        self._warned: dict[str, set[str]] = {}
        """By run, the subjects."""
        self._watchdog = Watchdog(folder / "processes")
        self._silence = 0
        """Seconds since the hub answered, counted in beats, which stand still while the machine sleeps."""
        self.peer = Peer(address, self, options)

    def connected(self) -> None:
        self.post(self.heartbeat())

    def away(self, seconds: float) -> None:
        """The local node's hub is starting, or its lifeline is about to close."""

    def beat(self) -> None:
        self._silence += HEARTBEAT_SECONDS
        if not self.jobs:
            self._watchdog.dismiss()
        if self._silence >= self.lapse_seconds:
            for running in list(self.jobs.values()):
                if not running.cancel.is_set() and not running.over.is_set():
                    self._lapse(running)
        self.post(self.heartbeat())
        self._pool.beat()
        for agent, _ in self._agents.values():
            agent.tell(Rest())

    def _lapse(self, running: RunningJob) -> None:
        self.cancel(running)

    def heartbeat(self) -> Heartbeat:
        return Heartbeat(
            node=self.name,
            boot=self._boot,
            leases=tuple(self.jobs),
            slots=self.slots,
            backends=self._backends,
            release=RELEASE,
            reported=self._reports.read(self.jobs),
        )

    def heard(self, message: Message) -> None:
        if self._closing.is_set():
            return
        match message:
            case Lease() if message.id not in self._seen:
                self._take(RunningJob(message, self))
            case Cancel() if running := self.jobs.get(message.lease):
                self.cancel(running)
            case Cancel():
                self._seen.append(message.lease)
                self.post(Finished(node=self.name, lease=message.lease, result=CANCELLED))
            case Permitted() if running := self.jobs.get(message.lease):
                self._agent(running).tell(message)
            case Ok():  # the hub has journalled a heartbeat
                self._silence = 0
                self._watchdog.feed()
                self._reports.drop_inherited()
            case Stock():
                self._manager.tell(message)
            case Vacate():
                self._vacate(message)
            case _:
                pass

    def _take(self, running: RunningJob) -> None:
        if running.lease.id:
            self._seen.append(running.lease.id)
            self.jobs[running.lease.id] = running
        else:
            self._ahead[running.job.run].append(running)
        if isinstance(running.job, Check):
            self._manager.tell(RunCheck(running))
        else:
            self._agent(running).tell(running)
        if running.lease.id:
            self._watchdog.start()

    def _agent(self, running: RunningJob) -> pykka.ActorRef[Any]:
        seat = running.job.seat
        agent = self._agents[seat][0] if seat in self._agents else Agent.start(self._manager, self._store)
        self._agents[seat] = agent, running.job.run
        return agent

    def cancel(self, running: RunningJob) -> None:
        running.cancel.set()
        if not isinstance(running.job, Check) and (found := self._agents.get(running.job.seat)):
            found[0].tell(Cancel(lease=running.lease.id))

    def _vacate(self, vacate: Vacate) -> None:
        if not vacate.for_the_plan:
            self._warned.pop(vacate.run, None)
            for running in self._ahead.pop(vacate.run, ()):
                running.cancel.set()
        for seat, (agent, run) in list(self._agents.items()):
            if run == vacate.run:
                agent.tell(Rest(now=True))
                if vacate.for_good and seat.startswith(f"{run}/"):
                    del self._agents[seat]
                    agent.stop(block=False)
        if vacate.for_good:
            self._store.drop_answers(vacate.run)
        self._manager.tell(vacate)

    def post(self, request: Request) -> None:
        self.peer.post(request)

    def warn(self, run: str, subject: str, text: str) -> bool:
        """The hub hears only from a job under way, and a set-up may outlast the job that began it."""
        under_way = (each for each in list(self.jobs.values()) if each.job.run == run and not each.over.is_set())
        if not (running := next(under_way, None)):
            return False
        if subject not in (warned := self._warned.setdefault(run, set())):
            warned.add(subject)
            running.progress("warning", running.safe(text))
        return True

    def finish(self, running: RunningJob, result: Result) -> None:
        def journalled(reply: Future[Message]) -> None:
            self.jobs.pop(running.lease.id, None)
            if not reply.exception() and isinstance(reply.result(), Ok) and result.usage:
                self._store.drop_answer(running.lease)

        self.peer.send(Finished(node=self.name, lease=running.lease.id, result=result)).add_done_callback(journalled)

    def close(self) -> None:
        """Ends every turn and check. An answer that is already given stays on disk for the next node."""
        self._closing.set()
        jobs = list(self.jobs.values())
        _await_all(jobs, GRACE_SECONDS)
        for running in jobs:
            self.cancel(running)
        _await_all(jobs, SHUTDOWN_SECONDS)
        self.peer.close()
        self._watchdog.dismiss()
        with suppress(pykka.Timeout):  # the next node ends what is left
            pykka.ActorRegistry.stop_all(timeout=SHUTDOWN_SECONDS)
        temporary.tidy(own=True)


def _await_all(jobs: list[RunningJob], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for running in jobs:
        running.over.wait(max(deadline - time.monotonic(), 0))
