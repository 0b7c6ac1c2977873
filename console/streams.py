"""What the page follows: a project's events, and external agents.

Each is a WebSocket. A browser opens only six HTTP connections to one host, for all its tabs together, so streams
over HTTP would leave none for calls.
"""

import asyncio
import json
import threading
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from pathlib import Path

from pydantic import BaseModel
from starlette.websockets import WebSocket, WebSocketDisconnect

from ..bus.events import Event
from ..client import Client
from ..errors import CallboardError
from .external import SEND_SECONDS, Externals

MOST_BEHIND = 20_000
"""A page that falls this far behind is hung up on. It dials again from the last event that it has."""
MOST_AT_ONCE = 1000
RELOAD_SECONDS = 5
"""How long a page still attends after it has gone, so that a reload denies no permission request."""

Inbox = asyncio.Queue[Event | CallboardError | None]


def to_json(value: object) -> str:
    """In ASCII, which can also spell a file name that is not UTF-8."""
    return json.dumps(value, default=_fields)


def _fields(value: object) -> object:
    return value.model_dump() if isinstance(value, BaseModel) else vars(value)


async def relay(socket: WebSocket, messages: AsyncGenerator[object]) -> None:
    """Sends `messages` until they end or the page has gone."""

    async def send_all() -> None:
        with suppress(WebSocketDisconnect):
            async with aclosing(messages):
                async for message in messages:
                    await socket.send_text(to_json(message))
            await socket.close()

    await socket.accept("callboard")
    sending = asyncio.create_task(send_all())
    leaving = asyncio.create_task(socket.receive())
    done, pending = await asyncio.wait((sending, leaving), return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    for task in done:
        task.result()


class Streams:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._inboxes: set[Inbox] = set()
        self._closed = False

    def close(self) -> None:
        self._closed = True
        for inbox in self._inboxes:
            inbox.put_nowait(None)

    async def events(self, folder: Path, after: int) -> AsyncGenerator[object]:
        """Lists of the events past `after`. While a page listens, a person counts as there to answer."""
        inbox = Inbox()
        loop = asyncio.get_running_loop()
        try:
            client = await asyncio.to_thread(Client, folder, env=self._env, attends=True)
        except CallboardError as error:
            yield {"error": error.reason}
            return
        threading.Thread(target=_pump, args=(client, after, inbox, loop), daemon=True).start()
        self._inboxes.add(inbox)
        try:
            while not self._closed:
                items = [await inbox.get(), *(inbox.get_nowait() for _ in range(min(inbox.qsize(), MOST_AT_ONCE)))]
                if events := [item for item in items if isinstance(item, Event)]:
                    yield events
                if isinstance(items[-1], CallboardError):
                    yield {"error": items[-1].reason}
                if len(events) < len(items):
                    return
        finally:
            self._inboxes.discard(inbox)
            loop.call_later(RELOAD_SECONDS, loop.run_in_executor, None, client.close)

    async def external(self) -> AsyncGenerator[object]:
        externals = Externals(self._env)
        while not self._closed:
            if update := await asyncio.to_thread(externals.update):
                yield update
            await asyncio.sleep(SEND_SECONDS)


def _pump(client: Client, after: int, inbox: Inbox, loop: asyncio.AbstractEventLoop) -> None:
    def put(item: Event | CallboardError | None) -> None:
        with suppress(RuntimeError):  # the console has ended
            loop.call_soon_threadsafe(inbox.put_nowait, item)

    try:
        for event in client.subscribe(after=after):
            if inbox.qsize() > MOST_BEHIND:
                break
            put(event)
    except CallboardError as error:
        put(error)
    else:
        put(None)
