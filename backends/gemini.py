"""Gemini CLI, over the Agent Client Protocol."""

import json
import re
import time

from dotenv import dotenv_values

from . import faults
from .acp import Acp
from .catalogue import gemini_home
from .protocol import Backend, Launch
from .warm import Json, Warm

# Leaving plan mode can switch every permission off.
NEVER = ["enter_plan_mode", "exit_plan_mode"]
WRITING = ["write_file", "replace", "run_shell_command", "save_memory", "activate_skill", "invoke_agent", "mcp_*"]
_RETRY = re.compile(r"\[Retry (\d+)/\d+\] (.*)\. Retrying in (\d+)s\.\.\.", re.S)


class Gemini(Acp):
    notes = ("GEMINI.md", "AGENTS.md")

    def command(self) -> tuple[list[str], dict[str, str]]:
        launch, home = self.launch, gemini_home(self.launch.env)
        denied = NEVER + WRITING if launch.access == "read" else NEVER
        policy = launch.scratch / "gemini-policy.toml"
        policy.write_text(f'[[rule]]\ntoolName = {json.dumps(denied)}\ndecision = "deny"\npriority = 999\n')
        # Naming one policy replaces the user's own, so those are named again.
        own = home / "policies"
        arguments = [
            *("--acp", "--approval-mode", "default", f"--policy={policy}"),
            *([f"--policy={own}"] if own.is_dir() else []),
            *([f"--model={self.model}"] if self.model else []),
        ]
        # In an untrusted folder it ignores the repository's settings, hooks and MCP servers, and asks for each edit.
        # It then skips the user's own .env too, where the API key often is.
        saved = {name: value for name, value in dotenv_values(home / ".env").items() if value}
        fixed = {"GEMINI_CLI_TRUST_WORKSPACE": "false", "GEMINI_CLI_NO_RELAUNCH": "true"}
        return arguments, {**saved, **launch.env, **fixed}

    def choose_model(self, options: list[str]) -> None:
        """It was chosen on the command line."""

    def interrupt(self) -> None:
        """A cancelled turn is struck from Gemini's history, tool calls and all. One that is just ended stays there."""
        self.turn.finished.set()

    def thought(self, text: str) -> None:
        """Gemini announces its retries as thoughts."""
        if retry := _RETRY.fullmatch(text):
            attempt, reason, delay = int(retry[1]), retry[2], int(retry[3])
            failure = faults.classify(self.launch, reason, retry_at=time.time() + delay, retried=True)
            self.turn.retrying(failure, attempt, delay)
        elif text.startswith("_[Stream interrupted"):
            self.turn.end_message()
        self.turn.alive()

    def shell_command(self, call: Json) -> str | None:
        return call.get("title")


def open_backend(launch: Launch) -> Backend:
    return Warm(launch, Gemini)
