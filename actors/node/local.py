"""The node that a hub starts beside itself. It lives until its standard input closes."""

import os
import sys
from pathlib import Path

from ...launch import uncollected
from ...places import Places


def main() -> None:
    with uncollected():
        from ...bus.jobs import LOCAL_NODE
        from ...bus.listener import as_owner
        from ...prompts import render
        from ...workspace import git
        from .process import Node
        from .worktrees import SameRepository

        git.warm()
    places = Places(Path(sys.argv[1]), Path(sys.argv[2]))
    options = as_owner(places.socket_key())
    node = Node(LOCAL_NODE, places.socket, places.root, places.node, SameRepository(), options=options)
    node.peer.start()
    render.warm()
    sys.stdin.buffer.read()
    node.close()
    os._exit(0)


if __name__ == "__main__":
    main()
