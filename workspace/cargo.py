"""Tells the project's own builds in Cargo's `target` from those of its dependencies, which are worth keeping."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ..detection.folder import Folder
from .disk import remove, under
from .leftovers import is_warm
from .walking import walk


class CargoBuilds:
    """Cargo misses what a macro or a build script reads unannounced, and leaves what it built from a deleted file."""

    def __init__(self, root: Path, tracked: Collection[str]) -> None:
        self._root = root
        self._tracked = tracked
        self._crates = [os.path.dirname(path) for path in tracked if path.rpartition("/")[2] == "Cargo.toml"]

    def products(self) -> list[str]:
        """The programs and shared libraries that lie where Cargo puts them for use."""
        places = [place for profile in self._profiles() for place in (profile, f"{profile}/examples")]
        files = (path for path in self._inside(places) if (self._root / path).is_file())
        return [path for path in files if self._is_product(self._root / path)]

    def forget(self, kept: Collection[str]) -> None:
        """Has Cargo build the project's crates again. The compiler's own cache stays, so that is incremental."""
        if not (profiles := self._profiles()):
            return
        names = set(self._names())
        units = self._inside(f"{profile}/{kind}" for profile in profiles for kind in (".fingerprint", "build"))
        own = [path for path in units if os.path.basename(path).rpartition("-")[0] in names]
        of_tests = self._inside(f"{target}/tmp" for target in self._targets())
        for path in (*own, *of_tests, *self.products()):
            if not under(path, kept):
                remove(self._root / path)

    def _targets(self) -> list[str]:
        places = (os.path.join(crate, "target") for crate in self._crates)
        return [path for path in places if is_warm(self._root / path)]

    def _profiles(self) -> list[str]:
        """Such as target/debug, which for another platform lies one folder deeper."""
        first = self._inside(self._targets())
        marks = (f"{path}/.fingerprint" for path in (*first, *self._inside(first)))
        return [os.path.dirname(path) for path, _ in walk(self._root, marks, lambda _: False)]

    def _inside(self, folders: Iterable[str]) -> list[str]:
        folders = set(folders)
        return [path for path, _ in walk(self._root, folders, folders.__contains__) if path not in folders]

    def _names(self) -> Iterator[str]:
        top = Folder(self._root)
        for crate in self._crates:
            if os.path.join(crate, ".cargo-checksum.json") not in self._tracked:  # else it is a vendored dependency
                yield str(top.at(crate).table("Cargo.toml", "package").get("name"))

    @staticmethod
    def _is_product(file: Path) -> bool:
        return "." not in file.name or (file.parent / "deps" / file.name).exists()
