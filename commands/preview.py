"""The command that shows what a run has made."""

import signal
from typing import Annotated

from typer import Exit, Option

from ..terminal.output import at_terminal, confirm, emit, note, tell
from .connect import connect
from .options import Json, Run


def preview(
    run: Run = "",
    yes: Annotated[bool, Option("--yes", "-y", help="Run the agent's preview command without asking.")] = False,
    no_open: Annotated[bool, Option("--no-open", help="Don't open a browser.")] = False,
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="Run the command with all your rights.")] = False,
    json: Json = False,
) -> None:
    """Serve or show what a run has made.

    A page is served on loopback until Ctrl-C. An agent's command runs in the sandbox, on a private copy. At a terminal
    it asks before it runs one. Elsewhere a server is started, and any other command needs --yes.
    """
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    asks = at_terminal() and not json
    with connect() as client, client.project.preview(run, no_sandbox=no_sandbox) as showing:
        if (found := showing.preview) is None:
            note("This run made nothing to preview: it named no command, page or address.")
            return
        if found.command and not json:
            tell("The agents say to run: ", (found.command, "bold"))
        wanted = yes or (confirm("Run it?") if asks and found.command else found.kind != "command")
        if found.kind == "command" and wanted and not json:
            raise Exit(showing.run())
        if found.kind == "command" or not wanted:
            if json:
                emit(vars(found))
            else:
                note("It was not run. `callboard preview --yes` runs it.")
            return
        url = showing.serve()
        if json:
            emit({**vars(found), "url": url})
        else:
            tell(url)
        if found.kind == "address":
            return  # an agent chose it, so it is shown and not opened
        if asks and not no_open:
            import webbrowser

            webbrowser.open(url)
        note("Serving until Ctrl-C.")
        while True:
            signal.pause()
