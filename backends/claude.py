"""Claude Code, over its two-way JSON stream."""

import json
import time
from contextlib import suppress
from typing import Any

from ..bus.work import Usage
from . import faults
from .protocol import Answer, Backend, Launch
from .turn import DENIED, total
from .warm import Json, Program, Warm, decode

READING = "Read,Grep,Glob"
# Naming them leaves out the tools that question the user, change mode or worktree, or schedule later turns.
WORKING = f"{READING},Edit,Write,NotebookEdit,Bash,WebFetch,WebSearch,TodoWrite,Skill,Task"
SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
SOON_MS = 3000
TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


class Claude(Program):
    notes = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
    takes_limit = True

    def __init__(self, launch: Launch, budget_usd: float | None) -> None:
        self._spent_usd = 0.0
        self._requests: dict[str, dict[str, int]] = {}
        self._message = ""
        self._streamed: set[str] = set()
        self._lifts_at: float | None = None
        self._lost: Answer | None = None
        super().__init__(launch, budget_usd)

    def command(self) -> tuple[list[str], dict[str, str]]:
        launch, reads = self.launch, self.launch.access == "read"
        rules = self._repository_restrictions()
        rules["allow"] = [] if reads else [f"Bash({_escaped(command)})" for command in launch.allow]
        settings = launch.scratch / "claude-settings.json"
        settings.write_text(json.dumps({"permissions": rules}))
        arguments = [
            *("-p", "--verbose", "--include-partial-messages"),
            *("--input-format", "stream-json", "--output-format", "stream-json", "--permission-prompt-tool", "stdio"),
            # The repository's own settings could allow anything, and its hooks and MCP servers run unasked.
            *("--setting-sources", "user", "--settings", str(settings)),
            *("--tools", READING if reads else WORKING, "--permission-mode", "dontAsk" if reads else "acceptEdits"),
            *(["--strict-mcp-config"] if reads else []),
            *([f"--model={self.model}"] if self.model else []),
            *([f"--resume={self.memo}"] if self.memo else []),
            *([] if self.budget_usd is None else [f"--max-budget-usd={max(self.budget_usd, 1e-6):.6f}"]),
        ]
        # A background task that ended between turns would wake the model.
        env = {**launch.env, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        env["CLAUDE_CODE_MAX_RETRIES"] = "2"  # the supervisor does the longer waiting
        env.pop("CLAUDECODE", None)
        return arguments, env

    def suits(self, budget_usd: float | None) -> bool:
        """The limit counts for the whole process. What is left of it must be within the share, and most of it."""
        if self.budget_usd is None or budget_usd is None:
            return self.budget_usd == budget_usd
        return budget_usd / 2 <= self.budget_usd - self._spent_usd <= budget_usd + 1e-9

    def prompt(self, text: str) -> None:
        self._requests, self._streamed = {}, set()
        if self._lost:
            self.turn.finish(self._lost)
        self.send({"type": "user", "message": {"role": "user", "content": text}})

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
                status, lifts_at = event.get("error_status") or 503, self._lifts_at or time.time() + delay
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

        def reply(allowed: bool) -> None:
            yes, no = {"behavior": "allow", "updatedInput": given}, {"behavior": "deny", "message": DENIED}
            respond("success", response=yes if allowed else no)

        if request["subtype"] != "can_use_tool":
            return respond("error", error="Callboard does not offer this.")
        tool, given = request["tool_name"], request["input"]
        detail = _subject(given) if not tool.startswith("mcp__") else ""
        return self.turn.ask(reply, tool, detail or json.dumps(given), given["command"] if tool == "Bash" else None)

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

    def _repository_restrictions(self) -> Json:
        """The repository's rules count where they forbid, and never where they allow."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            rules = json.loads((self.launch.cwd / ".claude/settings.json").read_bytes())["permissions"]
            return {key: [str(rule) for rule in rules[key]] for key in ("deny", "ask") if key in rules}
        return {}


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


def _escaped(command: str) -> str:
    return command.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")


def open_backend(launch: Launch) -> Backend:
    return Warm(launch, Claude)
