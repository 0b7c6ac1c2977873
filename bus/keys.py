"""The keys of a listening hub, and the invites that hand them out."""

import contextlib
import fcntl
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import zmq
from pydantic import AfterValidator, Field
from zmq.utils import z85

from ..config import INVITE_DAYS, read_text, suggestion
from ..errors import BadInput, CallboardError, from_a_newer_release
from .model import Value
from .requests import KeyRole

INVITE_FORMAT = 1
RING_FORMAT = 2
"""In format 1, keys did not expire."""
MOST_DAYS = 3650
MAX_INVITE_BYTES = 10_000
MAX_KEYRING_BYTES = 50_000_000

_ADDRESS = re.compile(r"tcp://(\[[0-9a-f:.]+\]|[a-z0-9_][a-z0-9_.-]*|\*):([0-9]{1,5})")
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,62}")


def split_address(address: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(address.strip().lower())
    if not found or int(found[2]) > 65535:
        raise BadInput(f'"{address[:200]}" is no address. Write tcp://HOST:PORT, such as tcp://0.0.0.0:7420.')
    return found[1], int(found[2])


def checked_name(name: str) -> str:
    """The name of a key or of a node, which goes into addresses and folder names."""
    if not _NAME.fullmatch(name := name.strip().lower()):
        raise BadInput(f'"{name[:80]}" is no name. Use up to 63 letters, digits, dots, hyphens and underscores.')
    return name


def _dialable(address: str) -> str:
    if not _ADDRESS.fullmatch(address) or "*" in address:
        raise ValueError("no address")
    return address


def _curve_key(key: str) -> str:
    if len(key) != 40 or not set(key.encode()) <= set(z85.Z85CHARS):
        raise ValueError("no key")
    zmq.curve_public(key.encode())
    return key


CurveKey = Annotated[str, AfterValidator(_curve_key)]


class Invite(Value):
    """All that a peer needs to reach a hub. `name` and `role` only inform: the hub goes by the key."""

    format: Literal[1] = INVITE_FORMAT
    name: str
    role: KeyRole
    address: Annotated[str, AfterValidator(_dialable)]
    hub_key: CurveKey
    secret_key: CurveKey = Field(repr=False)

    def options(self) -> dict[int, int | bytes]:
        return {
            zmq.IPV6: int("[" in self.address),
            zmq.CURVE_SERVERKEY: self.hub_key.encode(),
            zmq.CURVE_PUBLICKEY: zmq.curve_public(self.secret_key.encode()),
            zmq.CURVE_SECRETKEY: self.secret_key.encode(),
        }


class Key(Value):
    name: str
    role: KeyRole
    made: float
    revoked: bool = False
    """A revoked key stays on the ring, so that its name is never given to another."""
    expires: float | None = None
    """None only in a ring of format 1, until a hub or a command that edits it has opened it."""

    @property
    def state(self) -> Literal["valid", "expired", "revoked"]:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= time.time() else "valid"


def _in_days(days: float) -> float:
    if not 0 < days <= MOST_DAYS:
        raise BadInput(f"An invite lasts more than 0 days, and at most {MOST_DAYS}.")
    return time.time() + days * 86400


class Ring(Value):
    format: Literal[1, 2] = RING_FORMAT
    secret_key: CurveKey = Field(repr=False)
    keys: dict[str, Key] = {}
    """By public key. A peer's secret key is in its invite alone."""


Stored = TypeVar("Stored", Invite, Ring)


def _load(path: Path, kind: type[Stored], limit: int, complaint: str) -> Stored:
    try:
        data = json.loads(read_text(path, limit))
        if data["format"] > kind.model_fields["format"].default:
            raise BadInput(from_a_newer_release(path))
        return kind.model_validate(data)
    except (ValueError, TypeError, KeyError, RecursionError, zmq.ZMQError):
        raise BadInput(f"{path} {complaint}") from None


def _store(path: Path, value: Invite | Ring) -> None:
    """Private from its first byte, and never seen half written."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".callboard-") as folder:
            with open(os.open(draft := Path(folder, "draft"), os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                print(value.model_dump_json(indent=2), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def read_invite(path: Path) -> Invite:
    return _load(path, Invite, MAX_INVITE_BYTES, "is not an invite. `callboard invite` on the hub's machine makes one.")


class Keyring:
    """A file that commands edit and the hub looks at for each message, so that an edit holds at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._known: tuple[object, dict[str, Key]] = None, {}

    def keys(self) -> dict[str, Key]:
        try:
            facts = self.path.stat()
        except FileNotFoundError:
            return {}
        if (stamp := (facts.st_ino, facts.st_mtime_ns, facts.st_size)) != self._known[0]:
            self._known = stamp, self._read().keys
        return self._known[1]

    def hub_secret(self) -> bytes:
        with self._editing() as ring:
            return ring.secret_key.encode()

    def invite(self, role: KeyRole, name: str, address: str, out: Path | None, days: float = INVITE_DAYS) -> Invite:
        """Adds a key. If `out` cannot be written, none is added."""
        with self._editing() as ring:
            taken = {key.name for key in ring.keys.values()}
            free = (f"{role}-{number}" for number in range(1, len(taken) + 2) if f"{role}-{number}" not in taken)
            if (name := checked_name(name or next(free))) in taken:
                raise BadInput(f'There is, or was, an invite called "{name}". Choose another name.')
            public, secret = (key.decode() for key in zmq.curve_keypair())
            hub_key = zmq.curve_public(ring.secret_key.encode()).decode()
            invite = Invite(name=name, role=role, address=address, hub_key=hub_key, secret_key=secret)
            key = Key(name=name, role=role, made=time.time(), expires=_in_days(days))
            if out:
                _store(out, invite)
            _store(self.path, ring.but(keys={**ring.keys, public: key}))
            return invite

    def revoke(self, name: str) -> Key:
        return self._edit_key(name, lambda key: key.but(revoked=True))

    def renew(self, name: str, days: float = INVITE_DAYS) -> Key:
        """Counts from now. The invite's file stays as it is."""

        def renewed(key: Key) -> Key:
            if key.revoked:
                raise CallboardError(f"The invite {key.name} is revoked for good. Make a new one.")
            return key.but(expires=_in_days(days))

        return self._edit_key(name, renewed)

    def _edit_key(self, name: str, edit: Callable[[Key], Key]) -> Key:
        name = name.strip().lower()
        public = {key.name: public for public, key in self.keys().items()}
        if name not in public:
            hint = suggestion(name, list(public)) if public else " None has been made."
            raise CallboardError(f'There is no invite called "{name}".{hint}')
        with self._editing() as ring:
            key = edit(ring.keys[public[name]])
            _store(self.path, ring.but(keys={**ring.keys, public[name]: key}))
            return key

    def _read(self) -> Ring:
        complaint = "is damaged. Restore it, or delete it and invite every peer again."
        return _load(self.path, Ring, MAX_KEYRING_BYTES, complaint)

    @contextlib.contextmanager
    def _editing(self) -> Generator[Ring]:
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.path.exists():
                _store(self.path, Ring(secret_key=zmq.curve_keypair()[1].decode()))
            ring = self._read()
            if ring.format < RING_FORMAT:  # the days of its keys count from now, so that an upgrade shuts nobody out
                keys = {public: key.but(expires=_in_days(INVITE_DAYS)) for public, key in ring.keys.items()}
                ring = ring.but(format=RING_FORMAT, keys=keys)
                _store(self.path, ring)
            yield ring
