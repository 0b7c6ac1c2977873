"""A journal as plain data. Steps use no model, since models change and a released step must not."""

import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..codec import pack, unpack
from ..rows import bindable, entry_name

Fields = dict[str, Any]


class Entries(dict[str, Any]):
    """A field of an actor's state whose type is a dict. Each of its entries has a row of its own."""


@dataclass
class Pending:
    """A message that its actor has yet to handle."""

    to: str
    tag: str
    fields: Fields


@dataclass
class Contents:
    states: dict[str, Fields]
    """By address. A field that its actor never assigned is absent, and had its default in that release."""
    inbox: list[Pending]
    event_edits: list[tuple[str, Callable[[Fields], None]]] = field(
        default_factory=list[tuple[str, Callable[[Fields], None]]]
    )
    """Events are too many to hold, so a step adds a type of event and a function that edits one of them."""

    def actors(self, kind: str) -> Iterator[tuple[str, Fields]]:
        """For a kind such as "run", the rest of each address and the state."""
        for address, state in self.states.items():
            first, _, rest = address.partition("/")
            if first == kind:
                yield rest, state

    def pending(self, *tags: str) -> list[Pending]:
        return [message for message in self.inbox if message.tag in tags]


def rename(fields: Fields, old: str, new: str) -> None:
    if old in fields:
        fields[new] = fields.pop(old)


def read(db: sqlite3.Connection) -> Contents:
    states: dict[str, Fields] = {}
    for actor, name, key, value in db.execute("SELECT actor, field, key, value FROM state ORDER BY rowid"):
        state = states.setdefault(actor, {})
        if key:
            state.setdefault(name, Entries())[entry_name(key)] = unpack(value)
        else:
            state[name] = unpack(value)
    inbox = [Pending(to, *unpack(data)) for to, data in db.execute("SELECT actor, message FROM inbox ORDER BY id")]
    return Contents(states, inbox)


def write(db: sqlite3.Connection, contents: Contents) -> None:
    db.execute("DELETE FROM state")
    db.executemany("INSERT INTO state VALUES (?, ?, ?, ?)", _rows(contents))
    db.execute("DELETE FROM inbox")
    db.executemany(
        "INSERT INTO inbox VALUES (NULL, ?, ?)", [(each.to, pack((each.tag, each.fields))) for each in contents.inbox]
    )
    for kind, edit in contents.event_edits:
        for seq, data in db.execute("SELECT seq, message FROM events WHERE type = ?", (kind,)):
            tag, fields = unpack(data)
            edit(fields)
            db.execute("UPDATE events SET message = ? WHERE seq = ?", (pack((tag, fields)), seq))


def _rows(contents: Contents) -> Iterator[tuple[str, str, object, bytes]]:
    for actor, state in contents.states.items():
        for name, value in state.items():
            if isinstance(value, Entries):
                yield from ((actor, name, bindable(f".{key}"), pack(entry)) for key, entry in value.items())
            else:
                yield actor, name, "", pack(value)
