"""The commands about who does the work, and what they are told."""

import sys
from typing import Annotated

from typer import Argument

from ..errors import BadInput
from .connect import connect
from .options import Json
from .output import emit, show, table
from .wording import who


def route(
    task: Annotated[str, Argument(metavar="TASK", help="A task; - reads one task a line from standard input.")],
    json: Json = False,
) -> None:
    """Show which role the router picks for a task, with no model call."""
    if not task.strip():
        raise BadInput('The task is empty. Give one, as in: callboard route "add an index to orders"')
    with connect() as client:
        tasks = [task]
        if task == "-":
            with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as stream:
                tasks = [line.strip() for line in stream if line.strip()]
        picks = client.project.route(tasks)
    if json:
        emit(*(pick._asdict() for pick in picks))
    else:
        show(table([who(p.agent), ("sure", "green") if p.sure else ("not sure", "yellow"), p.why] for p in picks))
