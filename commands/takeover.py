"""The command with which the user takes an agent's place."""

import signal
import subprocess
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from ..errors import CallboardError
from ..terminal.foreground import not_interrupted
from ..terminal.output import at_terminal, tell
from .connect import connect
from .options import InRun, NoSandbox, SkipPermissions

if TYPE_CHECKING:
    from ..client import RunFlags
    from ..client.takeover import Takeover

LOOK_SECONDS = 0.2


def takeover(
    agent: Annotated[str, Argument(metavar="AGENT", help="A worker of the run.", show_default=False)],
    run: InRun = "",
    skip_permissions: SkipPermissions = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Work on an agent's task yourself, in its conversation and its worktree.

    Where the agent's program has no conversation to open, you get a shell. When you leave, the run judges the files.
    """
    from ..terminal.follow import Follower

    flags: RunFlags = {"skip_permissions": skip_permissions, "no_sandbox": no_sandbox}
    with connect(None, hub=True, attends=at_terminal()) as client:
        tell(f"Taking over from {agent}. A check or a review that is under way ends first.")
        with client.takeover(agent, run=run, **flags) as taken:
            command = taken.command or (client.env.get("SHELL") or "/bin/sh",)
            tell(f"Opening {'the conversation' if taken.command else command[0]} in {taken.worktree}")
            tell("Leave your changes in the files. When you exit, they meet the check and the gates.")
            _open(command, taken, client.env)
        follower = Follower(client, flags, json=False, asks=at_terminal())
        raise Exit(follower.follow(lambda _: taken.following))


def _open(command: tuple[str, ...], taken: "Takeover", env: dict[str, str]) -> None:
    from ..workspace.git import child_env

    env = child_env(env) | {"PWD": str(taken.worktree)}
    try:
        with not_interrupted(), subprocess.Popen(command, cwd=taken.worktree, env=env) as child:
            while not _has_ended(child):
                if taken.recalled:
                    child.send_signal(signal.SIGHUP)
    except OSError as error:
        raise CallboardError(f"Cannot start {command[0]}: {error.strerror}. Mend that, and take over again.") from None


def _has_ended(child: "subprocess.Popen[bytes]") -> bool:
    try:
        child.wait(LOOK_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True
