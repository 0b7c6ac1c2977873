"""The one process runner: starts a program, reads it in bounded memory, and ends its whole tree."""

import codecs
import json
import os
import queue
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, Literal, Self

import psutil

from .text import Excerpt

MARK = "CALLBOARD_PROCESS"
"""A variable that descendants inherit, by which they are known after they leave the session."""
RECORD_FORMAT = 1
MAX_LINE_CHARACTERS = 32_000_000
MAX_OUTPUT_CHARACTERS = 64_000
GRACE_SECONDS = 0.5
"""Between SIGTERM and SIGKILL: time for git to drop its locks, and for an agent to save its conversation."""

Stream = Literal["out", "err"]

# The guard reads a pipe that only the owner holds, so the owner's death wakes it. It freezes the group first,
# which stops the spending at once and keeps the family tree readable for this module, run as a program.
_GUARD = 'read pid; read _; kill -s STOP -- "-$pid"; "$@"; kill -s KILL -- "-$pid"'
_PIPE_CAPACITY = 1 << 20


def start_time(pid: int) -> str | None:
    """Tells a live process from any other that had its id. None if there is no such process."""
    try:
        if sys.platform == "linux":
            # psutil adds the boot time to this count, and that moves whenever the clock is set.
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            return None if fields[0] == b"Z" and fields[17] == b"1" else fields[19].decode()
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else str(process.create_time())
    except (OSError, IndexError, psutil.Error):
        return None


@dataclass(frozen=True)
class _Record:
    mark: str
    owner: int
    owner_started: str | None
    pid: int = 0
    started: str | None = None
    format: int = RECORD_FORMAT

    def write(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(path)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            record = cls(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        return record if record.format == RECORD_FORMAT else None


class _Tree:
    """The processes of one start: its session, whatever carries its mark, and their descendants."""

    def __init__(self, mark: str, session: int | None, strangers: set[int]) -> None:
        self._mark = mark
        self._session = session
        self._strangers = strangers
        self._members: dict[int, str] = {}

    def end(self, grace: float) -> int:
        """Returns how many processes it found."""
        if not self._signal(signal.SIGTERM if grace else signal.SIGKILL):
            return 0
        self._await(grace)
        # Each round finds what was forked during the last. A process stuck in the kernel outlasts them all.
        for _ in range(20):
            if not self._signal(signal.SIGKILL):
                break
            self._await(0.1)
        return len(self._members)

    def _living(self) -> list[int]:
        return [pid for pid, started in self._members.items() if start_time(pid) == started]

    def _await(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._living() and time.monotonic() < deadline:
            time.sleep(0.002)

    def _signal(self, number: int) -> bool:
        self._look()
        living = self._living()
        for pid in living:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
        return bool(living)

    def _look(self) -> None:
        ours = self._living()
        children: dict[int, list[int]] = {}
        for pid in set(psutil.pids()) - self._strangers - {os.getpid(), *ours}:
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == self._session:
                    ours.append(pid)
                    continue
                process = psutil.Process(pid)
                children.setdefault(process.ppid(), []).append(pid)
                if self._mark in process.environ().get(MARK, ""):
                    ours.append(pid)
        for pid in ours:
            ours.extend(children.pop(pid, ()))
            if started := start_time(pid):
                self._members[pid] = started


class Child:
    """A process in a session of its own. Its tree ends when it exits, on `end`, or when this process dies.

    Raises OSError if the program cannot be started. One thread reads it; any thread may send to it or end it.
    """

    def __init__(
        self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], records: Path, merge_stderr: bool = False
    ) -> None:
        record = _Record(os.urandom(12).hex(), os.getpid(), start_time(os.getpid()))
        records.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._record = records.absolute() / f"{record.mark}.json"
        record.write(self._record)
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", sys.executable, "-P", "-m", __name__, self._record],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            bufsize=0,
            start_new_session=True,
        )
        # What runs already cannot be ours, so ending the tree need only look at newer processes.
        strangers = set(psutil.pids())
        try:
            self._process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
                cwd=cwd,
                # Some programs prefer PWD to their real working folder.
                env={**env, "PWD": str(cwd), MARK: f"{env.get(MARK, '')} {record.mark}".strip()},
                start_new_session=True,
            )
        except (OSError, ValueError):
            self._dismiss_guard()
            raise
        self.pid = self._process.pid
        self._tree: _Tree | None = _Tree(record.mark, self.pid, strangers - {self.pid})
        self._ending, self._reading, self._ended = threading.Lock(), threading.Lock(), threading.Event()
        self._exited, self._interrupted = threading.Event(), False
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
                parts, room = [], MAX_LINE_CHARACTERS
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
        self._end_tree()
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


def sweep(records: Path) -> int:
    """Ends what dead owners left running, and returns the number of processes."""
    found = [(path, _Record.read(path)) for path in records.glob("*.json")]
    return sum(
        _end_orphans(path, record)
        for path, record in found
        if record and start_time(record.owner) != record.owner_started
    )


def _end_orphans(path: Path, record: _Record) -> int:
    # A session's id proves nothing once its leader has gone, since another may have taken the id.
    leads = record.started is not None and start_time(record.pid) == record.started
    count = _Tree(record.mark, record.pid if leads else None, set()).end(grace=0)
    path.unlink(missing_ok=True)
    return count


class Cancel:
    """A token that any thread may set, which ends the processes that run under it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._set = False
        self._children: set[Child] = set()

    def is_set(self) -> bool:
        return self._set

    def set(self) -> None:
        with self._lock:
            self._set = True
            children = list(self._children)
        for child in children:
            child.stop()

    @contextmanager
    def over(self, child: Child) -> Generator[Child]:
        """Runs `child` under this token, and ends it on leaving."""
        with self._lock:
            self._children.add(child)
        try:
            if self._set:
                child.stop()
            yield child
        finally:
            child.end()
            with self._lock:
                self._children.discard(child)


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    """Standard output and error together, cut in the middle if long."""
    timed_out: bool = False
    cancelled: bool = False


def run_shell(
    command: str, *, cwd: Path, env: Mapping[str, str], records: Path, timeout: float, cancel: Cancel | None = None
) -> Finished:
    """Runs a shell command with no input."""
    cancel = cancel or Cancel()
    if cancel.is_set():
        return Finished(-signal.SIGTERM, "", cancelled=True)
    try:
        child = Child(["/bin/sh", "-c", command], cwd=cwd, env=env, records=records, merge_stderr=True)
    except (OSError, ValueError) as error:
        return Finished(126, f"Cannot start the command: {error}")
    output, late = Excerpt(MAX_OUTPUT_CHARACTERS), threading.Event()
    with cancel.over(child):
        child.close_input()
        threading.Thread(target=_time_out, args=(child, timeout, late), daemon=True).start()
        for _, text in child.read():
            output.add(text)
    code = child.wait() or 0
    if late.is_set() or cancel.is_set():
        # A command that traps the signal and exits 0 has still not passed.
        code = code or -signal.SIGTERM
    return Finished(code, str(output), late.is_set(), cancel.is_set())


def _time_out(child: Child, seconds: float, late: threading.Event) -> None:
    # Counting short waits, and not reading a clock, makes an hour asleep or suspended count as one wait.
    while seconds > 0:
        if child.wait(min(seconds, 0.25)) is not None:
            return
        seconds -= 0.25
    late.set()
    child.stop()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


if __name__ == "__main__" and (_left := _Record.read(Path(sys.argv[1]))):
    _end_orphans(Path(sys.argv[1]), _left)
