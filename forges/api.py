"""A forge's REST API over any transport: JSON, paging, rate limits and outages."""

import json
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlencode

from ..text import clip, printable
from .protocol import MAX_LOG_CHARACTERS, ForgeError, Unavailable

CALL_SECONDS = 120
MAX_JSON_CHARACTERS = 32_000_000
MOST_PAGES = 500
FIRST_PAUSE_SECONDS = 1
LONGEST_PAUSE_SECONDS = 60


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    """With names in lower case."""
    text: str


class Transport(Protocol):
    name: str
    """The host, for messages."""
    login: str
    """A sentence on how to log in."""

    def send(self, method: str, path: str, body: str | None, limit: int) -> Response:
        """Keeps about `limit` characters of the reply. Raises `Unavailable` if there is none."""
        ...


class Patience(NamedTuple):
    """For how long one call waits out a rate limit or an outage, and what it waits with."""

    seconds: float = 20
    pause: Callable[[float], None] = time.sleep


class Api:
    def __init__(self, transport: Transport, patience: Patience) -> None:
        self._transport = transport
        self._patience = patience

    def get(self, path: str, **query: str | int) -> Any:
        return self._json(self._request("GET", _with_query(path, query)))

    def write(self, method: str, path: str, **fields: object) -> Any:
        return self._json(self._request(method, path, json.dumps(fields), repeatable=method != "POST"))

    def ask(self, path: str, **fields: object) -> Any:
        """A POST that changes nothing, such as a GraphQL query."""
        return self._json(self._request("POST", path, json.dumps(fields)))

    def touch(self, path: str) -> None:
        self._request("GET", path)

    def log(self, path: str) -> str:
        """The head and the tail of a job's log. One that has expired or is private is no reason to stop."""
        try:
            return printable(self._request("GET", path, limit=MAX_LOG_CHARACTERS).text)
        except Unavailable:
            raise
        except ForgeError:
            return ""

    def pages(self, path: str, *, within: str | None = None, linked: bool = True, **query: str | int) -> Iterator[Any]:
        """Every row of a list. Where no `Link` header says that more follows, only an empty page ends it."""
        for page in range(1, MOST_PAGES + 1):
            response = self._request("GET", _with_query(path, {**query, "page": page}))
            found = self._json(response)
            rows: list[Any] = (found[within] if within else found) or []
            yield from rows
            if not rows or (linked and 'rel="next"' not in response.headers.get("link", "")):
                return
        raise ForgeError(f"{self._transport.name} lists more than {MOST_PAGES} pages for {path}.")

    def _request(
        self, method: str, path: str, body: str | None = None, limit: int = MAX_JSON_CHARACTERS, repeatable: bool = True
    ) -> Response:
        """A request that is not `repeatable` is sent again only after a rate limit, which says that it did nothing."""
        name = self._transport.name
        waited = 0.0
        while True:
            pause = min(waited + FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
            try:
                response = self._transport.send(method, path, body, limit)
                if response.status >= 500:
                    raise Unavailable(f"{name} is failing: {_said(response)}", response.status)
            except Unavailable as error:
                if not repeatable:
                    raise
                problem = error
            else:
                if (asked := _rate_limit(response)) is None:
                    return self._accepted(path, response)
                pause = max(asked, FIRST_PAUSE_SECONDS)
                problem = Unavailable(f"{name} has reached its rate limit. Try again in {pause:.0f} seconds.")
            waited += pause
            if waited > self._patience.seconds:
                raise problem
            self._patience.pause(pause)

    def _accepted(self, path: str, response: Response) -> Response:
        if response.status < 300:
            return response
        reason = f"{self._transport.name} refused {path.partition('?')[0]}: {_said(response)}."
        if response.status in (401, 403):
            raise ForgeError(f"{reason} The login is wrong or may not do this.", response.status, self._transport.login)
        raise ForgeError(reason, response.status)

    def _json(self, response: Response) -> Any:
        try:
            return json.loads(response.text)
        except ValueError:
            raise ForgeError(f"{self._transport.name} did not answer in JSON: {_said(response)}") from None


def _with_query(path: str, query: dict[str, str | int]) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def _rate_limit(response: Response) -> float | None:
    """The seconds for which the forge asks to be left alone, if it does. GitHub's GraphQL says so with a 200."""
    headers = response.headers
    spent = headers.get("x-ratelimit-remaining", headers.get("ratelimit-remaining")) == "0"
    refused = response.status == 403 and (spent or "retry-after" in headers or "rate limit" in response.text)
    if not (response.status == 429 or refused or (spent and '"RATE_LIMIT' in response.text)):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return int(after)
    if spent and (reset := headers.get("x-ratelimit-reset", headers.get("ratelimit-reset", ""))).isdecimal():
        return int(reset) - time.time() + 1
    return LONGEST_PAUSE_SECONDS


def _said(response: Response) -> str:
    return f"HTTP {response.status} {clip(' '.join(printable(response.text).split()), 300)}".strip()
