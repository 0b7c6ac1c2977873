"""Knows each file that a set-up left in a worktree, and so which of them have been touched since."""

import stat
from dataclasses import dataclass, field
from functools import cached_property

from . import records
from .disk import remove, survey
from .folder import WorktreeFolder
from .leftovers import is_warm
from .walking import walk

_CACHES = {"__pycache__", ".cache", ".tmp", ".vite", ".vite-temp", ".vitest"}
"""Where programs write as they run, which does not count as an edit of the outputs."""
_CACHE_ENDINGS = tuple(f"/{name}" for name in (*_CACHES, "target"))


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
        return bool(self._folder.contents.outputs) and path in self._noted

    def note(self) -> None:
        self._noted = self._look()
        records.store(self._folder.beside("outputs"), _Stamps(self._noted))

    def touched(self) -> list[str]:
        """What has been written, added or removed."""
        if not self._folder.contents.outputs:
            return []
        return list({path for path, _ in self._look().items() ^ self._noted.items()})

    def drop_later_caches(self, *, bytecode: bool) -> None:
        """Removes what programs have cached among the outputs since those were noted."""
        root = self._folder.path
        if not (caches := [path for path in self._caches if bytecode or not path.endswith("/__pycache__")]):
            return
        noted_at = self._folder.beside("outputs").stat().st_mtime_ns
        for path, facts in walk(root, caches):
            if facts.st_ctime_ns > noted_at and not stat.S_ISDIR(facts.st_mode):
                remove(root / path)

    def drop_build_notes(self) -> None:
        """TypeScript does not write a file again that these say it has written, even if the file is gone."""
        self._look()
        for path, _ in walk(self._folder.path, self._caches):
            if path.endswith(".tsbuildinfo"):
                remove(self._folder.path / path)

    def in_node_modules(self) -> dict[str, str]:
        """The stamps of what lies there now, caches aside."""
        return {path: stamp for path, stamp in self._look().items() if "node_modules/" in path}

    def _look(self) -> dict[str, str]:
        root = self._folder.path
        outputs = set(self._folder.contents.outputs)
        stamps = survey(root, outputs, _CACHES) if outputs else {}
        named = (path for path in stamps if path.endswith(_CACHE_ENDINGS) and path not in outputs)
        self._caches = {path for path in named if not path.endswith("/target") or is_warm(root / path)}
        below = tuple(f"{path}/" for path in self._caches if path.endswith("/target"))
        return {path: stamp for path, stamp in stamps.items() if not (path in self._caches or path.startswith(below))}
