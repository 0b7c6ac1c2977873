"""Landlock's system calls. `main` takes `POLICY PROGRAM...`, confines itself and becomes that program.

It runs before each of an agent's commands, so it imports nothing of Callboard's and nothing that is slow to load.
"""

import ctypes
import marshal
import os
import stat
import sys

CREATE_RULESET = 444
ADD_RULE = 445
RESTRICT_SELF = 446
SET_SECCOMP = 22
SET_NO_NEW_PRIVS = 38

WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
MAKE_DEVICE = 1 << 6 | 1 << 11
FOLDERS = 1 << 4 | 1 << 7
MAKE_AND_REMOVE = FOLDERS | 1 << 5 | 1 << 8 | 1 << 9 | 1 << 10 | 1 << 12
REFER = 1 << 13
TRUNCATE = 1 << 14
RESOLVE_UNIX = 1 << 16
CHANGE = READ_FILE | WRITE_FILE | MAKE_AND_REMOVE | REFER | TRUNCATE
ON_A_FILE = READ_FILE | WRITE_FILE | TRUNCATE | RESOLVE_UNIX
SCOPE_ABSTRACT_SOCKETS = 1
SCOPE_SIGNALS = 2
CAPABILITY_VERSION = 0x20080522
KEPT_CAPABILITIES = 0b11111011 | 1 << 10 | 1 << 13
"""Those over files' owners and modes, signals, user ids, low ports and ping, which a container's root has too."""

# The version of Landlock that brought each.
WITH_REFER = 2
WITH_TRUNCATE = 3
WITH_SCOPES = 6
WITH_SOCKETS = 9

_PLACE = 0o10000000 | os.O_NOFOLLOW | os.O_CLOEXEC
"""With O_PATH, which Python on macOS does not name."""

Paths = tuple[str, ...]

# These calls never wait. Giving up the interpreter's lock at each would slow starts that come together.
_libc = ctypes.PyDLL(None, use_errno=True)


def _call(number: int, *arguments: int | bytes | None) -> int:
    result = _libc.syscall(number, *(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _packed(number: int, size: int = 8) -> bytes:
    return number.to_bytes(size, sys.byteorder)


def version() -> int:
    return _call(CREATE_RULESET, None, 0, 1)


def restrict(
    known: int,
    write: Paths,
    shared: Paths,
    hidden: Paths,
    read: Paths,
    sockets: Paths | None,
    signals: bool,
    locks: Paths,
) -> None:
    """Binds the calling thread, and all that it starts, to the fields of a `Policy`. `known` is Landlock's version."""
    handled = CHANGE | MAKE_DEVICE
    scopes = 0 if signals else SCOPE_SIGNALS
    if sockets is not None:
        handled |= RESOLVE_UNIX
        scopes |= SCOPE_ABSTRACT_SOCKETS
    if known < WITH_SOCKETS:
        handled &= ~RESOLVE_UNIX
    if known < WITH_SCOPES:
        scopes = 0
    if known < WITH_TRUNCATE:
        handled &= ~TRUNCATE
    ruleset = _call(CREATE_RULESET, _packed(handled) + _packed(0) + _packed(scopes), 24, 0)
    try:
        grants = (
            (write, CHANGE | RESOLVE_UNIX),
            (shared, CHANGE),
            (read, READ_FILE),
            (sockets or (), RESOLVE_UNIX),
            (locks, FOLDERS),
        )
        for paths, rights in grants:
            for path in paths:
                _grant(ruleset, path, rights & handled)
        for path in _all_but(hidden):
            place = _libc.open(os.fsencode(path), _PLACE)
            _add_rule(ruleset, place, READ_FILE)
            _libc.close(place)
        drop_privileges()
        _call(RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)
    if sockets is not None and known < WITH_SOCKETS:
        _add_empty_filter()


def _add_empty_filter() -> None:
    """It allows every call. By its being there, connects.py tells a command from the program that started it."""
    allow = ctypes.create_string_buffer(_packed(6, 4) + _packed(0x7FFF0000, 4))
    _libc.prctl(SET_SECCOMP, ctypes.c_ulong(2), _packed(1) + _packed(ctypes.addressof(allow)), None, None)


def drop_privileges() -> None:
    """Binds the calling thread. Root could otherwise read any process's variables, or load a kernel module."""
    _libc.prctl(SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0)
    sets = (ctypes.c_uint32 * 6)()
    if _libc.capget(header, sets) == 0 and any(sets):
        sets[:] = [held & KEPT_CAPABILITIES for held in sets[:3]] + [0, 0, 0]
        if _libc.capset(header, sets):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _all_but(hidden: Paths) -> list[str]:
    """Landlock can only grant, so a path is hidden by granting whatever lies beside it and beside its parents."""
    parents: set[str] = set()
    for path in filter(os.path.lexists, hidden):
        parent: str = path
        while parent != "/":
            parent = os.path.dirname(parent)
            parents.add(parent)
    beside: list[str] = [] if parents else ["/"]
    inside_hidden = tuple(f"{path}/" for path in hidden)
    closed = parents.union(hidden)
    for parent in parents:
        if not f"{parent}/".startswith(inside_hidden) and os.access(parent, os.R_OK):
            beside += [path for name in os.listdir(parent) if (path := os.path.join(parent, name)) not in closed]
    return beside


def _grant(ruleset: int, path: str, rights: int) -> None:
    try:
        place = os.open(path, _PLACE)
    except OSError:
        return
    try:
        kind = os.fstat(place).st_mode
        # A command that has put a link in a granted path's place must not win the link's target.
        if not stat.S_ISLNK(kind) and os.readlink(f"/proc/self/fd/{place}") == path:
            _add_rule(ruleset, place, rights if stat.S_ISDIR(kind) else rights & ON_A_FILE)
    finally:
        os.close(place)


def _add_rule(ruleset: int, place: int, rights: int) -> None:
    """One that gives no right, or is for a link or a missing file, has no effect."""
    _libc.syscall(ADD_RULE, ruleset, 1, _packed(rights) + place.to_bytes(4, sys.byteorder, signed=True), 0)


def main() -> None:
    policy_file, *argv = sys.argv[1:]
    with open(policy_file, "rb") as file:
        restrict(*marshal.load(file))
    # Python ignores SIGPIPE and SIGXFSZ, and the program would inherit that.
    for number in (13, 25):
        _libc.signal(number, None)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.stderr.write(f"{argv[0]}: {error.strerror}\n")
        sys.exit(127)
