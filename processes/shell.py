"""Runs a shell command to its end, within a time limit, unless it is cancelled."""

import signal
import socket
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..text import Excerpt
from .child import Child, Start, unconfined

MAX_OUTPUT_CHARACTERS = 64_000


class Cancel:
    """A token that any thread may set, which ends the processes that run under it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._set = False
        self._children: set[Child] = set()

    def is_set(self) -> bool:
        return self._set

    def set(self) -> None:
        with self._lock:
            self._set = True
            children = list(self._children)
        for child in children:
            child.stop()

    @contextmanager
    def over(self, child: Child) -> Generator[Child]:
        """Runs `child` under this token, and ends it on leaving."""
        with self._lock:
            self._children.add(child)
        try:
            if self._set:
                child.stop()
            yield child
        finally:
            child.end()
            with self._lock:
                self._children.discard(child)


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    """Standard output and error together, cut in the middle if long."""
    timed_out: bool = False
    cancelled: bool = False


def run_shell(
    command: str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    records: Path,
    timeout: float,
    cancel: Cancel | None = None,
    start: Start = unconfined,
    hear: Callable[[str], None] | None = None,
) -> Finished:
    """Runs a shell command with no input. `hear` is given all of its output, as it comes."""
    cancel = cancel or Cancel()
    if cancel.is_set():
        return Finished(-signal.SIGTERM, "", cancelled=True)
    try:
        child = Child(["/bin/sh", "-c", command], cwd=cwd, env=env, records=records, merge_stderr=True, start=start)
    except (OSError, ValueError) as error:
        return Finished(126, f"Cannot start the command: {error}")
    output = Excerpt(MAX_OUTPUT_CHARACTERS)
    late = threading.Event()
    with cancel.over(child):
        child.close_input()
        threading.Thread(target=_time_out, args=(child, timeout, late), daemon=True).start()
        for _, text in child.read():
            output.add(text)
            if hear:
                hear(text)
    code = child.wait() or 0
    if late.is_set() or cancel.is_set():
        # A command that traps the signal and exits 0 has still not passed.
        code = code or -signal.SIGTERM
    return Finished(code, str(output), late.is_set(), cancel.is_set())


def _time_out(child: Child, seconds: float, late: threading.Event) -> None:
    # Counting short waits, and not reading a clock, makes an hour asleep or suspended count as one wait.
    while seconds > 0:
        if child.wait(min(seconds, 0.25)) is not None:
            return
        seconds -= 0.25
    late.set()
    child.stop()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
