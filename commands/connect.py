"""Opens the client for a command."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import BadInput

if TYPE_CHECKING:
    from ..client import Client


def here() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise BadInput("The current folder no longer exists. Change to your repository.") from None


def connect(invite: Path | None = None, *, hub: bool = False, attends: bool = False) -> "Client":
    """With `hub`, the hub is started first, so that it and the client load side by side."""
    from ..launch import local_launcher, uncollected

    launcher = None if invite else local_launcher(here(), dict(os.environ))
    if launcher and hub:
        launcher.ensure_hub()
    with uncollected():
        from ..client import Client

    return Client(invite=invite, attends=attends, launcher=launcher)


def offer_repository() -> None:
    """At a terminal, an empty folder that is in no repository can become one."""
    import subprocess

    from ..places import NoRepository, find_root
    from .output import at_terminal, confirm

    if not at_terminal() or any(here().iterdir()):
        return
    try:
        find_root(here(), os.environ)
    except NoRepository:
        if not confirm(f"{here()} is empty, and is not a git repository. Run `git init` here?"):
            raise
        subprocess.run(["git", "init", "--quiet", "."], env={k: v for k, v in os.environ.items() if k != "GIT_DIR"})
