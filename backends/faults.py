"""Turns the ways in which a program fails into answers that name a fault."""

import signal

from ..config import MAX_REPLY_BYTES
from ..text import clip, printable
from .catalogue import not_installed, program_of
from .protocol import Answer, Launch

CANCELLED = Answer("The turn was cancelled.", fault="cancelled")
TOO_LARGE = Answer(f"The reply is too large: the limit is {MAX_REPLY_BYTES:,} bytes.", fault="too_large")


def not_started(launch: Launch, error: OSError | ValueError) -> Answer:
    if isinstance(error, FileNotFoundError | PermissionError) and error.filename == program_of(
        launch.name, launch.settings
    ):
        return Answer(not_installed(launch.name, launch.settings), fault="missing")
    return Answer(f"Cannot start {launch.name}: {error}.", fault="error")


def exited(launch: Launch, code: int, last_words: str) -> Answer:
    how = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
    words = clip(printable(last_words).strip(), 2000)
    return Answer(f"{launch.name} {how}" + (f": {words}" if words else "."), fault="error")
