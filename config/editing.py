"""Edits the user's settings file, keeping its comments and its line endings."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from ..errors import CallboardError
from .loading import SETTINGS_FILE, own_list, parse_settings, personal_file
from .sizes import MAX_SETTINGS_BYTES, read_text


def allow_command(root: Path, command: str) -> None:
    """The personal file's commands are not copied into a file that the whole team shares."""
    file = root / SETTINGS_FILE
    text = read_text(file, MAX_SETTINGS_BYTES) if file.exists() else ""
    edit_settings(root, ("allow",), [*own_list(text, "allow"), command])


def edit_settings(root: Path, path: tuple[str, ...], value: object, env: Mapping[str, str] = os.environ) -> None:
    """Edits the repository's file, never the personal one. A `value` of None removes the key."""
    file = (root / SETTINGS_FILE).resolve()
    text = read_text(file, MAX_SETTINGS_BYTES) if file.exists() else ""
    parse_settings(text, personal_file(env))
    table: Any = (document := tomlkit.parse(text))
    for depth, name in enumerate(path, 1):
        key = next((key for key in table if key.strip().lower() == name), name)
        if value is None and key not in table:
            return
        if depth == len(path) and value is None:
            del table[key]
        elif depth == len(path):
            table[key] = value
        else:
            table = table.setdefault(key, tomlkit.table(is_super_table=depth < len(path) - 1))
    edited = document.as_string()
    parse_settings(edited, personal_file(env))
    draft = file.with_name(f".{file.name}.new")
    try:
        draft.write_text(edited, "utf-8", newline="\r\n" if text and b"\r\n" in file.read_bytes() else "\n")
        if text:
            shutil.copymode(file, draft)
        os.replace(draft, file)
    except OSError as error:
        raise CallboardError(f"Cannot write {file}: {error.strerror}.") from None
