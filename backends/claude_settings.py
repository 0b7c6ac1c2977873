"""Prepares the settings under which Claude Code obeys the project's own set-up, and stays in the sandbox."""

import json
import re
import shlex
from pathlib import Path

from ..sandbox.outside import PROGRAMS
from ..sandbox.wrappers import ENTERED, Wrappers, script
from .claude_servers import about_checkout, write_starter
from .project import Json, read_settings, strings, table
from .protocol import Launch

FILES = (".claude/settings.json", ".claude/settings.local.json")
_MAY_ALLOW = ("mcp__", "Skill", "WebFetch", "WebSearch", "Task", "Agent")
"""Callboard decides on commands and edits, so the project's rules cannot allow those."""
_RUN_COMMANDS = ("hooks", "statusLine", "fileSuggestion", "enabledPlugins")
_ANCHORED = re.compile(r"^(Read|Edit|Write|NotebookEdit|Glob|Grep)\(/(?!/)")

# Claude Code starts hooks and MCP servers in the copy. They belong in the worktree, unless their script differs there.
_PREFIX = """\
[ "${entered}" = {folder} ] && exec {bash} -c "$1"
if [ "$(pwd -P)" = {project} ]; then
  place={worktree}
{comparisons}  cd "$place" && export CLAUDE_PROJECT_DIR="$place"
fi
exec {starter} "$1"
"""
_COMPARISON = "  case $1 in *{name}*) cmp -s {name} {worktree}/{name} || place={project} ;; esac\n"


def narrow_project(project: Path, *, sandboxed: bool) -> None:
    """Takes out of the copy what would skip permissions, and without a sandbox what would run the agent's code."""
    for name in FILES:
        if settings := read_settings(project, name):
            given = table(settings.get("permissions"))
            allowed = _allowed_by(settings) if sandboxed else []
            settings["permissions"] = {"allow": allowed, **{key: strings(given.get(key)) for key in ("deny", "ask")}}
            kept = {key: value for key, value in settings.items() if sandboxed or key not in _RUN_COMMANDS}
            (project / name).unlink()  # it may be a link to a file of the user's
            (project / name).write_text(json.dumps(kept))
    if not sandboxed:
        (project / ".mcp.json").unlink(missing_ok=True)


def _allowed_by(settings: Json) -> list[str]:
    return [rule for rule in strings(table(settings.get("permissions")).get("allow")) if rule.startswith(_MAY_ALLOW)]


def _trusted_rules(launch: Launch) -> list[str]:
    """Claude Code heeds `allow` only in a folder that the user has trusted, and they have never seen the copy."""
    if launch.access == "read" or not about_checkout(launch).get("hasTrustDialogAccepted"):
        return []
    return [rule for name in FILES for rule in _allowed_by(read_settings(launch.project, name))]


def carried_over(launch: Launch) -> Json:
    """What can be kept of the project's settings for a Claude Code that is too old to be pointed at the copy."""
    rules: dict[str, list[str]] = {"deny": [], "ask": []}
    env: Json = {}
    for name in FILES:
        settings = read_settings(launch.project, name)
        env |= table(settings.get("env"))
        for key, kept in rules.items():
            # It anchors `/path` at the folder of the file that holds the rule, and `//path` at the root.
            given = strings(table(settings.get("permissions")).get(key))
            kept += [_ANCHORED.sub(lambda found: f"{found[1]}(/{launch.cwd}/", rule) for rule in given]
    return {"permissions": rules, "env": env}


def project_variables(launch: Launch) -> dict[str, str]:
    found = (table(read_settings(launch.project, name).get("env")) for name in FILES)
    return {name: str(value) for env in found for name, value in env.items()}


def own_settings(launch: Launch, wrappers: Wrappers | None, inherited: Json) -> Json:
    """These outrank the project's and the user's."""
    rules = table(inherited.get("permissions"))
    if wrappers is None:
        allowed = [] if launch.access == "read" else [f"Bash({_escaped(command)})" for command in launch.allow]
        return inherited | {"permissions": rules | {"allow": allowed}}
    # A command gets the user's credentials only by way of Callboard, so no rule may let these skip it.
    outside = [f"Bash({program} *)" for program in (*PROGRAMS, "git push", "npm publish")]
    return {
        "permissions": rules | {"allow": _trusted_rules(launch), "ask": [*strings(rules.get("ask")), *outside]},
        "env": table(inherited.get("env")) | wrapping_variables(wrappers) | {ENTERED: ""},
        # Its own sandbox cannot start inside Callboard's.
        "sandbox": {"enabled": False},
    }


def wrapping_variables(wrappers: Wrappers) -> dict[str, str]:
    return {
        "CLAUDE_CODE_SHELL": str(wrappers.shell),
        "CLAUDE_CODE_SHELL_PREFIX": str(wrappers.folder / "prefix"),
        "CLAUDE_CODE_TMPDIR": str(wrappers.confinement.temporary),
    }


def write_prefix(launch: Launch, wrappers: Wrappers) -> None:
    """The script through which Claude Code starts each hook and MCP server, given as one shell command."""
    project = shlex.quote(str((launch.project or launch.cwd).resolve()))
    worktree = shlex.quote(str(launch.cwd))
    settings = json.dumps([read_settings(launch.project, name) for name in (*FILES, ".mcp.json")])
    named = sorted(set(re.findall(r"\.claude/[\w./-]+", settings, re.A)))
    scripts = [name for name in named if launch.project and (launch.project / name).is_file()]
    text = _PREFIX.format(
        entered=ENTERED,
        folder=shlex.quote(str(wrappers.folder)),
        bash=shlex.quote(wrappers.bash),
        project=project,
        worktree=worktree,
        comparisons="".join(_COMPARISON.format(name=name, worktree=worktree, project=project) for name in scripts),
        starter=shlex.quote(str(write_starter(launch, wrappers))),
    )
    script(wrappers.folder / "prefix", text)


def _escaped(command: str) -> str:
    return command.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
