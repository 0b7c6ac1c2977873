"""Waits for one git call or survey, and ends it when it hangs or its run is stopped."""

import os
import selectors
import subprocess
import time
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Protocol

from ..text import Excerpt

USUAL_SECONDS = 600.0
LEAST_SECONDS = 10.0
"""A time limit that suits a quick turn could end a healthy git on a busy machine."""
GRACE_SECONDS = 2.0
"""After a stop, the quick calls that save the work still finish."""
_LOOK_SECONDS = 0.1
_LOCK_SECONDS = 0.5
_TIMED_OUT = 124
"""The exit code that timeout(1) gives."""


class Stop(Protocol):
    def is_set(self) -> bool: ...


class Interrupted(Exception):
    """Its text completes a sentence that begins with the command."""


_bounds: ContextVar[tuple[Stop | None, float]] = ContextVar("bounds", default=(None, USUAL_SECONDS))


@contextmanager
def bounded(stop: Stop | None, seconds: float = USUAL_SECONDS) -> Generator[None]:
    """Each git call or survey that this thread makes meanwhile ends once `stop` is set, or after `seconds`."""
    token = _bounds.set((stop, max(seconds, LEAST_SECONDS)))
    try:
        yield
    finally:
        _bounds.reset(token)


def await_end(process: subprocess.Popen[bytes], out: IO[bytes], timeout: float | None) -> tuple[int, str]:
    """Copies the output to `out`, and returns the exit code and the errors."""
    stop, limit = _bounds.get()
    errors = Excerpt(64_000)
    waited = 0.0
    grace = GRACE_SECONDS
    assert process.stdout and process.stderr
    with process.stdout, process.stderr, selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ)
        pipes.register(process.stderr, selectors.EVENT_READ)
        while pipes.get_map():
            before = time.monotonic()
            # A hook may leave a program behind that holds the pipes.
            ended = process.poll() is not None
            ready = pipes.select(0 if ended else _LOOK_SECONDS)
            if ended and not ready:
                break
            for key, _ in ready:
                if not (data := os.read(key.fd, 1 << 20)):
                    pipes.unregister(key.fd)
                elif key.fileobj is process.stdout:
                    out.write(data)
                else:
                    errors.add(data.decode(errors="replace"))
            # An hour asleep counts as one look.
            passed = min(time.monotonic() - before, 2 * _LOOK_SECONDS)
            waited += passed
            if stop and stop.is_set():
                grace -= passed
            if grace < 0 or waited > (timeout or limit):
                _end(process)
                if grace < 0:
                    raise Interrupted("was stopped.")
                if timeout is None:
                    raise Interrupted(
                        f"was ended after {limit:g} seconds. A filter, a hook or a server may hang: "
                        "mend that, then try again."
                    )
                return _TIMED_OUT, f"{errors}\nIt was ended after {timeout:g} seconds."
    return process.wait(), str(errors)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Returns once git is gone, with its filters and hooks. It gets a moment to drop its locks."""
    from ..processes.tree import Tree

    Tree.below(process.pid).end(_LOCK_SECONDS)
    process.poll()
