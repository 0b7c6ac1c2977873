"""Each worktree's own TMPDIR. It lies in /tmp because programs make sockets there, whose paths must be short."""

import functools
import os
import shutil
import threading
from pathlib import Path

from ..places import digest, short_folder
from ..processes import start_time


def folder_for(worktree: Path) -> Path:
    _tidy_once()
    folder = short_folder().resolve() / f"tmp-{os.getpid()}-{digest(worktree)[:8]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@functools.cache
def _tidy_once() -> None:
    threading.Thread(target=tidy, name="tidy", daemon=True).start()


def tidy(*, own: bool = False) -> None:
    """Removes the folders of processes that have ended, and with `own` those of this one."""
    for folder in short_folder().glob("tmp-*-*"):
        pid = folder.name.split("-")[1]
        if pid.isdecimal() and (start_time(int(pid)) is None or (own and int(pid) == os.getpid())):
            shutil.rmtree(folder, ignore_errors=True)
