"""The commands that spread a repository's runs over machines."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ..errors import BadInput
from ..terminal.output import emit, note, show, table, tell
from ..terminal.wording import moment
from .connect import connect, here, warn_without_sandbox
from .options import Json

if TYPE_CHECKING:
    from ..places import Places

Role = Literal["node", "observer", "operator"]


def hub(
    listen: Annotated[
        str, Option(metavar="tcp://HOST:PORT", help="Let invited peers in, encrypted.", show_default=False)
    ] = "",
    advertise: Annotated[
        str,
        Option(metavar="tcp://HOST:PORT", help="The address put in invites; default: --listen's.", show_default=False),
    ] = "",
    no_local_node: Annotated[bool, Option("--no-local-node", help="Run no agents or checks on this machine.")] = False,
) -> None:
    """Run this repository's hub in the foreground.

    Commands in the repository use it, and start none of their own. With --listen, nodes, observers and operators
    on other machines can join by invite.
    """
    from ..actors.hub.resident import serve_resident

    serve_resident(_places(), listen, advertise, not no_local_node, note)


def invite(
    role: Annotated[
        Role | None,
        Argument(metavar="ROLE", help="node, observer or operator.", case_sensitive=False, show_default=False),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write it; - is standard output.")] = None,
    name: Annotated[
        str, Option("--name", metavar="NAME", help="Its name; default: the role and a number.", show_default=False)
    ] = "",
    days: Annotated[
        float | None, Option(metavar="N", help="How long it lasts; default: 90.", show_default=False)
    ] = None,
    listing: Annotated[bool, Option("--list", help="List the invites.")] = False,
    renew: Annotated[
        str, Option(metavar="NAME", help="Let this invite last for --days from now.", show_default=False)
    ] = "",
    revoke: Annotated[
        str, Option(metavar="NAME", help="Shut this invite out, live connections too.", show_default=False)
    ] = "",
    json: Json = False,
) -> None:
    """Write a credential for the listening hub, list them, or renew or revoke one.

    A node hosts agents, an observer reads events and views, and an operator does all that you can. Keep the file
    as secret as a password.
    """
    from ..config import INVITE_DAYS

    misplaced = (name and not role) or (days is not None and not role and not renew)
    if [bool(role), listing, bool(renew), bool(revoke)].count(True) != 1 or bool(role) != bool(out) or misplaced:
        raise BadInput("Give a role with --out FILE, or --list, or --renew NAME, or --revoke NAME.")
    if listing:
        _list(_places(), json)
        return
    lasts = INVITE_DAYS if days is None else days
    with connect() as client:
        if role and str(out) == "-":
            emit(client.invite(role, name=name, days=lasts))
            return
        if role:
            made = client.invite(role, out, name=name, days=lasts)
            facts = {"name": made.name, "role": role, "address": made.address, "file": str(out)}
            text = (
                f"Wrote {out}: the {role} invite {made.name}, for the hub at {made.address}. It lasts {lasts:g} days."
            )
        elif renew:
            facts = client.renew(renew, days=lasts)
            text = f"Renewed {facts.name}, until {_day(facts.expires)}."
        else:
            facts = client.revoke(revoke)
            text = f"Revoked {facts.name}."
    if json:
        emit(facts)
    else:
        tell(text)


def _list(places: "Places", json: bool) -> None:
    from ..bus.keys import Keyring

    keys = Keyring(places.keys).keys().values()
    if json:
        emit(*keys)
    elif keys:
        rows = [(key.name, key.role, _day(key.made), _day(key.expires), key.state) for key in keys]
        show(table(rows, ("name", "role", "made", "expires", "state")))
    else:
        note("There are no invites. Make one with: callboard invite node --out node.invite")


def _day(when: float | None) -> str:
    return "not set yet" if when is None else moment(when)


def node(
    invite: Annotated[Path, Option(metavar="FILE", help="A node invite. Replicas may share one.", show_default=False)],
    slots: Annotated[int, Option(metavar="N", ge=1, le=1000, help="Turns and checks at once.")] = 4,
    name: Annotated[
        str,
        Option("--name", metavar="NAME", help="Default: the host's name and a random ending.", show_default=False),
    ] = "",
    health_file: Annotated[
        Path | None, Option(metavar="FILE", help="Touched each time the hub answers a heartbeat: every 2 seconds.")
    ] = None,
) -> None:
    """Host agents for a hub, in the foreground.

    It gets code and settings from the hub; agent programs, their logins and the environment are this machine's.
    SIGTERM or Ctrl-C lets the jobs under way finish, and a second signal hands them back at once.
    """
    from ..bus.keys import read_invite
    from ..places import note_secret_file, state_home

    credential = read_invite(invite)
    note_secret_file(state_home(os.environ), invite)
    from ..actors.node.remote import serve_node

    warn_without_sandbox()
    serve_node(credential, state_home(os.environ), name, slots, health_file, note)


def _places() -> "Places":
    from ..launch import local_launcher

    return local_launcher(here(), os.environ).places
