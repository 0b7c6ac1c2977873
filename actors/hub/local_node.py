"""Starts the node that runs beside a hub. Its lifeline is a pipe, which closes when the hub dies."""

import os
import sys
from typing import IO, NamedTuple

from ...launch import module_command, uncollected
from ...places import Places


class LocalNode(NamedTuple):
    pid: int
    lifeline: IO[bytes]

    def wait(self) -> int:
        """Its exit status."""
        status = os.waitpid(self.pid, 0)[1]
        self.lifeline.close()
        return os.waitstatus_to_exitcode(status)


def spawn(places: Places) -> LocalNode:
    theirs, ours = os.pipe()
    command = module_command("actors.node.local", places.home, places.root)
    pid = os.posix_spawn(sys.executable, command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, theirs, 0)])
    os.close(theirs)
    return LocalNode(pid, os.fdopen(ours, "wb"))


def fork(places: Places, hub_lock: IO[str]) -> LocalNode:
    """Loads what both need only once, which is most of their start. The caller must have no other thread yet."""
    with uncollected():
        from ..node import local

        local.load_what_the_hub_needs_too()
    theirs, ours = os.pipe()
    pid = os.fork()
    if pid == 0:
        hub_lock.close()
        os.close(ours)
        os.dup2(theirs, 0)
        local.serve(places)
    os.close(theirs)
    return LocalNode(pid, os.fdopen(ours, "wb"))
