"""Lets the page browse this machine's folders for a project."""

import os
from collections.abc import Mapping
from pathlib import Path

from ..errors import BadInput
from ..places import NoRepository, find_root
from ..workspace.git import Git

MOST_FOLDERS = 500
CLUTTER = {".DS_Store", ".localized", "Thumbs.db", "desktop.ini", ".directory"}
"""File managers leave these in a folder that its owner has put nothing in."""


def _is_empty(folder: Path) -> bool:
    return all(entry.name in CLUTTER for entry in folder.iterdir())


class Folders:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env

    def folders(self, path: str) -> object:
        """The folders in `path`, and the repository that holds it, if one does."""
        try:
            here = Path(path.strip()).expanduser().resolve()
            entries = sorted(here.iterdir(), key=lambda entry: entry.name.lower())
        except (OSError, ValueError, RuntimeError):
            raise BadInput(f"{path} is not a folder that you can read. Choose another.") from None
        inside = [entry for entry in entries if not entry.name.startswith(".") and os.path.isdir(entry)]
        listed = [
            {"name": entry.name, "path": str(entry), "repository": os.path.exists(entry / ".git")}
            for entry in inside[:MOST_FOLDERS]
        ]
        return {
            "path": str(here),
            "parent": str(here.parent),
            "root": self._root(here),
            "empty": _is_empty(here),
            "folders": listed,
            "more": len(inside) - len(listed),
        }

    def init(self, path: Path) -> None:
        if not path.is_dir() or not _is_empty(path):
            raise BadInput(f"{path} is not an empty folder. Run `git init` there yourself, and commit its files.")
        Git(path, self._env, "quiet")("init", "--quiet")

    def _root(self, folder: Path) -> str:
        try:
            return str(find_root(folder, self._env))
        except NoRepository:
            return ""
