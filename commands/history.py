"""The command that lists, shows, exports, rates and forgets runs."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..errors import BadInput
from ..terminal.output import Span, emit, field, note, show, table, tell
from ..terminal.wording import count, duration, moment, spent, state
from .connect import connect
from .options import Json
from .watching import NO_RUNS

if TYPE_CHECKING:
    from ..client import Client


def history(
    run: Annotated[str, Argument(metavar="RUN", help="Show this run and its story.", show_default=False)] = "",
    limit: Annotated[int, Option(metavar="N", help="How many runs to list, newest first.")] = 20,
    export: Annotated[
        bool, Option("--export", help="Print the run, by default the latest, with its actions and events as JSON.")
    ] = False,
    rate: Annotated[int | None, Option(metavar="1-5", help="Rate the run, by default the latest.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="A note to go with the rating.")] = None,
    prune: Annotated[
        float | None, Option(metavar="DAYS", help="Forget the runs older than this that hold no unlanded work.")
    ] = None,
    json: Json = False,
) -> None:
    """List past runs, or show, export, rate or forget them."""
    if [export, rate is not None, prune is not None].count(True) > 1:
        raise BadInput("Give only one of --export, --rate and --prune.")
    if rate not in (None, 1, 2, 3, 4, 5) or (note and rate is None):
        raise BadInput("A rating is a number from 1 to 5, as in: callboard history --rate 4")
    if prune is not None and (run or not 0 <= prune < float("inf")):
        raise BadInput("--prune takes a number of days and no run, as in: callboard history --prune 30")
    if limit < 1:
        raise BadInput("--limit should be at least 1.")
    with connect(hub=rate is not None or prune is not None) as client:
        if prune is not None:
            gone = client.prune(prune)
            if json:
                emit(*({"run": name} for name in gone))
            else:
                tell(f"Forgot {count(len(gone), 'run')}.")
            return
        if rate is not None:
            client.rate(rate, run=run, note=note)
            rated = client.status(run).run
            if json:
                emit({"run": rated, "rating": rate})
            else:
                tell(f"Rated run {rated} {rate} of 5.")
            return
        if export or (run and json):
            emit(client.export(run))
            return
        if run:
            _show_run(client, run)
        else:
            _list_runs(client, limit, json)


def _list_runs(client: "Client", limit: int, json: bool) -> None:
    from ..text import headline

    lines = client.history(limit)
    if json:
        emit(*lines)
        return
    if not lines:
        note(NO_RUNS)
        return
    rows: list[list[Span]] = [
        [
            (line.run, "bold"),
            moment(line.started),
            state(line.outcome or "live"),
            "" if line.cause and line.cause.kind == "interrupted" else duration(line.seconds),  # not added up yet
            spent(line.spend),
            f"{line.rating}/5" if line.rating else "",
            headline(line.request, 200),
        ]
        for line in lines
    ]
    show(table(rows, ["RUN", "STARTED", "OUTCOME", "TIME", "SPEND", "RATED", "REQUEST"]))


def _show_run(client: "Client", run: str) -> None:
    from ..terminal.progress import Narrator
    from ..terminal.reports import rating_lines, summary_report

    view = client.status(run)
    narrator = Narrator()
    show(line for event in client.events(view.run) for line in narrator.lines(event))
    show(summary_report(view, client.project.changes(view.run)))
    show(field("Team", ", ".join(f"{name} ({spent(spend)})" for name, spend in view.agents.items()) or "nobody"))
    show(rating_lines(view))
