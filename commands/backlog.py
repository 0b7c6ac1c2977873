"""The commands for the backlog: requests that each become a run, under one budget and one cap."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from ..errors import BadInput
from ..terminal.output import emit, note, show, tell
from .connect import connect
from .options import Attach, Invite, Json, NoMerge, NoSandbox, OneAgent, Pr, SkipPermissions, Solo
from .runs import read_words, run_flags

backlog = Typer(help="Queue requests and issues, and work through them unattended.", invoke_without_command=True)

Labels = Annotated[
    list[str] | None, Option("--label", metavar="LABEL", help="Each open issue with this label.", show_default=False)
]


@backlog.callback()
def _list_by_default(context: Context, json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_items(json)


@backlog.command()
def add(
    request: Annotated[
        str | None, Argument(metavar="REQUEST", help="What you want; - reads standard input.", show_default=False)
    ] = None,
    issue: Annotated[
        list[str] | None, Option("--issue", metavar="NUMBER|URL", help="An issue of the forge.", show_default=False)
    ] = None,
    label: Labels = None,
    file: Annotated[Path | None, Option("--file", metavar="FILE", help="A Markdown list of requests.")] = None,
    solo: Solo = False,
    agent: OneAgent = "",
    attach: Attach = None,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Queue a request, issues, or the entries of a list. Nothing starts.

    A label is remembered, and `backlog run --watch` takes the issues that get it later.
    """
    from ..text import headline

    requests = () if request is None else (read_words(request, "The request"),)
    with connect(invite, hub=True) as client:
        added = client.backlog.add(
            *requests, issues=issue or (), labels=label or (), file=file, agent=agent, solo=solo, attach=attach or ()
        )
        ids = {item.id for item in added.items}
        rows = [item for item in client.backlog.list() if item.id in ids] if json else []
    for text in added.skipped:
        note(text)
    if json:
        emit(*rows)
    elif added.items:
        show([[f"Queued {item.id}: {headline(item.request)}"] for item in added.items])
    else:
        tell("There is nothing new to queue.")


@backlog.command("list")
def list_items(json: Json = False, invite: Invite = None) -> None:
    """List the items, each with its run and its outcome."""
    with connect(invite) as client:
        view = client.backlog.status()
        if json:
            emit(*view.items)
            return
        from ..terminal.backlog import listing, offers_of, what_next

        show(listing(view) + what_next(view, offers_of(client, view.items)))


@backlog.command()
def remove(
    id: Annotated[str | None, Argument(metavar="ID", help="From `backlog list`.", show_default=False)] = None,
    label: Annotated[str | None, Option("--label", metavar="LABEL", help="Follow this label no longer.")] = None,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Take an item off the backlog. Its run and its work are kept."""
    if (id is None) == (label is None):
        raise BadInput("Give an item's id, or else --label.")
    with connect(invite, hub=True) as client:
        if id is not None:
            client.backlog.remove(id)
        if label is not None:
            client.backlog.remove_label(label)
    if json:
        emit({"id": id, "label": label})
    else:
        tell(f"Removed item {id}." if label is None else f'The label "{label}" is followed no longer.')


@backlog.command()
def run(
    watch: Annotated[
        bool, Option("--watch", help="Go on until stopped: take newly labelled issues, and revise pull requests.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Approve each item's plan, and nothing else.")] = False,
    parallel: Annotated[
        int | None, Option("--parallel", metavar="N", help="Authorise N agents at once, over all items.")
    ] = None,
    budget: Annotated[
        float | None, Option("--budget", metavar="USD", help="For all items together; default: that of one run.")
    ] = None,
    no_merge: NoMerge = False,
    pr: Pr = False,
    skip_permissions: SkipPermissions = False,
    no_sandbox: NoSandbox = False,
    detach: Annotated[bool, Option("--detach", help="Return at once. The backlog goes on.")] = False,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Give each item a run of its own, and report on them all.

    It exits with 3 if any item waits or is left unstarted, and else with 1 if any has failed. Ctrl-C stops the runs and
    keeps their work. Closing the terminal leaves them going.
    """
    flags = run_flags(yes, parallel, budget, no_merge, pr, skip_permissions, no_sandbox)
    with connect(invite, hub=True) as client:
        if not detach:
            from ..terminal.backlog import follow_backlog

            raise Exit(follow_backlog(client, lambda: client.backlog.run(watch=watch, **flags), json))
        started = next(iter(client.backlog.run(watch=watch, **flags)))
    if json:
        emit(started)
    else:
        tell("The backlog is running. `callboard backlog` shows it, and `callboard backlog stop` stops it.")


@backlog.command()
def stop(json: Json = False, invite: Invite = None) -> None:
    """Stop the backlog and its runs, and keep their work."""
    with connect(invite, hub=True) as client:
        client.backlog.stop()
        view = client.backlog.status()
    if json:
        emit({"running": False})
    else:
        from ..terminal.backlog import going_on

        tell(f"The backlog is stopped, and all work is kept. `{going_on(view)}` goes on.")
