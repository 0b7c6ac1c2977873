"""Listens to a running set-up or check, and tells the user early if it may hang."""

import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager

from ..text import printable, redact
from .findings import secrets_of
from .tooling import Tooling

SUSPECT_SILENCE = 60
SUSPECT_SECONDS = 600
"""A command may also hang while it prints, as one does that waits for a service."""
_LOOK_SECONDS = 0.05
_MOST_KEPT = 64_000
"""Far more than is shown, so that a secret in what is shown is whole, and can be hidden."""
_MOST_SHOWN = 1000


class Listener:
    def __init__(self, tooling: Tooling, subject: str, advice: str) -> None:
        """`subject` begins the warning, and `advice` says what to do besides stopping the run."""
        self._tooling = tooling
        self._subject = subject
        self._advice = advice
        self._warn = tooling.warn
        self._printed = ""
        self._silence = 0.0

    def hear(self, text: str) -> None:
        self._silence = 0.0
        self._printed = (self._printed + text)[-_MOST_KEPT:]

    @contextmanager
    def listening(self, look: Callable[[float], None] = lambda _: None) -> Generator[None]:
        """`look` is told again and again for how many seconds the command has been silent."""
        over = threading.Event()

        def watch() -> None:
            seconds = 0.0
            # Counting short waits makes an hour asleep count as one.
            while not over.wait(_LOOK_SECONDS):
                seconds += _LOOK_SECONDS
                self._silence += _LOOK_SECONDS
                if self._silence > SUSPECT_SILENCE:
                    self._suspect(f"has printed nothing for {SUSPECT_SILENCE} seconds")
                elif seconds > SUSPECT_SECONDS:
                    self._suspect(f"has run for {SUSPECT_SECONDS} seconds")
                look(self._silence)

        threading.Thread(target=watch, name="silence", daemon=True).start()
        try:
            yield
        finally:
            over.set()

    def _suspect(self, sign: str) -> None:
        if self._warn and self._warn(self._subject, self._warning(sign)):
            self._warn = None

    def _warning(self, sign: str) -> str:
        printed = redact(printable(self._printed), secrets_of(self._tooling)).strip()
        last = "\n".join(printed.splitlines()[-5:])[-_MOST_SHOWN:]
        return (
            f"{self._subject} {sign}. It is ended after {self._tooling.timeout:g} seconds (turn_timeout), and no work "
            f"lands before it ends. If it hangs, stop the run, and {self._advice}."
        ) + (f" It last printed:\n{last}" if last else "")
