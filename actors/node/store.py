"""What a node keeps on disk: answers that the hub has yet to journal, and how to resume each conversation."""

import contextlib
import os
import shutil
from pathlib import Path
from typing import TypeVar

from ...bus.codec import pack, unpack
from ...bus.jobs import Lease, Result, Turn
from ...bus.model import Value
from ...errors import CallboardError, from_a_newer_release
from ...places import digest, run_folder

V = TypeVar("V", bound="Stored")

FORMAT = 1
ROOM_BYTES = 65_536


class Stored(Value):
    format: int = FORMAT


class Conversation(Stored):
    backend: str
    cwd: str
    """Some programs can resume only in the folder where they began."""
    memo: str = ""
    heard: str = ""
    """The last job whose prompt is known to have reached the model."""


class Kept(Stored):
    result: Result


class NodeStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._unwritten: dict[Path, bytes] = {}
        """What a full disk has refused."""

    def answer(self, lease: Lease) -> Result | None:
        kept = self._read(self._answer_path(lease), Kept)
        return kept and kept.result.but(recovered=True)

    def make_room(self, lease: Lease) -> None:
        """Takes the space for an answer before it is paid for, in case the disk fills meanwhile."""
        (path := self._answer_path(lease)).parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_bytes(bytes(ROOM_BYTES))

    def begun(self, lease: Lease) -> bool:
        return (path := self._answer_path(lease)).exists() or path.with_suffix(".new").exists()

    def keep_answer(self, lease: Lease, result: Result) -> None:
        self._write(self._answer_path(lease), Kept(result=result))

    def drop_answer(self, lease: Lease) -> None:
        self._unwritten.pop(path := self._answer_path(lease), None)
        path.unlink(missing_ok=True)

    def drop_answers(self, run: str) -> None:
        shutil.rmtree(run_folder(self.folder, "answers", run), ignore_errors=True)

    def conversation(self, turn: Turn, backend: str, cwd: Path) -> Conversation:
        new = Conversation(backend=backend, cwd=str(cwd))
        kept = self._read(self._conversation_path(turn), Conversation)
        return kept if kept and (kept.backend, kept.cwd) == (new.backend, new.cwd) else new

    def keep_conversation(self, turn: Turn, conversation: Conversation) -> None:
        self._write(self._conversation_path(turn), conversation)

    def _answer_path(self, lease: Lease) -> Path:
        return run_folder(self.folder, "answers", lease.job.run) / digest((lease.job.id, lease.attempt))

    def _conversation_path(self, turn: Turn) -> Path:
        return run_folder(self.folder, "conversations", turn.seat.partition("/")[0]) / digest(turn.conversation)

    def _read(self, path: Path, kind: type[V]) -> V | None:
        """A damaged file counts as none: the turn runs again, or the conversation starts afresh."""
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
            data = unpack(self._unwritten.get(path) or path.read_bytes())
            if Stored.model_validate(data).format > FORMAT:
                raise CallboardError(from_a_newer_release(path))
            return kind.model_validate(data)
        return None

    def _write(self, path: Path, value: Value) -> None:
        data = pack(value)
        self._unwritten[path] = data
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            (draft := path.with_suffix(".new")).touch()
            with draft.open("r+b") as file:  # over the room that was made for it
                file.write(data)
                file.truncate()
            os.replace(draft, path)
            self._unwritten.pop(path, None)
