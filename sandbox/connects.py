"""Guards local sockets on a Linux before 7.1, whose Landlock cannot. It is a program: see `arguments`.

It starts the real program under a seccomp filter, which hands it each `connect`. It checks the address, and then makes
the connection itself, on the caller's socket. The caller could change the address between a check and its own call.

Most systems let only an ancestor take a process's socket, so it stays the program's parent and adopts its orphans.
It runs before each check, so it imports nothing of Callboard's and nothing that is slow to load.
"""

import _thread
import ctypes
import errno
import os
import resource
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as _signal
else:
    import _signal  # the same functions, without 5 ms of enumerations

Step = tuple[int, int, int, int]

# For each machine: its mark, the numbers of connect, seccomp and prctl, and the like in its 32-bit programs.
MACHINES = {
    "x86_64": (0xC000003E, 42, 317, 157, (102, 354, 362)),
    "aarch64": (0xC00000B7, 203, 277, 167, (283, 383)),
}
IO_URING_SETUP = 425
PIDFD_GETFD = 438
X32_BIT = 1 << 30

SET_DUMPABLE = 4
SET_NAME = 15
SET_CHILD_SUBREAPER = 36
SET_NO_NEW_PRIVS = 38
NEW_LISTENER = 1 << 3
WAIT_KILLABLE = 1 << 5
RECEIVE = 0xC0502100
ANSWER = 0xC0182101
LET_THROUGH = 1

LOAD = 0x20
AND = 0x54
IF_EQUAL = 0x15
IF_SET = 0x45
RETURN = 0x06
ALLOW = 0x7FFF0000
HAND_OVER = 0x7FC00000
FAIL = 0x50000
# Where the filter finds each part of a call.
NUMBER = 0
MACHINE = 4
ARGUMENTS = 16

AF_UNIX = 1
SOCK_DGRAM = 2
UNIX = struct.pack("H", AF_UNIX)
MAX_ADDRESS_BYTES = 128
# As /proc/net/unix writes a socket's type and state.
DATAGRAMS = b"0002"
UNCONNECTED = b"01"

_libc = ctypes.CDLL(None, use_errno=True)


class _Rules:
    def __init__(self, words: list[str]) -> None:
        """From the words of `arguments`."""
        divide = words.index("shared")
        self.places = words[1:divide]
        self.shared = words[divide + 1 :]
        self.free_filters = _status(os.getpid(), b"Seccomp_filters") + 1 if words[0] == "nested" else -1
        """A process with no more filters than this is not guarded."""


def arguments(places: tuple[str, ...], shared: tuple[str, ...], *, only_nested: bool) -> list[str]:
    """With these, `main` guards the command which follows them. It may reach any socket in `places`.

    Of the sockets in `shared` and the abstract ones, which have a name and no file, it may reach its own.
    With `only_nested`, that holds just for descendants which have added a filter, as `restrict` does.
    """
    whom = "nested" if only_nested else "all"
    return [whom, *places, "shared", *shared, "--"]


def try_out(child: int) -> None:
    """Raises OSError where it cannot work, as in most containers. It binds the calling thread for good."""
    os.close(_take(child, 0))
    os.close(os.open(f"/proc/{child}/mem", os.O_RDONLY))
    os.close(_install_filter())


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _prctl(option: int, value: int | bytes) -> None:
    _checked(_libc.prctl(option, ctypes.c_ulong(value) if isinstance(value, int) else value, None, None, None))


def _install_filter() -> int:
    """Returns the file on which the calls arrive."""
    if os.uname().machine not in MACHINES or sys.maxsize < 1 << 32:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    machine, connect, seccomp, prctl, in_32_bits = MACHINES[os.uname().machine]
    allow = (RETURN, 0, 0, ALLOW)

    def on(number: int, *steps: Step) -> list[Step]:
        return [(IF_EQUAL, 0, len(steps), number), *steps]

    def fail(error: int) -> Step:
        return (RETURN, 0, 0, FAIL | error)

    foreign = [step for number in in_32_bits for step in on(number, fail(errno.ENOSYS))]
    steps = [
        (LOAD, 0, 0, NUMBER),
        (AND, 0, 0, X32_BIT - 1),
        *on(IO_URING_SETUP, fail(errno.ENOSYS)),  # it can connect too, and programs do without it
        (LOAD, 0, 0, MACHINE),
        *on(
            machine,
            (LOAD, 0, 0, NUMBER),
            (AND, 0, 0, X32_BIT - 1),
            *on(connect, (RETURN, 0, 0, HAND_OVER)),
            # A later listener would be asked in place of this one.
            *on(seccomp, (LOAD, 0, 0, ARGUMENTS + 8), (IF_SET, 0, 1, NEW_LISTENER), fail(errno.EBUSY), allow),
            # A process that hid its memory could connect to nothing, so that call succeeds and does nothing.
            *on(prctl, (LOAD, 0, 0, ARGUMENTS), *on(SET_DUMPABLE, fail(0)), allow),
            allow,
        ),
        (LOAD, 0, 0, NUMBER),
        *foreign,
        allow,
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _prctl(SET_NO_NEW_PRIVS, 1)
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    return _checked(_libc.syscall(seccomp, 1, NEW_LISTENER | WAIT_KILLABLE, program))


def _take(process: int, number: int) -> int:
    handle = os.pidfd_open(process)
    try:
        return _checked(_libc.syscall(PIDFD_GETFD, handle, number, 0))
    finally:
        os.close(handle)


def _status(thread: int, field: bytes) -> int:
    with open(f"/proc/{thread}/status", "rb") as file:
        return int(file.read().partition(b"\n" + field + b":")[2].split()[0])


def _serve(listener: int, rules: _Rules) -> None:
    while True:
        call = ctypes.create_string_buffer(80)
        if _libc.ioctl(listener, ctypes.c_ulong(RECEIVE), call) == 0:  # else the caller has just died
            # A connection can take minutes.
            _thread.start_new_thread(_answer, (listener, call.raw, rules))


def _answer(listener: int, call: bytes, rules: _Rules) -> None:
    key, thread, number, pointer, size = struct.unpack_from("QI20xi4xQi", call)
    error = 0
    flags = 0
    try:
        if _status(thread, b"Seccomp_filters") <= rules.free_filters:
            flags = LET_THROUGH
        else:
            _connect(thread, number, pointer, size, rules)
    except (OSError, OverflowError, ValueError) as failure:
        error = getattr(failure, "errno", None) or errno.EINVAL
    _libc.ioctl(listener, ctypes.c_ulong(ANSWER), struct.pack("QqiI", key, 0, -error, flags))


def _connect(thread: int, number: int, pointer: int, size: int, rules: _Rules) -> None:
    opened: list[int] = []
    try:
        opened.append(socket := _take(_status(thread, b"Tgid"), number))
        opened.append(memory := os.open(f"/proc/{thread}/mem", os.O_RDONLY))
        address = os.pread(memory, min(size, MAX_ADDRESS_BYTES), pointer)
        name = address.removeprefix(UNIX)
        if address.startswith(UNIX + b"\0"):
            if not (servers := _servers(thread, name)):
                raise OSError(errno.ECONNREFUSED, "")
            if not _are_inside(servers, rules):
                raise OSError(errno.EPERM, "")
        elif address.startswith(UNIX):
            path = os.fsdecode(name.partition(b"\0")[0]).replace("/proc/self/", f"/proc/{thread}/")
            opened.append(file := os.open(os.path.join(f"/proc/{thread}/cwd", path), os.O_PATH))
            # From here on the open file stands for it, so changing a link changes nothing.
            link = f"/proc/self/fd/{file}"
            address = UNIX + link.encode()
            if not _may_reach(thread, link, rules):
                raise OSError(errno.ECONNREFUSED if _is_left_over(address) else errno.EACCES, "")
        _checked(_libc.connect(socket, address, len(address)))
    finally:
        for each in opened:
            os.close(each)


def _may_reach(thread: int, link: str, rules: _Rules) -> bool:
    path = os.readlink(link)
    if _within(path, rules.places) and os.stat(link).st_nlink <= 1:  # another name of it may be in /tmp
        return True
    # A command could feign a name, so names count only where it could as well move the socket.
    if _within(path, rules.shared) and (servers := _servers(thread, os.fsencode(path))):
        return _are_inside(servers, rules)
    return False


def _within(path: str, folders: list[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def _servers(thread: int, name: bytes) -> set[str]:
    """The sockets that were bound to `name`. Each connection to one is listed under that name too, and is left out."""
    with open(f"/proc/{thread}/net/unix", "rb") as table:
        rows = [line.rstrip(b"\n").split(None, 7) for line in table]
    named = (row for row in rows if row[7:] == [name.replace(b"\0", b"@")])
    return {f"socket:[{int(row[6])}]" for row in named if row[4] == DATAGRAMS or row[5] == UNCONNECTED}


def _are_inside(sockets: set[str], rules: _Rules) -> bool:
    """Whether guarded processes hold them all. Landlock shows only the open files of its own sandbox."""
    missing = set(sockets)
    for process in filter(str.isdecimal, reversed(os.listdir("/proc"))):
        held = missing.intersection(_open_files(process))
        try:
            if held and _status(int(process), b"Seccomp_filters") > rules.free_filters:
                missing -= held
        except OSError:
            continue
        if not missing:
            return True
    return False


def _open_files(process: str) -> list[str]:
    try:
        numbers = os.listdir(f"/proc/{process}/fd")
    except OSError:
        return []
    files: list[str] = []
    for number in numbers:
        try:
            files.append(os.readlink(f"/proc/{process}/fd/{number}"))
        except FileNotFoundError:
            continue  # a busy server closes files all the time
        except OSError:
            break
    return files


def _is_left_over(address: bytes) -> bool:
    """Whether a socket's file has outlived its server, which programs then start anew. No server notices the trial."""
    trial = _checked(_libc.socket(AF_UNIX, SOCK_DGRAM, 0))
    try:
        return _libc.connect(trial, address, len(address)) < 0 and ctypes.get_errno() == errno.ECONNREFUSED
    finally:
        os.close(trial)


def _run(rules: _Rules, argv: list[str]) -> None:
    _prctl(SET_CHILD_SUBREAPER, 1)
    _prctl(SET_DUMPABLE, 0)  # or the program could take the listener
    _prctl(SET_NAME, b"callboard")
    # It ends with the program, whatever is sent to them both.
    _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
    installed = _thread.allocate_lock()
    installed.acquire()
    # This thread begins before the filter, which therefore does not bind it.
    _thread.start_new_thread(lambda: installed.acquire() and _serve(listener, rules), ())
    listener = _install_filter()
    installed.release()
    try:
        child = os.posix_spawnp(argv[0], argv, os.environ, setsigmask=(), setsigdef=(_signal.SIGPIPE, _signal.SIGXFSZ))
    except OSError as error:
        sys.stderr.write(f"{argv[0]}: cannot be started: {error.strerror}\n")
        os._exit(127)
    os.closerange(0, 2)
    # Each connection that waits takes three of its files. The program keeps the limit that it was given.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    while (ended := os.wait())[0] != child:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    if code < 0:
        _libc.signal(-code, None)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [-code])
        os.kill(os.getpid(), -code)
    os._exit(code)


def main() -> None:
    end = sys.argv.index("--")
    _run(_Rules(sys.argv[1:end]), sys.argv[end + 1 :])
