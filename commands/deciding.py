"""The commands that list and decide actions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..terminal.output import emit, paragraph, show, tell
from ..terminal.wording import state
from .connect import connect
from .options import Invite, Json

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
        return emit(*actions)
    for action in actions:
        about = f"  {action.risk} risk" + f", run {action.run}" * bool(action.run)
        tell((action.id, "bold"), f"  {action.type}  ", state(action.state), (about, "dim"))
        show(paragraph(action.summary, lead=["    "]))
        if action.command and action.command not in action.summary:
            show(paragraph(action.command, lead=["    $ "]))
        if action.evidence and action.state == "pending":
            show(paragraph(action.evidence, "dim", ["    "]))
    if any(action.state == "pending" for action in actions):
        return show(paragraph("Decide with `callboard approve ID` or `callboard deny ID`.", "dim"))
    return tell("Nothing waits for you.")


def approve(
    id: Id,
    always: Annotated[
        bool, Option("--always", help="For a permission: allow its command in this project from now on.")
    ] = False,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Approve an action.

    A live run acts on it at once; a waiting one goes on with `resume`.
    """
    _decide(id, True, always, json, invite)


def deny(id: Id, json: Json = False, invite: Invite = None) -> None:
    """Deny an action."""
    _decide(id, False, False, json, invite)


def _decide(id: str, approved: bool, always: bool, json: bool, invite: Path | None) -> None:
    with connect(invite, hub=True) as client:
        if approved:
            client.approve(id, always=always)
        else:
            client.deny(id)
        if json:
            return emit({"id": id, "state": "approved" if approved else "denied"})
        tell(f"{'Approved' if approved else 'Denied'} {id}.")
        runs = [action.run for action in client.approvals(all=True) if action.id == id and action.run]
        if approved and runs and client.status(runs[0]).outcome in ("waiting", "failed", "stopped"):
            tell(f"Go on with: callboard resume {runs[0]}")
    return None
