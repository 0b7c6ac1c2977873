"""Edits the user's settings file, keeping its comments and its line endings."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from ..errors import CallboardError
from .loading import SETTINGS_FILE, own_list, parse_settings, personal_file
from .sizes import MAX_SETTINGS_BYTES, read_text
from .statements import with_value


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
    if (edited := with_value(text, path, value)) == text:
        return
    parse_settings(edited, personal_file(env))
    draft = file.with_name(f".{file.name}.new")
    try:
        draft.write_text(edited, "utf-8", newline="\r\n" if text and b"\r\n" in file.read_bytes() else "\n")
        if text:
            shutil.copymode(file, draft)
        os.replace(draft, file)
    except OSError as error:
        raise CallboardError(f"Cannot write {file}: {error.strerror}.") from None
