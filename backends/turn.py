"""One turn of a long-lived program: what it has said and spent, what it may do, and how it ends."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..bus.work import Usage
from ..config import MAX_REPLY_BYTES
from ..sandbox.blocked import MOST_PATHS, explain, sentence
from ..sandbox.outside import acts_outside
from ..sandbox.wrappers import Wrappers
from ..text import clip, headline
from . import faults
from .permits import Request, Ruling, real_paths, rule
from .protocol import Answer, Launch, Listener

DENIED = "This was not permitted. Do not try it another way: go on without it, and say so in your reply."


class Turn:
    """Any thread may call it. Once it is over it passes nothing on, and permits nothing."""

    def __init__(self, launch: Launch, listener: Listener | None, wrappers: Wrappers | None = None) -> None:
        self._wrappers = wrappers
        self._confinement = wrappers.confinement if wrappers else launch.confinement
        self._blocked: dict[str, None] = {}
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
            self._message = []
            self._size = 0
            self._paused = False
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

    def output(self, text: str) -> None:
        """What a command printed, which may show that the sandbox stopped it."""
        if self._confinement:
            self._blocked |= dict.fromkeys(explain(text, self._confinement))

    def note_blocked(self, sentence: str) -> None:
        self._blocked[sentence] = None

    def ask(self, request: Request, reply: Callable[[str | None], None]) -> None:
        """Calls `reply` with None if the request is granted, and otherwise with the refusal."""
        listener = self._listener
        if not listener or self.decided.is_set():
            reply(DENIED)
            return
        policy = self._confinement.policy() if self._confinement else None
        ruling = rule(request, self._launch.access, self._launch.cwd, policy)

        def answer(allowed: bool) -> None:
            allowed = allowed and not self.decided.is_set()
            if allowed and self._wrappers and request.command and acts_outside(request.command):
                self._wrappers.let_out(request.command)
            reply(None if allowed else DENIED)

        def ask_the_user() -> None:
            answer(listener.permit(request.tool, request.command or clip(request.detail, 2000), request.command))

        match ruling:
            case Ruling.ASK:
                # The user may take an hour. Meanwhile the program is still read, and the turn can be cancelled.
                threading.Thread(target=ask_the_user, name="permit", daemon=True).start()
            case Ruling.IF_LISTED:
                answer(listener.allows(request.command or ""))
            case Ruling.BLOCKED:
                assert self._confinement and policy
                path = next(path for path in real_paths(request.edits, self._launch.cwd) if not policy.may_write(path))
                refusal = sentence(path, policy, self._confinement)
                self.note_blocked(refusal)
                reply(refusal)
            case _:
                answer(ruling is Ruling.ALLOW)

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
        if self._wrappers:
            self._wrappers.withdraw_passes()
            self._blocked |= dict.fromkeys(self._wrappers.explain_servers())
        return replace(self._answer, usage=self.usage, blocked=tuple(self._blocked)[:MOST_PATHS])


def total(usages: Sequence[Usage]) -> Usage:
    """The sum of a turn's requests. It has a price only if each of them has one."""
    prices = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    return Usage(
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cache_read_tokens=sum(usage.cache_read_tokens for usage in usages),
        cost_usd=round(sum(prices), 9) if prices and len(prices) == len(usages) else None,
    )
