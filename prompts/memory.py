"""The file that holds what is remembered between runs. All of a user's hubs share it."""

import fcntl
import hashlib
import json
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from ..bus.model import Value
from ..errors import CallboardError, from_a_newer_release
from . import lessons
from .lessons import Memories, Recall

VERSION = 1
MAX_KEYS = 2000
"""A repeat is recognised for this many updates. Repeats come from replay after a crash, so they are recent."""


class _Header(Value):
    version: int


class _File(_Header):
    memories: Memories
    applied: tuple[str, ...] = ()


class Memory:
    def __init__(self, home: Path) -> None:
        self.path = home / "memory.json"

    def flag(self, project: str, key: str, issues: Sequence[str]) -> None:
        """Counts the issues of one failed review, once for each `key`."""
        self._update(("flag", project, key), lambda memories: lessons.flag(memories, project, issues))

    def completed(self, project: str, key: str, request: str, tech: str) -> None:
        """Notes a finished run, once for each `key`."""
        self._update(("completed", project, key), lambda memories: lessons.completed(memories, project, request, tech))

    def forget_run(self, project: str, run: str, request: str) -> None:
        self._update(("forget", project, run), lambda memories: lessons.forget_run(memories, project, request))

    def recall(self, project: str) -> Recall:
        return lessons.recall(self.show(), project)

    def show(self) -> Memories:
        return self._read().memories

    def clear(self) -> None:
        with self._locked():
            self.path.unlink(missing_ok=True)
            self.path.with_suffix(".new").unlink(missing_ok=True)

    def _update(self, key: tuple[str, ...], change: Callable[[Memories], Memories]) -> None:
        mark = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
        with self._locked():
            old = self._read()
            if mark in old.applied:
                return
            new = old.but(memories=change(old.memories), applied=(*old.applied, mark)[-MAX_KEYS:])
            # Readers take no lock, and a kill may come at any moment, so the file is replaced whole.
            draft = self.path.with_suffix(".new")
            with open(draft, "w", encoding="utf-8", errors="replace", opener=_private) as file:
                file.write(json.dumps(new.model_dump(), indent=2, ensure_ascii=False) + "\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)

    def _read(self) -> _File:
        try:
            text = self.path.read_text(encoding="utf-8-sig")
            if _Header.model_validate_json(text).version > VERSION:
                raise CallboardError(from_a_newer_release(self.path))
            return _File.model_validate_json(text)
        except FileNotFoundError:
            return _File(version=VERSION, memories=Memories())
        except OSError as error:
            raise CallboardError(f"Cannot read {self.path}: {error.strerror}. Mend that, or remove it.") from None
        except (UnicodeDecodeError, ValidationError):
            raise CallboardError(
                f"{self.path} is damaged. Mend it, or clear the memory.", "`callboard memory --clear` does that."
            ) from None

    @contextmanager
    def _locked(self) -> Generator[None]:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self.path.with_suffix(".lock"), "a", opener=_private) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise CallboardError(f"Cannot write {self.path}: {error.strerror}. Mend that, and try again.") from None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
