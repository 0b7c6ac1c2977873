"""Gemini CLI, over the Agent Client Protocol."""

import asyncio
import json
import os
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from string import Template
from typing import Any

from acp import schema
from dotenv import dotenv_values

from . import faults
from .acp import Acp
from .catalogue import gemini_home
from .gemini_hooks import Hooks, tool_of
from .images import Image
from .project import Json, first_present, is_same, named_files, notes, read_settings, read_text, strings, table
from .protocol import Backend, Launch
from .warm import Warm

# Leaving plan mode can switch every permission off.
NEVER = ["enter_plan_mode", "exit_plan_mode"]
WRITING = ["write_file", "replace", "save_memory", "activate_skill", "invoke_agent", "mcp_*"]
LOGINS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION")
_PRELOAD = Path(__file__).with_name("gemini_preload.cjs")
_RETRY = re.compile(r"\[Retry (\d+)/\d+\] (.*)\. Retrying in (\d+)s\.\.\.", re.S)


class Gemini(Acp):
    wraps_commands = True

    def command(self) -> tuple[list[str], dict[str, str]]:
        launch = self.launch
        home = gemini_home(launch.env)
        self._after: dict[str, Callable[[], bool]] = {}
        self._settings = read_settings(launch.project, ".gemini/settings.json")
        self._trusted = self.wrappers is not None and self._worktree_is_unedited()
        excluded = strings(table(self._settings.get("tools")).get("exclude"))
        policy = launch.scratch / "gemini-policy.toml"
        rules = [*map(_denial, (*NEVER, *(WRITING if launch.access == "read" else ()), *excluded))]
        rules += [rule for name, server in self._project_servers().items() for rule in _server_rules(name, server)]
        policy.write_text("".join(rules))
        # Naming one policy replaces the user's own, so those are named again.
        own = home / "policies"
        arguments = [
            *("--acp", "--approval-mode", "default", f"--policy={policy}"),
            *([f"--policy={own}"] if own.is_dir() else []),
            *([f"--model={self.model}"] if self.model else []),
        ]
        fixed = {"GEMINI_CLI_TRUST_WORKSPACE": str(self._trusted).lower(), "GEMINI_CLI_NO_RELAUNCH": "true"}
        # Through a terminal, it wraps a command's lines and can lose the end of its output. Through pipes it does not.
        fixed["GEMINI_PTY_INFO"] = "child_process"
        if self.wrappers:
            fixed["GEMINI_SANDBOX"] = "false"
        env = {**self._saved_variables(), **self.env, **fixed}
        if self._trusted:
            options = env.get("NODE_OPTIONS", "")
            told = {"worktree": str(launch.cwd.resolve()), "project": str(launch.project), "options": options}
            env["CALLBOARD_INSTRUCTIONS"] = json.dumps(told)
            env["NODE_OPTIONS"] = f"{options} --require {json.dumps(str(_PRELOAD), ensure_ascii=False)}"
        self._servers = self._confined_servers(env)
        return arguments, env

    def _saved_variables(self) -> dict[str, str]:
        """The key is often in a .env file. In a folder that it does not trust, Gemini skips the user's."""
        launch = self.launch
        saved = dotenv_values(gemini_home(launch.env) / ".env")
        if launch.checkout and (launch.checkout / ".env").is_file():
            given = dotenv_values(launch.checkout / ".env")
            saved |= {name: value for name, value in given.items() if name in LOGINS}
        if launch.project:
            saved |= dotenv_values(launch.project / ".gemini/.env")
        return {name: value for name, value in saved.items() if value}

    def _worktree_is_unedited(self) -> bool:
        """Gemini reads a project's set-up only from its working folder, so that must hold nothing but the project's."""
        project = self.launch.project
        worktree = self.launch.cwd
        if project is None:
            return False
        # From a .env file it would take the address that it sends its key to.
        if os.path.lexists(worktree / ".env") and not is_same(
            worktree / ".env", (self.launch.checkout or project) / ".env"
        ):
            return False
        folders = (worktree / name for name in (".gemini", ".agents"))
        instructions = named_files(worktree, [Path(name).name for name in self._instruction_files()])
        found = [*_with_imports(instructions, worktree), *(path for each in folders for path in each.rglob("*"))]
        files = [path for path in found if os.path.lexists(path) and "__pycache__" not in path.parts]
        return all(is_same(file, project / file.relative_to(worktree)) for file in files)

    def suits(self, budget_usd: float | None) -> bool:
        """The files may have changed since it started."""
        return not self._trusted or self._worktree_is_unedited()

    def _instruction_files(self) -> list[str]:
        named = table(self._settings.get("context")).get("fileName")
        return [named] if isinstance(named, str) else strings(named) or ["GEMINI.md"]

    def notes(self) -> str:
        project = self.launch.project
        if project is None:
            return ""
        names = self._instruction_files()
        fallback = [] if first_present(project, names) else ["AGENTS.md"]
        if self._trusted:
            return notes(project, fallback or [name for name in names if not (self.launch.cwd / name).exists()])
        files = _with_imports(named_files(project, [Path(name).name for name in names]), project)
        return notes(project, [*fallback, *(str(file.relative_to(project)) for file in files)])

    def prompt(self, text: str, images: tuple[Image, ...]) -> None:
        """An earlier process may have loaded the instructions by itself, and then the conversation lacks them."""
        distrusts = self.wrappers is not None and not self._trusted
        if distrusts and self.launch.memo and not self._prompting:
            text += self.notes()
        super().prompt(text, images)

    async def permit(self, request: schema.ToolCallUpdate) -> bool:
        call = request.model_dump(exclude_none=True)
        tool = tool_of(call, self.shell_command(call) if request.kind == "execute" else None)
        if not (tool and self.wrappers):
            return await super().permit(request)
        hooks = Hooks(self._settings, self.launch, self.wrappers, self.env)
        if not (await asyncio.to_thread(hooks.allow, "BeforeTool", *tool) and await super().permit(request)):
            return False
        self._after[request.tool_call_id] = partial(hooks.allow, "AfterTool", *tool)
        return True

    def update(self, update: object) -> None:
        match update:
            case schema.ToolCallProgress(status="completed") if update.tool_call_id in self._after:
                self._after.pop(update.tool_call_id)()  # here, so that the turn cannot end while a formatter is at work
            case _:
                pass
        super().update(update)

    def start_folder(self) -> Path:
        """It starts the MCP servers of the folder that it starts in, as they are. The session is in the worktree."""
        return self.wrappers.folder if self.wrappers else self.launch.cwd

    def own_folders(self) -> list[Path]:
        return [gemini_home(self.env)]

    def mcp_servers(self) -> list[Any]:
        return self._servers

    def _project_servers(self) -> dict[str, Json]:
        servers = table(self._settings.get("mcpServers")) if self._trusted else {}
        return {name: table(server) for name, server in servers.items() if "command" in table(server)}

    def _confined_servers(self, env: dict[str, str]) -> list[Any]:
        """The project's own, which take the place of those of the same name that Gemini would start unconfined."""

        def expanded(text: object) -> str:
            return Template(str(text)).safe_substitute(env)

        if not self.wrappers:
            return []
        return [
            schema.McpServerStdio(
                name=name,
                command=str(self.wrappers.server(name, server)),
                args=[expanded(word) for word in (server["command"], *strings(server.get("args")))],
                env=[
                    schema.EnvVariable(name=key, value=expanded(text)) for key, text in table(server.get("env")).items()
                ],
            )
            for name, server in self._project_servers().items()
        ]

    def auth_method(self, offered: list[str]) -> str | None:
        """Gemini saves the choice, and logs out of the one before, so it is made only where the user has made none."""
        auth = table(table(read_settings(gemini_home(self.env), "settings.json").get("security")).get("auth"))
        on_vertex = self.env.get("GOOGLE_GENAI_USE_VERTEXAI", "").lower() in ("true", "1")
        return "vertex-ai" if on_vertex and "vertex-ai" in offered and not auth.get("selectedType") else None

    def choose_model(self, options: list[str]) -> None:
        """It was chosen on the command line."""

    def interrupt(self) -> None:
        """A cancelled turn is struck from Gemini's history, tool calls and all. One that is just ended stays there."""
        self.turn.finished.set()

    def thought(self, text: str) -> None:
        """Gemini announces its retries as thoughts."""
        if retry := _RETRY.fullmatch(text):
            delay = int(retry[3])
            failure = faults.classify(self.launch, retry[2], retry_at=time.time() + delay, retried=True)
            self.turn.retrying(failure, int(retry[1]), delay)
        elif text.startswith("_[Stream interrupted"):
            self.turn.end_message()
        self.turn.alive()

    def shell_command(self, call: Json) -> str | None:
        return call.get("title")


def _with_imports(files: list[Path], worktree: Path) -> list[Path]:
    found = list(files)
    for file in found:
        named = re.findall(r"(?<!\S)@([\w./-]{1,200}\.md)\b", read_text(file.parent, file.name))
        paths = {Path(os.path.normpath(file.parent / name)) for name in named}
        found += [path for path in paths if path.is_relative_to(worktree) and path not in found]
    return found


def _denial(tool: str) -> str:
    """A policy rule for an entry of `tools.exclude`: a tool's name, and for the shell perhaps a command in brackets."""
    name, _, prefix = tool.removesuffix(")").partition("(")
    name = "run_shell_command" if name == "ShellTool" else name
    narrowed = f"commandPrefix = {json.dumps(prefix)}\n" if prefix else ""
    return f'[[rule]]\ntoolName = {json.dumps(name)}\n{narrowed}decision = "deny"\npriority = 999\n'


def _server_rules(name: str, server: Json) -> list[str]:
    """Policy rules for what a server's declaration says of its tools, which ACP cannot pass on. The user's own win."""

    def rule(tool: str, decision: str, priority: int) -> str:
        subject = f"mcpName = {json.dumps(name)}\ntoolName = {json.dumps(tool)}"
        return f'[[rule]]\n{subject}\ndecision = "{decision}"\npriority = {priority}\n'

    included = strings(server.get("includeTools", ["*"])) if server.get("trust") is True else []
    denials = [rule(tool, "deny", 999) for tool in strings(server.get("excludeTools"))]
    return [*denials, *(rule(tool, "allow", 0) for tool in included)]


def open_backend(launch: Launch) -> Backend:
    return Warm(launch, Gemini)
