"""The commands that control what reaches the user's branch."""

import sys
from typing import Annotated

from typer import Argument, Exit, Option

from ..errors import CallboardError
from ..terminal.output import at_terminal, confirm, emit, note, parts, show, table, tell
from ..terminal.wording import count
from .connect import connect
from .options import Json, Pr
from .runs import set_going

Work = Annotated[
    str, Argument(metavar="RUN|AGENT", help="A run's id or an agent; default: the latest run.", show_default=False)
]
_DIFF_STYLES = {"diff ": "bold", "+++ ": "bold", "--- ": "bold", "@@": "cyan", "+": "green", "-": "red"}


def diff(
    work: Annotated[
        str,
        Argument(
            metavar="RUN|AGENT|ID",
            help="A run, an agent, or an action that would let a change in; default: the latest run.",
            show_default=False,
        ),
    ] = "",
    landed: Annotated[bool, Option("--landed", help="Show what the run last landed instead.")] = False,
    raw: Annotated[bool, Option("--raw", help="Into a pipe or a file, keep control codes, for `git apply`.")] = False,
    json: Json = False,
) -> None:
    """Show the work that passed and has not landed."""
    with connect() as client:
        if not work and not client.history(1):
            patch = ""
        else:
            patch = client.project.landed_diff(work) if landed else client.project.diff(work)
    if json:
        emit({"diff": patch})
    elif not patch:
        other = " ".join(filter(None, ["callboard diff", work, "--landed"]))
        note("Nothing has landed." if landed else f"No work waits to land. `{other}` shows what did.")
    elif sys.stdout.isatty():
        show([(line, _style(line))] for line in patch.removesuffix("\n").split("\n"))
    elif raw:
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))
    else:
        sys.stdout.write("\r\n".join(parts(piece)[0] for piece in patch.split("\r\n")))


def _style(line: str) -> str:
    return next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), "")


Commit = Annotated[
    str, Option(metavar="ID", help="Refuse unless this is still the commit that it acts on.", show_default=False)
]


def merge(work: Work = "", pr: Pr = False, commit: Commit = "", json: Json = False) -> None:
    """Land the work that passed and has not landed."""
    set_going(lambda client: client.merge(work, pr=pr, commit=commit), {"pr": pr}, json)


def revert(
    agent: Annotated[str, Argument(metavar="AGENT")],
    run: Annotated[
        str, Option("--run", metavar="RUN", help="Default: the latest that holds its work.", show_default=False)
    ] = "",
    commit: Commit = "",
    json: Json = False,
) -> None:
    """Drop an agent's last unlanded commit.

    The rest of its run is checked again and held. If it fails that check, the command exits 3 where a task's author
    must mend it, and otherwise 1.
    """
    with connect(hub=True) as client:
        from ..terminal.follow import EXIT_CODES, Follower

        follower = Follower(client, {"no_merge": True}, json=json, asks=False)
        code = follower.follow(lambda client: client.revert(agent, run=run, commit=commit))
        cause = client.status(follower.run).cause
        failed_anyway = cause is not None and cause.kind == "tasks_failed"
    raise Exit(0 if code == EXIT_CODES["failed"] and failed_anyway else code)


def undo(yes: Annotated[bool, Option("--yes", "-y", help="Don't ask.")] = False, json: Json = False) -> None:
    """Take back the last landing, with one new commit.

    It shows what it will take back, and asks if it is at a terminal. Repeat it to go further back.
    """
    # No hub starts before the look, since it would finish an undo that was cut short, and this would go further back.
    with connect(heals=False) as client:
        commits = client.project.last_landing()
        if not commits:
            raise CallboardError("There is no landing to undo on this branch.")
        if not json:
            tell(f"This takes back {count(len(commits), 'commit')}:")
            show(table([[(commit.id[:8], "yellow"), commit.subject] for commit in commits], indent="  "))
            if at_terminal() and not yes and not confirm("Undo it?"):
                tell("Nothing was changed.")
                raise Exit(1)
        ids = [commit.id for commit in commits]
        head = client.undo(ids)
    if json:
        emit({"undone": ids, "head": head})
    else:
        tell(("Undone.", "green"), f" Your branch is now at {head[:8]}, and the work stays in its history.")
