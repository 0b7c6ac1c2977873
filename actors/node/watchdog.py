"""Pauses a node's agents and checks while the node itself is frozen, since its hub is giving their jobs to others."""

import contextlib
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

from ...launch import module_command
from ...processes import signal_trees


class Watchdog:
    """A process of its own, in a session that Ctrl-Z does not reach. It ends when the node does."""

    def __init__(self, records: Path, seconds: float) -> None:
        command = module_command("actors.node.watchdog", records, seconds)
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def feed(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # a node that has lost its watchdog can still work
            self._process.stdin.write(b".")


def _watch(records: Path, seconds: float) -> None:
    paused = False
    while True:
        if not select.select([sys.stdin], [], [], seconds)[0]:
            paused = True
            signal_trees(records, signal.SIGSTOP)
        elif not os.read(sys.stdin.fileno(), 4096):
            return  # the node has died, and each process's own guard ends it
        elif paused:
            paused = False
            signal_trees(records, signal.SIGCONT)


if __name__ == "__main__":
    _watch(Path(sys.argv[1]), float(sys.argv[2]))
