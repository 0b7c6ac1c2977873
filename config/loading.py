"""Reads the settings files, the repository's over the user's personal one, and says what is wrong with them."""

import os
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from ..errors import BadInput
from .checks import CheckSettings
from .notify import NotifySettings
from .sandbox import SandboxSettings
from .settings import AgentSettings, AreaSettings, BackendSettings, Limits, Settings
from .sizes import MAX_SETTINGS_BYTES, read_text
from .tables import Table, UnknownKey

SETTINGS_FILE = "callboard.toml"
PROMPTS_FOLDER = ".callboard/prompts"

_MISNAMED = (SETTINGS_FILE, f".{SETTINGS_FILE}", f"{SETTINGS_FILE}.txt")
"""In any letter case."""
_HOMES: dict[str, type[Table]] = {
    "limits": Limits,
    "areas.team": AreaSettings,
    "sandbox": SandboxSettings,
    "backends.NAME": BackendSettings,
    "agents.NAME": AgentSettings,
    "checks.NAME": CheckSettings,
    "notify": NotifySettings,
}
"""Where a key in the wrong place is likely to belong, the likeliest first."""
_ADDED_UP = {("allow",), ("sandbox", "write"), ("sandbox", "read"), ("sandbox", "env")}
"""Lists of what is permitted. Any other list of the repository's replaces the personal one."""
_ALTERNATIVES = {"": {"check", "checks"}, "backends": {"command", "acp", "kind"}}
"""Keys that exclude each other, by the top-level table that they are under."""


def personal_file(env: Mapping[str, str]) -> Path:
    """Where the platform keeps settings for the user of `env`, who need not be this process's."""
    home = Path(env.get("HOME") or Path.home())
    usual = home / ("Library/Application Support" if sys.platform == "darwin" else ".config")
    return Path(env.get("XDG_CONFIG_HOME") or usual, "callboard", SETTINGS_FILE)


def load_settings(root: Path, env: Mapping[str, str] = os.environ) -> Settings:
    if not os.path.exists(root / SETTINGS_FILE):
        for path in root.glob("*.*"):
            if path.name.lower() in _MISNAMED:
                raise BadInput(f"{path.name} would not be read. Rename it to {SETTINGS_FILE}.")
    return parse_settings(_text(root / SETTINGS_FILE), personal_file(env))


def parse_settings(text: str, personal: Path | None = None) -> Settings:
    """`text` is the repository's file."""
    own = _table(text, SETTINGS_FILE)
    under = _table(_text(personal), str(personal)) if personal else {}
    try:
        return Settings.model_validate(_merged(under, own, ()))
    except ValidationError as error:
        cause = _cause(error)
    raise BadInput(f"{personal if cause in _faults(under) and cause not in _faults(own) else SETTINGS_FILE}: {cause}")


def own_list(text: str, key: str) -> list[Any]:
    """What one file itself lists under a top-level key."""
    return _by_key(_table(text, SETTINGS_FILE)).get(key, [])


def _text(path: Path) -> str:
    return read_text(path, MAX_SETTINGS_BYTES) if os.path.exists(path) else ""


def _table(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{file}: {error}. {_how_to_mend(str(error))}") from None


def _how_to_mend(fault: str) -> str:
    """The line itself is not shown, since it may hold a token."""
    if fault.startswith("Invalid value"):
        return 'Text needs straight quotes, as in check = "make test", and true and false are in lower case.'
    if fault.startswith(("Cannot overwrite", "Cannot declare")):
        return "That key or table is set further up already."
    return "Mend that line."


def _by_key(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in table.items()}


def _merged(under: Any, over: Any, path: tuple[str, ...]) -> Any:
    if isinstance(under, list) and isinstance(over, list) and path in _ADDED_UP:
        return cast(list[Any], under) + [item for item in cast(list[Any], over) if item not in under]
    if not (under and isinstance(under, dict) and isinstance(over, dict)):
        return cast(Any, over)
    lower = _by_key(cast(dict[str, Any], under))
    upper = _by_key(cast(dict[str, Any], over))
    alternatives = _ALTERNATIVES.get(path[0] if path else "", set[str]())
    if alternatives & upper.keys() and len(path) != 1:
        lower = {key: value for key, value in lower.items() if key not in alternatives}
    return lower | {key: _merged(lower.get(key), value, (*path, key)) for key, value in upper.items()}


def _faults(table: dict[str, Any]) -> list[str]:
    try:
        Settings.model_validate(table)
    except ValidationError as error:
        return [_cause(error, number) for number in range(error.error_count())]
    return []


def _cause(error: ValidationError, number: int = 0) -> str:
    fault = error.errors()[number]
    path = [str(part) for part in fault["loc"] if isinstance(part, str)]
    if fault["type"] == "value_error":
        where = f" in [{'.'.join(path)}]" if path else ""
        unknown = fault.get("ctx", {}).get("error")
        if isinstance(unknown, UnknownKey) and unknown.key in Settings.known_keys():
            return f'unknown key "{unknown.key}"{where}. If you mean the top-level key, move it above the first table.'
        if isinstance(unknown, UnknownKey):
            for home, table in _HOMES.items():
                if unknown.key in table.known_keys():
                    return f'unknown key "{unknown.key}"{where}. It belongs under a table such as [{home}].'
        return fault["msg"].removeprefix("Value error, ").replace("{where}", where)
    where = f" in [{'.'.join(path[:-1])}]" if path[1:] else ""
    wanted = fault["msg"].replace("Input ", "").replace("a valid tuple", 'a list, such as ["a", "b"]')
    return f'"{path[-1]}"{where} {wanted}, not {fault["input"]!r}.'
