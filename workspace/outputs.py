"""Knows each file that a set-up left in a worktree, and so which of them have been touched since."""

import stat
from dataclasses import dataclass, field
from functools import cached_property

from . import records
from .disk import remove, walk
from .folder import WorktreeFolder
from .leftovers import is_warm

_CACHES = {"__pycache__", ".cache", ".tmp", ".vite", ".vite-temp", ".vitest"}
"""Where programs write as they run. What is there is keyed by its sources."""


@dataclass
class _Stamps:
    by_path: dict[str, str] = field(default_factory=dict[str, str])


class Outputs:
    def __init__(self, folder: WorktreeFolder) -> None:
        self._folder = folder
        self._caches: set[str] = set()
        """Those that the last look met."""

    @cached_property
    def _noted(self) -> dict[str, str]:
        file = self._folder.beside("outputs")
        if not file.exists():
            # Release 0.1 noted no single files.
            return self._look()
        return records.load(file, _Stamps).by_path

    def __contains__(self, path: str) -> bool:
        return path in self._noted

    def note(self) -> None:
        self._noted = self._look()
        records.store(self._folder.beside("outputs"), _Stamps(self._noted))

    def touched(self) -> list[str]:
        """What has been written, added or removed."""
        if not self._folder.contents.outputs:
            return []
        now = self._look()
        return [path for path in now.keys() | self._noted.keys() if now.get(path) != self._noted.get(path)]

    def drop_later_caches(self) -> None:
        """Removes what programs have cached among the outputs since those were noted."""
        root = self._folder.path
        noted_at = self._folder.beside("outputs").stat().st_mtime_ns
        for path, facts in walk(root, self._caches):
            if facts.st_ctime_ns > noted_at and not stat.S_ISDIR(facts.st_mode):
                remove(root / path)

    def _look(self) -> dict[str, str]:
        root = self._folder.path
        outputs = set(self._folder.contents.outputs)
        self._caches = set()
        stamps: dict[str, str] = {}
        for path, facts in walk(root, outputs, lambda path: path not in self._caches):
            name = path.rpartition("/")[2]
            if (name in _CACHES or (name == "target" and is_warm(root / path))) and path not in outputs:
                self._caches.add(path)
            else:
                stamps[path] = "folder" if stat.S_ISDIR(facts.st_mode) else f"{facts.st_size} {facts.st_ctime_ns}"
        return stamps
