"""The files in which `command` agents report what they have used. They outlast a kill, so that it still counts."""

import contextlib
import json
import os
from pathlib import Path
from urllib.parse import quote, unquote

from ..bus.work import Usage

MAX_USAGE_BYTES = 65_536
FOLDER = "usage"
"""In the scratch folder: the one part of it that the sandbox lets a command write to."""


def path_for(scratch: Path, lease: str) -> Path:
    return scratch / FOLDER / f"{quote(lease, safe='')}.json"


def find(scratches: Path) -> dict[str, Path]:
    """By lease, the files in every agent's scratch folder."""
    return {unquote(path.stem): path for path in scratches.glob(f"*/{FOLDER}/*.json")}


def read(path: Path) -> Usage:
    """A value that is no amount is left out, so a price is then unknown and not zero."""
    try:
        # The command may have left a named pipe or a link there.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            report: dict[str, object] = {**json.loads(file.read(MAX_USAGE_BYTES))}
    except (OSError, ValueError, TypeError, RecursionError):
        return Usage()
    amounts = {
        key: value
        for key, value in report.items()
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15
    }
    return Usage(
        input_tokens=int(amounts.get("input_tokens", 0)),
        output_tokens=int(amounts.get("output_tokens", 0)),
        cache_read_tokens=int(amounts.get("cache_read_tokens", 0)),
        cost_usd=amounts.get("cost_usd"),
    )


def remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
