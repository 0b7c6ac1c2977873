"""The installed command in a real pseudo-terminal, as a person would meet it."""

import contextlib
import fcntl
import os
import re
import select
import subprocess
import termios
import time
from types import SimpleNamespace

from callboard.text import printable

from .project import CALLBOARD


class Terminal:
    def __init__(self, project, *words, size=(40, 110), cwd=None, **env):
        self._master, self._slave = os.openpty()
        termios.tcsetwinsize(self._slave, size)
        self._modes = termios.tcgetattr(self._master)
        self.raw, self._place = b"", 0
        self.process = subprocess.Popen(
            [CALLBOARD, *map(str, words)],
            cwd=cwd or project.repo,
            env=project.env | {"TERM": "xterm-256color"} | env,
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(self._slave)
        project.commands.append(SimpleNamespace(process=self.process))

    @property
    def text(self):
        """All that was ever drawn, without control codes."""
        return printable(self.raw.decode(errors="ignore"))

    def _read(self, deadline):
        assert select.select([self._master], [], [], max(deadline - time.monotonic(), 0))[0], self.text[-3000:]
        assert time.monotonic() < deadline, self.text[-3000:]
        data = b""
        with contextlib.suppress(OSError):
            data = os.read(self._master, 1 << 16)
        self.raw += data
        return data

    def shows(self, pattern):
        """Waits until the pattern is drawn after the last one that was waited for."""
        deadline = time.monotonic() + 120
        while not (found := re.compile(pattern).search(self.text, self._place)):
            assert self._read(deadline), f"it ended without {pattern!r}:\n{self.text[-3000:]}"
        self._place = found.end()
        return self

    def type(self, keys):
        os.write(self._master, keys.encode())
        return self

    def exits(self, code):
        deadline = time.monotonic() + 120
        while self._read(deadline):
            pass
        assert self.process.wait() == code and "Traceback" not in self.text, self.text[-3000:]
        assert termios.tcgetattr(self._master) == self._modes, "the terminal's modes were not put back"
        assert self.raw.rfind(b"\x1b[?25l") <= self.raw.rfind(b"\x1b[?25h"), "the cursor is still hidden"
        os.close(self._master)
        return self.text

    def hang_up(self):
        os.close(self._master)
        self.process.wait(60)
