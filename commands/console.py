"""The command that serves the web console."""

import os
from typing import Annotated

from typer import Option

from ..terminal.output import note, tell
from .connect import here


def console(
    port: Annotated[int, Option(metavar="N", help="Default: a free one.", show_default=False)] = 0,
    no_open: Annotated[bool, Option("--no-open", help="Print the address, and open no browser.")] = False,
) -> None:
    """Serve the web console: see the team, steer it, and look at what it built."""
    import signal
    import threading
    import webbrowser

    from ..console.server import serve

    def ready(address: str, for_one_use: str) -> None:
        tell(address)
        note("The console is up. Ctrl-C ends it, and runs go on.")
        if not no_open:
            threading.Thread(target=webbrowser.open, args=(for_one_use,), daemon=True).start()

    # A closed terminal must end previews too. Under nohup it ends nothing.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda _number, _frame: signal.raise_signal(signal.SIGTERM))
    serve(here(), dict(os.environ), port, ready)
