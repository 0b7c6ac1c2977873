"""Each worktree's own TMPDIR. It lies in /tmp because programs make sockets there, whose paths must be short."""

import functools
import os
import shutil
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..places import digest, temporary_folder
from ..processes import start_time


def folder_for(worktree: Path, elsewhere: Path | None = None) -> Path:
    _tidy_once(elsewhere)
    folder = _all_folders(elsewhere).resolve() / f"{os.getpid()}-{digest(worktree)[:6]}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _all_folders(elsewhere: Path | None) -> Path:
    return elsewhere or temporary_folder()


@functools.cache
def _tidy_once(elsewhere: Path | None) -> None:
    threading.Thread(target=tidy, args=(elsewhere,), name="tidy", daemon=True).start()


def tidy(elsewhere: Path | None = None, *, own: bool = False) -> None:
    """Removes the folders of processes that have ended, and with `own` those of this one."""
    for folder in _all_folders(elsewhere).glob("*-*"):
        pid = folder.name.partition("-")[0]
        if pid.isdecimal() and (start_time(int(pid)) is None or (own and int(pid) == os.getpid())):
            shutil.rmtree(folder, ignore_errors=True)


def dotnet_locks(env: Mapping[str, str]) -> list[str]:
    """Where .NET is installed, the folder of its locks. That is in /tmp whatever TMPDIR says, and open to all users."""
    if not shutil.which("dotnet", path=env.get("PATH", "")):
        return []
    folder = os.path.join(os.path.realpath("/tmp"), ".dotnet", "shm")
    if os.path.realpath(folder) != folder:  # a link could lead anywhere
        return []
    for part in (os.path.dirname(folder), folder):
        with suppress(OSError):
            os.mkdir(part)
            os.chmod(part, 0o777)
    return [folder]
