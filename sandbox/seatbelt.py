"""The sandbox on macOS: a Seatbelt profile, applied by the system's `sandbox-exec`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .protocol import Policy

if TYPE_CHECKING:
    from ..processes import Process, Spawn

PROGRAM = "/usr/bin/sandbox-exec"
# Through these a command could have a program started outside, or be handed a password.
_SERVICES = ("com.apple.coreservices.launchservicesd", "com.apple.coreservices.appleevents", "com.apple.SecurityServer")


class Seatbelt:
    name = "Seatbelt"
    nests = False

    def __init__(self) -> None:
        if not os.access(PROGRAM, os.X_OK):
            raise OSError(f"{PROGRAM} is missing")

    def start(self, policy: Policy, argv: Sequence[str], spawn: "Spawn") -> "Process":
        return spawn([PROGRAM, "-p", profile(policy), *argv])

    def prefix(self, policy: Policy, file: Path) -> list[str]:
        file.write_bytes(os.fsencode(profile(policy)))
        return [PROGRAM, "-f", str(file)]

    def gaps(self) -> list[str]:
        return []


def profile(policy: Policy) -> str:
    """Of the rules that match, the last counts."""
    writable = (*policy.write, *policy.shared)
    rules = [
        "(version 1)",
        "(allow default)",
        "(deny file-write*)",
        *_for_each("(allow file-write* {})", writable),
        '(allow file-write* (regex #"^/dev/(ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))',
        *_for_each("(deny file-read-data {})", policy.hidden),
        "(allow file-read-data (vnode-type DIRECTORY))",
        *_for_each("(allow file-read-data {})", (*policy.read, *policy.write)),
    ]
    if policy.sockets is not None:
        rules.append("(deny network-outbound (remote unix-socket))")
        rules += _for_each("(allow network-outbound (remote unix-socket {}))", (*policy.write, *policy.sockets))
        rules += [f'(deny mach-lookup (global-name "{service}"))' for service in _SERVICES]
    if not policy.signals:
        rules += ["(deny signal)", "(allow signal (target same-sandbox))"]
    return "\n".join(rules)


def _for_each(rule: str, paths: Sequence[str]) -> list[str]:
    escaped = (path.replace("\\", "\\\\").replace('"', '\\"') for path in paths)
    return [rule.format(f'(subpath "{path}")') for path in escaped]
