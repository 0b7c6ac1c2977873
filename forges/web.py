"""The way to a forge that has no command line of its own: plain HTTP with a token."""

import codecs
import http.client
import urllib.error
import urllib.request

from ..text import Excerpt
from .api import CALL_SECONDS, Response
from .protocol import Unavailable


class Http:
    def __init__(self, address: str, token: str, login: str) -> None:
        self.name = address.split("/")[2]
        self.login = login
        self._address = address
        self._token = token

    def send(self, method: str, path: str, body: str | None, limit: int) -> Response:
        data = None if body is None else body.encode()
        request = urllib.request.Request(f"{self._address}/{path}", data, method=method)
        request.add_header("Content-Type", "application/json")
        request.add_unredirected_header("Authorization", f"token {self._token}")
        try:
            with _open(request) as reply:
                text = Excerpt(limit)
                for chunk in codecs.iterdecode(iter(lambda: reply.read(1 << 20), b""), "utf-8", "replace"):
                    text.add(chunk)
                headers = {name.lower(): value for name, value in reply.headers.items()}
                return Response(reply.status or 0, headers, str(text))
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"Cannot reach {self.name}: {getattr(error, 'reason', error)}.") from None


def _open(request: urllib.request.Request) -> http.client.HTTPResponse | urllib.error.HTTPError:
    try:
        return urllib.request.urlopen(request, timeout=CALL_SECONDS)
    except urllib.error.HTTPError as refusal:
        return refusal
