"""The console's web server: the page, the calls that it makes, and the streams that it follows."""

import asyncio
import errno
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import ConfigDict, TypeAdapter, ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket

from ..client import Client, Following
from ..client.backlog import FollowingBacklog
from ..config import MAX_ATTACHED_BYTES, MAX_REQUEST_BYTES
from ..errors import BadInput, CallboardError
from . import controls, readings, review
from .folders import Folders
from .guard import Guard, Tokens, bearer
from .previews import Previews
from .streams import Streams, relay, to_json

STATIC = Path(__file__).with_name("static")
MAX_BODY_BYTES = 8 * MAX_REQUEST_BYTES + 2 * MAX_ATTACHED_BYTES
"""JSON may spell one byte of a request with six, and attachments come in Base64."""
FIELDS = TypeAdapter(dict[str, Any])

Calls = dict[str, Callable[..., object]]


def _checked(*calls: Callable[..., object]) -> Calls:
    """Each call by its name, with the page's fields checked against its annotations."""
    check = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    return {call.__name__: check(call) for call in calls}


def _reply(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return _reply({"error": f"{'.'.join(map(str, first['loc'])) or 'The call'}: {first['msg']}."}, 400)
    assert isinstance(error, CallboardError)
    return _reply({"error": error.reason}, 400 if isinstance(error, BadInput) else 409)


def _stay_with(run: Following | FollowingBacklog, opened: ExitStack) -> None:
    """The client that set a run going must outlast it, to give a restarted hub the run's environment."""
    with opened, suppress(CallboardError):  # the page's stream reports a hub that cannot run
        run.wait()


class Console:
    """Opens at `folder`. The page names its project in each call, so that every tab can have its own."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._folder = folder
        self._env = env
        self.tokens = Tokens()
        self.streams = Streams(env)
        self.previews = Previews()
        folders = Folders(env)
        self._plain = _checked(folders.folders, folders.init)
        self._in_project = _checked(*readings.CALLS, *review.CALLS, *controls.CALLS, *self.previews.calls)
        routes = [
            Route("/", self._page),
            Mount("/static", StaticFiles(directory=STATIC)),
            Route("/api/session", self._session, methods=["POST"]),
            Route("/api/{name}", self._call, methods=["POST"]),
            WebSocketRoute("/stream/events/{after:int}", self._events),
            WebSocketRoute("/stream/external", self._external),
        ]
        refusals = {CallboardError: _refusal, ValidationError: _refusal}
        self.app = Guard(
            Starlette(routes=routes, exception_handlers=refusals, max_body_size=MAX_BODY_BYTES), self.tokens
        )

    async def _page(self, request: Request) -> Response:
        """A reload comes without the token, and gets the page as its refusal. That signs in if it has kept one."""
        return FileResponse(
            STATIC / "index.html", 200 if self.tokens.admits(request.query_params.get("token", "")) else 401
        )

    async def _session(self, request: Request) -> Response:
        return _reply({"token": self.tokens.trade(bearer(request.scope)), "folder": str(self._folder)})

    async def _call(self, request: Request) -> Response:
        name = request.path_params["name"]
        fields = FIELDS.validate_json(await request.body())
        if name in self._plain:
            return _reply(await run_in_threadpool(lambda: self._plain[name](**fields)))
        if name not in self._in_project:
            return _reply({"error": "There is no such call. Reload the page."}, 404)
        return await run_in_threadpool(self._with_client, self._project(request), self._in_project[name], fields)

    def _with_client(self, folder: Path, call: Callable[..., object], fields: dict[str, Any]) -> Response:
        with ExitStack() as opened:
            result = call(opened.enter_context(Client(folder, env=self._env)), **fields)
            if not isinstance(result, Following | FollowingBacklog):
                return _reply(result)
            threading.Thread(target=_stay_with, args=(result, opened.pop_all()), daemon=True).start()
            return _reply(result.run if isinstance(result, Following) else None)

    def _project(self, request: HTTPConnection) -> Path:
        return Path(request.query_params.get("folder") or self._folder)

    async def _events(self, socket: WebSocket) -> None:
        await relay(socket, self.streams.events(self._project(socket), socket.path_params["after"]))

    async def _external(self, socket: WebSocket) -> None:
        await relay(socket, self.streams.external())


class _Server(uvicorn.Server):
    def __init__(self, console: Console, ready: Callable[[], None]) -> None:
        options: dict[str, Any] = {"lifespan": "off", "ws": "wsproto", "proxy_headers": False, "server_header": False}
        super().__init__(uvicorn.Config(console.app, log_config=None, timeout_graceful_shutdown=3, **options))
        self._console = console
        self._ready = ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._console.streams.close()
        await super().shutdown(sockets)
        await asyncio.to_thread(self._console.previews.close)


def serve(folder: Path, env: Mapping[str, str], port: int, ready: Callable[[str, str], None]) -> None:
    """Serves until it is interrupted. `ready` gets the console's address, and another that works once."""
    # Naming the protocol makes asyncio send small writes at once, where they would otherwise wait 40 ms.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind(("127.0.0.1", port))
        except OverflowError:
            raise BadInput(f"There is no port {port}. Give --port a number up to 65535.") from None
        except OSError as error:
            cause = "another program uses it" if error.errno == errno.EADDRINUSE else error.strerror
            raise BadInput(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from None
        console = Console(folder, env)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token="
        tokens = console.tokens
        _Server(console, lambda: ready(address + tokens.lasting, address + tokens.once)).run([listener])
