"""Tells what tools leave behind from what an agent wrote, and removes it."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .git import Git, fields, terminated

_USUAL = re.compile(
    r"(^|/)(__pycache__|\.pytest_cache|\.mypy_cache|\.ruff_cache|\.hypothesis|\.tox|\.nox|\.venv|node_modules|htmlcov"
    r"|[^/]+\.egg-info|\.eggs|\.nyc_output|\.next|\.turbo|\.parcel-cache|\.gradle|\.eslintcache|\.DS_Store"
    r"|\.coverage(\.[^/]+\.\d+\.\w+)?|[^/]+\.(py[co]|tsbuildinfo))(/|$)"
)
_OUTPUT_FOLDERS = ("build", "dist", "out", "target", "coverage", "venv", "test-results", ".cache")
_WARM = (".mypy_cache", ".ruff_cache", ".gradle")
_SCRATCH = ("__pycache__", ".cache", ".tmp", ".vite", ".vite-temp", ".vitest")
_MOST_LEARNED = 5000


def lineage(path: str) -> Iterator[str]:
    """A path, and then each folder above it."""
    path = path.rstrip("/")
    while path:
        yield path
        path = path.rpartition("/")[0]


def under(path: str, places: Collection[str]) -> bool:
    return any(place in places for place in lineage(path))


def is_usual(worktree: Path, path: str) -> bool:
    """Whether it lies in a cache or an environment that no project commits."""
    top = path.partition("/")[0]
    marker = {"target": "CACHEDIR.TAG", "venv": "pyvenv.cfg", "env": "pyvenv.cfg"}.get(top)
    return bool(_USUAL.search(path) or (marker and (worktree / top / marker).exists()))


class Learned:
    """The paths that set-up and checks have been seen to leave in one repository."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def paths(self) -> set[str]:
        try:
            return set(fields(os.fsdecode(self._file.read_bytes())))
        except FileNotFoundError:
            return set()

    def add(self, git: Git, paths: Iterable[str]) -> None:
        new = {path.rstrip("/") for path in paths if not is_usual(git.folder, path)}
        # Build tools give their files new names each time, so a usual output folder is learned whole.
        for folder in {path.partition("/")[0] for path in new}.intersection(_OUTPUT_FOLDERS):
            if not git("ls-files", "--", folder):
                new = {folder, *(path for path in new if not under(path, [folder]))}
        known = self.paths()
        if fresh := sorted(new - known)[: max(0, _MOST_LEARNED - len(known))]:
            with self._file.open("ab", buffering=0) as file:
                file.write(os.fsencode("\0" + terminated(fresh)))


def loose(git: Git) -> list[str]:
    """All that git does not track, ignored or not, empty folders too. A folder stands for all that it holds."""
    return [path.rstrip("/") for path in fields(git("ls-files", "-z", "--others", "--directory"))]


def sweep(git: Git, kept: Collection[str], folders: Collection[str]) -> list[str]:
    """Removes all that is loose, but for `kept`, the bare `folders`, and build caches that track their own inputs."""
    holders = {holder for path in (*kept, *folders) for holder in lineage(path)}
    removed: list[str] = []
    waiting = loose(git)
    for path in waiting:
        place = git.folder / path
        if under(path, kept) or place.name in _WARM or (place.name == "target" and (place / "CACHEDIR.TAG").exists()):
            continue
        if path in holders and place.is_dir() and not place.is_symlink():
            waiting.extend(f"{path}/{name}" for name in os.listdir(place))
        else:
            remove(place)
            removed.append(path)
    return removed


def remove(path: Path) -> None:
    """Removes a file, a link or a folder, read-only parts included."""
    if path.is_symlink() or not path.is_dir():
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


def seal(worktree: Path, paths: Iterable[str]) -> str:
    """A digest that changes when any file in these places is written, added or removed. Caches don't count."""
    digest = hashlib.sha1()
    waiting = [os.path.join(worktree, path) for path in sorted(paths) if os.path.basename(path) not in _SCRATCH]
    for path in waiting:
        with suppress(OSError):
            facts = os.lstat(path)
            if not stat.S_ISDIR(facts.st_mode):
                digest.update(os.fsencode(f"{path}\0{facts.st_size}\0{facts.st_mtime_ns}\0"))
            elif "CACHEDIR.TAG" not in (names := sorted(os.listdir(path))) or "pyvenv.cfg" in names:
                waiting.extend(f"{path}/{name}" for name in names if name not in _SCRATCH)
    return digest.hexdigest()
