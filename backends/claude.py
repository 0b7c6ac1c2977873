"""Claude Code, over its two-way JSON stream."""

import json
import re
import time
from pathlib import Path
from typing import Any

from ..bus.work import Usage
from ..sandbox.variables import secret_names
from . import claude_settings, faults
from .catalogue import in_home, program_of
from .images import Image
from .permits import Request
from .project import Json, notes, tables
from .protocol import Answer, Backend, Launch
from .turn import total
from .warm import Program, Warm, decode

READING = "Read,Grep,Glob,Bash,Skill"
# Naming them leaves out the tools that question the user, change mode or worktree, or schedule later turns.
WORKING = f"{READING},Edit,Write,NotebookEdit,WebFetch,WebSearch,TodoWrite,Task"
SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
SOON_MS = 3000
TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
LOGINS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")

_too_old: set[str] = set()
"""Programs that cannot take the project's set-up from another folder."""


class Claude(Program):
    locks_home = True
    takes_limit = True

    def __init__(self, launch: Launch, budget_usd: float | None) -> None:
        self._spent_usd = 0.0
        self._requests: dict[str, dict[str, int]] = {}
        self._message = ""
        self._streamed: set[str] = set()
        self._lifts_at: float | None = None
        self._lost: Answer | None = None
        self._native = launch.project is not None and program_of(launch.name, launch.settings) not in _too_old
        super().__init__(launch, budget_usd)

    def command(self) -> tuple[list[str], dict[str, str]]:
        launch = self.launch
        reads = launch.access == "read"
        settings = launch.scratch / "claude-settings.json"
        inherited = {} if self._native else claude_settings.carried_over(launch)
        settings.write_text(json.dumps(claude_settings.own_settings(launch, self.wrappers, inherited)))
        arguments = [
            *("-p", "--verbose", "--include-partial-messages"),
            *("--input-format", "stream-json", "--output-format", "stream-json", "--permission-prompt-tool", "stdio"),
            *("--settings", str(settings), *self._sources()),
            *("--tools", READING if reads else WORKING, "--permission-mode", "default" if reads else "acceptEdits"),
            *(["--strict-mcp-config"] if reads else []),
            *([f"--model={self.model}"] if self.model else []),
            *([f"--resume={self.memo}"] if self.memo else []),
            *([] if self.budget_usd is None else [f"--max-budget-usd={max(self.budget_usd, 1e-6):.6f}"]),
        ]
        # A background task that ended between turns would wake the model.
        env = {**self.env, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        env["CLAUDE_CODE_MAX_RETRIES"] = "2"  # the supervisor does the longer waiting
        env.pop("CLAUDECODE", None)
        if self.wrappers:
            claude_settings.write_prefix(launch, self.wrappers)
            env |= claude_settings.wrapping_variables(self.wrappers)
        return arguments, env

    def _sources(self) -> list[str]:
        """The worktree's own settings never count, since an agent may have written them."""
        if not (self._native and (project := self.launch.project)):
            return ["--setting-sources", "user"]
        claude_settings.narrow_project(project, sandboxed=self.wrappers is not None)
        copy = str(project.resolve())
        stand_in = ["--checkout-stand-in", str(self.launch.cwd.resolve()), copy, "--project-config-root", copy]
        return ["--setting-sources", "user,project,local", *stand_in]

    def own_folders(self) -> list[Path]:
        logs = in_home(self.env, "XDG_CACHE_HOME", ".cache") / "claude-cli-nodejs"
        return [in_home(self.env, "CLAUDE_CONFIG_DIR", ".claude"), logs]

    def secrets(self) -> list[str]:
        return [*LOGINS, *secret_names(claude_settings.project_variables(self.launch), ())]

    def notes(self) -> str:
        return "" if self._native else notes(self.launch.project, INSTRUCTIONS)

    def outdated(self) -> bool:
        if not (self._native and re.search(r"unknown option '--(checkout|project-config)", self.child.errors)):
            return False
        _too_old.add(program_of(self.launch.name, self.launch.settings))
        return True

    def suits(self, budget_usd: float | None) -> bool:
        """The limit counts for the whole process. What is left of it must be within the share, and most of it."""
        if self.budget_usd is None or budget_usd is None:
            return self.budget_usd == budget_usd
        return budget_usd / 2 <= self.budget_usd - self._spent_usd <= budget_usd + 1e-9

    def prompt(self, text: str, images: tuple[Image, ...]) -> None:
        self._requests = {}
        self._streamed = set()
        if self._lost:
            self.turn.finish(self._lost)
        sources = ({"type": "base64", "media_type": image.media_type, "data": image.base64} for image in images)
        blocks = [*({"type": "image", "source": source} for source in sources), {"type": "text", "text": text}]
        self.send({"type": "user", "message": {"role": "user", "content": blocks if images else text}})

    def interrupt(self) -> None:
        self.send({"type": "control_request", "request_id": "interrupt", "request": {"subtype": "interrupt"}})

    def hear(self, line: str) -> None:
        event = decode(line)
        match event:
            case {"type": "system", "subtype": "init"}:
                self.remember(event["session_id"])
            case {"subtype": "api_retry", "error_status": 429} if (
                event["retry_delay_ms"] < SOON_MS and not self._lifts_at
            ):
                self.turn.alive()  # only its last failure has the provider's words, which say if the limit will lift
            case {"type": "system", "subtype": "api_retry"}:
                delay = event["retry_delay_ms"] / 1000
                status = event.get("error_status") or 503
                lifts_at = self._lifts_at or time.time() + delay
                failure = faults.classify(self.launch, str(event.get("error")).replace("_", " "), status, lifts_at)
                self.turn.retrying(failure, event["attempt"], delay)
            case {"type": "system"}:  # such as `compacting`, which may go on for minutes
                self.turn.alive()
            case {"type": "rate_limit_event"}:
                info = event["rate_limit_info"]
                self._lifts_at = info.get("resetsAt") if info.get("status") == "rejected" else None
            case {"type": "stream_event"}:
                self._stream(event["event"], own=not event.get("parent_tool_use_id"))
            case {"type": "assistant"} if not event.get("error"):
                self._assistant(event["message"], own=not event.get("parent_tool_use_id"))
            case {"type": "user"} if isinstance(event["message"]["content"], list):
                for block in event["message"]["content"]:
                    if isinstance(block.get("content"), str):
                        self.turn.output(block["content"])
                    for part in tables(block.get("content")):  # as an MCP tool answers
                        self.turn.output(part.get("text", ""))
                    self.turn.tool_done(block.get("tool_use_id", ""))
            case {"type": "control_request"}:
                self._request(event["request_id"], event["request"])
            case {"type": "result"}:
                self._result(event)
            case _:
                pass

    def _stream(self, event: Json, own: bool) -> None:
        if own and event["type"] == "message_start":
            self._message = event["message"]["id"]
            self._streamed.add(self._message)
            self._count(self._message, event["message"].get("usage", {}))
        elif own and event["type"] == "message_delta":
            self._count(self._message, event.get("usage", {}))
        elif own and event["type"] == "content_block_delta" and event["delta"]["type"] == "text_delta":
            self.turn.say(event["delta"]["text"])
        else:
            self.turn.alive()

    def _assistant(self, message: Json, own: bool) -> None:
        streamed = message["id"] in self._streamed
        if not streamed:
            self._count(message["id"], message.get("usage", {}))
        for block in message["content"]:
            if block["type"] == "tool_use":
                self.turn.tool(block["id"], block["name"], _subject(block["input"]))
            elif block["type"] == "text" and own and not streamed:
                self.turn.say(block["text"])

    def _count(self, message: str, usage: Json) -> None:
        """Tokens as they stream, which are all that is known of a turn whose process is killed."""
        self._requests.setdefault(message, {}).update({key: usage[key] for key in TOKENS if usage.get(key)})
        self.turn.spent(total([_usage(tokens) for tokens in self._requests.values()]))

    def _request(self, key: str, request: Json) -> None:
        def respond(subtype: str, **fields: Any) -> None:
            self.send({"type": "control_response", "response": {"subtype": subtype, "request_id": key, **fields}})

        def reply(refusal: str | None) -> None:
            granted = {"behavior": "allow", "updatedInput": request["input"]}
            respond("success", response=granted if refusal is None else {"behavior": "deny", "message": refusal})

        if request["subtype"] == "can_use_tool":
            self.turn.ask(self._read_request(request), reply)
        else:
            respond("error", error="Callboard does not offer this.")

    def _read_request(self, request: Json) -> Request:
        tool: str = request["tool_name"]
        given: Json = request["input"]
        paths = [str(given[key]) for key in ("file_path", "notebook_path", "path") if given.get(key)]
        source = request.get("decision_reason_rule_source")
        ours = self._native and source == "flagSettings"
        return Request(
            tool,
            (not tool.startswith("mcp__") and _subject(given)) or json.dumps(given),
            command=given["command"] if tool == "Bash" else None,
            edits=paths if tool in ("Edit", "Write", "NotebookEdit") else (),
            reads=paths if tool in ("Read", "Grep", "Glob") else (),
            harmless=tool in ("WebFetch", "WebSearch", "Skill"),
            insisted=not ours and (bool(source) or request.get("decision_reason_type") in ("rule", "hook")),
        )

    def _result(self, event: Json) -> None:
        if "model_usage_since_last_result" in event:
            models = event["model_usage_since_last_result"].values()
            usage = total([_model_usage(model) for model in models] or [Usage(cost_usd=0)])
        else:
            usage = _usage(event["usage"]).but(cost_usd=max(event["total_cost_usd"] - self._spent_usd, 0))
        self._spent_usd += usage.cost_usd or 0
        # An interrupted request is missing from the program's own count.
        streamed = self.turn.usage
        usage = usage.but(**{key: max(getattr(usage, key), getattr(streamed, key)) for key in _COUNTS})
        self.turn.spent(usage.but(cost_usd=None) if usage.input_tokens and not usage.cost_usd else usage)
        reason = event.get("result") or " ".join(event.get("errors", ())) or event["subtype"]
        if event["subtype"] == "error_max_budget_usd":
            self.turn.finish(Answer("The turn used up its share of the budget.", fault="share"))
        elif event.get("is_error") and reason.startswith("No conversation found"):
            self._lost = faults.lost(self.launch, reason)
            self.turn.finish(self._lost)
        elif event.get("is_error"):
            self.turn.finish(faults.classify(self.launch, reason, event.get("api_error_status"), self._lifts_at))
        else:
            self.turn.finish()


_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens")


def _usage(tokens: Json) -> Usage:
    fresh, written, read, output = (tokens.get(key) or 0 for key in TOKENS)
    return Usage(input_tokens=fresh + written, output_tokens=output, cache_read_tokens=read)


def _model_usage(model: Json) -> Usage:
    return Usage(
        input_tokens=model["inputTokens"] + model["cacheCreationInputTokens"],
        output_tokens=model["outputTokens"],
        cache_read_tokens=model["cacheReadInputTokens"],
        cost_usd=model["costUSD"],
    )


def _subject(given: Json) -> str:
    return next((str(given[key]) for key in SUBJECTS if given.get(key)), "")


def open_backend(launch: Launch) -> Backend:
    return Warm(launch, Claude)
