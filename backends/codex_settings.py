"""Prepares the settings under which Codex obeys the project's own set-up, and runs its commands in the sandbox."""

import json
import os
import pwd
import re
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from os.path import realpath
from pathlib import Path
from typing import Any

from ..sandbox.outside import simple_commands
from ..sandbox.wrappers import Wrappers, script
from .catalogue import codex_home
from .project import Json, first_present, read_personal_settings, read_settings, strings, table
from .protocol import Launch

_FROM_THE_PROJECT = re.compile(
    r"model(_(?!provider|instructions_file|catalog)\w+)?|developer_instructions|personality|web_search|tools"
)
"""The keys that say how the model works. The others could lift the sandbox, or are read where they are needed."""
_SKILLS = (".codex/skills", ".agents/skills")
MOST_SKILL_FOLDERS = 2000
"""Codex looks no further, and links may lead in a circle."""
RULE_SECONDS = 20


def thread_config(launch: Launch, wrappers: Wrappers | None) -> Json:
    """These outrank the user's settings."""
    given = read_settings(launch.project, ".codex/config.toml")
    config = {key: value for key, value in given.items() if _FROM_THE_PROJECT.fullmatch(key)}
    # Left alone, Codex trusts a folder that it may write to, and then obeys the .codex folder in it.
    config["projects"] = {str(path): {"trust_level": "untrusted"} for path in (launch.cwd, launch.cwd.resolve())}
    # A login shell would replace the worktree's PATH.
    config["allow_login_shell"] = False
    if launch.project:
        config |= _subagents(launch.project, table(given.get("agents")))
    config["skills.config"] = disabled_skills(launch)
    if wrappers is None:
        return config | {"sandbox_workspace_write.writable_roots": [str(launch.cwd / ".git")]}
    variables = table(table(given.get("shell_environment_policy")).get("set")) | _entering_variables(wrappers)
    config |= {f"shell_environment_policy.set.{name}": value for name, value in variables.items()}
    config |= {"shell_environment_policy.include_only": [], "shell_environment_policy.ignore_default_excludes": True}
    config["features.shell_snapshot"] = False
    personal = table(read_personal_settings(codex_home(launch.env), "config.toml").get("mcp_servers"))
    servers = {name: server for name, server in personal.items() if "command" in table(server)}
    for name, server in table(given.get("mcp_servers")).items() if launch.access != "read" else ():
        servers[name] = table(servers.get(name)) | table(server)
    for name, server in servers.items():
        config[f"mcp_servers.{name}"] = _confined_server(name, table(server), launch, wrappers)
    for source in (table(given.get("hooks")), table(read_settings(launch.project, ".codex/hooks.json").get("hooks"))):
        for event, groups in source.items():
            if isinstance(groups, list):
                config[f"hooks.{event}"] = [*config.get(f"hooks.{event}", ()), *_confined_hooks(groups, wrappers)]
                # Codex remembers its trust in a hook by file and text, and these have neither as it knew them.
                config["bypass_hook_trust"] = True
    return config


def _subagents(project: Path, declared: Json) -> Json:
    agents = {name: table(agent) for name, agent in declared.items() if table(agent)}
    for agent in agents.values():
        if "config_file" in agent:
            agent["config_file"] = str(project / ".codex" / agent["config_file"])
    for file in project.glob(".codex/agents/*.toml"):
        own = read_settings(project, str(file.relative_to(project)))
        agents[own.get("name", file.stem)] = {"description": own.get("description", ""), "config_file": str(file)}
    return {f"agents.{name}": agent for name, agent in agents.items()}


def _entering_variables(wrappers: Wrappers) -> dict[str, str]:
    """Codex takes its shell from the user's account, so the shell's start-up file hands the command on."""
    command = shlex.quote(str(wrappers.command))
    bash = shlex.quote(wrappers.bash)
    script(wrappers.folder / "bashenv", f'unset BASH_ENV ZDOTDIR\nexec {command} {bash} -c "$BASH_EXECUTION_STRING"\n')
    script(wrappers.folder / ".zshenv", f'unset BASH_ENV ZDOTDIR\nexec {command} zsh -f -c "$ZSH_EXECUTION_STRING"\n')
    # Over SSH, a first-level bash reads ~/.bashrc in place of BASH_ENV.
    return {"BASH_ENV": str(wrappers.folder / "bashenv"), "ZDOTDIR": str(wrappers.folder), "SHLVL": "2"}


def _confined_server(name: str, server: Json, launch: Launch, wrappers: Wrappers) -> Json:
    wrapper = wrappers.server(name, server)
    if "command" not in server:
        return server
    arguments = [server["command"], *strings(server.get("args"))]
    return server | {"command": str(wrapper), "args": arguments, "cwd": str(launch.cwd / server.get("cwd", ""))}


def _confined_hooks(groups: Any, wrappers: Wrappers) -> list[Json]:
    def confined(hook: Json) -> Json:
        if "command" not in hook:
            return hook
        return hook | {"command": shlex.join([str(wrappers.hook), wrappers.bash, "-c", hook["command"]])}

    return [
        group | {"hooks": [confined(table(hook)) for hook in group.get("hooks", ())]} for group in map(table, groups)
    ]


def instruction_files(project: Path | None) -> list[str]:
    fallbacks = strings(read_settings(project, ".codex/config.toml").get("project_doc_fallback_filenames"))
    return first_present(project, ["AGENTS.override.md", "AGENTS.md", *fallbacks])


def skill_folders(project: Path | None) -> list[str]:
    return [str(project / name) for name in _SKILLS if (project / name).is_dir()] if project else []


def disabled_skills(launch: Launch) -> list[Json]:
    """The worktree's, which Codex finds by itself even in a folder that it does not trust."""
    if launch.project is None:
        return []
    walks = (islice(os.walk(launch.cwd / name, followlinks=True), MOST_SKILL_FOLDERS) for name in _SKILLS)
    found = (Path(folder, "SKILL.md") for walk in walks for folder, _, files in walk if "SKILL.md" in files)
    # A link of the project's own may lead from both places to one skill of the user's.
    pairs = ((file, launch.project / file.relative_to(launch.cwd)) for file in found)
    return [{"path": real, "enabled": False} for file, own in pairs if (real := realpath(file)) != realpath(own)]


def decision_of_rules(program: str, project: Path | None, command: str, env: Mapping[str, str]) -> str:
    """The strictest that the project's rules say of any part of the command: "forbidden", "prompt" or "allow"."""
    rules = [f"--rules={file}" for file in project.glob(".codex/rules/*.rules")] if project else []
    decisions: set[str] = set()
    for words in simple_commands(command) if rules else ():
        argv = [program, "execpolicy", "check", *rules, "--", *words]
        try:
            done = subprocess.run(argv, cwd=project, env=env, capture_output=True, timeout=RULE_SECONDS)
            decisions.add(json.loads(done.stdout).get("decision", "allow"))
        except (OSError, ValueError, subprocess.TimeoutExpired):
            decisions.add("prompt")
    return next((decision for decision in ("forbidden", "prompt") if decision in decisions), "allow")


def bare(command: str) -> tuple[str, str] | None:
    """The shell that Codex wraps a command in, and the command as the model wrote it. None for an unusual shell."""
    with suppress(ValueError, KeyError):
        match shlex.split(command):
            case [shell, "-lc" | "-c", text]:
                usual = re.fullmatch(r"((/usr|/usr/local|/opt/homebrew)?/bin/)(ba|z)?sh", shell)
                if usual or shell == pwd.getpwuid(os.getuid()).pw_shell:
                    return os.path.basename(shell), text
            case _:
                pass
    return None
