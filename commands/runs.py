"""The commands that set a run going, and the one that stops it."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ..errors import BadInput
from ..terminal.output import at_terminal, emit, tell
from .connect import connect, offer_repository, warn_without_sandbox
from .options import (
    Attach,
    Budget,
    Detach,
    InRun,
    Invite,
    Json,
    NoMerge,
    NoSandbox,
    OneAgent,
    Parallel,
    Pr,
    Run,
    SkipPermissions,
    Solo,
    Yes,
)

if TYPE_CHECKING:
    from ..client import Client, Following, RunFlags


def run(
    request: Annotated[
        str, Argument(metavar="REQUEST", help="What you want; - reads it from standard input.", show_default=False)
    ] = "",
    plan: Annotated[
        Path | None, Option(metavar="FILE", help="Your own assignments: no planning turn, no plan approval.")
    ] = None,
    issue: Annotated[
        str | None, Option("--issue", metavar="NUMBER|URL", help="The request is this issue of the forge.")
    ] = None,
    labelled: Annotated[
        str | None,
        Option(metavar="LABEL", help="Only if a writer gave the issue this label, with no stranger's edit since."),
    ] = None,
    solo: Solo = False,
    agent: OneAgent = "",
    attach: Attach = None,
    yes: Yes = False,
    parallel: Parallel = None,
    budget: Budget = None,
    no_merge: NoMerge = False,
    pr: Pr = False,
    skip_permissions: SkipPermissions = False,
    no_sandbox: NoSandbox = False,
    detach: Detach = False,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Plan, build, judge and land a request.

    Ctrl-C stops the run and keeps its work. Closing the terminal leaves it going.
    """
    if plan and (solo or agent):
        raise BadInput("--plan names its own agents, so it cannot go with --solo or --agent. Leave one out.")
    if labelled is not None and issue is None:
        raise BadInput("--labelled is a condition on an issue. Give --issue too.")
    request = read_words(request, "The request")
    if not request.strip() and not plan and issue is None:
        raise BadInput('The request is empty. Say what you want, as in: callboard run "add rate limiting"')
    if not plan and request.lower().endswith(".json") and os.path.isfile(request):
        raise BadInput(f"The request is only the name of a file. If that is a plan: callboard run --plan {request}")
    if not invite and not json:
        offer_repository()
    flags = run_flags(yes, parallel, budget, no_merge, pr, skip_permissions, no_sandbox)
    set_going(
        lambda client: client.run(
            request, plan=plan, solo=solo, agent=agent, issue=issue, labelled=labelled, attach=attach or (), **flags
        ),
        flags,
        json,
        detach,
        invite,
    )


def resume(
    run: Run = "",
    no_retry: Annotated[
        bool, Option("--no-retry", help="Try no failed task again, and land what you have accepted without them.")
    ] = False,
    yes: Yes = False,
    parallel: Parallel = None,
    budget: Budget = None,
    no_merge: NoMerge = False,
    pr: Pr = False,
    skip_permissions: SkipPermissions = False,
    no_sandbox: NoSandbox = False,
    detach: Detach = False,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Go on after a wait, a stop or a crash.

    A live run is simply followed. A failed run tries its failed tasks again, and a finished one repeats its outcome.
    """
    flags = run_flags(yes, parallel, budget, no_merge, pr, skip_permissions, no_sandbox)
    set_going(lambda client: client.resume(run, retry=not no_retry, **flags), flags, json, detach, invite)


def say(
    text: Annotated[str, Argument(metavar="TEXT", help="Your words; - reads them from standard input.")],
    run: InRun = "",
    to: Annotated[str, Option(metavar="AGENT", help="Default: the team lead.", show_default=False)] = "",
    attach: Attach = None,
    yes: Yes = False,
    parallel: Parallel = None,
    budget: Budget = None,
    no_merge: NoMerge = False,
    pr: Pr = False,
    skip_permissions: SkipPermissions = False,
    no_sandbox: NoSandbox = False,
    detach: Detach = False,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Answer a question, or give feedback on a plan or a finished run.

    It then follows the run, as `run` does.
    """
    if not (text := read_words(text, "The text")).strip():
        raise BadInput('The text is empty. Give your words, as in: callboard say "use SQLite instead"')
    flags = run_flags(yes, parallel, budget, no_merge, pr, skip_permissions, no_sandbox)
    set_going(
        lambda client: client.say(text, run=run, to=to, attach=attach or (), **flags), flags, json, detach, invite
    )


def stop(
    run: Run = "",
    agent: Annotated[str, Option(metavar="NAME", help="End only this agent's turn.", show_default=False)] = "",
    json: Json = False,
    invite: Invite = None,
) -> None:
    """End a run's processes, or one agent's turn, and keep the work."""
    with connect(invite, hub=True) as client:
        client.stop(run, agent=agent)
        view = client.status(run)
    if json:
        emit({"run": view.run, "outcome": view.outcome, "agent": agent})
    elif agent:
        tell(f"Ended the turn of {agent}. Its work is kept.")
    elif view.outcome == "stopped":
        tell(f"Run {view.run} is stopped, and its work is kept. `callboard resume {view.run}` goes on.")
    else:
        tell(f"Run {view.run} had already finished: {view.outcome}.")


def set_going(
    order: "Callable[[Client], Following]",
    flags: "RunFlags",
    json: bool,
    detach: bool = False,
    invite: Path | None = None,
) -> None:
    """Gives the order, follows the run, and exits with the code of its outcome."""
    asks = at_terminal() and not json and not detach
    if detach and not invite and not flags.get("no_sandbox"):  # otherwise the run's own event says so
        warn_without_sandbox()
    with connect(invite, hub=True, attends=asks) as client:
        if detach:
            started = next(iter(order(client))).run  # by its first event, other commands can see it
            if json:
                emit({"run": started})
            else:
                tell(started)
            return
        from ..terminal.follow import Follower

        raise Exit(Follower(client, flags, json=json, asks=asks, local=not invite).follow(order))


def run_flags(
    yes: bool,
    parallel: int | None,
    budget: float | None,
    no_merge: bool,
    pr: bool,
    skip_permissions: bool,
    no_sandbox: bool,
) -> "RunFlags":
    return {
        "yes": yes,
        "parallel": parallel,
        "budget": budget,
        "no_merge": no_merge,
        "pr": pr,
        "skip_permissions": skip_permissions,
        "no_sandbox": no_sandbox,
    }


def read_words(given: str, what: str) -> str:
    if given != "-":
        return given
    from ..config import MAX_REQUEST_BYTES, within

    with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as stream:
        return within(stream.read(MAX_REQUEST_BYTES + 1), MAX_REQUEST_BYTES, what).strip()
