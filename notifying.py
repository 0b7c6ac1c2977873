"""The three ways to call the user: a command, a desktop notice, and any service that apprise knows."""

import html
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from .config.notify import NotifySettings
from .errors import BadInput, CallboardError, lacks_extra
from .places import Places, find_program
from .text import printable
from .workspace.partial_checkout import partial_checkout

COMMAND_SECONDS = 60
DESKTOP_PROGRAM = "osascript" if sys.platform == "darwin" else "notify-send"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SCRIPT = ("on run words", "display notification (item 2 of words) with title (item 1 of words)", "end run")


class Notice(NamedTuple):
    title: str
    text: str
    json: str


def require_channels(settings: NotifySettings, env: Mapping[str, str]) -> None:
    """Someone who counts on being called hears before the run starts that they cannot be."""
    if not settings.urls:
        return
    if not find_spec("apprise"):
        raise lacks_extra("[notify] urls", "notify")
    for number, url in enumerate(settings.urls, 1):
        if missing := [name for name in _VARIABLE.findall(url) if not env.get(name)]:
            raise BadInput(f"Address {number} of [notify] urls needs the variable {missing[0]}. Set it.")


def missing_programs(settings: NotifySettings, root: Path, env: Mapping[str, str]) -> list[str]:
    """Those that a call would fail to start."""
    programs = [*settings.command[:1], *([DESKTOP_PROGRAM] if settings.desktop else [])]
    return [name for name in programs if not find_program(name, env, root)]


def named_files(settings: NotifySettings, root: Path) -> tuple[str, ...]:
    """The paths below `root` that the command names or uses, as git names them. A word may be a line for a shell.

    One that does not exist yet counts too, since an agent could make it.
    """
    words = {part for word in settings.command for part in (word, *re.split(r"""[\s;&|<>()'"=]+""", word))}
    words.update(settings.uses)
    paths = {Path(place(root / word)) for word in words for place in (os.path.normpath, os.path.realpath)}
    below = (path for path in paths if root in path.parents and not os.path.isdir(path))
    return tuple(sorted(str(path.relative_to(root)) for path in below))


def notify(settings: NotifySettings, notice: Notice, places: Places, env: Mapping[str, str]) -> list[str]:
    """Tries every channel, and returns a sentence on each that failed."""
    problems: list[str | None] = []
    if settings.command:
        problems.append(_run_command(settings, notice, places, env))
    if settings.desktop:
        problems.append(_run(_desktop_command(notice), "", places.root, env))
    problems += [_send(number, url, notice, env) for number, url in enumerate(settings.urls, 1)]
    return [problem for problem in problems if problem]


def _run_command(settings: NotifySettings, notice: Notice, places: Places, env: Mapping[str, str]) -> str | None:
    """It has all the user's rights, so it must not find a file that an agent may change without their approval."""
    root = places.root
    files = [name for name in named_files(settings, root) if os.path.isfile(root / name)]
    try:
        with partial_checkout(places, files, env) as folder:
            command = list(settings.command)
            for name in files:
                command = [word.replace(str(root / name), str(folder / name)) for word in command]
            problem = _run(command, f"{notice.json}\n", folder, env)
    except (CallboardError, OSError) as error:
        return f"The files of {settings.command[0]} could not be copied: {error}"
    return problem and f"{problem} It finds only the committed files that `command` or `uses` names."


def _desktop_command(notice: Notice) -> list[str]:
    if sys.platform == "darwin":
        return [DESKTOP_PROGRAM, *(word for line in _SCRIPT for word in ("-e", line)), notice.title, notice.text]
    return [DESKTOP_PROGRAM, "--app-name=Callboard", "--", notice.title, html.escape(notice.text, quote=False)]


def _run(command: Sequence[str], stdin: str, cwd: Path, env: Mapping[str, str]) -> str | None:
    # Its output goes to a file, since a pipe would be held open by whatever it leaves running, such as a player.
    with tempfile.TemporaryFile() as output:
        try:
            done = subprocess.run(
                command, input=stdin.encode(), stdout=output, stderr=output, cwd=cwd, env=env, timeout=COMMAND_SECONDS
            )
        except OSError as error:
            return f"{command[0]} could not be started: {error.strerror}."
        except subprocess.TimeoutExpired:
            return f"{command[0]} was ended after {COMMAND_SECONDS} seconds."
        output.seek(0)
        said = printable(output.read(500).decode(errors="replace")).strip()
    return f"{command[0]} exited with status {done.returncode}. {said}".strip() if done.returncode else None


def _send(number: int, url: str, notice: Notice, env: Mapping[str, str]) -> str | None:
    """An address holds its token, so a message gives only its place in the list."""
    import apprise

    service: Any = apprise.Apprise()
    if not service.add(_VARIABLE.sub(lambda found: env.get(found[1], ""), url)):
        return f"Address {number} of [notify] urls is not one that apprise knows."
    if not service.notify(title=notice.title, body=notice.text, body_format=apprise.NotifyFormat.TEXT):
        return f"The service at address {number} of [notify] urls did not take the notice."
    return None
