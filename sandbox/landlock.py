"""The sandbox on Linux. Landlock is part of the kernel, and needs no privilege."""

import errno
import marshal
import platform
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

from . import restrict
from .protocol import Policy

if TYPE_CHECKING:
    from ..processes import Process, Spawn

_GAPS = {
    restrict.WITH_TRUNCATE: "emptying a file (Linux 6.2)",
    restrict.WITH_SCOPES: "signals to your other programs (Linux 6.12)",
    restrict.WITH_SOCKETS: "connections to local sockets, such as Docker's and ssh-agent's (Linux 7.1)",
}
_confining = threading.Lock()
"""It takes hundreds of short system calls. Threads that make them side by side spend most of the time on switching."""


class Landlock:
    name = "Landlock"
    nests = True

    def __init__(self) -> None:
        """Raises OSError, with the cause, if this kernel cannot do it."""
        try:
            self._version = restrict.version()
        except OSError as error:
            if error.errno == errno.EOPNOTSUPP:
                raise OSError("Landlock is switched off; add it to the kernel's `lsm=` boot option") from None
            raise OSError(f"Linux {platform.release()} has no Landlock, or a container's profile forbids it") from None
        # The first version forbids every move between folders, which most build tools need.
        if self._version < restrict.WITH_REFER:
            raise OSError(f"it needs Linux 5.19 or newer, and this is {platform.release()}")

    def start(self, policy: Policy, argv: Sequence[str], spawn: "Spawn") -> "Process":
        def confined() -> "Process":
            with _confining:
                restrict.restrict(*astuple(policy))
            return spawn(argv)

        # Landlock binds one thread for good, so each start has a thread of its own.
        with ThreadPoolExecutor(1, "confine") as thread:
            return thread.submit(confined).result()

    def prefix(self, policy: Policy, file: Path) -> list[str]:
        file.write_bytes(marshal.dumps(astuple(policy)))
        return [sys.executable, "-I", "-S", restrict.__file__, str(file)]

    def gaps(self) -> list[str]:
        return [gap for version, gap in _GAPS.items() if self._version < version]
