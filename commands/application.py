"""Which commands there are, and how any of them ends."""

import importlib
import os
import signal
import sys
from collections.abc import Collection
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ..errors import CallboardError
from ..terminal.output import complain

# One line a command: its name, and the function or Typer in this folder that is it. The docstring is its help.
# `--help` loads all of these modules, so each imports what is heavy inside its functions.
COMMANDS: dict[str, dict[str, str]] = {
    "Run": {
        "run": "runs:run",
        "resume": "runs:resume",
        "say": "runs:say",
        "takeover": "takeover:takeover",
        "stop": "runs:stop",
        "backlog": "backlog:backlog",
        "revise": "revising:revise",
    },
    "Watch": {
        "status": "watching:status",
        "events": "watching:events",
        "logs": "watching:logs",
        "console": "console:console",
        "history": "history:history",
    },
    "Decide": {
        "approvals": "deciding:approvals",
        "approve": "deciding:approve",
        "deny": "deciding:deny",
    },
    "Land": {
        "diff": "landing:diff",
        "preview": "preview:preview",
        "merge": "landing:merge",
        "revert": "landing:revert",
        "undo": "landing:undo",
    },
    "Team": {
        "agents": "agents:agents",
        "route": "team:route",
        "memory": "team:memory",
        "prompts": "team:prompts",
    },
    "Set up": {
        "demo": "demo:demo",
        "init": "upkeep:init",
        "doctor": "upkeep:doctor",
        "clean": "upkeep:clean",
    },
    "Connect": {
        "mcp": "mcp:mcp",
        "hub": "cluster:hub",
        "invite": "cluster:invite",
        "node": "cluster:node",
        "ray": "ray:ray",
        "metrics": "observe:metrics",
        "traces": "observe:traces",
    },
}


class Callboard(TyperGroup):
    def invoke(self, ctx: Any) -> None:
        try:
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except CallboardError as error:
            complain(str(error))
            raise typer.Exit(error.code) from None
        except BrokenPipeError:
            # Python flushes once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(128 + signal.SIGPIPE) from None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for section, names in COMMANDS.items():
            with formatter.section(section):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(120)) for name in names])


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"callboard {version('callboard')}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run a team of coding agents on a git repository. Only checked work lands.

    Start with `callboard demo`, or with `callboard run "what you want"` in a repository.
    """


def application(only: Collection[str] = ()) -> typer.Typer:
    """With every command, or with just those named in `only`, which starts faster."""
    app = typer.Typer(
        name="callboard",
        cls=Callboard,
        callback=_top,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={
            "help_option_names": ["-h", "--help"],
            "terminal_width": min(typer.get_terminal_size((100, 24)).columns, 100) - 1,
        },
    )
    places = {name: place for section in COMMANDS.values() for name, place in section.items()}
    for name in [name for name in only if name in places] or places:
        module, _, attribute = places[name].partition(":")
        command = getattr(importlib.import_module(f".{module}", __package__), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app
