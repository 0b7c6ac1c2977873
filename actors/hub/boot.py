"""The hub's first moments: it takes the lock and starts its node, so that the two load side by side."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ...errors import CallboardError
from ...launch import ALREADY_RUNNING, uncollected
from ...places import Places, try_lock
from . import local_node

if TYPE_CHECKING:
    from ...bus.listener import Listener


def take_lock(places: Places) -> IO[str] | None:
    places.make()
    return try_lock(places.lock)


def serve(
    places: Places, node: local_node.LocalNode | None, listeners: Sequence["Listener"] = (), *, stays: bool = False
) -> None:
    """Runs the hub, whose lock the caller holds. Unless it `stays`, it leaves when idle."""
    with uncollected():
        from .process import Hub

    Hub(places, node, stays).serve(listeners)


def main() -> None:
    places = Places(Path(sys.argv[1]), Path(sys.argv[2]))
    if (lock := take_lock(places)) is None:
        sys.exit(ALREADY_RUNNING)
    # macOS's own libraries do not survive a fork.
    node = local_node.fork(places, lock) if sys.platform == "linux" else local_node.spawn(places)
    try:
        serve(places, node)
    except CallboardError as error:
        sys.exit(str(error))
    lock.close()
    os._exit(0)


if __name__ == "__main__":
    main()
