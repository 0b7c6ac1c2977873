"""Removes the lock files that a killed git has left, and no others."""

import re
import time
from contextlib import suppress
from pathlib import Path

_LOCKED = re.compile(r"(?:Unable to create '(.+)\.lock'|could not lock config file (.+)): File exists")


def lock_named_in(message: str, folder: Path) -> Path | None:
    found = _LOCKED.search(message)
    return folder / f"{found[1] or found[2]}.lock" if found else None


def written_between(file: Path, start: float, end: float) -> bool:
    try:
        return start <= file.lstat().st_mtime <= end
    except OSError:
        return False


def release_stale(lock: Path, folder: Path, *, patience: float, age: float = 0.3) -> bool:
    """Waits for a lock to go, and removes it once it is `age` seconds old and no git is at work in `folder`."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            if abs(time.time() - lock.stat().st_mtime) >= age and not _git_at_work(folder, lock):
                lock.unlink()
        except FileNotFoundError:
            return True
        time.sleep(0.02)
    return False


def _git_at_work(folder: Path, lock: Path) -> bool:
    import psutil

    folder = folder.resolve()
    locked = lock.stat().st_mtime
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            # A reader that an editor keeps running holds no lock, and nor does a process younger than the lock.
            if (
                process.name() == "git"
                and Path(process.cwd()) == folder
                and process.create_time() < locked + 2
                and not {"cat-file", "fsmonitor--daemon", "log"} & set(process.cmdline())
            ):
                return True
    return False
