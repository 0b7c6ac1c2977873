"""The node that a hub starts beside itself. It lives until its standard input closes."""

import importlib
import os
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from ...launch import uncollected
from ...places import Places

_SHARED = ("...bus.listener", "...bus.messages", "...detection", "...processes", "...workspace.submodules", "pykka")


def load_what_the_hub_needs_too() -> None:
    from ...workspace import git

    git.warm()
    for name in _SHARED:
        importlib.import_module(name, __package__)


def serve(places: Places) -> NoReturn:
    """Ends the process, since a forked node must never return into the hub's code."""
    try:
        os.setsid()
        os.chdir(places.folder)
        _run(places)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _run(places: Places) -> None:
    with uncollected():
        load_what_the_hub_needs_too()
        from ...bus.jobs import LOCAL_NODE, Lease
        from ...bus.listener import as_owner
        from ...prompts import render
        from ...sandbox.probe import probe
        from .process import Node
        from .worktrees import SameRepository

    options = as_owner(places.socket_key())
    node = Node(LOCAL_NODE, places.socket, places.root, places.node, SameRepository(), options=options)
    node.peer.start()
    # The hub takes longer to load, so what the first turn needs is ready by then.
    Lease.model_rebuild()
    probe()
    render.warm()
    sys.stdin.buffer.read()
    node.close()


if __name__ == "__main__":
    serve(Places(Path(sys.argv[1]), Path(sys.argv[2])))
