"""The command that takes in what has happened on a pull request."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from ..errors import BadInput, CallboardError, PullRequestClosed
from ..terminal.output import at_terminal, note, tell
from .connect import connect
from .options import Budget, Invite, Json, NoSandbox, Parallel, Run, SkipPermissions
from .runs import run_flags

if TYPE_CHECKING:
    from ..client import Client, RunFlags


def revise(
    run: Run = "",
    watch: Annotated[bool, Option("--watch", help="Keep looking until the pull request is merged or closed.")] = False,
    parallel: Parallel = None,
    budget: Budget = None,
    skip_permissions: SkipPermissions = False,
    no_sandbox: NoSandbox = False,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Take in what has happened on a run's pull request, and push the answer.

    Others' commits are kept. Unresolved comments, failed CI and conflicts with the base go to the author, whose work
    meets the check and the gates. A pull request that has been merged makes its run landed.
    """
    flags = run_flags(False, parallel, budget, False, False, skip_permissions, no_sandbox)
    asks = at_terminal() and not json
    with connect(invite, hub=True, attends=asks) as client:
        raise Exit(_rounds(client, client.status(run).run, flags, watch, json, asks, local=not invite))


def _rounds(client: "Client", run: str, flags: "RunFlags", watch: bool, json: bool, asks: bool, local: bool) -> int:
    from ..terminal.follow import EXIT_CODES, Follower

    followed = False
    said = None
    while True:
        try:
            following = client.revise(run, **flags)
            state = "Nothing new is on the pull request."
        except CallboardError as error:
            if not watch or isinstance(error, BadInput | PullRequestClosed):
                raise
            following = None
            state = f"The forge is tried again. {error}"
        if following:
            follower = Follower(client, flags, json=json, asks=asks, local=local)
            code = follower.follow(lambda _, order=following: order)
            followed = True
            flags.pop("budget", None)  # the run keeps it, and asks for more if a later round needs that
            if client.status(run).outcome != "ready":
                return code
            continue
        view = client.status(run)
        if view.outcome and view.outcome != "ready":
            note(f"Run {run} is {view.outcome}, so there is nothing to revise. {view.reason}")
            return EXIT_CODES[view.outcome]
        if state != said and (watch or not followed):
            (note if json else tell)(f"{state} Watching {view.url}" if watch else state)
        if not watch:
            return 0
        said = state
        try:
            time.sleep(view.poll_seconds)
        except KeyboardInterrupt:
            return EXIT_CODES["stopped"]
