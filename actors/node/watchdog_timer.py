"""The watchdog's process. Its arguments are the seconds that it waits to be fed, and a command that sends a signal.

It starts beside a node's first turn, so it loads next to nothing until it has to act.
"""

import os
import select
import sys


def _send(signal: str, command: list[str]) -> None:
    import subprocess

    subprocess.run([*command, signal])


def _watch(seconds: float, command: list[str]) -> None:
    paused = False
    while True:
        if not select.select([sys.stdin], [], [], seconds)[0]:
            paused = True
            _send("SIGSTOP", command)
        elif not os.read(sys.stdin.fileno(), 4096):
            return  # if the node has died, each process's own guard ends it
        elif paused:
            paused = False
            _send("SIGCONT", command)


def main() -> None:
    _watch(float(sys.argv[1]), sys.argv[2:])
