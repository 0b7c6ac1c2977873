"""One running program: its input, its output and its end."""

import codecs
import os
import queue
import selectors
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Literal, Self

import psutil

from ..text import Excerpt
from .tree import MARK, Record, Tree, start_time

MAX_LINE_CHARACTERS = 32_000_000
GRACE_SECONDS = 0.5
"""Between SIGTERM and SIGKILL: time for git to drop its locks, and for an agent to save its conversation."""

Stream = Literal["out", "err"]
Process = subprocess.Popen[bytes]
Spawn = Callable[[Sequence[str]], Process]
Start = Callable[[Sequence[str], Spawn], Process]
"""Has `Spawn` start a program. A sandbox passes one of these to confine it."""

# The guard reads a pipe that only the owner holds, so the owner's death wakes it. It freezes the group first,
# which stops the spending at once and keeps the family tree readable for this package, run as a program.
_GUARD = 'read pid; read _; kill -s STOP -- "-$pid"; "$@"; kill -s KILL -- "-$pid"'
_PIPE_CAPACITY = 1 << 20


def unconfined(argv: Sequence[str], spawn: Spawn) -> Process:
    return spawn(argv)


class Child:
    """A process in a session of its own. Its tree ends when it exits, on `end`, or when this process dies.

    Raises OSError if the program cannot be started. One thread reads it; any thread may send to it or end it.
    """

    def __init__(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        records: Path,
        merge_stderr: bool = False,
        start: Start = unconfined,
    ) -> None:
        record = Record(os.urandom(12).hex(), os.getpid(), start_time(os.getpid()))
        records.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._record = records.absolute() / f"{record.mark}.json"
        record.write(self._record)
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", sys.executable, "-P", "-m", __name__.rpartition(".")[0], self._record],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            bufsize=0,
            start_new_session=True,
        )
        # What runs already cannot be ours, so ending the tree need only look at newer processes.
        strangers = set(psutil.pids())

        def spawn(argv: Sequence[str]) -> Process:
            return subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
                cwd=cwd,
                # Some programs prefer PWD to their real working folder.
                env={**env, "PWD": str(cwd), MARK: f"{env.get(MARK, '')} {record.mark}".strip()},
                start_new_session=True,
            )

        try:
            self._process = start(argv, spawn)
        except Exception:
            self._dismiss_guard()
            raise
        self.pid = self._process.pid
        self._tree: Tree | None = Tree(record.mark, self.pid, strangers - {self.pid})
        self._ending = threading.Lock()
        self._reading = threading.Lock()
        self._exited = threading.Event()
        self._ended = threading.Event()
        self._interrupted = False
        self._input: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._errors = Excerpt(4000)
        alarm, self._inbox = os.pipe()
        self._alarm = os.fdopen(alarm, "rb", 0)
        # On a full disk the first record's mark still finds the tree.
        with suppress(OSError):
            assert self._guard.stdin
            self._guard.stdin.write(b"%d\n" % self.pid)
            replace(record, pid=self.pid, started=start_time(self.pid)).write(self._record)
        threading.Thread(target=self._write, name=f"write-{self.pid}", daemon=True).start()
        threading.Thread(target=self._watch, name=f"watch-{self.pid}", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def errors(self) -> str:
        """An excerpt of the standard error read so far."""
        return str(self._errors).strip()

    def send(self, text: str) -> None:
        """Queues text for standard input. It never blocks."""
        self._input.put(text.encode(errors="replace"))

    def close_input(self) -> None:
        self._input.put(None)

    def read(self, succeeded: Callable[[], None] | None = None) -> Iterator[tuple[Stream, str]]:
        """Output as it comes, until the process exits, whoever else still holds its pipes.

        If it exits with 0 of its own accord, `succeeded` is called without waiting for the rest of its tree to end.
        """
        with self._reading, selectors.DefaultSelector() as selector:
            if self._alarm.closed:
                return
            decoder = codecs.getincrementaldecoder("utf-8")
            pipes: dict[Stream, IO[bytes] | None] = {"out": self._process.stdout, "err": self._process.stderr}
            for stream, pipe in pipes.items():
                if pipe:
                    selector.register(pipe, selectors.EVENT_READ, (stream, decoder("replace")))
            selector.register(self._alarm, selectors.EVENT_READ)
            try:
                last = False
                while not last:
                    # Once it has exited, one more read of each pipe takes all that it wrote.
                    last = self._exited.is_set()
                    for key, _ in selector.select(0 if last else None):
                        if key.data:
                            stream, decoding = key.data
                            if not (data := os.read(key.fd, _PIPE_CAPACITY)):
                                selector.unregister(key.fd)
                            if text := decoding.decode(data, final=last or not data):
                                if stream == "err":
                                    self._errors.add(text)
                                yield stream, text
                if succeeded and self._process.returncode == 0 and not self._interrupted:
                    succeeded()
                self._ended.wait()
            finally:
                if self._ended.is_set():
                    self._close_pipes()

    def lines(self) -> Iterator[str]:
        """The lines of standard output. One longer than MAX_LINE_CHARACTERS is cut there."""
        parts: list[str] = []
        room = MAX_LINE_CHARACTERS
        for stream, text in self.read():
            if stream == "err":
                continue
            *ends, rest = text.split("\n")
            for end in ends:
                yield "".join([*parts, end[:room]])
                parts = []
                room = MAX_LINE_CHARACTERS
            if rest := rest[:room]:
                parts.append(rest)
                room -= len(rest)
        if parts:
            yield "".join(parts)

    def wait(self, timeout: float | None = None) -> int | None:
        """The exit code (minus the signal, if one ended it) once the tree is gone; None if the time runs out."""
        return self._process.returncode if self._ended.wait(timeout) else None

    def stop(self) -> None:
        """Ends the tree, and leaves its output to be read."""
        self._interrupted |= not self._exited.is_set() and start_time(self.pid) is not None
        self._end_tree()
        self._ended.wait(GRACE_SECONDS)

    def end(self) -> None:
        """Ends the tree and frees its pipes; a `read` under way finishes first. It is safe to repeat."""
        self.stop()
        if self._reading.acquire(blocking=False):
            self._close_pipes()
            self._reading.release()

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            for data in iter(self._input.get, None):
                pipe.write(data)
                pipe.flush()

    def _watch(self) -> None:
        self._process.wait()
        self._exited.set()
        os.close(self._inbox)
        try:
            self._end_tree()
        finally:  # whoever waits for the end must hear of it, whatever the system does
            self.close_input()
            self._ended.set()

    def _end_tree(self) -> None:
        with self._ending:
            if self._tree:
                self._tree.end(GRACE_SECONDS)
                self._tree = None
                self._dismiss_guard()

    def _dismiss_guard(self) -> None:
        with self._guard:
            self._guard.kill()
        with suppress(OSError):
            self._record.unlink()

    def _close_pipes(self) -> None:
        for pipe in (self._process.stdout, self._process.stderr, self._alarm):
            if pipe:
                pipe.close()
