"""The command that serves Callboard to the user's own coding agent."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .connect import here
from .extras import require_extra


def mcp(
    folder: Annotated[
        Path | None, Option(metavar="PATH", help="A folder in the repository; default: the current one.")
    ] = None,
) -> None:
    """Serve the Model Context Protocol on standard input and output.

    Your own coding agent can then start a run, follow it and read its result. It cannot approve anything.
    """
    require_extra("mcp", "mcp")
    from .mcp_server import build_server

    build_server(folder or here()).run()
