"""The commands that list and decide actions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..terminal.comparing import side_by_side
from ..terminal.output import emit, paragraph, show, tell
from ..terminal.wording import state
from .connect import connect
from .options import Invite, Json

if TYPE_CHECKING:
    from ..client import Client

Id = Annotated[str, Argument(metavar="ID", help="An action's id, from `callboard approvals`.")]


def approvals(
    all: Annotated[bool, Option("--all", help="Decided and expired actions too.")] = False,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """List the actions that wait for your decision."""
    with connect(invite) as client:
        actions = client.approvals(all=all)
    if json:
        emit(*actions)
        return
    for action in actions:
        about = f"  {action.risk} risk, run {action.run}"
        tell((action.id, "bold"), f"  {action.type}  ", state(action.state), (about, "dim"))
        show(paragraph(action.summary, lead=["    "]))
        if action.command and action.command not in action.summary:
            show(paragraph(action.command, lead=["    $ "]))
        if action.evidence and action.state == "pending":
            show(paragraph(action.evidence, "dim", ["    "]))
        if action.outputs and action.state == "pending":
            show(side_by_side(*action.outputs))
    if any(action.state == "pending" for action in actions):
        show(paragraph("Decide with `callboard approve ID` or `callboard deny ID`.", "dim"))
    else:
        tell("No action waits for your decision. `callboard status` says whether a run needs anything else.")


def approve(
    id: Id,
    always: Annotated[
        bool, Option("--always", help="For a permission: allow its command in this project from now on.")
    ] = False,
    plan: Annotated[
        Path | None, Option(metavar="FILE", help="For a plan: approve these assignments in place of the lead's.")
    ] = None,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Approve an action.

    A live run acts on it at once; a waiting one goes on with `resume`.
    """
    with connect(invite, hub=True) as client:
        client.approve(id, always=always, plan=plan)
        _report(client, id, json)


def deny(id: Id, json: Json = False, invite: Invite = None) -> None:
    """Deny an action."""
    with connect(invite, hub=True) as client:
        client.deny(id)
        _report(client, id, json)


def _report(client: "Client", id: str, json: bool) -> None:
    from ..terminal.offers import offer_lines

    action = next(action for action in client.approvals(all=True) if action.id == id.strip().lower())
    if json:
        emit({"id": id, "state": action.state})
        return
    tell(f"{action.state.capitalize()} {id}.")
    if action.type != "raise_max_parallel" and (view := client.status(action.run)).outcome:
        show(offer_lines(client.offers(view)))
