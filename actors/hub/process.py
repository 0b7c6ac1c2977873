"""The hub process: its actors, its local node, and when it leaves."""

import importlib
import logging
import signal
import threading
import time
from collections.abc import Sequence

from ...bus.jobs import LOCAL_NODE
from ...bus.journal import Journal
from ...bus.listener import Listener
from ...bus.messages import Crashed, Downtime, Tick
from ...places import Places
from ...rules.state import (
    APPROVALS,
    BACKLOG,
    NOTIFIER,
    ORDERS,
    QUEUE,
    RECORDER,
    REPOSITORY,
    ROUTER,
    SHIPPING,
    SUPERVISOR,
    TRACKER,
    WATCHER,
    Post,
    node_address,
)
from ...rules.supervisor.policy import RESTART_WINDOW_SECONDS, too_many_restarts
from . import deciders
from .archive import Archive
from .base import HubActor
from .item_orders import ClusterOrders, ItemOrders
from .local_node import LocalNode, spawn
from .notifier import Notifier
from .publisher import Publisher
from .recorder import Recorder
from .repository import Repository
from .shipping import Shipping
from .switchboard import Switchboard
from .tracker import Tracker

IDLE_TICKS = 3
NODE_EXIT_SECONDS = 10
LEAST_SLEEP_SECONDS = 2
PRELOAD_SECONDS = 0.3
_NEEDED_LATER = (".stacking", ".landings", "...workspace.excerpts")

ACTORS: dict[str, type[HubActor]] = {
    SUPERVISOR: deciders.SupervisorActor,
    ROUTER: deciders.RouterActor,
    APPROVALS: deciders.ApprovalsActor,
    QUEUE: deciders.QueueActor,
    "run": deciders.RunActor,
    "lead": deciders.LeadActor,
    "gate": deciders.GateActor,
    BACKLOG: deciders.BacklogActor,
    ORDERS: ItemOrders,
    TRACKER: Tracker,
    WATCHER: Tracker,
    "publisher": Publisher,
    NOTIFIER: Notifier,
    "archive": Archive,
    REPOSITORY: Repository,
    RECORDER: Recorder,
    SHIPPING: Shipping,
}


def _preload() -> None:
    """Loads what only finished work needs once the agents are at work, and not while they wait to start."""
    time.sleep(PRELOAD_SECONDS)
    for name in _NEEDED_LATER:
        importlib.import_module(name, __package__)


class Hub:
    def __init__(self, places: Places, node: LocalNode | None, stays: bool) -> None:
        logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
        self._places = places
        self._node = node
        self._stays = stays
        self._journal = Journal(places.journal)
        self._board = Switchboard(places, self._journal, ACTORS if node else {**ACTORS, ORDERS: ClusterOrders})
        self._idle = 0
        self._leaving = threading.Event()
        self._last_tick = time.time()
        self._last_tick_awake = time.monotonic()

    def serve(self, listeners: Sequence[Listener]) -> None:
        local = Listener(self._places.socket_key())
        local.bind(self._places.socket)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda _number, _frame: self._board.inbox.put(None))
        keeper = threading.Thread(target=self._keep_node, name="node keeper", daemon=True)
        keeper.start()
        threading.Thread(target=_preload, name="preload", daemon=True).start()
        try:
            self._notice_a_crash()
            self._board.serve([local, *listeners], self._tick)
        finally:
            self._leaving.set()
            for listener in (local, *listeners):
                listener.close()
            self._places.socket_file.unlink(missing_ok=True)
            if self._node:
                self._node.lifeline.close()
            keeper.join(NODE_EXIT_SECONDS)
            self._journal.close()

    def _keep_node(self) -> None:
        deaths: list[float] = []
        while self._node:
            code = self._node.wait()
            if self._leaving.is_set():
                return
            deaths.append(time.monotonic())
            given_up = too_many_restarts(deaths, time.monotonic())
            crashed = Crashed(actor=node_address(LOCAL_NODE), reason=f"it exited with status {code}", given_up=given_up)
            self._board.inbox.put(Post(SUPERVISOR, crashed))
            if self._leaving.wait(RESTART_WINDOW_SECONDS / 4 if given_up else 0):
                return
            self._node = spawn(self._places)

    def _notice_a_crash(self) -> None:
        """The last event is the last sign that the hub before this one gave."""
        if self._has_live_run() and (last := self._journal.last_event_time()):
            self._board.inbox.put(Post(SUPERVISOR, Downtime(start=last, seconds=max(time.time() - last, 0))))

    def _notice_sleep(self) -> None:
        """The monotonic clock stands still while the machine sleeps."""
        now = time.time()
        awake = time.monotonic()
        slept = (now - self._last_tick) - (awake - self._last_tick_awake)
        if slept >= LEAST_SLEEP_SECONDS:
            self._board.inbox.put(Post(SUPERVISOR, Downtime(start=self._last_tick, seconds=slept)))
        self._last_tick = now
        self._last_tick_awake = awake

    def _tick(self) -> None:
        self._notice_sleep()
        shift = self._journal.state(BACKLOG, ("shift",)).get("shift")
        if shift and shift["state"] == "live":
            self._idle = 0
            self._board.inbox.put(Post(BACKLOG, Tick()))
        self._leave_if_idle()

    def _leave_if_idle(self) -> None:
        if not self._stays and self._places.resident_address() is not None and self._can_give_way():
            self._board.inbox.put(None)
        if self._stays or self._board.clients or self._board.busy or self._has_live_run():
            self._idle = 0
            return
        self._idle += 1
        if self._idle >= IDLE_TICKS and not self._is_installing():
            self._board.inbox.put(None)

    def _is_installing(self) -> bool:
        """The set-up goes on while a plan waits for its approval."""
        from ...workspace import setups

        return setups.is_being_made(setups.folder_in(self._places.worktrees))

    def _can_give_way(self) -> bool:
        """To `callboard hub`, which clients do not put off, and nor does a run that only waits for remote nodes."""
        supervisor = self._journal.state(SUPERVISOR, ("nodes", "leases"))
        remote = any(node != LOCAL_NODE for node in supervisor.get("nodes", {}))
        turns_here = any(held["node"] == LOCAL_NODE for held in supervisor.get("leases", {}).values())
        return not self._board.busy and (not self._has_live_run() or (remote and not turns_here))

    def _has_live_run(self) -> bool:
        accounts = self._journal.state(SUPERVISOR, ("accounts",)).get("accounts", {})
        return any(account["live"] or account["halting"] for account in accounts.values())
