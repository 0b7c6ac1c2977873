"""The agent programs that have worked in each worktree. Between turns they stay alive, with all that they started."""

import threading
from pathlib import Path
from weakref import WeakKeyDictionary

from ..processes import Child

_worktrees = WeakKeyDictionary[Child, Path]()
_lock = threading.Lock()


def note(worktree: Path, program: Child) -> None:
    with _lock:
        _worktrees[program] = worktree


def end(worktree: Path) -> None:
    """The next turn there starts its program anew, and goes on with the conversation."""
    with _lock:
        programs = [program for program, place in _worktrees.items() if place == worktree]
    for program in programs:
        program.stop()
