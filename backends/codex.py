"""Codex, over the JSON-RPC of `codex app-server`."""

import itertools
import json
import re
from concurrent.futures import Future
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..bus.work import Usage
from ..text import headline
from . import codex_settings, faults
from .catalogue import codex_home, program_of
from .faults import Failure
from .images import Image
from .permits import Request
from .project import Json, notes
from .protocol import Answer, Backend, Launch
from .turn import total
from .warm import Program, Warm, decode

MODES = {
    "read": {"sandbox": "read-only", "approvalPolicy": "never"},
    "edit": {"sandbox": "workspace-write", "approvalPolicy": "on-request"},
    "all": {"sandbox": "danger-full-access", "approvalPolicy": "never"},
}
ASKING = {"sandbox": "danger-full-access", "approvalPolicy": "untrusted"}
"""Where its own sandbox cannot start, as inside Callboard's. It asks Callboard about every command and edit."""
ACCEPT = {"decision": "accept"}
DECLINE = {"decision": "decline"}
STATUSES = {
    "unauthorized": 401,
    "apiKeySpendLimitExceeded": 402,
    "projectSpendLimitExceeded": 402,
    "organizationSpendLimitExceeded": 402,
    "rateLimitExceeded": 429,
    "usageLimitExceeded": 429,
    "internalServerError": 500,
    "serverOverloaded": 503,
}
RETRY_SECONDS = 4
"""Each retry that Codex announces is a series of requests, which takes about this long."""
_WEBSOCKET = re.compile(r"websocket|wss?://", re.I)


class Codex(Program):
    def __init__(self, launch: Launch, budget_usd: float | None) -> None:
        self._ids = itertools.count(1)
        self._calls: dict[int, Future[Json]] = {}
        memo = decode(launch.memo)
        self._thread: str = memo.get("thread", "")
        self._totals: dict[str, int] = {self._thread: memo.get("tokens", 0)}
        self._turn_id = ""
        self._attempts = 0
        self._warning: str | None = None
        self._requests: list[Usage] = []
        self._edits: dict[str, list[str]] = {}
        self._streamed: set[str] = set()
        self._lifts_at: float | None = None
        super().__init__(launch, budget_usd)

    def command(self) -> tuple[list[str], dict[str, str]]:
        self._config = codex_settings.thread_config(self.launch, self.wrappers)
        # With either of these, bash would skip the start-up file that leads into the sandbox.
        skipped = ("POSIXLY_CORRECT", "SHELLOPTS") if self.wrappers else ()
        return ["app-server"], {name: value for name, value in self.env.items() if name not in skipped}

    def own_folders(self) -> list[Path]:
        return [codex_home(self.env)]

    def notes(self) -> str:
        return notes(self.launch.project, codex_settings.instruction_files(self.launch.project))

    def suits(self, budget_usd: float | None) -> bool:
        """It looks for skills at the start of each turn, and would find one that an agent has added."""
        return all(skill in self._config["skills.config"] for skill in codex_settings.disabled_skills(self.launch))

    def connect(self) -> None:
        launch = self.launch
        self._result("initialize", {"clientInfo": {"name": "callboard", "version": version("callboard")}})
        self.send({"method": "initialized"})
        account = self._call("account/read", {}).get("result", {})
        if account.get("requiresOpenaiAuth") and not account.get("account"):
            raise Failure(faults.classify(launch, "no account", 401))
        if skills := codex_settings.skill_folders(launch.project):
            self._call("skills/extraRoots/set", {"extraRoots": skills})
        options = {
            **self._mode(),
            "cwd": str(launch.cwd),
            "model": self.model or None,
            "approvalsReviewer": "user",
            "config": self._config,
        }
        if not self.memo:
            self._thread = self._result("thread/start", options)["thread"]["id"]
            return
        resumed = self._call("thread/resume", {**options, "threadId": self._thread, "excludeTurns": True})
        if "error" in resumed:
            raise Failure(faults.lost(launch, resumed["error"]["message"]))

    def _mode(self) -> dict[str, str]:
        access = self.launch.access
        if self.wrappers:
            return ASKING
        if access == "all":
            return MODES[access]
        trial = {"command": ["true"], "cwd": str(self.launch.cwd), "sandboxPolicy": {"type": "readOnly"}}
        tried = self._call("command/exec", trial).get("result", {})
        if not tried.get("exitCode"):
            return MODES[access]
        self._warning = (
            f"Codex's own sandbox cannot start here ({headline(tried.get('stderr', ''))}), "
            "so it asks before each command."
        )
        return ASKING

    def prompt(self, text: str, images: tuple[Image, ...]) -> None:
        self._requests = []
        self._streamed = set()
        self._edits = {}
        self._attempts = 0
        self._turn_id = ""
        if self._warning and not self.memo:
            self.turn.note_blocked(self._warning)
        self._remember()
        items = [{"type": "text", "text": text}, *({"type": "image", "url": image.url} for image in images)]
        self._result("turn/start", {"threadId": self._thread, "input": items})

    def interrupt(self) -> None:
        params = {"threadId": self._thread, "turnId": self._turn_id}
        self.send({"id": next(self._ids), "method": "turn/interrupt", "params": params})

    def hear(self, line: str) -> None:
        message = decode(line)
        if "method" not in message:
            if call := self._calls.pop(message.get("id", 0), None):
                call.set_result(message)
        elif "id" in message:
            self._request(message["id"], message["method"], message.get("params", {}))
        else:
            self._notice(message["method"], message.get("params", {}))

    def _call(self, method: str, params: Json) -> Json:
        key = next(self._ids)
        call = self._calls[key] = Future[Json]()
        self.send({"id": key, "method": method, "params": params})
        return self.await_(call)

    def _result(self, method: str, params: Json) -> Json:
        response = self._call(method, params)
        if "error" in response:
            raise Failure(faults.classify(self.launch, response["error"]["message"]))
        return response["result"]

    def _notice(self, method: str, params: Json) -> None:
        own = params.get("threadId") == self._thread
        match method:
            case "turn/started" if own:
                self._turn_id = params["turn"]["id"]
            case "item/agentMessage/delta" if own:
                self._streamed.add(params["itemId"])
                self.turn.say(params["delta"])
            case "item/started":
                self._started(params["item"])
            case "item/completed":
                item = params["item"]
                if own and item["type"] == "agentMessage":
                    self.turn.say("" if item["id"] in self._streamed else item["text"])
                    self.turn.end_message()
                self.turn.output(item.get("aggregatedOutput") or "")
                self.turn.tool_done(item["id"])
            case "thread/tokenUsage/updated":
                self._count(params["threadId"], params["tokenUsage"])
            case "account/rateLimits/updated":
                windows: list[Json] = [params["rateLimits"].get(key) or {} for key in ("primary", "secondary")]
                full = [window.get("resetsAt") or 0 for window in windows if window.get("usedPercent", 0) >= 100]
                self._lifts_at = max(full, default=0) or None
            # When its WebSocket keeps failing, as behind some proxies, Codex soon changes to HTTP by itself.
            case "error" if own and params["willRetry"] and not _WEBSOCKET.search(str(params["error"])):
                self._attempts += 1
                self.turn.retrying(self._failure(params["error"], retried=True), self._attempts, RETRY_SECONDS)
            case "turn/completed" if own:
                done = params["turn"]
                error = done.get("error") or {"message": f"the turn was {done['status']}"}
                self.turn.finish(None if done["status"] == "completed" else self._failure(error))
            case _:
                self.turn.alive()

    def _started(self, item: Json) -> None:
        match item["type"]:
            case "commandExecution":
                shell = codex_settings.bare(item["command"])
                self.turn.tool(item["id"], "Shell", shell[1] if shell else item["command"])
            case "fileChange":
                named = [(change["path"], change["kind"].get("move_path")) for change in item["changes"]]
                paths = self._edits[item["id"]] = [path for pair in named for path in pair if path]
                self.turn.tool(item["id"], "Edit", ", ".join(paths))
            case "mcpToolCall" | "dynamicToolCall" | "collabAgentToolCall":
                self.turn.tool(item["id"], str(item["tool"]))
            case "webSearch":
                self.turn.tool(item["id"], "Search", item.get("query", ""))
            case _:
                self.turn.alive()

    def _count(self, thread: str, tokens: Json) -> None:
        """Adds up the requests. After a resume or an error Codex repeats the last, which its running total shows."""
        running = tokens["total"]["totalTokens"]
        if self._totals.get(thread) == running:
            return
        self._totals[thread] = running
        self._attempts = 0
        last = tokens["last"]
        cached = last["cachedInputTokens"]
        fresh = last["inputTokens"] - cached
        self._requests.append(Usage(input_tokens=fresh, output_tokens=last["outputTokens"], cache_read_tokens=cached))
        self.turn.spent(total(self._requests))
        self._remember()

    def _remember(self) -> None:
        self.remember(json.dumps({"thread": self._thread, "tokens": self._totals.get(self._thread, 0)}))

    def _request(self, key: Any, method: str, params: Json) -> None:
        def ask(request: Request, yes: Json = ACCEPT, no: Json = DECLINE) -> None:
            self.turn.ask(request, lambda refusal: self.send({"id": key, "result": yes if refusal is None else no}))

        def ask_to_run(wrapped: str) -> None:
            shell, command = codex_settings.bare(wrapped) or ("", wrapped)
            program = program_of(self.launch.name, self.launch.settings)
            decision = codex_settings.decision_of_rules(program, self.launch.project, command, self.env)
            if decision == "forbidden":
                self.send({"id": key, "result": DECLINE})
            elif self.wrappers and shell not in ("bash", "zsh"):
                # Any other shell would not enter the inner sandbox. As a tool it is not covered by `allow`.
                ask(Request("Shell", wrapped))
            else:
                ask(Request("Shell", reason, command, insisted=decision == "prompt" or "by policy" in reason))

        reason: str = params.get("reason") or ""
        match method:
            case "item/commandExecution/requestApproval" if params.get("networkApprovalContext"):
                ask(Request("Network", json.dumps(params["networkApprovalContext"])))
            case "item/commandExecution/requestApproval" if params.get("command"):
                self.spawn(lambda: ask_to_run(params["command"]))
            case "item/commandExecution/requestApproval":
                ask(Request("Shell", reason))
            case "item/fileChange/requestApproval":
                paths = self._edits.get(params["itemId"], ())
                ask(Request("Edit", ", ".join(paths) or reason, edits=paths))
            case "item/permissions/requestApproval":
                wanted = {name: value for name, value in params["permissions"].items() if value}
                request = Request("Permissions", f"{json.dumps(wanted)} {reason}".strip())
                ask(request, {"permissions": wanted, "scope": "turn"}, {"permissions": Json(), "scope": "turn"})
            case "mcpServer/elicitation/request":
                request = Request(params["serverName"], params["message"])
                ask(request, {"action": "accept", "content": {}}, {"action": "decline"})
            case _:
                self.send({"id": key, "error": {"code": -32601, "message": "Callboard does not offer this."}})

    def _failure(self, error: Json, retried: bool = False) -> Answer:
        info = error.get("codexErrorInfo")
        coded = re.search(r'"httpStatusCode": (\d+)', json.dumps(info))
        status = int(coded[1]) if coded else STATUSES.get(str(info))
        message = error.get("additionalDetails") or error["message"]
        return faults.classify(self.launch, message, status, self._lifts_at, retried)


def open_backend(launch: Launch) -> Backend:
    return Warm(launch, Codex)
