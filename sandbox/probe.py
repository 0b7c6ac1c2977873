"""Finds out whether a sandbox holds on this machine, by trying to get out of one."""

import functools
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ..text import headline
from .protocol import OWN_CODE, Policy, Sandbox

_ATTEMPT = 'echo >inside/new; echo >new; read line <hidden && echo "$line"'
_probing = threading.Lock()


@dataclass(frozen=True)
class NoSandbox:
    CONSEQUENCE: ClassVar[str] = "Agents ask before they run a command. Set-up and checks run with all your rights."

    why: str

    def __str__(self) -> str:
        return f"There is no sandbox on this machine: {self.why}. {self.CONSEQUENCE}"


def probe() -> Sandbox | NoSandbox:
    with _probing:
        return _probe_once()


@functools.cache
def _probe_once() -> Sandbox | NoSandbox:
    try:
        sandbox = _for_this_system()
        try_out(sandbox)
    except OSError as error:
        return NoSandbox(str(error))
    return sandbox


def _for_this_system() -> Sandbox:
    if sys.platform == "linux":
        from .landlock import Landlock

        return Landlock()
    if sys.platform == "darwin":
        from .seatbelt import Seatbelt

        return Seatbelt()
    raise OSError(f"Callboard has none for {sys.platform}")


def try_out(sandbox: Sandbox) -> None:
    """Raises OSError unless a shell inside can write where it may, and can neither write nor read where it may not."""
    with tempfile.TemporaryDirectory(prefix="callboard-probe-") as name:
        folder = Path(name).resolve()
        (folder / "inside").mkdir()
        (folder / "hidden").write_text("leaked\n")

        def spawn(argv: Sequence[str]) -> subprocess.Popen[bytes]:
            pipe = subprocess.PIPE
            return subprocess.Popen(argv, cwd=folder, env={}, stdout=pipe, stderr=pipe)

        # To hide less than all of /tmp, Landlock needs a rule for each of the many files there.
        hidden = folder.parent if folder.parent.name == "tmp" else folder
        policy = Policy(write=(str(folder / "inside"),), hidden=(str(hidden),), read=OWN_CODE, sockets=())
        output, errors = sandbox.start(policy, ["/bin/sh", "-c", _ATTEMPT], spawn).communicate()
        if not (folder / "inside/new").exists():
            raise OSError(f"a shell does not work under {sandbox.name} ({headline(errors.decode(errors='replace'))})")
        if output or (folder / "new").exists():
            raise OSError(f"{sandbox.name} did not stop a trial command")
