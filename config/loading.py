"""Reads the settings file, and says what is wrong with it."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from ..errors import BadInput
from .settings import Settings
from .sizes import MAX_SETTINGS_BYTES, read_text

SETTINGS_FILE = "callboard.toml"
PROMPTS_FOLDER = ".callboard/prompts"


def parse_settings(text: str) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{SETTINGS_FILE}: {error}. Mend that line.") from None
    except ValidationError as error:
        first = error.errors()[0]
        path = [str(part) for part in first["loc"] if isinstance(part, str)]
        if first["type"] == "value_error":
            where = f" in [{'.'.join(path)}]" if path else ""
            cause = first["msg"].removeprefix("Value error, ").replace("{where}", where)
        else:
            where = f" in [{'.'.join(path[:-1])}]" if path[1:] else ""
            wanted = first["msg"].replace("Input ", "").replace("a valid tuple", 'a list, such as ["a", "b"]')
            cause = f'"{path[-1]}"{where} {wanted}, not {first["input"]!r}.'
        raise BadInput(f"{SETTINGS_FILE}: {cause}") from None


def load_settings(root: Path) -> Settings:
    path = root / SETTINGS_FILE
    return parse_settings(read_text(path, MAX_SETTINGS_BYTES)) if path.exists() else Settings()
