"""Tells Claude Code's MCP servers from its hooks, and from each other, by the shell command that starts each."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..sandbox.wrappers import UNQUOTE, Wrappers, script, unquoted
from .catalogue import in_home
from .project import Json, read_settings, strings, table
from .protocol import Launch

_STARTER = """\
case $(printf %s "$1" | {unquote}) in
{cases}esac
exec {hook} {bash} -c "$1"
"""


def write_starter(launch: Launch, wrappers: Wrappers) -> Path:
    """A script that runs the command in its argument as the server that it is, or else as a hook."""
    # Servers that differ only in their variables cannot be told apart.
    alike: dict[str, Json] = {}
    of_project = table(read_settings(launch.project, ".mcp.json").get("mcpServers"))
    for name, server in (*of_project.items(), *_personal(launch)) if launch.access != "read" else ():
        if "command" in table(server):
            alike.setdefault(_pattern(server), {})[name] = server
        elif name in of_project:
            wrappers.server(name, server)  # it needs no script, but may name a variable that it will not get
    bash = shlex.quote(wrappers.bash)
    cases = ""
    for pattern, servers in alike.items():
        wrapper = wrappers.server(", ".join(servers), servers)
        cases += f'{pattern}) exec {shlex.quote(str(wrapper))} {bash} -c "$1" ;;\n'
    text = _STARTER.format(unquote=UNQUOTE, cases=cases, hook=shlex.quote(str(wrappers.hook)), bash=bash)
    # A server's arguments may hold a key, so this lies where no command can read it.
    return script(launch.scratch.resolve() / "claude-starter", text)


def _pattern(server: Json) -> str:
    """Matches its command line, whatever Claude Code has put in place of each variable."""
    line = unquoted("".join([str(server["command"]), *strings(server.get("args"))]))
    return "*".join(map(shlex.quote, re.split(r"\$\{[^}]*\}", line)))


def _personal(launch: Launch) -> Iterator[tuple[str, Json]]:
    """The user's own servers, and those of the plugins that the user has installed."""
    folder = in_home(launch.env, "CLAUDE_CONFIG_DIR", ".claude")
    plugins = map(_read, folder.glob("plugins/cache/*/*/*/.claude-plugin/plugin.json"))
    lists = [each.get("mcpServers") for each in (_own_state(launch), about_checkout(launch), *plugins)]
    lists += [each.get("mcpServers", each) for each in map(_read, folder.glob("plugins/cache/*/*/*/.mcp.json"))]
    return ((name, table(server)) for each in lists for name, server in table(each).items())


def about_checkout(launch: Launch) -> Json:
    """What Claude Code has noted of the user's checkout."""
    return table(table(_own_state(launch).get("projects")).get(str(launch.checkout)))


def _own_state(launch: Launch) -> Json:
    return _read(in_home(launch.env, "CLAUDE_CONFIG_DIR", "") / ".claude.json")


def _read(file: Path) -> Json:
    with suppress(OSError, ValueError):
        return table(json.loads(file.read_bytes()))
    return {}
