"""Finds and ends all the processes that came of one start, even after their owner has died."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import psutil

MARK = "CALLBOARD_PROCESS"
"""A variable that descendants inherit, by which they are known after they leave the session."""
RECORD_FORMAT = 1


def start_time(pid: int) -> str | None:
    """Tells a live process from any other that had its id. None if there is no such process."""
    try:
        if sys.platform == "linux":
            # psutil adds the boot time to this count, and that moves whenever the clock is set.
            fields = _status(pid)
            return None if fields[0] == b"Z" and fields[17] == b"1" else fields[19].decode()
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else str(process.create_time())
    except (OSError, IndexError, psutil.Error):
        return None


def _status(pid: int) -> list[bytes]:
    """The fields that follow the program's name."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _parent_and_mark(pid: int, mark: str) -> tuple[int, bool]:
    """It is asked of each process that the machine has started during a turn, and psutil takes much longer."""
    marked = False
    if sys.platform == "linux":
        with suppress(OSError):
            variables = b"\0" + _read(f"/proc/{pid}/environ")
            marked = mark.encode() in variables.partition(f"\0{MARK}=".encode())[2].partition(b"\0")[0]
        return int(_status(pid)[1]), marked
    process = psutil.Process(pid)
    # On macOS this can raise SystemError, and is empty for Apple's programs. The parent still tells.
    with suppress(SystemError, psutil.Error):
        marked = mark in process.environ().get(MARK, "")
    return process.ppid(), marked


@dataclass(frozen=True)
class Record:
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


class Tree:
    """The processes of one start: its session, whatever carries its mark, and their descendants."""

    def __init__(self, mark: str, session: int | None, strangers: set[int]) -> None:
        self._mark = mark
        self._session = session
        self._strangers = strangers
        self._members: dict[int, str] = {}

    @classmethod
    def below(cls, pid: int) -> Self:
        """A process that was started with no mark and no session of its own, and its descendants."""
        tree = cls(os.urandom(12).hex(), None, set())
        if started := start_time(pid):
            tree._members[pid] = started
        return tree

    def end(self, grace: float) -> int:
        """Returns how many processes it found."""
        if not self.signal(signal.SIGTERM if grace else signal.SIGKILL):
            return 0
        self._await(grace)
        # Each round finds what was forked during the last. A process stuck in the kernel outlasts them all.
        for _ in range(20):
            if not self.signal(signal.SIGKILL):
                break
            self._await(0.1)
        return len(self._members)

    def _living(self) -> list[int]:
        return [pid for pid, started in self._members.items() if start_time(pid) == started]

    def _await(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._living() and time.monotonic() < deadline:
            time.sleep(0.002)

    def signal(self, number: int) -> bool:
        """Returns whether any process was there to get it."""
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
            with suppress(OSError, IndexError, psutil.Error):
                if os.getsid(pid) == self._session:
                    ours.append(pid)
                    continue
                parent, marked = _parent_and_mark(pid, self._mark)
                children.setdefault(parent, []).append(pid)
                if marked:
                    ours.append(pid)
        for pid in ours:
            ours.extend(children.pop(pid, ()))
            if started := start_time(pid):
                self._members[pid] = started


def sweep(records: Path) -> int:
    """Ends what dead owners left running, and returns the number of processes."""
    found = [(path, Record.read(path)) for path in records.glob("*.json")]
    return sum(
        end_orphans(path, record)
        for path, record in found
        if record and start_time(record.owner) != record.owner_started
    )


def signal_trees(records: Path, number: int) -> None:
    for record in filter(None, map(Record.read, records.glob("*.json"))):
        tree = _recorded_tree(record)
        for _ in range(2):  # the second round finds what was forked during the first
            tree.signal(number)


def _recorded_tree(record: Record) -> Tree:
    # A session's id proves nothing once its leader has gone, since another may have taken the id.
    leads = record.started is not None and start_time(record.pid) == record.started
    return Tree(record.mark, record.pid if leads else None, set())


def end_orphans(path: Path, record: Record) -> int:
    count = _recorded_tree(record).end(grace=0)
    path.unlink(missing_ok=True)
    return count
