"""Any command as an agent: started once a turn, with the prompt on standard input and the reply on output."""

import json
import os
from collections import deque
from dataclasses import replace
from pathlib import Path

from ..bus.work import Usage
from ..config import MAX_REPLY_BYTES
from ..processes import Cancel, Child
from . import faults
from .catalogue import program_of
from .protocol import Answer, Backend, Launch, Listener, Prompt

MAX_USAGE_BYTES = 65_536
KEPT_OF_LONG_OUTPUT = 200_000


class Command:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._cancel = Cancel()

    def warm(self) -> None:
        """A command's variables depend on its turn, so it cannot start early."""

    def turn(self, prompt: Prompt, listener: Listener) -> Answer:
        if self._cancel.is_set():
            return faults.CANCELLED
        launch = self._launch
        usage_file = launch.scratch / f"usage-{os.urandom(6).hex()}.json"
        argv = [program_of(launch.name, launch.settings), *launch.settings.command[1:]]
        env = {**launch.env, **prompt.env, "CALLBOARD_USAGE_FILE": str(usage_file)}
        if model := launch.model or launch.settings.model:
            env["CALLBOARD_MODEL"] = model
        if prompt.budget_usd is not None:
            env["CALLBOARD_BUDGET_USD"] = str(prompt.budget_usd)
        try:
            launch.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
            child = Child(argv, cwd=launch.cwd, env=env, records=launch.records)
        except (OSError, ValueError) as error:
            return faults.not_started(launch, error)
        return self._converse(child, prompt, listener, usage_file)

    def close(self) -> None:
        self._cancel.set()

    def _converse(self, child: Child, prompt: Prompt, listener: Listener, usage_file: Path) -> Answer:
        output = _Output()
        answer = None

        def succeeded() -> None:
            nonlocal answer
            prompt.keep(answer := Answer(output.reply(), _take_usage(usage_file)))

        with self._cancel.over(child):
            child.send(prompt.text)
            child.close_input()
            for stream, chunk in child.read(succeeded):
                listener.text(chunk)
                if stream == "out":
                    output.add(chunk)
        return answer or replace(self._failure(child, output.reply()), usage=_take_usage(usage_file))

    def _failure(self, child: Child, output: str) -> Answer:
        if self._cancel.is_set():
            return faults.CANCELLED
        return faults.exited(self._launch, child.wait(), child.errors or output)


class _Output:
    """A command prints its whole transcript, with the reply last. Of one that is too long, the end is kept."""

    def __init__(self) -> None:
        self._chunks: deque[bytes] = deque()
        self._size = 0
        self._cut = False

    def add(self, chunk: str) -> None:
        self._chunks.append(chunk.encode())
        self._size += len(self._chunks[-1])
        while self._size > MAX_REPLY_BYTES:
            self._size -= len(self._chunks.popleft())
            self._cut = True

    def reply(self) -> str:
        text = b"".join(self._chunks).decode().removeprefix("\ufeff")
        return f"[The start of the output is only in the log.] …{text[-KEPT_OF_LONG_OUTPUT:]}" if self._cut else text


def open_backend(launch: Launch) -> Backend:
    return Command(launch)


def _take_usage(path: Path) -> Usage:
    """What the command reported. A value that is no amount is left out, so a price is then unknown and not zero."""
    try:
        with path.open("rb") as file:
            path.unlink()
            report: dict[str, object] = {**json.loads(file.read(MAX_USAGE_BYTES))}
    except (OSError, ValueError, TypeError, RecursionError):
        return Usage()
    amounts = {
        key: value
        for key, value in report.items()
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15
    }
    return Usage(
        input_tokens=int(amounts.get("input_tokens", 0)),
        output_tokens=int(amounts.get("output_tokens", 0)),
        cache_read_tokens=int(amounts.get("cache_read_tokens", 0)),
        cost_usd=amounts.get("cost_usd"),
    )
