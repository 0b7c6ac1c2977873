"""Runs a project's BeforeTool and AfterTool hooks for Gemini CLI, which skips them when it speaks ACP."""

import json
import re
import threading
from functools import partial
from typing import Any, Literal

from ..processes import Child
from ..sandbox.wrappers import Wrappers
from .project import Json, strings, table
from .protocol import Launch
from .warm import decode

USUAL_MILLISECONDS = 60_000
BLOCKING_EXIT = 2


def tool_of(call: Json, command: str | None) -> tuple[str, Json] | None:
    """The name and arguments of a shell command or an edit, as far as its request for permission shows them."""
    if command:
        return "run_shell_command", {"command": command}
    for part in call.get("content", ()):
        if part.get("type") == "diff" and part.get("old_text"):
            return "replace", {
                "file_path": part["path"],
                "old_string": part["old_text"],
                "new_string": part["new_text"],
            }
        if part.get("type") == "diff":
            return "write_file", {"file_path": part["path"], "content": part["new_text"]}
    return None


class Hooks:
    def __init__(self, settings: Json, launch: Launch, wrappers: Wrappers, env: dict[str, str]) -> None:
        switches = table(settings.get("hooksConfig"))
        self._events = table(settings.get("hooks")) if switches.get("enabled", True) else {}
        self._disabled = strings(switches.get("disabled"))
        self._launch = launch
        self._wrappers = wrappers
        self._env = env | dict.fromkeys(("GEMINI_PROJECT_DIR", "GEMINI_CWD", "CLAUDE_PROJECT_DIR"), str(launch.cwd))

    def allow(self, event: Literal["BeforeTool", "AfterTool"], tool: str, arguments: Json) -> bool:
        """Runs the event's hooks for this tool, until one of them refuses."""
        given = {"hook_event_name": event, "cwd": str(self._launch.cwd), "tool_name": tool, "tool_input": arguments}
        groups: list[Any] = self._events.get(event, [])
        hooks = (table(hook) for group in groups if _matches(group.get("matcher"), tool) for hook in group["hooks"])
        wanted = (hook for hook in hooks if hook.get("name", hook.get("command")) not in self._disabled)
        return all(self._allows(hook, given) for hook in wanted if "command" in hook)

    def _allows(self, hook: Json, given: Json) -> bool:
        # Gemini quotes this variable itself, so hooks leave it bare.
        command = re.sub(r'(?<!")\$(GEMINI_PROJECT_DIR)', r'"$\1"', hook["command"])
        argv = [str(self._wrappers.hook), self._wrappers.bash, "-c", command]
        start = partial(self._wrappers.start, ())
        with Child(argv, cwd=self._launch.cwd, env=self._env, records=self._launch.records, start=start) as child:
            child.send(json.dumps(given))
            child.close_input()
            timer = threading.Timer(hook.get("timeout", USUAL_MILLISECONDS) / 1000, child.stop)
            timer.start()
            said = decode("\n".join(child.lines()))
            timer.cancel()
            refused = said.get("decision") in ("deny", "block") or said.get("continue") is False
            return child.wait() != BLOCKING_EXIT and not refused


def _matches(matcher: str | None, tool: str) -> bool:
    try:
        return matcher in (None, "*") or bool(re.search(matcher or "", tool))
    except re.error:
        return matcher == tool
