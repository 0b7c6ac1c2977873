"""The one process runner: starts a program, reads it in bounded memory, and ends its whole tree."""

from .child import MAX_LINE_CHARACTERS, Child, Process, Spawn, Start, unconfined
from .shell import MAX_OUTPUT_CHARACTERS, Cancel, Finished, free_port, run_shell
from .tree import MARK, signal_trees, start_time, sweep

__all__ = [
    "MARK",
    "MAX_LINE_CHARACTERS",
    "MAX_OUTPUT_CHARACTERS",
    "Cancel",
    "Child",
    "Finished",
    "Process",
    "Spawn",
    "Start",
    "free_port",
    "run_shell",
    "signal_trees",
    "start_time",
    "sweep",
    "unconfined",
]
