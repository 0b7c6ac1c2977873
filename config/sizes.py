"""The largest inputs that are taken, and reading within them."""

from pathlib import Path

from ..errors import BadInput

INVITE_DAYS = 90
MAX_REQUEST_BYTES = 1_000_000
MAX_REPLY_BYTES = 2_000_000
MAX_PLAN_BYTES = 2_000_000
MAX_ATTACHMENTS = 20
MAX_ATTACHED_BYTES = 20_000_000
"""All the files of one order together."""
MAX_SETTINGS_BYTES = 1_000_000
MAX_MESSAGE_BYTES = 32_000_000
MAX_HISTORY_BYTES = 8_000_000_000
"""One bundle from a hub to a node."""
MAX_WORK_BYTES = 500_000_000
"""One turn's bundle from a node to its hub."""
MAX_TURN_LOG_BYTES = 64_000_000
"""What a node on another machine sends of one turn's log."""


def read_text(path: Path, limit: int) -> str:
    """A file as people save it, with or without a byte-order mark and CRLF."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except UnicodeDecodeError:
        raise BadInput(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    return within(text, limit, path.name)


def within(text: str, limit: int, what: str) -> str:
    if len(text.encode(errors="replace")) > limit:
        raise BadInput(f"{what} is too large: the limit is {limit:,} bytes. Shorten it, or split it.")
    return text
