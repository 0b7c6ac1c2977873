"""One turn of a long-lived program: what it has said and spent, what it may do, and how it ends."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..bus.work import Usage
from ..config import MAX_REPLY_BYTES
from ..text import clip, headline
from . import faults
from .protocol import Answer, Launch, Listener

DENIED = "This was not permitted. Do not try it another way: go on without it, and say so in your reply."


class Turn:
    """Any thread may call it. Once it is over it passes nothing on, and permits nothing."""

    def __init__(self, launch: Launch, listener: Listener | None) -> None:
        self._launch = launch
        self._listener = listener
        self._lock = threading.Lock()
        self._message: list[str] = []
        self._size = 0
        self._paused = False
        self._tools: dict[str, str] = {}
        self._answer: Answer | None = None
        self.usage = Usage()
        self.decided = threading.Event()
        """Set once the answer is known."""
        self.finished = threading.Event()
        """Set once the program has stopped working on it."""

    def alive(self) -> None:
        if listener := self._listener:
            listener.text("")

    def say(self, chunk: str) -> None:
        """Text from the model. The reply is its last message, without the remarks between tool calls."""
        if not (listener := self._listener) or not chunk:
            return
        if self._paused and chunk.strip():
            self._message, self._size, self._paused = [], 0, False
        self._size += len(chunk.encode(errors="replace"))
        if self._size > MAX_REPLY_BYTES:
            self.abandon(faults.TOO_LARGE)
        else:
            self._message.append(chunk)
            listener.text(chunk)

    def end_message(self) -> None:
        if (listener := self._listener) and self._message and not self._paused:
            self._paused = True
            listener.text("\n")

    def tool(self, call: str, name: str, subject: str = "") -> None:
        """A tool call has started. Programs repeat the news, and only the first counts."""
        if (listener := self._listener) and call not in self._tools:
            self.end_message()
            self._tools[call] = intent = headline(f"{name} {subject}".replace(f"{self._launch.cwd}/", ""), 120)
            listener.tool(call, intent, False)

    def tool_done(self, call: str) -> None:
        if (listener := self._listener) and (intent := self._tools.pop(call, None)) is not None:
            listener.tool(call, intent, True)

    def spent(self, so_far: Usage) -> None:
        self.usage = so_far
        if listener := self._listener:
            listener.usage(so_far)

    def remember(self, memo: str) -> None:
        if listener := self._listener:
            listener.remember(memo)

    def ask(
        self,
        reply: Callable[[bool], None],
        tool: str,
        detail: str,
        command: str | None = None,
        edits: Sequence[str] = (),
    ) -> None:
        """Calls `reply` with the decision on a request. `edits` names the files, if it only edits files."""
        listener, access = self._listener, self._launch.access
        if not listener or self.decided.is_set() or access == "read":
            reply(False)
        elif access == "all" or self.in_worktree(edits):
            reply(True)
        else:
            # The user may take an hour. Meanwhile the program is still read, and the turn can be cancelled.
            def decide() -> None:
                reply(listener.permit(tool, command or clip(detail, 2000), command) and not self.decided.is_set())

            threading.Thread(target=decide, name="permit", daemon=True).start()

    def retrying(self, failure: Answer, attempt: int, delay: float) -> None:
        """The program is about to repeat a failed request."""
        self.alive()
        if not faults.worth_waiting(failure, attempt, delay):
            self.abandon(failure)

    def abandon(self, failure: Answer) -> None:
        """Decides the turn while the program is still at it. The first decision stands."""
        with self._lock:
            self._answer = self._answer or failure
        self.decided.set()

    def finish(self, answer: Answer | None = None) -> None:
        """The program has stopped: with a fault, or else with its last message as the reply."""
        self.finished.set()
        self.abandon(answer or Answer("".join(self._message)))

    def close(self) -> Answer:
        assert self._answer
        self.end_message()
        for call in list(self._tools):
            self.tool_done(call)
        self._listener = None
        return replace(self._answer, usage=self.usage)

    def in_worktree(self, names: Sequence[str]) -> bool:
        """Whether there are files, and all of them are the worktree's own."""
        root = self._launch.cwd.resolve()
        paths = [Path(root, name).resolve() for name in names]
        return bool(paths) and all(
            path.is_relative_to(root) and ".git" not in map(str.lower, path.relative_to(root).parts) for path in paths
        )


def total(usages: Sequence[Usage]) -> Usage:
    """The sum of a turn's requests. It has a price only if each of them has one."""
    prices = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    return Usage(
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cache_read_tokens=sum(usage.cache_read_tokens for usage in usages),
        cost_usd=round(sum(prices), 9) if prices and len(prices) == len(usages) else None,
    )
