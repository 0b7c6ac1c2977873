"""The SQLite journal: actors' state, messages on their way, replies given, and events."""

import os
import sqlite3
import time
from collections.abc import Callable, Collection, Generator, Iterable
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from ..errors import CallboardError
from .codec import dump, load_stored, pack, unpack
from .events import EVENTS, Event
from .model import Message
from .requests import EventPage, ReadEvents
from .rows import bindable, entry_name

T = TypeVar("T")

FORMAT = 2
PAGE_EVENTS = 1000
PAGE_BYTES = 4_000_000
REPLY_SECONDS = 7 * 86400
"""How long a request's id is remembered, so that a repeat of it does nothing."""

SCHEMA = f"""
BEGIN;
CREATE TABLE state (actor TEXT, field TEXT, key TEXT, value BLOB, UNIQUE (actor, field, key));
CREATE TABLE inbox (id INTEGER PRIMARY KEY, actor TEXT, message BLOB);
CREATE TABLE replies (id TEXT PRIMARY KEY, time REAL, message BLOB) WITHOUT ROWID;
CREATE TABLE events (seq INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT, type TEXT, message BLOB);
CREATE INDEX events_of_run ON events (run, seq);
CREATE INDEX events_of_type ON events (type, seq);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

Row = tuple[str, str, bytes | None]
"""A field of an actor's state, the key within it ("" for the whole field), and its packed value or None to delete."""


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=30)


def _format(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def backup_path(journal: Path, format: int) -> Path:
    return journal.with_name(f"{journal.name}.format-{format}")


class Reader:
    """A connection that only reads, from any process. It belongs to one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.guarded():
            self.db = _connect(path)
            self.format = _format(self.db)
        if self.format > FORMAT:
            self.db.close()
            raise CallboardError(
                f"The journal {path} was written by a newer Callboard (format {self.format}). Upgrade Callboard."
            )
        if 0 < self.format < FORMAT:
            with self.guarded():
                self._bring_up_to_date()

    def _bring_up_to_date(self) -> None:
        """In a private copy, since a hub of the old release may still be at work on the file."""
        with closing(self.db) as stored:
            self.db = _connect("")
            stored.backup(self.db)
        self._migrate()

    def _migrate(self) -> None:
        from .migrations import migrate

        try:
            migrate(self.db, _format(self.db), FORMAT)
        except (ValueError, TypeError, KeyError):
            raise self._damaged("a record cannot be migrated") from None
        self.format = FORMAT

    @contextmanager
    def guarded(self) -> Generator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise CallboardError(
                f"Cannot use the journal {self.path}: {error}. Make room on that disk, or mend its permissions, "
                "then run `callboard resume`."
            ) from None
        except sqlite3.DatabaseError as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: object) -> CallboardError:
        return CallboardError(
            f"The journal {self.path} is damaged ({cause}), and has been left as it is. Restore it, or move it "
            "away to start afresh; finished work is on the branches under callboard/."
        )

    def _record(self, read: Callable[[bytes], T], data: bytes) -> T:
        try:
            return read(data)
        except (ValueError, TypeError, KeyError):
            raise self._damaged("a record cannot be read") from None

    def close(self) -> None:
        self.db.close()

    def _rows(self, sql: str, *values: object) -> list[Any]:
        with self.guarded():
            return self.db.execute(sql, [*map(bindable, values)]).fetchall() if self.format else []

    def state(self, actor: str, fields: Collection[str] = ()) -> dict[str, Any]:
        """An actor's stored fields, or just the named ones, as plain data."""
        only = f"AND field IN ({','.join('?' * len(fields))})" if fields else ""
        state: dict[str, Any] = {}
        for field, key, value in self._rows(
            f"SELECT field, key, value FROM state WHERE actor = ? {only} ORDER BY rowid", actor, *fields
        ):
            if key:
                state.setdefault(field, {})[entry_name(key)] = self._record(unpack, value)
            else:
                state[field] = self._record(unpack, value)
        return state

    def entry(self, actor: str, field: str, key: str) -> Any:
        """One entry of a stored dict, as plain data, or None."""
        rows = self._rows("SELECT value FROM state WHERE actor = ? AND field = ? AND key = ?", actor, field, f".{key}")
        return unpack(rows[0][0]) if rows else None

    def tags_for(self, actor: str) -> list[str]:
        """Those of the messages that an actor has yet to handle."""
        rows = self._rows("SELECT message FROM inbox WHERE actor = ?", actor)
        return [self._record(unpack, data)[0] for (data,) in rows]

    def last_seq(self) -> int:
        rows = self._rows("SELECT seq FROM sqlite_sequence WHERE name = 'events'")
        return rows[0][0] if rows else 0

    def last_event_time(self) -> float | None:
        rows = self._rows("SELECT message FROM events ORDER BY seq DESC LIMIT 1")
        return self._record(unpack, rows[0][0])[1]["time"] if rows else None

    def runs(self, limit: int = -1) -> list[str]:
        """Run ids, newest first."""
        sql = "SELECT run FROM events WHERE type = 'run:started' ORDER BY seq DESC LIMIT ?"
        return [run for (run,) in self._rows(sql, limit)]

    def latest(self, kind: str, limit: int) -> list[Message]:
        sql = "SELECT message FROM events WHERE type = ? ORDER BY seq DESC LIMIT ?"
        return [load_stored(data) for (data,) in reversed(self._rows(sql, kind, limit))]

    def events(self, read: ReadEvents) -> EventPage:
        last = self.last_seq()
        source = "events"
        where = "seq > ? AND seq <= ?"
        values: list[object] = [read.after, last]
        if read.run:
            where += " AND run = ?"
            values.append(read.run)
        if read.types:
            # By type, so that a flood of output costs nothing to those who don't ask for it.
            source = "events INDEXED BY events_of_type"
            kinds = matching(read.types) or [""]
            where += f" AND type IN ({','.join('?' * len(kinds))})"
            values += kinds
        if read.run and read.types:
            edge = "SELECT coalesce({}(seq), 0) FROM events WHERE run = ?"
            first, final = (self._rows(edge.format(end), read.run)[0][0] if last else 0 for end in ("min", "max"))
            values[:2] = max(read.after, first - 1), min(last, final)
        if read.last:
            sql = f"SELECT seq FROM {source} WHERE {where} ORDER BY seq DESC LIMIT 1 OFFSET ?"
            for (skipped,) in self._rows(sql, *values, read.last):
                values[0] = skipped
        rows = self._rows(f"SELECT seq, message FROM {source} WHERE {where} ORDER BY seq LIMIT {PAGE_EVENTS}", *values)
        size = 0
        for count, (seq, data) in enumerate(rows, 1):
            size += len(data)
            if size > PAGE_BYTES or count == PAGE_EVENTS:
                return EventPage(frames=tuple(data for _, data in rows[:count]), after=seq)
        return EventPage(frames=tuple(data for _, data in rows), after=max(last, read.after))


def matching(patterns: Collection[str]) -> list[str]:
    prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
    return [kind for kind in EVENTS if kind in patterns or kind.startswith(prefixes)]


class Journal(Reader):
    """The hub's connection, the only one that writes. What is written between two `commit`s is stored together."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self.guarded():
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.execute("PRAGMA synchronous = FULL")
            if not self.format:
                self.db.executescript(SCHEMA)
                self.format = FORMAT
            self.db.execute("DELETE FROM replies WHERE time < ?", (time.time() - REPLY_SECONDS,))
        self.db.isolation_level = "DEFERRED"
        self.seq = self.last_seq()
        self._forgotten = False
        self._entries: dict[tuple[str, str, object], bytes] = {}
        """State that is yet to be written. Of many steps in one commit, only the last value counts."""

    def _bring_up_to_date(self) -> None:
        """In place. The caller holds the hub's lock, as a hub of any release does while it writes."""
        backup = backup_path(self.path, self.format)
        draft = backup.with_name(f"{backup.name}.draft")
        draft.unlink(missing_ok=True)
        with closing(_connect(draft)) as copy:
            self.db.backup(copy)
        os.replace(draft, backup)
        self._migrate()

    def commit(self) -> None:
        self._flush()
        self.db.commit()
        if self._forgotten:
            self._erase()

    def _flush(self) -> None:
        if self._entries:
            self.db.executemany(
                "INSERT INTO state VALUES (?, ?, ?, ?) "
                "ON CONFLICT (actor, field, key) DO UPDATE SET value = excluded.value",
                [(*place, value) for place, value in self._entries.items()],
            )
            self._entries.clear()

    def state(self, actor: str, fields: Collection[str] = ()) -> dict[str, Any]:
        self._flush()
        return super().state(actor, fields)

    def save(self, actor: str, rows: Iterable[Row]) -> None:
        for field, name, value in rows:
            place = actor, field, bindable(name)
            if value is None:
                self._entries.pop(place, None)
                self.db.execute("DELETE FROM state WHERE actor = ? AND field = ? AND key = ?", place)
            else:
                self._entries[place] = value

    def post(self, actor: str, message: Message) -> int:
        return self.db.execute("INSERT INTO inbox VALUES (NULL, ?, ?)", (actor, dump(message))).lastrowid or 0

    def consume(self, id: int) -> None:
        self.db.execute("DELETE FROM inbox WHERE id = ?", (id,))

    def undelivered(self) -> list[tuple[int, str, Message]]:
        rows = self._rows("SELECT * FROM inbox ORDER BY id")
        return [(id, actor, self._record(load_stored, data)) for id, actor, data in rows]

    def reply_to(self, id: str) -> bytes | None:
        if not self.db.in_transaction:  # or each look-up would lock and unlock the file
            self.db.execute("BEGIN")
        row = self.db.execute("SELECT message FROM replies WHERE id = ?", (id,)).fetchone()
        return row[0] if row else None

    def replied(self, id: str, frame: bytes) -> None:
        self.db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", (id, time.time(), frame))

    def publish(self, event: Event) -> None:
        self.seq += 1
        data = dump(event.but(seq=self.seq, time=time.time()))
        self.db.execute("INSERT INTO events VALUES (?, ?, ?, ?)", (self.seq, event.run, event.type, data))

    def forget(self, run: str) -> None:
        """Removes a run's events and decided actions, and the state and waiting messages of its actors."""
        self._flush()
        self.db.execute("DELETE FROM events WHERE run = ?", (run,))
        for pattern in (f"run/{run}", f"lead/{run}/*", f"gate/{run}/*"):
            self.db.execute("DELETE FROM state WHERE actor GLOB ?", (pattern,))
            self.db.execute("DELETE FROM inbox WHERE actor GLOB ?", (pattern,))
        self.db.execute(
            "DELETE FROM state WHERE actor = 'approvals' AND field = 'closed' AND key GLOB ?", (f".{run}-*",)
        )
        self._forgotten = True

    def forget_item(self, item: str) -> None:
        """Removes the events about an item of the backlog, and the reply that said it was queued."""
        self.db.execute("DELETE FROM events WHERE run = '' AND instr(message, ?)", (pack("item") + pack(item),))
        self.db.execute(
            "DELETE FROM replies WHERE instr(message, ?) AND instr(message, ?)",
            (pack("Added"), pack("id") + pack(item)),
        )
        self._forgotten = True

    def _erase(self) -> None:
        """Deleted rows stay readable in free pages and in the log, and so do their copies in a backup."""
        self._forgotten = False
        for format in range(1, FORMAT):
            backup_path(self.path, format).unlink(missing_ok=True)
        with suppress(sqlite3.OperationalError):  # no room for the copy, so a later pruning erases them
            self.db.execute("VACUUM")
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
