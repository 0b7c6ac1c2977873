"""Messages to bytes and back. Nothing is pickled."""

from typing import Any, NamedTuple

import msgpack
from pydantic import BaseModel, ValidationError

from ..config import MAX_MESSAGE_BYTES
from ..errors import CallboardError
from .model import Message, Value

PROTOCOL = 1
RELEASE = "0.2.0"
"""A hub takes orders and nodes only from its own release. Subscribers need only its protocol."""


def other_release(hub: str) -> str:
    """What to say to a command or a node whose hub has named this release. The first release named none."""
    return f"The hub runs Callboard {hub or '0.1.0'}, and this is {RELEASE}."


class BadFrame(ValueError):
    """Bytes that are no message. It never quotes them, since they may hold an environment."""

    def __init__(self, reason: str, id: str = "") -> None:
        super().__init__(reason)
        self.id = id


class UnknownShape(CallboardError):
    """Stored data that this release has no place for. It names the field, and never quotes a value."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"The journal holds {what} in a shape that Callboard {RELEASE} does not know. "
            "Nothing was dropped. Use the release that wrote it, or a later one."
        )

    @classmethod
    def at(cls, owner: str, error: ValidationError) -> "UnknownShape":
        return cls(".".join(map(str, (owner, *error.errors()[0]["loc"]))))


class Frame(NamedTuple):
    id: str
    """A reply repeats its request's id. With an empty one, no reply is wanted."""
    message: Message


def _fields(model: BaseModel) -> dict[str, Any]:
    """msgpack calls this again for each model inside. Only settings have keys that are not their fields' names."""
    return vars(model) if isinstance(model, Value) else model.model_dump()


def pack(value: object) -> bytes:
    packer = msgpack.Packer(default=_fields, unicode_errors="surrogateescape", buf_size=1024)  # pyright: ignore[reportCallIssue]
    return packer.pack(value)


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, unicode_errors="surrogateescape")


def dump(message: Message) -> bytes:
    return pack((message.tag, message))


def load(data: bytes) -> Message:
    """For an event from a hub, which may be of a later release and have more fields."""
    tag, fields = unpack(data)
    return Message.kinds[tag].model_validate(fields)


def load_stored(data: bytes) -> Message:
    """A stored field that the message no longer has is an error, since its meaning would be lost."""
    tag, fields = unpack(data)
    if tag not in Message.kinds:
        raise UnknownShape(f"the message {tag}")
    try:
        return Message.kinds[tag].model_validate(fields, extra="forbid")
    except ValidationError as error:
        raise UnknownShape.at(tag, error) from None


def encode(id: str, message: Message) -> bytes:
    return pack((PROTOCOL, id, message.tag, message))


def decode(data: bytes) -> Frame:
    if len(data) > MAX_MESSAGE_BYTES:
        raise BadFrame(f"A message is larger than the limit of {MAX_MESSAGE_BYTES:,} bytes.")
    try:
        parts = unpack(data)
    except (ValueError, TypeError):
        raise BadFrame("A frame is not msgpack.") from None
    match parts:
        case [int(version), str(id), str(tag), _] if len(id) <= 200 and id.isascii() and " " not in id:
            if version != PROTOCOL:
                raise BadFrame(
                    f"This Callboard speaks protocol {PROTOCOL}, and its peer {version}. "
                    "Install the same version on both sides, and let the old hub end.",
                    id,
                )
            try:
                return Frame(id, Message.kinds[tag].model_validate(parts[3]))
            except (KeyError, ValueError):
                raise BadFrame(f"{tag[:40]!a} is no known message, or its fields are wrong.", id) from None
        case _:
            raise BadFrame("A frame is not [protocol, id, tag, fields].")
