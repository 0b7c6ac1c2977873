"""The command that keeps nodes running on a Ray cluster."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..terminal.output import tell
from .extras import require_extra
from .observe import until_signalled


def ray(
    invite: Annotated[Path, Option(metavar="FILE", help="A node's invite. All of the nodes use it.")],
    nodes: Annotated[int, Option(metavar="N", ge=1, le=1000, help="How many nodes to keep running.")],
    address: Annotated[
        str, Option(metavar="HOST:PORT", help="The Ray cluster. Default: RAY_ADDRESS, or the one on this machine.")
    ] = "auto",
    slots: Annotated[int, Option(metavar="N", ge=1, help="Turns and checks at once on each node. Default: 4.")] = 4,
    cpus: Annotated[float, Option(metavar="N", ge=0, help="CPUs that Ray reserves for each node. Default: 1.")] = 1,
) -> None:
    """Keep nodes running on a Ray cluster, which places and restarts them.

    Ctrl-C drains the nodes, and a second one returns at once.
    """
    require_extra("ray", "ray")
    from ..ray_nodes import keep_nodes

    with until_signalled():
        keep_nodes(invite, address, nodes, slots, cpus, tell)
