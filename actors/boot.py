"""The hub's first moments: it takes the lock and starts its node, and only then makes its slow imports."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ..errors import CallboardError
from ..launch import ALREADY_RUNNING, module_command, uncollected
from ..places import Places, try_lock

if TYPE_CHECKING:
    from ..bus.door import Door


def take_lock(places: Places) -> IO[str] | None:
    places.make()
    return try_lock(places.lock)


def start_node(places: Places) -> subprocess.Popen[bytes]:
    """The node's standard input is its lifeline: it closes when the hub dies, and the node then ends its turns."""
    command = module_command("actors.local_node", places.home, places.root)
    return subprocess.Popen(command, cwd=places.folder, stdin=subprocess.PIPE, start_new_session=True)


def serve(places: Places, doors: Sequence["Door"] = (), *, local_node: bool = True, stays: bool = False) -> None:
    """Runs the hub, whose lock the caller holds. Unless it `stays`, it leaves when idle."""
    node = start_node(places) if local_node else None
    with uncollected():
        from .hub import Hub

    Hub(places, node, stays).serve(doors)


def main() -> None:
    places = Places(Path(sys.argv[1]), Path(sys.argv[2]))
    if (lock := take_lock(places)) is None:
        sys.exit(ALREADY_RUNNING)
    try:
        serve(places)
    except CallboardError as error:
        sys.exit(str(error))
    lock.close()
    os._exit(0)


if __name__ == "__main__":
    main()
