"""Lets slow git work notice that its run has been stopped."""

import threading
from collections.abc import Generator
from contextlib import closing, contextmanager

from ...bus.journal import Reader
from ...bus.messages import Stop
from ...places import Places
from ...processes import Cancel
from .queries import load_run

LOOK_SECONDS = 0.2


@contextmanager
def until_stopped(places: Places, run: str) -> Generator[Cancel]:
    """An actor hears nothing while it works, so the journal is watched."""
    cancel = Cancel()
    done = threading.Event()

    def watch() -> None:
        while not done.wait(LOOK_SECONDS):
            with closing(Reader(places.journal)) as reader:
                state = load_run(reader, run, ("started", "ending", "deferred"))
            stopped = state.ending and state.ending.cause.kind == "stopped"
            if stopped or any(isinstance(order, Stop) for order in state.deferred):
                cancel.set()
                return

    threading.Thread(target=watch, name="stop watcher", daemon=True).start()
    try:
        yield cancel
    finally:
        done.set()
