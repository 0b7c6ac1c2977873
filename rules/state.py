"""The shape that every rule has: a state and a message in, a state and messages out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, NamedTuple, Never, NoReturn, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from ..bus.codec import UnknownShape
from ..bus.events import Event
from ..bus.model import Message

SUPERVISOR = "supervisor"
ROUTER = "router"
APPROVALS = "approvals"
QUEUE = "queue"
REPOSITORY = "repository"
RECORDER = "recorder"
SHIPPING = "shipping"
BACKLOG = "backlog"
ORDERS = "orders"
TRACKER = "tracker"
WATCHER = "watcher"
NOTIFIER = "notifier"

# Not actors: the subscribers, whoever sent the request that is being handled, and the switchboard.
EVENTS = "events"
REPLY = "reply"
HUB = "hub"

TRANSIENT = {"transient": True}
"""Marks a field that is never journalled."""


def run_address(run: str) -> str:
    return f"run/{run}"


def publisher_address(run: str) -> str:
    return f"publisher/{run}"


def node_address(node: str) -> str:
    return f"node/{node}"


class Post(NamedTuple):
    to: str
    message: Message


@dataclass
class State:
    """A rule edits a draft of it. What the fields and their dicts hold is frozen, so an edit is a replacement."""

    address: str = field(default="", metadata=TRANSIENT)
    now: float = field(default=0.0, metadata=TRANSIENT)
    posts: list[Any] = field(default_factory=list[Any], metadata=TRANSIENT)
    serial: int = 0

    def send(self, to: str, message: Message) -> None:
        self.posts.append(Post(to, message))

    def emit(self, event: Event) -> None:
        self.send(EVENTS, event)

    def next_id(self) -> str:
        self.serial += 1
        return f"{self.address}#{self.serial}"


S = TypeVar("S", bound=State)
Rule = Callable[[S, Message], None]


def step(rule: Rule[S], state: S, message: Message, now: float) -> tuple[S, list[Post]]:
    """Leaves `state` as it was."""
    draft = object.__new__(type(state))
    draft.__dict__ = {
        name: cast(dict[str, Any], value).copy() if isinstance(value, dict) else value
        for name, value in vars(state).items()
    }
    draft.now = now
    draft.posts = []
    rule(draft, message)
    return draft, draft.posts


GONE = object()


def changes(old: S, new: S) -> Iterator[tuple[str, str, object]]:
    """Field, key and value of what a step replaced. Each entry of a dict stands alone, so big runs write little."""
    for name in _stored(type(new)):
        before = getattr(old, name)
        after = getattr(new, name)
        if isinstance(after, dict):
            entries = cast(dict[str, Any], after)
            if entries != before:  # quick, since it passes over the entries that are the same objects
                yield from [(name, f".{key}", value) for key, value in entries.items() if before.get(key) is not value]
                yield from [(name, f".{key}", GONE) for key in before if key not in entries]
        elif after is not before:
            yield name, "", after


def restore(kind: type[S], address: str, stored: dict[str, Any]) -> S:
    values: dict[str, Any] = {}
    for name, value in stored.items():
        if name not in _stored(kind):
            raise UnknownShape(f"{address}.{name}")
        try:
            values[name] = _adapter(kind, name).validate_python(value, extra="forbid")
        except ValidationError as error:
            raise UnknownShape.at(f"{address}.{name}", error) from None
    return kind(address=address, **values)


@cache
def _stored(kind: type[State]) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind) if not each.metadata)


@cache
def _adapter(kind: type[State], name: str) -> TypeAdapter[Any]:
    return TypeAdapter[Any](cast(Any, next(each.type for each in fields(kind) if each.name == name)))


class Unexpected(Exception):
    """A message that its actor has no rule for."""

    def __init__(self, message: Message) -> None:
        super().__init__(f"no rule for {type(message).__name__}")


def unexpected(message: Never) -> NoReturn:
    """For the last case of a match over all that an actor expects. pyright objects if one of those gets here."""
    raise Unexpected(message)
