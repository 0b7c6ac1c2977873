"""Surveys, copies and removes files, without ever following a link."""

import io
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..places import bare_command
from . import walking
from .git import Blocked, next_step, terminated
from .waiting import Interrupted, await_end
from .walking import walk

MANY_FILES = 500
_DELETING_SECONDS = 2
_TRASH = "trash"
_SYSTEM = {"PATH": f"{os.defpath}:{os.environ.get('PATH', '/')}", "LC_ALL": "C"}
"""The variables under which the system's own `cp`, `du` and `rm` are found, whatever the user's PATH holds."""
_COPY = ("/bin/cp", "-Rpc") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")


def lineage(path: str) -> Iterator[str]:
    """A path, and then each folder above it."""
    path = path.rstrip("/")
    while path:
        yield path
        path = path.rpartition("/")[0]


def under(path: str, places: Collection[str]) -> bool:
    return any(place in places for place in lineage(path))


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def survey(root: Path, paths: Iterable[str], closed: Collection[str] = ()) -> dict[str, str]:
    """The mode, size and time of change of all that lies at these paths, but not below a folder with a `closed` name.

    Many take a process. Threads that each look at thousands of files spend most of their time waiting for each other.
    """
    paths = set(paths)
    if len(paths) < MANY_FILES:
        first = dict(islice(walking.stamps(str(root), paths, closed), MANY_FILES))
        if len(first) < MANY_FILES:
            return first
    code, out, errors = _survey_apart(root, paths, closed)
    if code < 0:  # it was killed, as by a Ctrl-C that is meant for the node
        code, out, errors = _survey_apart(root, paths, closed)
    if code:
        cause = errors[-500:].strip() or f"exit {code}"
        raise Blocked(f"Cannot look through {root}: {cause}\n{next_step(cause)}")
    words = iter(os.fsdecode(out).split("\0"))
    return dict(zip(words, words, strict=False))


def _survey_apart(root: Path, paths: Iterable[str], closed: Iterable[str]) -> tuple[int, bytes, str]:
    command = [*bare_command(walking), root, *closed]
    with tempfile.TemporaryFile() as listed:
        listed.write(os.fsencode(terminated(paths)))
        listed.seek(0)
        process = subprocess.Popen(command, stdin=listed, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    out = io.BytesIO()
    try:
        code, errors = await_end(process, out, None)
    except Interrupted as cause:
        raise Blocked(f"The look through {root} {cause}") from None
    return code, out.getvalue(), errors


def seal(root: Path, paths: Iterable[str]) -> set[tuple[str, int, int]]:
    """A value that changes when any file in these places is written, added or removed."""
    found = walk(root, paths)
    return {(path, facts.st_size, facts.st_mtime_ns) for path, facts in found if not stat.S_ISDIR(facts.st_mode)}


def size_of(folder: Path) -> int:
    """The bytes that it takes on disk."""
    counted = subprocess.run(["du", "-sk", folder], capture_output=True, env=_SYSTEM).stdout.split()
    return int(counted[0]) * 1024 if counted else 0


def remove(path: Path) -> None:
    """Removes a file, a link or a folder, read-only parts included."""
    if not is_folder(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def move_to_trash(path: Path, shared: Path) -> None:
    """Takes a large folder away at once. Without room for that, it is deleted."""
    try:
        (shared / _TRASH).mkdir(exist_ok=True)
        path.rename(shared / _TRASH / os.urandom(4).hex())
    except OSError:
        remove(path)


def empty_trash(shared: Path, seconds: float = _DELETING_SECONDS) -> None:
    """After `seconds` it goes on in the background, whether or not this process lives."""
    if not (places := list(shared.glob(f"{_TRASH}/*"))):
        return
    script = 'rm -rf "$@" || { chmod -R u+rwx "$@"; rm -rf "$@"; }'
    command = ["/bin/sh", "-c", script, "sh", *places]
    nowhere = subprocess.DEVNULL
    deleting = subprocess.Popen(
        command, cwd="/", stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True, env=_SYSTEM
    )
    waiting = threading.Thread(target=deleting.wait, name="delete", daemon=True)
    waiting.start()
    waiting.join(seconds)


def make_room(root: Path, path: str) -> Path:
    """Clears the place of `path` and makes its folder. A link on the way must not lead out of `root`."""
    place = root / path
    if not place.parent.resolve().is_relative_to(root.resolve()) or {"..", ".git"} & set(path.lower().split("/")):
        raise Blocked(f'"{path}" would lie outside the worktree. Take it out of `copy`, or mend the link above it.')
    place.parent.mkdir(parents=True, exist_ok=True)
    remove(place)
    return place


def copy(source: Path, target: Path, paths: Iterable[str]) -> None:
    """Copies with modes and times. The copy shares its blocks where the disk can, and never its edits."""
    for path in paths:
        place = make_room(target, path)
        if not is_folder(source / path):
            shutil.copy2(source / path, place, follow_symlinks=False)
        elif (done := subprocess.run([*_COPY, source / path, place], capture_output=True, env=_SYSTEM)).returncode:
            cause = done.stderr.decode(errors="replace")[-500:].strip()
            raise Blocked(f"Cannot copy {source / path}: {cause}\n{next_step(cause)}")


def link_or_copy(source: Path, target: Path, paths: Iterable[str]) -> None:
    """Keeps files that are about to be removed from `source`, at no cost in space or time."""
    for path, facts in walk(source, paths):
        if stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode):
            place = target / path
            place.parent.mkdir(parents=True, exist_ok=True)
            remove(place)
            try:
                os.link(source / path, place, follow_symlinks=False)
            except OSError:
                shutil.copy2(source / path, place, follow_symlinks=False)
