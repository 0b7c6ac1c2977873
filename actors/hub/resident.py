"""A hub in the foreground, which stays when idle and may listen for invited peers."""

import time
from collections.abc import Callable

from ...bus.keys import Keyring, split_address
from ...errors import BadInput, CallboardError
from ...places import Places, try_lock
from . import boot
from .local_node import spawn

LOCK_SECONDS = 0.1


def serve_resident(places: Places, listen: str, advertise: str, local_node: bool, say: Callable[[str], None]) -> None:
    from ...bus.curve import EVERY_INTERFACE, CurveListener

    if not listen and (advertise or not local_node):
        raise BadInput("--advertise and --no-local-node are for a hub that nodes can reach. Add --listen.")
    if listen:
        split_address(listen)
    if advertise:
        host, port = split_address(advertise)
        if host in EVERY_INTERFACE or not port:
            raise BadInput(f"Peers cannot dial {advertise}. Give --advertise the host and port by which they come.")
        advertise = f"tcp://{host}:{port}"
    # While this claim is held, no command starts a hub of its own, and one that was started gives way.
    places.make()
    if (claim := try_lock(places.resident)) is None:
        raise CallboardError(f"`callboard hub` already runs for this repository, as process {places.hub_pid()}.")
    with claim:
        if (lock := boot.take_lock(places)) is None:
            say(f"Waiting for the hub that a command started (process {places.hub_pid()}) to end its runs.")
        while lock is None:
            time.sleep(LOCK_SECONDS)
            lock = boot.take_lock(places)
        with lock:
            listeners = [CurveListener(Keyring(places.keys))] if listen else []
            for listener in listeners:
                address = listener.listen(listen)
                print(advertise or address, file=claim, flush=True)
                say(f"Listening on {listen}. Invites name {advertise or address}.")
            say(f"The hub of {places.root} is up. Ctrl-C ends it, and its runs are kept.")
            boot.serve(places, spawn(places) if local_node else None, listeners, stays=True)
