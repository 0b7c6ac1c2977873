"""What a command does before its own work: it finds the repository, and opens the client."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import BadInput, CallboardError

if TYPE_CHECKING:
    from ..client import Client
    from ..launch import Launcher


def here() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Change to your repository.") from None


@cache
def _launcher(folder: Path) -> "Launcher":
    from ..launch import local_launcher

    return local_launcher(folder, dict(os.environ))


def head_start(arguments: Sequence[str]) -> None:
    """Starts the hub for `run` before its arguments are read, which takes a third as long as the hub does to load."""
    if arguments[:1] == ["run"] and not any(word.startswith(("-h", "--help", "--invite")) for word in arguments):
        with suppress(CallboardError):  # the command meets the same cause, and reports it
            _launcher(here()).ensure_hub()


def connect(invite: Path | None = None, *, hub: bool = False, attends: bool = False, heals: bool = True) -> "Client":
    """With `hub`, the hub is started first, so that it and the client load side by side.

    With `heals`, a landing or an undo that a kill has cut short is finished first.
    """
    from ..launch import uncollected

    launcher = None if invite else _launcher(here())
    if launcher and hub:
        launcher.ensure_hub()
    with uncollected():
        from ..client import Client

    client = Client(invite=invite, attends=attends, launcher=launcher)
    if heals and not hub:  # a hub does so as it starts
        with suppress(CallboardError):  # a command that needs the journal meets the same cause, and reports it
            client.finish_interrupted()
    return client


def offer_repository() -> None:
    """At a terminal, an empty folder that is in no repository can become one."""
    import subprocess

    from ..places import NoRepository, find_root
    from ..terminal.output import at_terminal, confirm

    if not at_terminal() or any(here().iterdir()):
        return
    try:
        find_root(here(), os.environ)
    except NoRepository:
        if not confirm(f"{here()} is empty, and is not a git repository. Run `git init` here?"):
            raise
        subprocess.run(["git", "init", "--quiet", "."], env={k: v for k, v in os.environ.items() if k != "GIT_DIR"})


def warn_without_sandbox() -> None:
    from ..sandbox.probe import NoSandbox, probe
    from ..terminal.output import note

    if isinstance(found := probe(), NoSandbox):
        note(str(found))
