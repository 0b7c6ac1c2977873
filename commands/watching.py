"""The commands that look at a run and change nothing."""

import sys
from typing import Annotated

from typer import Argument, Option

from ..errors import BadInput
from ..terminal.output import emit, note, parts, show
from .connect import connect
from .options import InRun, Invite, Json, Run

Follow = Annotated[bool, Option("--follow", "-f", help="Keep printing until the run has finished.")]
NO_RUNS = 'There are no runs yet. Start one with: callboard run "what you want"'


def status(run: Run = "", json: Json = False, invite: Invite = None) -> None:
    """Show a run's phase, outcome, tasks and spend."""
    with connect(invite) as client:
        if not run and not client.history(1):
            note(NO_RUNS)
            return
        view = client.status(run)
        if not invite and view.outcome in (None, "waiting", "stopped"):  # any other run has given its worktrees up
            view = client.project.with_worktrees(view)
        if json:
            emit(view)
            return
        from ..terminal.reports import standing_of, status_report

        show(status_report(view, standing_of(client, view, local=not invite)))


def events(
    run: Run = "",
    follow: Follow = False,
    types: Annotated[
        list[str] | None,
        Option("--type", metavar="TYPE", help="Only this type, or a family such as 'task:*'. Repeatable."),
    ] = None,
    all_runs: Annotated[
        bool, Option("--all-runs", help="The events of every run. With --follow, it never ends.")
    ] = False,
    after: Annotated[int, Option(metavar="SEQ", help="Only the events past this one.", show_default=False)] = 0,
    json: Json = False,
    invite: Invite = None,
) -> None:
    """Print a run's events from its start."""
    if run and all_runs:
        raise BadInput("Give a run or --all-runs, not both.")
    with connect(invite) as client:
        from ..terminal.progress import event_line

        if all_runs:
            stream = client.subscribe(types=types or (), after=after, wait=follow)
        else:
            stream = client.events(run, follow=follow, types=types or (), after=after)
        for event in stream:
            if json:
                emit(event)
            else:
                show([event_line(event, with_run=all_runs)])


def logs(
    agent: Annotated[str, Argument(metavar="AGENT")], run: InRun = "", follow: Follow = False, json: Json = False
) -> None:
    """Print an agent's prompts and full output."""
    with connect() as client:
        for text in client.project.logs(agent, run, follow):
            if json:
                emit({"agent": agent, "text": text})
            else:
                sys.stdout.write(parts(text)[0])
                sys.stdout.flush()
