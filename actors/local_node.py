"""The node that a hub starts beside itself. It lives until its standard input closes."""

import os
import sys
from pathlib import Path

from ..bus.jobs import LOCAL_NODE
from ..places import Places
from ..prompts.render import warm
from .node import Node
from .worktrees import SameRepository


def main() -> None:
    places = Places(Path(sys.argv[1]), Path(sys.argv[2]))
    node = Node(LOCAL_NODE, places.socket, places.root, places.node, SameRepository())
    node.peer.start()
    warm()
    sys.stdin.buffer.read()
    node.close()
    os._exit(0)


if __name__ == "__main__":
    main()
