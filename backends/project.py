"""Reads the project's own set-up for an agent program, from a copy that no agent can change."""

import filecmp
import json
import os
import re
import tomllib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from ..errors import BadInput

MAX_NOTES_CHARACTERS = 60_000
_INSTALLED = (".git", "node_modules", ".venv", "venv")
_JSON_EXTRAS = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n|/\*.*?\*/)*[\]}])', re.S)

Json = dict[str, Any]


def read_text(project: Path | None, name: str) -> str:
    """Empty if there is no such file."""
    if project is None or not (project / name).is_file():
        return ""
    return (project / name).read_text(encoding="utf-8-sig", errors="replace")


def read_settings(project: Path | None, name: str) -> Json:
    """A TOML file, or JSON that may have comments. A broken one is an error, since it may hold rules that forbid."""
    text = read_text(project, name).strip()
    try:
        found = tomllib.loads(text) if name.endswith(".toml") else json.loads(_JSON_EXTRAS.sub(r"\1", text) or "{}")
    except ValueError as error:
        raise BadInput(f"The project's {name} cannot be read: {error}. Mend it, then try again.") from None
    return table(found)


def read_personal_settings(folder: Path, name: str) -> Json:
    """The user's own. It is left to the program to complain of a broken one."""
    with suppress(BadInput, OSError):
        return read_settings(folder, name)
    return {}


def table(value: object) -> Json:
    return dict(cast(Json, value)) if isinstance(value, dict) else {}


def tables(value: object) -> list[Json]:
    return [table(each) for each in cast(list[object], value)] if isinstance(value, list) else []


def strings(value: object) -> list[str]:
    return [str(each) for each in cast(list[object], value)] if isinstance(value, list) else []


def notes(project: Path | None, names: Sequence[str]) -> str:
    """Instruction files as an addition to the first prompt, for a program that cannot be pointed at the copy."""
    found: dict[str, str] = {}
    for name in names:
        if text := read_text(project, name)[:MAX_NOTES_CHARACTERS].strip():
            found.setdefault(text, name)
    return "".join(f"\n\nThe repository's notes for agents, from {name}:\n\n{text}" for text, name in found.items())


def is_same(path: Path, trusted: Path) -> bool:
    if path.is_dir():
        return not path.is_symlink() or trusted.is_dir()
    return path.is_file() and trusted.is_file() and filecmp.cmp(path, trusted, shallow=False)


def named_files(worktree: Path, names: Collection[str]) -> list[Path]:
    """The files of these names, in any folder that is not one of installed packages."""
    found: list[Path] = []
    for folder, folders, files in os.walk(worktree):
        folders[:] = [name for name in folders if name not in _INSTALLED]
        found += [Path(folder, name) for name in files if name in names]
    return found


def first_present(project: Path | None, names: Sequence[str]) -> list[str]:
    return [name for name in names if read_text(project, name).strip()][:1]
