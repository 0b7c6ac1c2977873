"""Serves one folder on loopback: no dotfiles, nothing outside it, and no foreign Host."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from os import stat_result
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_PORTS_TRIED = 100


class _Visible(StaticFiles):
    def __init__(self, folder: Path) -> None:
        super().__init__(directory=folder, html=True)
        self._folder = folder

    async def get_response(self, path: str, scope: Scope) -> Response:
        """The next preview may get the same port, and a browser must not show this one's files in its place."""
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-store"
        return response

    def lookup_path(self, path: str) -> tuple[str, stat_result | None]:
        found, facts = super().lookup_path(path)
        # A link with a plain name may lead to a dotfile.
        parts = (*Path(path).parts, *Path(found).relative_to(self._folder).parts) if facts else ()
        return ("", None) if any(part.startswith(".") for part in parts) else (found, facts)


def start(folder: Path, first_port: int) -> tuple[int, Callable[[], None]]:
    """The port, which takes connections at once, and a function that stops the server."""
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app = Starlette(routes=[Mount("/", _Visible(folder.resolve()))], middleware=[hosts])
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    listener = _listen(first_port)
    port: int = listener.getsockname()[1]
    thread = threading.Thread(target=server.run, args=([listener],), name="preview", daemon=True)
    thread.start()

    def close() -> None:
        server.should_exit = True
        thread.join()
        listener.close()

    return port, close


def _listen(first_port: int) -> socket.socket:
    for port in range(first_port, first_port + _PORTS_TRIED):
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", port))
    return socket.create_server(("127.0.0.1", 0))
