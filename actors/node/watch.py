"""Watches one turn: its output, its silence, its time, and its requests for permission."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ...bus.jobs import AskPermission, Permitted, Turn
from ...bus.work import Fault, Usage
from ...rules.permissions import always_allows, permitted
from ...rules.supervisor.policy import silence_limit
from ...text import Scrubber, headline
from .running import MAX_PROGRESS, RunningJob
from .store import Conversation, NodeStore

PULSE_SECONDS = 0.1
"""Time is counted in pulses and not read off a clock, so a machine that sleeps times nothing out."""
SLOW_PULSE_SECONDS = 1.0
"""While no output waits to be sent, and no limit is short."""
GENEROUS_BYTES = 200_000
"""Past this much output in one turn, subscribers get a sample each second."""
ASK_AGAIN_SECONDS = 3


class Watch:
    def __init__(
        self, running: RunningJob, turn: Turn, store: NodeStore, conversation: Conversation, log: Path
    ) -> None:
        self._running = running
        self._turn = turn
        self._store = store
        self.conversation = conversation
        self.resumes = bool(conversation.memo)
        self.allow: list[str] = []
        self.granted: list[str] = []
        self.timeout: tuple[Fault, str] | None = None
        self._scrubber = Scrubber(running.secrets)
        self._lock = threading.Lock()
        self._unsent = ""
        self._sent = 0
        self._last_sent = 0.0
        self._quiet = 0.0
        self._open: set[str] = set()
        """Tool calls and requests for permission. While there is one, the turn is not silent."""
        self._asks: dict[str, threading.Event] = {}
        self._answers: dict[str, Permitted] = {}
        self._ended = threading.Event()
        self._stirred = threading.Event()
        log.parent.mkdir(parents=True, exist_ok=True)
        self._log = log.open("ab", buffering=0)

    def start(self, end_turn: Callable[[], None]) -> None:
        threading.Thread(target=self._time, args=(end_turn,), name="watch", daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._take(self._scrubber.flush())
            self._send()
            self._ended.set()
            self._stirred.set()
            self._log.close()

    def note(self, text: str) -> None:
        """For the log alone."""
        with contextlib.suppress(OSError, ValueError):  # a full disk, or a late word from a turn that has ended
            self._log.write(text.encode())

    def _time(self, end_turn: Callable[[], None]) -> None:
        limits = self._running.lease.config.settings.limits
        name = silence_limit(self._turn)
        age = 0.0
        most = getattr(limits, name)
        slow = SLOW_PULSE_SECONDS if min(most, limits.turn_timeout) >= 60 else PULSE_SECONDS
        while (passed := self._pulse(PULSE_SECONDS if self._unsent else slow)) is not None:
            age = age + passed
            self._quiet = 0.0 if self._open else self._quiet + passed
            with self._lock:
                self._send_if_due()
            if self._quiet >= most:
                self.timeout = "silence", f"It was silent for {most:g} seconds ({name}), and was ended."
            elif age >= limits.turn_timeout:
                self.timeout = "overtime", f"It ran for {limits.turn_timeout:g} seconds (turn_timeout), and was ended."
            if self.timeout or self._running.cancel.is_set():
                end_turn()
                return

    def _pulse(self, seconds: float) -> float | None:
        """The time that counts as having passed, or None once the turn has ended."""
        began = time.monotonic()
        if not self._ended.is_set():
            self._stirred.wait(seconds)
        self._stirred.clear()
        return None if self._ended.is_set() else min(time.monotonic() - began, seconds)

    def _take(self, text: str) -> None:
        self.note(text)
        self._unsent = (self._unsent + text[-MAX_PROGRESS:])[-MAX_PROGRESS:]

    def _send_if_due(self) -> None:
        if time.monotonic() - self._last_sent >= (PULSE_SECONDS if self._sent < GENEROUS_BYTES else 1):
            self._send()

    def _send(self) -> None:
        if self._unsent:
            text = self._unsent if self._sent < GENEROUS_BYTES else self._unsent[-400:]
            self._running.progress("text", text)
            self._unsent = ""
            self._sent = self._sent + len(text)
            self._last_sent = time.monotonic()

    def _keep(self, conversation: Conversation) -> None:
        if conversation != self.conversation:
            self.conversation = conversation
            self._store.keep_conversation(self._turn, conversation)

    def heard(self) -> None:
        if self.conversation.memo:
            self._keep(self.conversation.but(heard=self._turn.id))

    def forget(self) -> None:
        self._keep(self.conversation.but(memo="", heard=""))

    def answer(self, answer: Permitted) -> None:
        if asked := self._asks.get(answer.id):
            self._answers[answer.id] = answer
            asked.set()

    # What a backend calls

    def text(self, chunk: str) -> None:
        self._quiet = 0.0
        with self._lock:
            waited = bool(self._unsent)
            self._take(self._scrubber.feed(chunk))
            self._send_if_due()
            if self._unsent and not waited:
                self._stirred.set()

    def tool(self, call: str, intent: str, done: bool) -> None:
        self._quiet = 0.0
        intent = headline(self._running.safe(intent), 300)
        (self._open.discard if done else self._open.add)(call)
        self.heard()
        with self._lock:
            self._take(self._scrubber.flush())
            self._send()
            if not done:
                self.note(f"\n[{intent}]\n")
        self._running.progress("tool-completed" if done else "tool-started", intent)

    def usage(self, so_far: Usage) -> None:
        self._quiet = 0.0
        self._running.spent(so_far)

    def remember(self, memo: str) -> None:
        self._quiet = 0.0
        self._keep(self.conversation.but(memo=memo))

    def allows(self, command: str) -> bool:
        return permitted(command, [*self.allow, *self.granted])

    def permit(self, tool: str, detail: str, command: str | None) -> bool:
        if command is not None and self.allows(command):
            return True
        running = self._running
        id = os.urandom(3).hex()
        what = {"tool": running.safe(tool), "detail": running.safe(detail), "command": running.safe(command or "")}
        asked = threading.Event()
        self._asks[id] = asked
        self._open.add(id)
        while not (asked.is_set() or self._ended.is_set() or self.timeout or running.cancel.is_set()):
            running.node.post(AskPermission(node=running.node.name, lease=running.lease.id, id=id, **what))
            asked.wait(ASK_AGAIN_SECONDS)
        self._open.discard(id)
        answer = self._answers.get(id)
        allowed = bool(answer and answer.allowed)
        if answer and allowed and answer.always and command:
            self.granted += always_allows(command)
        self.note(f"\n[{'Allowed' if allowed else 'Denied'}: {what['tool']} {what['command'] or what['detail']}]\n")
        return allowed

    def release(self) -> None:
        """Ends any wait for permission, and has a cancel noticed."""
        self._stirred.set()
        for asked in list(self._asks.values()):
            asked.set()
