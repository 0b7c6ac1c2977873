"""The hub's first moments: it takes the lock and starts its node, and only then makes its slow imports."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ...errors import CallboardError
from ...launch import ALREADY_RUNNING, start_node, uncollected
from ...places import Places, try_lock

if TYPE_CHECKING:
    from ...bus.listener import Listener


def take_lock(places: Places) -> IO[str] | None:
    places.make()
    return try_lock(places.lock)


def serve(
    places: Places, listeners: Sequence["Listener"] = (), *, local_node: bool = True, stays: bool = False
) -> None:
    """Runs the hub, whose lock the caller holds. Unless it `stays`, it leaves when idle."""
    node = start_node(places) if local_node else None
    with uncollected():
        from .process import Hub

    Hub(places, node, stays).serve(listeners)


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
