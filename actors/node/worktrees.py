"""The worktree manager: readies worktrees, commits what agents leave, and runs checks."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple, Protocol

from ...bus.checks import CheckResult
from ...bus.jobs import Check, Result, SettingUp, Stock, Turn, Vacate
from ...bus.work import Change
from ...checks.baselines import Baselines
from ...checks.judging import judge
from ...checks.memory import Memory
from ...errors import CallboardError
from ...workspace.pool import Pool
from ...workspace.submodules import trust
from ...workspace.waiting import USUAL_SECONDS, bounded
from ...workspace.worktree import NeedsLogin, Worktree
from .ahead import Ahead
from .base import NodeActor
from .running import CANCELLED, RunningJob
from .spares import Spares

PLANNING_WAITS_SECONDS = 1.0
LONG_SET_UP_SECONDS = 1.0
_PLANNING = ("plan", "assign")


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
    def __init__(self, pool: Pool, source: Source, memory: Memory, baselines: Baselines) -> None:
        super().__init__()
        self._pool = pool
        self._source = source
        self._memory = memory
        self._baselines = baselines
        self._ahead: dict[str, Ahead] = {}
        """By seat."""
        self._spares: defaultdict[str, Spares] = defaultdict(lambda: Spares(pool))
        """By run."""

    def on_receive(self, message: Prepare | Snapshot | RunCheck | Stock | Vacate) -> None:
        match message:
            case Prepare(running=running) if running.lease.ahead and running.cancel.is_set():
                running.finish(CANCELLED)  # it came by way of its agent, and the run's end has overtaken it
            case Prepare(running=running):
                before = self._ahead.pop(running.job.seat, None)
                spares = self._spares[running.job.run]
                if before:
                    before.give_way(running)
                if running.lease.ahead:
                    ahead = self._ahead[running.job.seat] = Ahead(running)
                    _in_background(running, lambda: self._prepare_ahead(message, before, spares, ahead))
                else:
                    _in_background(running, lambda: self._prepare(message, before, spares))
            case Snapshot():
                _in_background(message.running, lambda: self._snapshot(*message))
            case RunCheck(running=RunningJob(job=Check(scope="base")) as running):
                spares = self._spares[running.job.run]
                coming = self._baselines.expect(running.job.run)
                _in_background(running, lambda: self._check_the_base(running, spares, coming))
            case RunCheck():
                spares = self._spares[message.running.job.run]
                _in_background(message.running, lambda: self._check(message.running, spares))
            case Stock():
                self._spares[message.run].order(message)
            case Vacate():
                self._baselines.forget(message.run)
                if not message.for_the_plan:
                    self._vacate(message)

    def on_stop(self) -> None:
        for spares in self._spares.values():
            spares.stop()
        for ahead in self._ahead.values():
            ahead.end()

    def _vacate(self, vacate: Vacate) -> None:
        for seat in [seat for seat in self._ahead if seat.startswith(f"{vacate.run}/")]:
            self._ahead.pop(seat).end()
        if vacate.run in self._spares:
            self._spares.pop(vacate.run).stop()
        with contextlib.suppress(CallboardError, OSError):  # the seats stay taken until `clean`
            if vacate.for_good:
                self._pool.release(f"{vacate.run}/")
            else:
                self._pool.let_go(f"{vacate.run}/")
        if not self._spares:
            threading.Thread(target=self._free_copies, name="free copies", daemon=True).start()

    def _free_copies(self) -> None:
        with contextlib.suppress(CallboardError, OSError):  # `clean` frees the rest
            self._pool.free_copies()

    def _open(self, running: RunningJob, spares: Spares) -> Worktree:
        job = running.job
        bases = (job.base, job.brief.run_base) if isinstance(job, Turn) else ()
        self._source.fetch(running, job.commit, *filter(None, bases))
        trust(self._pool.layout.mirrors, running.lease.config.submodules)
        worktree = self._pool.claim(job.seat, job.agent, job.commit, running.env)
        # The user may be at work in a named agent's worktree.
        keeps_set_up = running.lease.ahead or not job.seat.startswith(f"{job.run}/")
        worktree.job_over = None if keeps_set_up else running.over
        if worktree.fresh:
            running.progress("worktree-created", str(worktree.path))
        worktree.begin(job.id, job.commit, running.env, writes=isinstance(job, Turn) and job.writes)
        spares.use(running.tooling)
        return worktree

    def _place(self, order: Prepare, spares: Spares) -> Worktree:
        running = order.running
        if attached := running.lease.config.attached:
            self._source.fetch(running, attached.commit)
        worktree = self._open(running, spares)
        order.placed(worktree)
        return worktree

    def _prepare_ahead(self, order: Prepare, before: Ahead | None, spares: Spares, ahead: Ahead) -> None:
        if before:
            before.wait(order.running)
        ahead.set_up(self._place(order, spares))

    def _prepare(self, order: Prepare, before: Ahead | None, spares: Spares) -> None:
        running = order.running
        job = running.job
        assert isinstance(job, Turn)
        if before:
            with _setting_up(running, job, before.has_steps) as slot_given_up:
                before.wait(running)
            if slot_given_up.is_set():
                running.finish(CANCELLED if running.cancel.is_set() else Result(fault="readied"))
                return
        worktree = self._place(order, spares)
        failure = None
        # On top of its own work, a set-up that fails is the agent's to mend. A reader can still read.
        needs_it = job.writes and job.commit == job.base
        set_up = partial(worktree.set_up, running.tooling, running.cancel, retry=needs_it)
        # A user who takes over has their own logins, and one who speaks to the author may want the need taken out.
        goes_without_login = job.by_hand or not job.writes or (job.brief.cause == "user" and not needs_it)
        with _setting_up(running, job, bool(worktree.recipes.steps(running.tooling))) as slot_given_up:
            try:
                # A set-up during the turn would sweep the attachments away.
                if job.step in _PLANNING and not running.lease.config.attached:
                    _set_up_meanwhile(running, worktree, spares)
                elif not (ready := set_up(last_snapshot=job.last_snapshot)).passed:
                    advice = "`setup` in callboard.toml sets another"
                    failure = f"The set-up `{ready.command}` failed; {advice}.\n{ready.output}"
            except NeedsLogin as error:
                if job.on_unmerged and needs_it and not job.by_hand:  # the work beneath it may yet be revised
                    failure = str(error)
                elif not goes_without_login:
                    raise
        if job.brief.baseline is None and not (failure or slot_given_up.is_set()):
            running.baseline = self._baselines.of(
                job.run, lambda: worktree.commands(running.tooling)[1], may_wait=job.writes and not job.by_hand
            )
        if running.cancel.is_set():
            running.finish(CANCELLED)
        elif failure and needs_it and (worktree.fresh or not order.begun):
            running.finish(Result(fault="setup", text=failure, unbegun=True))
        else:
            if worktree.fresh:
                running.progress("worktree-ready", str(worktree.path))
            if slot_given_up.is_set():
                running.finish(Result(fault="readied"))
            else:
                order.ready(worktree)
                with contextlib.suppress(CallboardError, OSError):  # the snapshot tries again, and reports the cause
                    worktree.show_branch(running.env)

    def _snapshot(self, running: RunningJob, worktree: Worktree, result: Result) -> None:
        job = running.job
        assert isinstance(job, Turn)
        if result.fault:
            worktree.job_over = None  # the next try goes on with the files as they are
        try:
            change = worktree.snapshot(job.base, f"{job.run}/{job.task}", running.tooling, job.brief.conflicts)
            self._source.publish(running, change)
        except (CallboardError, OSError):
            # The reply stays on disk for the next try, which may be on another node. The turn is paid for either way.
            if result.usage and not result.recovered:
                running.spent(result.usage)
            raise
        running.finish(result.but(change=change))

    def _check_the_base(self, running: RunningJob, spares: Spares, coming: Future[CheckResult | None]) -> None:
        check = None
        try:
            check = self._check(running, spares)
        finally:
            coming.set_result(None if running.cancel.is_set() else check)

    def _check(self, running: RunningJob, spares: Spares) -> CheckResult:
        job = running.job
        assert isinstance(job, Check)
        self._source.fetch(running, *filter(None, (job.commit, job.base, job.since)))
        worktree = self._open(running, spares)
        check = judge(job, worktree, running.tooling, self._memory, running.cancel, running.stopwatch)
        check = check.but(output=running.safe(check.output))
        running.finish(CANCELLED if running.cancel.is_set() else Result(check=check))
        return check


@contextlib.contextmanager
def _setting_up(running: RunningJob, turn: Turn, has_steps: bool) -> Generator[threading.Event]:
    """A slot is for a model. On leaving, the event says whether the turn has given its own up."""
    given_up = threading.Event()

    def give_up() -> None:
        given_up.set()
        running.node.post(SettingUp(node=running.node.name, lease=running.lease.id))

    with running.stopwatch.timing("setup", counts=has_steps):
        if not turn.holds_a_slot or running.lease.readied:
            yield given_up
            return
        timer = threading.Timer(LONG_SET_UP_SECONDS, give_up)
        timer.start()
        try:
            yield given_up
        finally:
            timer.cancel()
            timer.join()


def _in_background(running: RunningJob, work: Callable[[], object]) -> None:
    def within_limits() -> None:
        with bounded(running.cancel, min(running.tooling.timeout, USUAL_SECONDS)):
            work()

    running.in_background(within_limits)


def _set_up_meanwhile(running: RunningJob, worktree: Worktree, spares: Spares) -> None:
    """Planning does not wait for an installation. The lead gets its copy when that is done."""
    thread = threading.Thread(target=spares.serve_reader, args=(running, worktree), name="set-up", daemon=True)
    thread.start()
    thread.join(PLANNING_WAITS_SECONDS)
