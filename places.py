"""Where one repository's state lives. Light enough to import before anything else."""

import contextlib
import fcntl
import hashlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import IO

from .errors import NO_GIT, BadInput, CallboardError

SOCKET_PATH_BYTES = 100
LOCK_TRIES = 10
HUB_ENDS_SECONDS = 15

_CHECKOUT = "checkout"


class NoRepository(BadInput):
    pass


def state_home(env: Mapping[str, str]) -> Path:
    if given := env.get("CALLBOARD_HOME"):
        return Path(given).expanduser().resolve()
    import platformdirs

    return platformdirs.user_data_path("callboard")


def find_root(folder: Path, env: Mapping[str, str]) -> Path:
    """The top of the checkout that holds `folder`, whatever GIT_DIR says."""
    plain = {name: value for name, value in env.items() if not name.startswith("GIT_") or "CONFIG" in name}
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder.")
    try:
        asking = partial(subprocess.run, ["git", "rev-parse", "--show-toplevel"], capture_output=True)
        found = asking(cwd=folder, env=plain)
        if found.returncode < 0:  # it was killed, which says nothing of the folder
            found = asking(cwd=folder, env=plain)
    except FileNotFoundError:
        raise BadInput(NO_GIT) from None
    if b"dubious ownership" in found.stderr:
        raise BadInput(found.stderr.decode(errors="replace").strip())
    if found.returncode:
        raise NoRepository(f"{folder} is not in a git repository. Run `git init` there, or change to one.")
    return Path(os.fsdecode(found.stdout.rstrip(b"\n")))


def find_program(program: str, env: Mapping[str, str], folder: Path = Path()) -> str | None:
    """The file that would be started for `program` in `folder`, with this environment."""
    file = os.path.join(folder, program) if os.sep in program else program
    return shutil.which(file, path=env.get("PATH", os.defpath))


def bare_command(module: ModuleType) -> list[str]:
    """Words that run its `main` in a Python that loads nothing else, so the module may import only Python's own.

    It is imported, since Python would compile a script anew at each start.
    """
    file = Path(str(module.__file__))
    code = f"import sys; sys.path.append(sys.argv.pop(1)); import {file.stem}; {file.stem}.main()"
    return [sys.executable, "-I", "-S", "-c", code, str(file.parent)]


def digest(text: object) -> str:
    return hashlib.sha256(os.fsencode(str(text))).hexdigest()[:12]


def file_name(name: str) -> str:
    """A name that came from a user or an agent, made safe as one part of a path."""
    plain = "".join(letter if letter.isalnum() or letter == "-" else "_" for letter in name)[:48]
    return name if plain == name else f"{plain}.{digest(name)}"


def _project_folder(projects: Path, root: Path) -> Path:
    """A checkout and its folder name each other, so a renamed checkout finds its folder, and a copy gets another."""

    def is_free(name: str) -> bool:
        owner = _noted(projects / name / _CHECKOUT)
        return owner in (None, str(root)) or _noted(_mark(Path(owner))) != name

    if (marked := _noted(_mark(root))) and _noted(projects / marked / _CHECKOUT) and is_free(marked):
        return projects / Path(marked).name
    digests = (digest(f"{root}{'/' * number}") for number in itertools.count())
    return projects / next(filter(is_free, (f"{file_name(root.name)[:24]}-{each}" for each in digests)))


def _mark(root: Path) -> Path:
    """A file in the checkout's own git folder."""
    link = _noted(root / ".git") or ".git"
    return root / link.removeprefix("gitdir: ") / "callboard-project"


def _noted(file: Path) -> str | None:
    try:
        return os.fsdecode(file.read_bytes()).removesuffix("\n") or None
    except (OSError, ValueError):
        return None


def _note(file: Path, text: str) -> None:
    if _noted(file) != text:
        draft = file.with_name(f"{file.name}.{os.urandom(4).hex()}")
        draft.write_bytes(os.fsencode(f"{text}\n"))
        draft.replace(file)


class Places:
    def __init__(self, home: Path, root: Path) -> None:
        self.home = home
        self.root = root
        self.folder = _project_folder(home / "projects", root)
        self.journal = self.folder / "journal.sqlite"
        self.lock = self.folder / "hub.lock"
        self.hub_log = self.folder / "hub.log"
        self.node = self.folder / "node"
        self.resident = self.folder / "resident.lock"
        self.keys = self.folder / "keys.json"
        self.shipments = self.folder / "shipments"

    @property
    def worktrees(self) -> Path:
        return worktrees_folder(self.node)

    def make(self) -> None:
        if self.home.is_relative_to(self.root) and self.root != Path.home():
            raise BadInput(f"CALLBOARD_HOME ({self.home}) is inside the repository. Choose a folder outside it.")
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"Cannot make {self.folder}: {error.strerror}. Set CALLBOARD_HOME to another.") from None
        # Without these notes, only a rename would lose the runs.
        with contextlib.suppress(OSError):
            _note(self.folder / _CHECKOUT, str(self.root))
            _note(_mark(self.root), self.folder.name)

    def follow_rename(self) -> None:
        """Ends a hub that was started before the checkout was renamed, since it can no longer find it."""
        if _noted(self.folder / _CHECKOUT) in (None, str(self.root)):
            return
        if pid := self.hub_pid():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
            deadline = time.monotonic() + HUB_ENDS_SECONDS
            while self.hub_pid() == pid and time.monotonic() < deadline:
                time.sleep(0.02)
        self.make()

    @property
    def socket_file(self) -> Path:
        path = self.folder / "hub.sock"
        return path if len(os.fsencode(path)) <= SOCKET_PATH_BYTES else short_folder() / f"{digest(self.folder)}.sock"

    @property
    def socket(self) -> str:
        return f"ipc://{self.socket_file}"

    def socket_key(self) -> bytes:
        """What a peer on the local socket must know. Most sandboxes cannot close a socket, but they can hide a file."""
        file = self.folder / "hub.key"
        if not file.exists():
            self.make()
            draft = self.folder / f"{os.urandom(6).hex()}.draft"
            draft.write_text(os.urandom(16).hex())
            with contextlib.suppress(FileExistsError):  # another process was first
                file.hardlink_to(draft)
            draft.unlink()
        return file.read_bytes()

    def require_access(self) -> None:
        try:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                self.lock.open().close()
        except PermissionError:
            raise CallboardError(
                f"Cannot read {self.folder}. An agent cannot use Callboard from its sandbox: "
                "ask the user to do this from their own terminal."
            ) from None

    def hub_pid(self) -> int | None:
        """The process that holds the hub's lock, or 0 in the moment before it has said which it is."""
        said = _holder_says(self.lock)
        return None if said is None else int(said or 0)

    def others_with_a_hub(self) -> list["Places"]:
        """The other repositories of this state folder whose hub is running."""
        roots = filter(None, map(_noted, self.home.glob(f"projects/*/{_CHECKOUT}")))
        known = (Places(self.home, Path(root)) for root in roots)
        return [each for each in known if each.folder != self.folder and each.hub_pid() is not None]

    def resident_address(self) -> str | None:
        """Where `callboard hub` listens: empty if it does not, and None if it is not running."""
        said = _holder_says(self.resident)
        return said and said.partition("\n")[2].strip()


def short_folder() -> Path:
    """The user's own folder in /tmp, for what needs a short path."""
    return _private_folder(Path(f"/tmp/callboard-{os.getuid()}"))


def temporary_folder() -> Path:
    """It holds the worktrees' TMPDIRs. A socket's path has about 100 bytes, and one in pytest's `tmp_path` uses 70."""
    return _private_folder(Path(f"/tmp/cb-{os.getuid()}"))


def _private_folder(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise CallboardError(f"Cannot make {folder}: {error.strerror}. Make {folder.parent} writable.") from None
    if (found := folder.lstat()).st_uid != os.getuid() or found.st_mode & 0o077:
        raise CallboardError(f"{folder} is not private to you. Remove it, then try again.")
    return folder


def note_secret_file(home: Path, file: Path) -> None:
    """Has the sandbox hide a file that holds one of Callboard's keys, wherever the user keeps it."""
    link = home / "secrets" / digest(file.absolute())
    link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(file.absolute())


def secret_files(home: Path) -> list[str]:
    return [os.path.realpath(link) for link in sorted(home.glob("secrets/*")) if link.is_file()]


def try_lock(path: Path) -> IO[str] | None:
    """The lock lasts while the file is open. A client that only looks holds it for an instant, hence the tries."""
    file = path.open("a+")
    for _ in range(LOCK_TRIES):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.01)
        else:
            file.truncate(0)
            print(os.getpid(), file=file, flush=True)
            return file
    file.close()
    return None


def _holder_says(lock: Path) -> str | None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read()
    return None


def worktrees_folder(node: Path) -> Path:
    """Where a node keeps its worktrees. The default state folder has a dot or a space, which breaks many tools."""
    beside = node / "worktrees"
    if _suits_tools(beside) or os.environ.get("CALLBOARD_HOME") or not node.is_relative_to(state_home({})):
        return beside
    name = f"{file_name(node.parent.name.rpartition('-')[0] or 'node')[:24]}-{digest(node)[:6]}"
    home = Path.home().resolve()
    if _suits_tools(home):
        return home / "callboard-worktrees" / name
    return _private_folder(Path(f"/var/tmp/callboard-{os.getuid()}")).resolve() / name


def _suits_tools(folder: Path) -> bool:
    return not any(part.startswith(".") or " " in part for part in folder.parts)


def run_folder(node: Path, kind: str, run: str) -> Path:
    return node / kind / file_name(run)


def log_path(node: Path, run: str, agent: str) -> Path:
    return run_folder(node, "logs", run) / f"{file_name(agent)}.log"
