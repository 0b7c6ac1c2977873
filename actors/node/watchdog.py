"""Pauses a node's agents and checks while it is not fed, since nobody then keeps their budget or knows of them."""

import contextlib
import subprocess
import threading
from pathlib import Path

from ...bus.jobs import HEARTBEAT_SECONDS
from ...launch import module_command
from ...places import bare_command
from . import watchdog_timer

FROZEN_SECONDS = 4 * HEARTBEAT_SECONDS


class Watchdog:
    """A process of its own, in a session that Ctrl-Z does not reach. It runs only while the node has jobs."""

    def __init__(self, records: Path) -> None:
        self._signaller = module_command("actors.node.signalling", records)
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self._process:
            return
        command = [*bare_command(watchdog_timer), str(FROZEN_SECONDS), *self._signaller]
        with contextlib.suppress(OSError):  # a node without a watchdog can still work
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def feed(self) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(b".")

    def dismiss(self) -> None:
        """What it has paused goes on."""
        self.feed()
        if self._process and self._process.stdin:
            self._process.stdin.close()
            threading.Thread(target=self._process.wait, name="watchdog", daemon=True).start()
        self._process = None
