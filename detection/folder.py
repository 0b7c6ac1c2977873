"""Reads a project's folders and manifests. A file that is missing or malformed reads as empty."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import translate
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any, cast

from .recipe import ROOT

MAX_MANIFEST_BYTES = 8_000_000
MAX_FOLDERS = 2_000
"""A search gives up after this many, so that a huge repository costs little."""

_NOT_SOURCE = re.compile(
    r"\..*|node_modules|bower_components|__pycache__|site-packages|target|dist|build|out|obj|tmp|"
    r"_?vendor(ed)?|(third|3rd)[-_]?party|external|extern|deps|.*\.egg-info",
    re.I,
)


class Folder:
    def __init__(self, path: Path, parent: "Folder | None" = None) -> None:
        self.path = path
        self.parent = parent
        self.name: str = ROOT if parent is None else os.path.normpath(f"{parent.name}/{path.name}")
        """Its path from the repository's root."""
        self._texts: dict[str, str] = {}
        self._tables: dict[str, dict[str, Any]] = {}

    @cached_property
    def _entries(self) -> dict[str, bool]:
        """Whether each is a folder. A link is never followed into one."""
        try:
            with os.scandir(self.path) as entries:
                return {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        except OSError:
            return {}

    @cached_property
    def children(self) -> list["Folder"]:
        """Those that may hold the project's own source: no submodule, environment, build or vendored code."""
        names = [name for name, is_folder in self._entries.items() if is_folder and not _NOT_SOURCE.fullmatch(name)]
        folders = [Folder(self.path / name, self) for name in sorted(names)]
        return [folder for folder in folders if not folder.has(".git", "pyvenv.cfg", "conda-meta")]

    def at(self, name: str) -> "Folder":
        folder = self
        for part in PurePosixPath(name).parts:
            folder = Folder(folder.path / part, folder)
        return folder

    def ancestors(self) -> Iterator["Folder"]:
        """The nearest first."""
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    def below(self, ancestor: "Folder") -> str:
        return self.path.relative_to(ancestor.path).as_posix()

    def has(self, *names: str) -> bool:
        return any((self.path / name).exists() if "/" in name else name in self._entries for name in names)

    def files(self, *patterns: str) -> list[str]:
        return sorted(name for name in filter(_any_of(patterns).match, self._entries) if not self._entries[name])

    def walk(self, enters: Callable[["Folder"], bool] = lambda _: True) -> Iterator["Folder"]:
        """This folder and those below it, the shallow ones first."""
        queue: list[Folder] = [self]
        for folder in queue:
            yield folder
            if len(queue) < MAX_FOLDERS:
                queue += filter(enters, folder.children)

    def text(self, name: str) -> str:
        if name not in self._texts:
            self._texts[name] = _read(self.path / name)
        return self._texts[name]

    def table(self, name: str, *keys: str) -> dict[str, Any]:
        """A table of a TOML or JSON file."""
        if name not in self._tables:
            loads = json.loads if name.endswith(".json") else tomllib.loads
            try:
                self._tables[name] = table(loads(self.text(name)))
            except (ValueError, RecursionError):
                self._tables[name] = {}
        return table(self._tables[name], *keys)


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def _read(path: Path) -> str:
    try:
        if not path.is_file():  # reading a pipe would never end
            return ""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_MANIFEST_BYTES)
    except OSError:
        return ""


def table(data: Any, *keys: str) -> dict[str, Any]:
    found = cast(dict[str, Any], data) if isinstance(data, dict) else {}
    return table(found.get(keys[0]), *keys[1:]) if keys else found


def items(data: Any) -> list[Any]:
    return cast(list[Any], data) if isinstance(data, list) else []


def strings(data: Any) -> list[str]:
    return [item for item in items(data) if isinstance(item, str)]


def is_member(path: str, patterns: list[str]) -> bool:
    """Whether a workspace's list of members takes this path in. A pattern that starts with ! leaves it out."""
    left_out = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return any(_globs(path, each) for each in patterns) and not any(_globs(path, each) for each in left_out)


def _globs(path: str, pattern: str) -> bool:
    wild = {"**": "(?:[^/]+/)*"}
    parts = (wild.get(part) or re.escape(part).replace(r"\*", "[^/]*") + "/" for part in PurePosixPath(pattern).parts)
    return re.fullmatch("".join(parts), f"{path}/") is not None
