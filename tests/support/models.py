"""A scripted model on loopback that speaks the four APIs of the agent programs. No real model is involved."""

import json
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 500, 100
"""What each request is said to use. The cached tokens come on top of the input tokens."""


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Write:
    """Creates a file with the program's own tool. A relative path is in its working folder."""

    path: str
    content: str


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Search:
    """Shows the lines that hold `pattern`, with the program's own tool. Codex has none."""

    pattern: str
    path: str


@dataclass(frozen=True)
class Use:
    """Calls a tool of an MCP server, in Claude Code or Gemini CLI."""

    server: str
    tool: str


@dataclass(frozen=True)
class Shell:
    command: str
    escalate: bool = False
    """Asks Codex to run it outside its sandbox, which is when Codex asks for permission."""


@dataclass(frozen=True)
class Fail:
    status: int
    retry_after: int | None = None
    message: str | None = None
    """In place of the usual words for this status."""


@dataclass(frozen=True)
class Hang:
    """Never answers."""


@dataclass(frozen=True)
class Ask:
    """One request, whichever API it came through."""

    api: str
    model: str
    prompts: tuple[str, ...]
    """What the user has said in the conversation, with whatever the program adds."""
    results: tuple[str, ...]
    """The results of the tool calls since the last prompt."""
    body: str

    @property
    def prompt(self):
        return self.prompts[-1]


class ScriptedModel:
    """`script(ask)` gives the move for each request: Say, Write, Read, Search, Use, Shell, Fail or Hang."""

    def __init__(self, script=lambda ask: Say("Scripted reply.")):
        self.script = script
        self.asks = []
        self.hanging = threading.Event()
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def play(self, *moves):
        """Answers the coming requests with these moves in order, and repeats the last."""
        left = list(moves)
        self.script = lambda ask: left.pop(0) if left[1:] else left[0]


def _text(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content or ())


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class Anthropic:
    def entries(self, body):
        for message in body["messages"]:
            content = message["content"]
            results = [] if isinstance(content, str) else [b for b in content if b["type"] == "tool_result"]
            yield from (("result", _text(block.get("content"))) for block in results)
            if not results and message["role"] == "user":
                yield "prompt", _text(content)

    def tool(self, move):
        match move:
            case Write():
                return "Write", {"file_path": move.path, "content": move.content}
            case Read():
                return "Read", {"file_path": move.path}
            case Search():
                return "Grep", {"pattern": move.pattern, "path": move.path, "output_mode": "content"}
            case Use():
                return f"mcp__{move.server}__{move.tool}", {}
        return "Bash", {"command": move.command, "description": "A scripted command"}

    def events(self, move, model):
        usage = {"input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
        if isinstance(move, Say):
            block, stop = {"type": "text", "text": ""}, "end_turn"
            deltas = [{"type": "text_delta", "text": half} for half in _halves(move.text)]
        else:
            name, given = self.tool(move)
            block, stop = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}}, "tool_use"
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(given)}]
        yield {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield from ({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}
        yield {"type": "message_stop"}


class Responses:
    def entries(self, body):
        for item in body["input"]:
            if item.get("type", "").endswith("_output"):
                yield "result", _text(item["output"])
            elif item.get("role") == "user":
                yield "prompt", _text(item["content"])

    def program(self, move):
        match move:
            case Write():
                lines = "".join(f"+{line}\n" for line in move.content.splitlines())
                patch = f"*** Begin Patch\n*** Add File: {move.path}\n{lines}*** End Patch"
                return f"text(await tools.apply_patch({json.dumps(patch)}))"
            case Read():
                return self.program(Shell(f"cat {move.path}"))
        more = {"sandbox_permissions": "require_escalated", "justification": "Scripted."} if move.escalate else {}
        return f"text(await tools.exec_command({json.dumps({'cmd': move.command, **more})}))"

    def events(self, move, model):
        response = {"id": _id("resp")}
        yield {"type": "response.created", "response": response}
        if isinstance(move, Say):
            item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": []}
            yield {"type": "response.output_item.added", "item": item}
            yield from ({"type": "response.output_text.delta", "delta": half} for half in _halves(move.text))
            item = {**item, "content": [{"type": "output_text", "text": move.text}]}
        else:
            item = {"type": "custom_tool_call", "call_id": _id("call"), "name": "exec", "input": self.program(move)}
        yield {"type": "response.output_item.done", "item": item}
        usage = {
            "input_tokens": INPUT_TOKENS + CACHED_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
        }
        yield {"type": "response.completed", "response": {**response, "usage": usage}}


class Google:
    def entries(self, body):
        for content in body["contents"]:
            for part in content["parts"]:
                if "functionResponse" in part:
                    yield "result", json.dumps(part["functionResponse"]["response"])
                elif content["role"] == "user":
                    yield "prompt", part.get("text", "")

    def part(self, move):
        match move:
            case Say():
                return {"text": move.text}
            case Write():
                call = {"name": "write_file", "args": {"file_path": move.path, "content": move.content}}
            case Read():
                call = {"name": "read_file", "args": {"file_path": move.path}}
            case Search():
                call = {"name": "grep_search", "args": {"pattern": move.pattern, "dir_path": move.path}}
            case Use():
                call = {"name": f"mcp_{move.server}_{move.tool}", "args": {}}
            case _:
                call = {"name": "run_shell_command", "args": {"command": move.command, "description": "Scripted"}}
        return {"functionCall": call}

    def events(self, move, model):
        usage = {
            "promptTokenCount": INPUT_TOKENS + CACHED_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
        }
        candidate = {"content": {"role": "model", "parts": [self.part(move)]}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": usage}


class Chat:
    def entries(self, body):
        kinds = {"user": "prompt", "tool": "result"}
        return [(kinds[m["role"]], _text(m["content"])) for m in body["messages"] if m["role"] in kinds]

    def tool(self, move):
        match move:
            case Write():
                return "write", {"filePath": move.path, "content": move.content}
            case Read():
                return "read", {"filePath": move.path}
            case Search():
                return "grep", {"pattern": move.pattern, "path": move.path}
        return "bash", {"command": move.command, "description": "A scripted command"}

    def events(self, move, model):
        chunk = {"id": _id("chat"), "object": "chat.completion.chunk", "model": model}
        if isinstance(move, Say):
            deltas, stop = [{"role": "assistant", "content": half} for half in _halves(move.text)], "stop"
        else:
            name, given = self.tool(move)
            function = {"name": name, "arguments": json.dumps(given)}
            call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
            deltas, stop = [{"role": "assistant", "tool_calls": [call]}], "tool_calls"
        usage = {
            "prompt_tokens": INPUT_TOKENS + CACHED_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
        }
        yield from ({**chunk, "choices": [{"index": 0, "delta": delta}]} for delta in deltas)
        yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage}


APIS = {"/messages": Anthropic(), "/responses": Responses(), ":streamGenerateContent": Google(), "/completions": Chat()}
ERRORS = {
    400: ("invalid_request_error", "INVALID_ARGUMENT", "bad request"),
    401: ("authentication_error", "UNAUTHENTICATED", "invalid api key"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "rate limit exceeded"),
    500: ("api_error", "INTERNAL", "internal server error"),
    529: ("overloaded_error", "UNAVAILABLE", "Overloaded"),
}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        # A cancelled program hangs up in mid-request.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        model, path = self.server.model, self.path.partition("?")[0]
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if not api:
            return self.send_error(404)
        body = json.loads(text)
        prompts, results = [], []
        for kind, said in api.entries(body):
            if kind == "prompt":
                prompts, results = [*prompts, said], []
            else:
                results.append(said)
        name = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        ask = Ask(type(api).__name__, name, tuple(prompts), tuple(results), text)
        model.asks.append(ask)
        return self.make(model.script(ask), api, ask)

    def make(self, move, api, ask):
        if isinstance(move, Hang):
            self.server.model.hanging.set()
            self.server.model.closed.wait()
        elif isinstance(move, Fail):
            kind, status, message = ERRORS[move.status]
            error = {"type": kind, "code": move.status, "status": status, "message": move.message or message}
            headers = {"Retry-After": str(move.retry_after)} if move.retry_after else {}
            self.answer(move.status, "application/json", json.dumps({"type": "error", "error": error}), headers)
        else:
            named = [(f"event: {e['type']}\n" if "type" in e else "", e) for e in api.events(move, ask.model)]
            self.answer(200, "text/event-stream", "".join(f"{name}data: {json.dumps(e)}\n\n" for name, e in named), {})

    def answer(self, status, kind, text, headers):
        data = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": str(len(data)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
