"""The sandbox on Linux. Landlock is part of the kernel, and needs no privilege."""

import errno
import marshal
import os
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..places import bare_command
from . import connects, restrict
from .protocol import Policy

if TYPE_CHECKING:
    from ..processes import Process, Spawn

_ANY_SOCKET = "local sockets, such as Docker's and ssh-agent's"
_PAST_THE_GUARD = "a local socket that is moved out of /tmp, and datagrams to any local socket"

Result = TypeVar("Result")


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
            raise OSError(f"Linux {os.uname().release} has no Landlock, or a container's profile forbids it") from None
        # The first version forbids every move between folders, which most build tools need.
        if self._version < restrict.WITH_REFER:
            raise OSError(f"it needs Linux 5.19 or newer, and this is {os.uname().release}")
        self._guards_sockets = self._version < restrict.WITH_SOCKETS and _can_guard_sockets()

    def start(self, policy: Policy, argv: Sequence[str], spawn: "Spawn") -> "Process":
        guard: list[str] = []
        if self._guards_sockets and policy.sockets is not None:
            rules = connects.arguments((*policy.write, *policy.sockets), policy.shared, only_nested=False)
            guard = [*bare_command(connects), *rules]
        elif self._guards_sockets and policy.nested_sockets is not None:
            rules = connects.arguments(policy.nested_sockets, policy.shared, only_nested=True)
            guard = [*bare_command(connects), *rules]

        def confined() -> "Process":
            restrict.restrict(*self._arguments(policy))
            return spawn([*guard, *argv])

        return _on_a_new_thread(confined)

    def prefix(self, policy: Policy, file: Path) -> list[str]:
        file.write_bytes(marshal.dumps(self._arguments(policy)))
        return [*bare_command(restrict), str(file)]

    def gaps(self) -> list[str]:
        sockets = _PAST_THE_GUARD if self._guards_sockets else _ANY_SOCKET
        stopped_from = {
            restrict.WITH_TRUNCATE: "emptying a file (Linux 6.2)",
            restrict.WITH_SCOPES: "signals to your other programs (Linux 6.12)",
            restrict.WITH_SOCKETS: f"connections to {sockets} (Linux 7.1)",
        }
        return [gap for version, gap in stopped_from.items() if self._version < version]

    def _arguments(self, policy: Policy) -> tuple[Any, ...]:
        places = (policy.write, policy.shared, policy.hidden, policy.read, policy.sockets)
        return self._version, *places, policy.signals, policy.locks


def _can_guard_sockets() -> bool:
    def try_out() -> None:
        # Root may inspect processes where the guard, which runs inside the sandbox, may not.
        restrict.drop_privileges()
        with subprocess.Popen(["/bin/sh", "-c", "read line"], stdin=subprocess.PIPE, env={}) as child:
            connects.try_out(child.pid)

    try:
        _on_a_new_thread(try_out)
    except OSError:
        return False
    return True


def _on_a_new_thread(job: Callable[[], Result]) -> Result:
    """Landlock and seccomp bind one thread for good."""
    with ThreadPoolExecutor(1, "confine") as thread:
        return thread.submit(job).result()
