"""Reads a line from the terminal while the live view keeps drawing."""

import codecs
import contextlib
import os
import re
import sys
import termios
import tty
from collections.abc import Generator
from typing import Self

from ..text import printable

_ARROWS = re.compile(r"\x1bO.")


class Keyboard:
    """With `echoes`, the terminal shows and edits the line itself; otherwise the view shows `typed`."""

    def __init__(self, echoes: bool) -> None:
        self.typed = ""
        self._echoes = echoes
        self._lent = False
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._modes = termios.tcgetattr(self.fileno())

    def fileno(self) -> int:
        return sys.stdin.fileno()

    def __enter__(self) -> Self:
        self.take_over()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(self.fileno(), termios.TCSANOW, self._modes)

    def take_over(self) -> None:
        if not self._echoes and not self._lent:
            tty.setcbreak(self.fileno(), termios.TCSANOW)

    @contextlib.contextmanager
    def lent(self) -> Generator[None]:
        """Gives the terminal back as it was found, for another program."""
        termios.tcsetattr(self.fileno(), termios.TCSANOW, self._modes)
        self._lent = True
        try:
            yield
        finally:
            self._lent = False
            self.take_over()

    def clear(self) -> None:
        """What was typed before a question was shown is no answer to it."""
        self.typed = ""
        with contextlib.suppress(termios.error):
            termios.tcflush(self.fileno(), termios.TCIFLUSH)

    def read(self) -> str | None:
        """Takes the keys that wait. Returns the line once it is entered, and raises EOFError at Ctrl-D."""
        try:
            data = os.read(self.fileno(), 65536)
        except OSError:
            data = b""
        if not data or (data == b"\x04" and not self.typed):
            raise EOFError
        keys = _ARROWS.sub("", self._decoder.decode(data)).replace("\r\n", "\n").replace("\r", "\n")
        for piece in re.split("([\x7f\x08\x15\x17])", keys):
            if piece in ("\x7f", "\x08"):
                self.typed = self.typed[:-1]
            elif piece == "\x15":
                self.typed = ""
            elif piece == "\x17":
                self.typed = re.sub(r"\S*\s*\Z", "", self.typed, count=1)
            else:
                self.typed += printable(piece)
        # A line break in the middle of what arrives at once was pasted, and is part of the text.
        if not keys.endswith("\n"):
            return None
        line = self.typed.strip()
        self.typed = ""
        return line
