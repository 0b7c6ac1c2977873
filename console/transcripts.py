"""Reads Claude Code's transcript files as they grow."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ..bus.model import Value
from ..text import headline, printable

BLOCK_SECONDS = 10
BACKLOG_BYTES = 8_000_000
"""How far back a long transcript is read."""
TOOL_SUBJECTS = ("description", "command", "file_path", "pattern", "url", "query")
_COMMAND = re.compile(r"<command-name>(.*?)</command-name>")
"""How a command such as /clear is written down."""


class Part(BaseModel):
    type: str
    text: str = ""
    name: str = ""
    input: dict[str, Any] = {}


class Said(BaseModel):
    content: str | list[Part]


class Line(BaseModel):
    type: Literal["user", "assistant"]
    timestamp: datetime
    message: Said
    cwd: str = ""
    isMeta: bool = False
    isSidechain: bool = False


class Entry(Value):
    block: float
    """When its block began. A block is what one speaker said within `BLOCK_SECONDS`."""
    speaker: Literal["user", "assistant"]
    kind: Literal["text", "tool"]
    text: str


def lines(data: bytes) -> Iterator[Line]:
    """The lines that somebody said. The format has many other types, and gains more with each release."""
    for raw in data.split(b"\n"):
        with suppress(ValidationError):
            yield Line.model_validate_json(raw)


class Transcript:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset: int | None = None
        self._block = 0.0
        self._speaker = ""

    def read(self) -> list[Entry]:
        """What was added since the last read. A line that is still being written waits for the next one."""
        try:
            with self.path.open("rb") as file:
                if self._offset is None:
                    self._offset = max(0, self.path.stat().st_size - BACKLOG_BYTES)
                file.seek(self._offset)
                data = file.read()
        except OSError:
            return []
        whole = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        return [entry for line in lines(whole) if not (line.isMeta or line.isSidechain) for entry in self._of(line)]

    def _of(self, line: Line) -> Iterator[Entry]:
        content = line.message.content
        time = line.timestamp.timestamp()
        for part in [Part(type="text", text=content)] if isinstance(content, str) else content:
            if part.type == "tool_use":
                subject = next((str(part.input[key]) for key in TOOL_SUBJECTS if key in part.input), "")
                kind = "tool"
                text = headline(f"{part.name} {subject}", 200)
            elif part.type == "text" and part.text.strip():
                kind = "text"
                command = _COMMAND.match(part.text)
                text = printable(command[1] if command else part.text)
            else:
                continue
            if line.type != self._speaker or time - self._block >= BLOCK_SECONDS:
                self._block = time
                self._speaker = line.type
            yield Entry(block=self._block, speaker=line.type, kind=kind, text=text)
