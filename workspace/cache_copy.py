"""Copies what a set-up with logins has put in its own cache to the shared one. It is a program: see `main`.

It runs in a sandbox that opens only the shared cache, since an agent may have put a link there that leads anywhere.
"""

import errno
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

from .disk import is_folder, remove
from .setups import holding, rename_in

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_OPEN_DATABASE = ("-wal", "-shm")
"""SQLite keeps these beside a database that is in use, which must then not be replaced."""


def names(source: Path, target: Path) -> tuple[str, str]:
    """What stands for each cache in a path to it, be that absolute or relative."""
    project = source.parent.name[-12:]
    return f"{project}/{source.name}", f"{project}/{target.name}"


def _merge(source: Path, target: Path, renaming: tuple[str, str], since_ns: int) -> None:
    """Adds what is missing, and replaces only what the set-up has changed. The rest may be newer where it is."""
    try:
        if is_folder(source) and is_folder(target):
            for name in os.listdir(source):
                if not name.endswith(_OPEN_DATABASE):
                    _merge(source / name, target / name, renaming, since_ns)
        elif not os.path.lexists(target) or _is_outdated(target, source, since_ns):
            _put(source, target, renaming)
    except OSError as error:
        # Anything else is in the way because a command has put it there, and costs only a download.
        if error.errno in _NO_ROOM:
            raise


def _is_outdated(target: Path, source: Path, since_ns: int) -> bool:
    new = source.lstat()
    old = target.lstat()
    differs = (new.st_size, new.st_mtime_ns) != (old.st_size, old.st_mtime_ns)
    return differs and new.st_ctime_ns >= since_ns and not os.path.lexists(f"{target}-wal")


def _put(source: Path, target: Path, renaming: tuple[str, str]) -> None:
    """All at once, since other worktrees are using the cache."""
    draft = target.with_name(f".copy-{os.getpid()}")
    remove(draft)
    try:
        _copy(source, draft)
        for path in list(holding(draft.parent, [draft.name], renaming[0].encode())):
            rename_in(draft.parent / path, *renaming)
        draft.replace(target)
    finally:
        remove(draft)


def _copy(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):  # a set-up in another worktree has removed it
        kind = source.lstat().st_mode
        if stat.S_ISDIR(kind):
            target.mkdir()
            for name in os.listdir(source):
                _copy(source / name, target / name)
            shutil.copystat(source, target)
        elif stat.S_ISREG(kind) or stat.S_ISLNK(kind):
            shutil.copy2(source, target, follow_symlinks=False)


def main(source: str, target: str, since_ns: str) -> None:
    """`since_ns` is when the set-up began, by the disk's clock."""
    try:
        _merge(Path(source), Path(target), names(Path(source), Path(target)), int(since_ns))
    except OSError as error:
        sys.exit(f"Cannot fill the package cache {target}: {error.strerror}")


if __name__ == "__main__":
    main(*sys.argv[1:])
