"""Writes docs/commands.md from the command line's own definitions: `python docs/write_commands.py`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from callboard.commands.application import COMMANDS, application

PAGE = Path(__file__).with_name("commands.md")
OPENING = """\
# Commands

<!-- Written by docs/write_commands.py. Edit that, or the command's own help. -->

Every command works from any folder inside the repository. `RUN` defaults to the latest run. `--json` prints one JSON
object a line on standard output, and nothing else there. Errors go to standard error.
`callboard --install-completion` adds completion to bash, zsh or fish.

## Exit codes

| Exit | Outcome | Meaning |
|---|---|---|
| 0 | `landed` | The work is on the branch that was checked out when the run began. |
| 0 | `ready` | It passed, and you asked that it not be merged. |
| 0 | `answered` | There was nothing to change. |
| 0 | `undone` | It had landed, and you took that back. |
| 1 | `failed` | Some task did not pass. Your branch is untouched; what passed is on the run branch. |
| 2 | | A wrong call, bad settings, a bad plan file or a missing program. No agent was started. |
| 3 | `waiting` | It needs you. The reason is on standard error. |
| 130 | `stopped` | Ctrl-C, SIGTERM or `callboard stop`. The work is kept. |
| 141 | | The pipe that it printed to was closed. The run goes on. |

[Troubleshooting](troubleshooting.md) says what to do about each cause.
A command that follows no run exits 0 on success, even with nothing to list, and 1 or 2 on an error.

## At a terminal

`run`, `resume`, `say` and `merge` show each agent, its task, its latest line, time and spend, and ask instead of
waiting. Type an answer and press Enter; Ctrl-D leaves the question for later. Keys typed before a question appears are
ignored. With `--json`, `--detach` or a pipe, nothing is asked, and an agent's permission requests are denied unless
someone else follows the run at a terminal or in the console.

| Question | When | Answers |
|---|---|---|
| A plan | As soon as the lead has one | `y`, `n` to leave it, `e` to edit it, or feedback for the lead |
| A permission | While work goes on | `y` once, `a` always for this project, `n` |
| More agents at once | While work goes on | `y` for this run, `n` |
| The lead's question | As soon as the lead has one | Your answer |
| A higher budget | The run waits | `y`, `n` to leave it |
| A protected change | The run waits | `y`, `n` to deny, `l` to leave it |
| Work that did not pass review | The run has failed | The same. With a `y` to each, the run goes on |
| Files in the way, a login | The run waits | `y` to try again, `n` to leave it |

A second Ctrl-C returns without waiting for the agents to end. Closing the terminal leaves the run going, and
`callboard resume` follows it again. `NO_COLOR` turns colours off, and `TERM=dumb` gives plain lines.
"""


def describe(words: str, command: Any) -> Iterator[str]:
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    usage = [words, *(param.metavar if param.required else f"[{param.metavar}]" for param in arguments)]
    yield f"### `{' '.join(usage)}`\n"
    yield f"{inspect.cleandoc(command.help)}\n"
    rows = [f"| `{spelling(param)}` | {param.help} |" for param in command.params if param.help and not param.hidden]
    if rows:
        yield "\n".join(["| Argument or flag | Meaning |", "|---|---|", *rows, ""])
    for name, part in getattr(command, "commands", {}).items():
        yield from describe(f"{words} {name}", part)


def spelling(param: Any) -> str:
    flags = ", ".join([*param.opts, *param.secondary_opts]) if param.param_type_name == "option" else ""
    return f"{flags} {param.metavar or ''}".strip().replace("|", "\\|")


def page() -> str:
    top: Any = get_command(application())
    parts = [OPENING]
    for section, names in COMMANDS.items():
        parts += [f"## {section}\n", *(text for name in names for text in describe(name, top.commands[name]))]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
