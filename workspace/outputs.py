"""Knows each file that a set-up left in a worktree, and so which of them have been touched since."""

import stat
from dataclasses import dataclass, field
from functools import cached_property

from . import records
from .disk import walk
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

    def _look(self) -> dict[str, str]:
        root = self._folder.path
        outputs = set(self._folder.contents.outputs)

        def counts(path: str) -> bool:
            name = path.rpartition("/")[2]
            return path in outputs or not (name in _CACHES or (name == "target" and is_warm(root / path)))

        return {
            path: "folder" if stat.S_ISDIR(facts.st_mode) else f"{facts.st_size} {facts.st_ctime_ns}"
            for path, facts in walk(root, outputs, counts)
            if counts(path)
        }
