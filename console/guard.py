"""Lets in only the console's owner, and only from the console's own page."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.I)
"""Any port, so that a console can be reached through an SSH tunnel."""
POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "frame-src http://127.0.0.1:* http://localhost:*",
    "frame-ancestors 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Tokens:
    """No cookie ever holds one: a browser would send it to every port of 127.0.0.1, previews included."""

    def __init__(self) -> None:
        self.lasting = secrets.token_urlsafe(24)
        self.once = secrets.token_urlsafe(24)
        """For the browser's command line, which other users can read. The page trades it for `lasting`."""
        self._valid = [self.lasting, self.once]

    def admits(self, given: str) -> bool:
        return any(secrets.compare_digest(given.encode(), token.encode()) for token in self._valid)

    def trade(self, given: str) -> str:
        if given == self.once:
            self._valid = [self.lasting]
        return self.lasting


def bearer(scope: Scope) -> str:
    """A browser cannot set a WebSocket's headers, so there the token comes as the last of its protocols."""
    if protocols := scope.get("subprotocols"):
        return protocols[-1]
    return Headers(scope=scope).get("authorization", "").removeprefix("Bearer ")


class Guard:
    """Checks Host, Origin and token, and puts the security headers on every response."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app = app
        self._tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not LOOPBACK_HOST.fullmatch(host):
            return JSONResponse({"error": "The console answers only as 127.0.0.1 or localhost."}, 421)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return JSONResponse({"error": "Only the console's own page may call it."}, 403)
        # The page and its files are the same for everyone, and hold nothing of the project.
        if scope["path"] == "/" or scope["path"].startswith("/static/") or self._tokens.admits(bearer(scope)):
            return None
        return JSONResponse({"error": "Open the address that `callboard console` printed, with its token."}, 401)
