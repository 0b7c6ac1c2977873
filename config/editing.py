"""Edits the user's settings file, keeping its comments and its line endings."""

import os
import shutil
from pathlib import Path
from typing import Any

import tomlkit

from ..errors import CallboardError
from .loading import SETTINGS_FILE, parse_settings
from .sizes import MAX_SETTINGS_BYTES, read_text


def edit_settings(root: Path, path: tuple[str, ...], value: object) -> None:
    """A `value` of None removes the key."""
    file = (root / SETTINGS_FILE).resolve()
    text = read_text(file, MAX_SETTINGS_BYTES) if file.exists() else ""
    parse_settings(text)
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
    parse_settings(edited)
    draft = file.with_name(f".{file.name}.new")
    try:
        draft.write_text(edited, "utf-8", newline="\r\n" if text and b"\r\n" in file.read_bytes() else "\n")
        if text:
            shutil.copymode(file, draft)
        os.replace(draft, file)
    except OSError as error:
        raise CallboardError(f"Cannot write {file}: {error.strerror}.") from None
