"""opencode, over the HTTP server of `opencode serve`. Its ACP mode hides retries and most of a turn's tokens."""

import base64
import json
import re
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing
from fnmatch import fnmatchcase
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..bus.work import Usage
from . import faults, opencode_settings
from .catalogue import in_home
from .faults import Failure
from .images import Image
from .permits import Request
from .project import Json
from .protocol import Answer, Backend, Launch
from .turn import total
from .warm import Program, Warm, decode

AGENT = "build"
READING = ("read", "glob", "grep", "list")
WORKING = (*READING, "lsp", "skill", "todowrite")
# Nobody is there to answer a question.
NEVER = ("question", "plan_enter", "plan_exit")
SUBAGENTS = "task"
"""A subagent is not bound by the session's rules, so it needs the sandbox."""
BASE_FOLDERS = {
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
}


class Opencode(Program):
    def __init__(self, launch: Launch, budget_usd: float | None) -> None:
        self._password = secrets.token_urlsafe()
        self._port = Future[int]()
        self._session = ""
        self._busy = False
        self._error: Answer | None = None
        self._texts: dict[str, int] = {}
        self._steps: dict[str, Usage] = {}
        self._insisted: list[Json] = []
        super().__init__(launch, budget_usd)

    def command(self) -> tuple[list[str], dict[str, str]]:
        return ["serve", "--hostname", "127.0.0.1", "--port", "0"], {
            **self.env,
            **opencode_settings.variables(self.launch, self.wrappers),
            "OPENCODE_SERVER_USERNAME": "callboard",
            "OPENCODE_SERVER_PASSWORD": self._password,
        }

    def own_folders(self) -> list[Path]:
        folders = [in_home(self.env, variable, usual) / "opencode" for variable, usual in BASE_FOLDERS.items()]
        # It installs what its plugins need into each folder of settings.
        return [*folders, *filter(Path.is_dir, [self.launch.project / ".opencode"] if self.launch.project else [])]

    def hear(self, line: str) -> None:
        if not self._port.done() and (found := re.search(r"listening on http://127\.0\.0\.1:(\d+)", line)):
            self._port.set_result(int(found[1]))

    def connect(self) -> None:
        events = self._open("GET", "/event")
        self.spawn(lambda: self._follow(events))
        agents = {agent["name"]: agent for agent in self._call("GET", "/agent")}
        options = {"permission": self._rules(agents[AGENT]["permission"])}
        if not self.memo:
            # With a title, it spends no request on making one up.
            self._session = self._call("POST", "/session", {**options, "title": "Callboard"})["id"]
            return
        try:
            folder = self._call("PATCH", f"/session/{quote(self.memo, safe='')}", options)["directory"]
        except Failure:
            if self.child.wait(0) is not None:
                raise
            raise Failure(faults.lost(self.launch, "it no longer has the session")) from None
        if folder not in (str(self.launch.cwd), str(self.launch.cwd.resolve())):
            raise Failure(faults.lost(self.launch, "it belongs to another folder"))
        self._session = self.memo

    def prompt(self, text: str, images: tuple[Image, ...]) -> None:
        self._busy = False
        self._error = None
        self._texts = {}
        self._steps = {}
        self.remember(self._session)
        files = ({"type": "file", "mime": image.media_type, "url": image.url} for image in images)
        body: Json = {"agent": AGENT, "parts": [{"type": "text", "text": text}, *files]}
        if self.model:
            provider, _, model = self.model.partition("/")
            body["model"] = {"providerID": provider, "modelID": model}
        self._call("POST", f"/session/{self._session}/prompt_async", body)

    def interrupt(self) -> None:
        if self._session:
            self.spawn(lambda: self._call("POST", f"/session/{self._session}/abort"))

    def _rules(self, own: list[Json]) -> list[Json]:
        """The last rule that matches counts. `own` is "allow everything", then the user's rules and the project's."""

        def rule(permission: str, action: str, pattern: str = "*") -> Json:
            return {"permission": permission, "pattern": pattern, "action": action}

        given = own[1:]
        self._insisted = [each for each in given if each["action"] == "ask" and each["pattern"] != "*"]
        if self.launch.access == "read":
            kept = [each for each in given if each["permission"] in (*READING, "external_directory", "bash")]
            start = [rule("*", "deny"), *(rule(name, "allow") for name in READING), rule("bash", "ask")]
            return [*start, *_through_callboard(kept)]
        if self.wrappers:
            start = [rule("*", "ask"), *(rule(name, "allow") for name in WORKING)]
            return [*start, *_through_callboard(given), *(rule(name, "deny") for name in NEVER)]
        return [
            rule("*", "ask"),
            *(rule(name, "allow") for name in (*WORKING, "edit")),
            *(rule("bash", "allow", command) for command in self.launch.allow),
            *given,
            *(rule(name, "deny") for name in (*NEVER, SUBAGENTS)),
        ]

    def _follow(self, events: HTTPResponse) -> None:
        try:
            with events:
                for line in events:
                    event = decode(line.removeprefix(b"data:").decode(errors="replace"))
                    session = event.get("properties", {}).get("sessionID")
                    if self._session and session == self._session:
                        self._event(event["type"], event["properties"])
                    elif session:
                        self._subagent_event(event["type"], event["properties"])
        except (OSError, HTTPException):
            pass
        raise self._broken("its event stream ended")

    def _event(self, kind: str, event: Json) -> None:
        match kind:
            case "message.part.delta" if event["partID"] in self._texts:
                self._texts[event["partID"]] += len(event["delta"])
                self.turn.say(event["delta"])
            case "message.part.updated":
                self._part(event["part"])
            case "permission.asked":
                self._ask(event)
            case "session.error":
                self._error = self._failure(event["error"])
                if not self._busy:
                    self.turn.finish(self._error)
            case "session.status":
                self._status(event["status"])
            case _:
                self.turn.alive()

    def _subagent_event(self, kind: str, event: Json) -> None:
        if kind == "permission.asked":
            self._ask(event)
        elif kind == "message.part.updated" and event["part"]["type"] in ("tool", "step-finish"):
            self._part(event["part"])

    def _status(self, status: Json) -> None:
        if status["type"] == "retry":
            lifts_at = status["next"] / 1000
            failure = faults.classify(self.launch, status["message"], retry_at=lifts_at, retried=True)
            self.turn.retrying(failure, status["attempt"], lifts_at - time.time())
        elif status["type"] == "busy":
            self._busy = True
        elif self._busy:
            self._busy = False
            self.turn.finish(self._error)

    def _part(self, part: Json) -> None:
        # Only the model's text has a time.
        if part["type"] == "text" and "time" in part:
            self.turn.say(part["text"][self._texts.get(part["id"], 0) :])
            self._texts[part["id"]] = max(len(part["text"]), self._texts.get(part["id"], 0))
        elif part["type"] == "tool" and part["state"]["status"] != "pending":
            given = part["state"]["input"]
            subject = next((str(given[key]) for key in ("command", "filePath", "pattern", "url") if key in given), "")
            self.turn.tool(part["callID"], part["tool"].capitalize(), subject)
            if part["state"]["status"] != "running":
                self.turn.output(str(part["state"].get("output") or part["state"].get("error") or ""))
                self.turn.tool_done(part["callID"])
        elif part["type"] == "step-start":
            self.turn.end_message()
        elif part["type"] == "step-finish":
            tokens = part["tokens"]
            self._error = None
            self._steps[part["id"]] = Usage(
                input_tokens=tokens["input"] + tokens["cache"]["write"],
                output_tokens=tokens["output"] + tokens["reasoning"],
                cache_read_tokens=tokens["cache"]["read"],
                # It reports 0 for a model whose price it does not know.
                cost_usd=part["cost"] or None,
            )
            self.turn.spent(total(list(self._steps.values())))
        else:
            self.turn.alive()

    def _ask(self, asked: Json) -> None:
        def reply(refusal: str | None) -> None:
            # A refusal without a message would end the turn.
            answer = {"reply": "once"} if refusal is None else {"reply": "reject", "message": refusal}
            self.spawn(lambda: self._send_decision(asked["id"], answer))

        self.turn.ask(self._read_request(asked["permission"], asked["patterns"], asked["metadata"]), reply)

    def _read_request(self, tool: str, patterns: list[str], about: Json) -> Request:
        detail = ", ".join(patterns)
        narrow = [rule["pattern"] for rule in self._insisted if rule["permission"] == tool]
        insisted = any(fnmatchcase(part + end, rule) for part in patterns for rule in narrow for end in ("", " "))
        if tool == "bash" and about.get("command"):
            return Request("Shell", detail, about["command"], insisted=insisted)
        if not self.wrappers:
            return Request(tool, detail)
        if tool == "edit":
            return Request(tool, detail, edits=patterns, insisted=insisted)
        if tool == "external_directory" and "filepath" in about:
            return Request(tool, detail, reads=[about["filepath"]])
        # It asks about the folders that a command names before it asks about the command, which the sandbox holds.
        harmless = tool in (*WORKING, "webfetch", "websearch", "external_directory", SUBAGENTS)
        return Request(tool, detail, harmless=harmless, insisted=insisted)

    def _send_decision(self, request: str, answer: Json) -> None:
        # One refusal settles the session's other requests too, and answering those is then an error of no account.
        self._open("POST", f"/permission/{request}/reply", answer).close()

    def _failure(self, error: Json) -> Answer:
        data = error.get("data", {})
        status = 401 if error["name"] == "ProviderAuthError" else data.get("statusCode")
        return faults.classify(self.launch, data.get("message") or error["name"], status)

    def _call(self, method: str, path: str, body: Json | None = None) -> Any:
        with self._open(method, path, body) as response:
            try:
                text = response.read().decode(errors="replace")
            except (OSError, HTTPException) as error:
                raise self._broken(str(error)) from None
        if response.status >= 400:
            raise Failure(faults.classify(self.launch, decode(text).get("data", {}).get("message") or text))
        return json.loads(text or "null")

    def _open(self, method: str, path: str, body: Json | None = None) -> HTTPResponse:
        headers = {
            "Authorization": "Basic " + base64.b64encode(f"callboard:{self._password}".encode()).decode(),
            "Content-Type": "application/json",
        }
        connection = HTTPConnection("127.0.0.1", self.await_(self._port))
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            # The response keeps the socket open for as long as it needs it.
            with closing(connection.sock):
                return connection.getresponse()
        except (OSError, HTTPException) as error:
            connection.close()
            raise self._broken(str(error)) from None

    def _broken(self, how: str) -> Failure:
        if self.child.wait(1) is None:
            self.child.stop()
            return Failure(Answer(f"{self.launch.name} stopped answering: {how}.", fault="error"))
        return Failure(self.death())


def _through_callboard(rules: list[Json]) -> Iterator[Json]:
    """No rule may let these skip Callboard, which guards credentials, and hands them to an approved command."""
    for rule in rules:
        yield rule
        for name in ("bash", "edit", "external_directory"):
            if rule["action"] == "allow" and rule["permission"] in (name, "*"):
                yield rule | {"permission": name, "action": "ask"}


def open_backend(launch: Launch) -> Backend:
    return Warm(launch, Opencode)
