"""Any agent that speaks the Agent Client Protocol, through the protocol's official library."""

import asyncio
import json
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar, cast

import acp
from acp import schema
from acp.client import ClientSideConnection

from ..bus.work import Usage
from . import faults
from .faults import Failure
from .images import Image
from .permits import Request
from .project import Json, table
from .protocol import Answer, Backend, Launch
from .warm import Program, Warm, decode

AUTH_REQUIRED = -32000
Result = TypeVar("Result")
ToolCall = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate


class Acp(Program):
    wraps_commands = False

    def __init__(self, launch: Launch, budget_usd: float | None) -> None:
        memo = decode(launch.memo)
        self._session: str = memo.get("session", "")
        self._cost_usd: float = memo.get("cost_usd", 0.0)
        self._cost_before = self._cost_usd
        self._prompting = False
        self._takes_images = False
        self._tokens: Usage | None = None
        self._calls: dict[str, Json] = {}
        self._inbox = asyncio.Queue[Json | None]()
        self._connection = Future[ClientSideConnection]()
        self._gone = asyncio.Event()
        super().__init__(launch, budget_usd)
        self._loop = asyncio.new_event_loop()

    def command(self) -> tuple[list[str], dict[str, str]]:
        return list(self.launch.settings.acp[1:]), self.env

    def start(self) -> None:
        self.spawn(self._serve)
        super().start()

    def connect(self) -> None:
        self._agent = self.await_(self._connection)
        hello = self._await(self._agent.initialize(protocol_version=acp.PROTOCOL_VERSION))
        takes = hello.agent_capabilities and hello.agent_capabilities.prompt_capabilities
        self._takes_images = bool(takes and takes.image)
        try:
            self._open(hello)
        except Failure as failure:
            offered = [method.id for method in hello.auth_methods or ()]
            if failure.answer.fault != "login" or not (method := self.auth_method(offered)):
                raise
            self._await(self._agent.authenticate(method_id=method))
            self._open(hello)

    def auth_method(self, offered: list[str]) -> str | None:
        """A way to log in that needs no person: one that is named after a variable which is set."""
        names = [name.upper() for name, value in self.env.items() if value]
        return next((method for method in offered if method.upper().replace("-", "_") in names), None)

    def mcp_servers(self) -> list[Any]:
        return []

    def _open(self, hello: schema.InitializeResponse) -> None:
        cwd = str(self.launch.cwd)
        if not self.memo:
            opened = self._await(self._agent.new_session(cwd=cwd, mcp_servers=self.mcp_servers()))
            self._session = opened.session_id
        elif self._session and hello.agent_capabilities and hello.agent_capabilities.load_session:
            loading = self._agent.load_session(cwd=cwd, session_id=self._session, mcp_servers=self.mcp_servers())
            opened = self._await(loading, resuming=True)
        else:
            raise Failure(faults.lost(self.launch, "it cannot load an earlier session"))
        self.choose_model([option.id for option in opened.config_options or () if option.category == "model"])

    def choose_model(self, options: list[str]) -> None:
        if self.model and not options:
            advice = "It offers no choice of model; name the model in its `acp` command instead"
            raise Failure(Answer(f"{self.launch.name} cannot use {self.model}. {advice}.", fault="error"))
        if self.model:
            self._await(self._agent.set_config_option(config_id=options[0], session_id=self._session, value=self.model))

    def prompt(self, text: str, images: tuple[Image, ...]) -> None:
        self._prompting = True
        self._cost_before = self._cost_usd
        self._calls = {}
        self._tokens = None
        self._remember()
        words = schema.TextContentBlock(type="text", text=text)
        pictures = (
            schema.ImageContentBlock(type="image", data=image.base64, mime_type=image.media_type)
            for image in images
            if self._takes_images
        )
        response = self._await(self._agent.prompt(session_id=self._session, prompt=[words, *pictures]))
        if self._tokens:
            self.turn.spent(self._tokens.but(cost_usd=self.turn.usage.cost_usd))
        stopped = Answer(f"{self.launch.name} stopped early: {response.stop_reason.replace('_', ' ')}.", fault="error")
        self.turn.finish(None if response.stop_reason == "end_turn" else stopped)

    def interrupt(self) -> None:
        if self._prompting:
            self.spawn(lambda: self._await(self._agent.cancel(session_id=self._session)))

    def hear(self, line: str) -> None:
        # Agents report a turn's tokens in a field that the library's schema leaves out. They are taken first, since
        # the turn may end as soon as the library has the message.
        match message := decode(line):
            case {"result": {"stopReason": _, "usage": {"inputTokens": int(), "outputTokens": int()}}}:
                self._tokens = _tokens(message["result"]["usage"])
            case _:
                pass
        if message:
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)

    def gone(self) -> None:
        self._loop.call_soon_threadsafe(self._inbox.put_nowait, None)
        self._loop.call_soon_threadsafe(self._gone.set)

    def thought(self, text: str) -> None:
        self.turn.alive()

    def shell_command(self, call: Json) -> str | None:
        match call.get("raw_input"):
            case {"command": str(command)}:
                return command
            case _:
                return None

    def update(self, update: object) -> None:
        """Before the first prompt, updates only replay the session's history."""
        if not self._prompting:
            return
        if isinstance(update, schema.AgentMessageChunk) and isinstance(update.content, schema.TextContentBlock):
            self.turn.say(update.content.text)
        elif isinstance(update, schema.ToolCallStart | schema.ToolCallProgress):
            call = self._note(update)
            # A pending call may not have its arguments yet.
            if update.status != "pending":
                self.turn.tool(update.tool_call_id, call.get("title", "Tool"))
            if update.status in ("completed", "failed"):
                for part in call.get("content", ()):
                    self.turn.output(table(part.get("content")).get("text", ""))
                self.turn.tool_done(update.tool_call_id)
            self.turn.alive()
        elif isinstance(update, schema.UsageUpdate):
            self._count(update)
        elif isinstance(update, schema.AgentThoughtChunk) and isinstance(update.content, schema.TextContentBlock):
            self.thought(update.content.text)
        else:
            self.turn.alive()

    async def permit(self, request: schema.ToolCallUpdate) -> bool:
        call = self._note(request)
        decision = asyncio.Future[bool]()
        kind = call.get("kind", "tool")
        title = call.get("title", "")
        paths = [part["path"] for part in (*call.get("locations", ()), *call.get("content", ())) if "path" in part]

        def reply(refusal: str | None) -> None:
            # The loop is closed if the process ended while the user was deciding.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(lambda: decision.done() or decision.set_result(refusal is None))

        self.turn.tool(request.tool_call_id, title or kind)
        command = self.shell_command(call) if kind == "execute" else None
        edits = paths if kind in ("edit", "delete", "move") else ()
        reads = paths if kind in ("read", "search") else ()
        tool = "Shell" if command else kind.capitalize()
        self.turn.ask(Request(tool, ", ".join(edits) or title, command, edits, reads, harmless=kind == "fetch"), reply)
        return await decision

    def _count(self, update: schema.UsageUpdate) -> None:
        # Each request sends the whole context, so the sum of its sizes stands in until the exact figures come.
        usage = self.turn.usage.but(input_tokens=self.turn.usage.input_tokens + update.used)
        if update.cost and update.cost.currency == "USD" and update.cost.amount > 0:
            # It is the session's running total, unless the agent has started counting again.
            self._cost_usd = update.cost.amount
            self._cost_before = self._cost_before if self._cost_usd >= self._cost_before else 0
            usage = usage.but(cost_usd=round(self._cost_usd - self._cost_before, 9))
            self._remember()
        self.turn.spent(usage)

    def _note(self, update: ToolCall) -> Json:
        """All that is known of a tool call, whose updates carry only what has changed."""
        call = self._calls.setdefault(update.tool_call_id, {})
        call.update(
            update.model_dump(include={"title", "kind", "raw_input", "locations", "content"}, exclude_none=True)
        )
        return self._calls.pop(update.tool_call_id) if update.status in ("completed", "failed") else call

    def _remember(self) -> None:
        self.remember(json.dumps({"session": self._session, "cost_usd": self._cost_usd}))

    def _serve(self) -> None:
        async def serve() -> None:
            async with acp.connect_to_agent(cast(acp.Client, _Client(self)), _Pipe(self, self._inbox)) as agent:
                self._connection.set_result(agent)
                await self._gone.wait()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    def _await(self, request: Coroutine[Any, Any, Result], resuming: bool = False) -> Result:
        try:
            return self.await_(asyncio.run_coroutine_threadsafe(request, self._loop))
        except (ConnectionError, RuntimeError):
            request.close()
            raise Failure(self.death()) from None
        except acp.RequestError as error:
            match error.data:
                case {"details": str(details)}:
                    message = f"{error}: {details}"
                case _:
                    message = str(error)
            status = 401 if error.code == AUTH_REQUIRED else error.code if 400 <= error.code < 600 else None
            answer = faults.classify(self.launch, message, status)
            raise Failure(
                faults.lost(self.launch, message) if resuming and answer.fault != "login" else answer
            ) from None


def _tokens(usage: Json) -> Usage:
    given = usage["inputTokens"]
    output = usage["outputTokens"]
    cached = usage.get("cachedReadTokens") or 0
    # Some agents count cached tokens as input and some apart, which their total shows.
    included = usage.get("totalTokens") == given + output
    return Usage(
        input_tokens=max(given - cached if included else given + (usage.get("cachedWriteTokens") or 0), 0),
        output_tokens=max(output + (usage.get("thoughtTokens") or 0), 0),
        cache_read_tokens=cached,
    )


class _Pipe:
    """The library's transport, over the process runner."""

    def __init__(self, program: Acp, inbox: asyncio.Queue[Json | None]) -> None:
        self._program = program
        self._inbox = inbox

    async def send(self, message: Json) -> None:
        self._program.send(message)

    async def receive(self) -> Json | None:
        return await self._inbox.get()

    async def close(self) -> None:
        pass


class _Client:
    """What an agent may call. It is offered no files and no terminal, so it uses its own."""

    def __init__(self, program: Acp) -> None:
        self._program = program

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        self._program.update(update)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        # "Always" is never chosen: the agent would store it, and apply it outside Callboard too.
        wanted = "allow_once" if await self._program.permit(tool_call) else "reject_once"
        for option in options:
            if option.kind == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


def open_backend(launch: Launch) -> Backend:
    return Warm(launch, Acp)
