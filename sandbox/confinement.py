"""The sandbox of one worktree: what its commands may touch, the variables that they get, and how they start."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..config import SandboxSettings
from ..places import digest, file_name, secret_files, state_home
from ..processes import Process, Spawn
from . import caches, credentials, openings, temporary, variables
from .probe import NoSandbox, probe
from .protocol import Policy, Sandbox, within

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/kvm", "/dev/dri")
GPU_DEVICES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/kfd", *(f"/dev/nvidia{number}" for number in range(8)))
SHARED_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
SERVICE_SOCKETS = (
    *("/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/run/systemd/journal", "/var/lib/sss/pipes"),
    *("/run/postgresql", "/tmp/.s.PGSQL.5432", "/run/mysqld", "/tmp/mysql.sock", "/run/redis"),
    *("/nix/var/nix/daemon-socket", "/var/run/mDNSResponder", "/var/run/syslog"),
)
"""Name look-ups, logs and local databases, which the open network reaches as well."""


@dataclass(frozen=True)
class Confinement:
    sandbox: Sandbox
    settings: SandboxSettings
    env: Mapping[str, str] = field(repr=False)
    """The user's own, which says where their home and their credentials are."""
    checkout: Path
    write: tuple[Path, ...]
    """The worktree, and then the folders that belong to it."""
    read: tuple[Path, ...] = ()
    """What its commands need of Callboard's state, which is otherwise closed to them."""
    local_logins: tuple[Path, ...] = ()
    """The checkout's git settings that hold a token. Git in the worktree does not read them."""
    personal_logins: tuple[Path, ...] = ()
    """The user's git settings that hold a token. As with ~/.netrc, private packages are installed with these."""
    use: variables.Use = "command"
    asked_for: tuple[str, ...] = ()
    """The variables that a command in the user's settings refers to, which count as named under [sandbox]."""

    @property
    def home(self) -> str:
        return openings.home_of(self.env)

    @property
    def cache(self) -> Path:
        return cache_folder(state_home(self.env), self.checkout)

    @property
    def temporary(self) -> Path:
        return temporary.folder_for(self.write[0])

    def start(self, argv: Sequence[str], spawn: Spawn) -> Process:
        return self.sandbox.start(self.policy(), argv, spawn)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env` without the user's secrets, and with temporary files and caches in places that can be written."""
        caches.prepare(self.cache, self.env, self.home)
        folder = str(self.temporary)
        withheld = self.withheld()
        result = caches.variables(self.cache, {name: env[name] for name in env if name not in withheld}, self.home)
        # Some programs fail if they cannot read a ~/.netrc that exists.
        if self.use != "setup" and os.path.exists(netrc := os.path.realpath(f"{self.home}/.netrc")):
            result |= {} if self.policy().may_read(netrc) else {"NETRC": os.devnull}
        # A cache that the user has both placed and opened stays where it is.
        opened = [*self._opened(), str(self.write[0])]
        placed = (name for name in (*caches.FOLDERS, *caches.OUTPUT_FOLDERS) if name in env)
        result |= {name: env[name] for name in placed if within(os.path.realpath(self.write[0] / env[name]), opened)}
        result |= {"TMPDIR": folder, "TMP": folder, "TEMP": folder, "TMPPREFIX": f"{folder}/zsh"}
        if self._closed_personal_logins():
            # Git gives up on a file of settings that it cannot read.
            result |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        # A Gradle daemon is bound to the sandbox that started it, so another worktree must not find it.
        registry = f"-Dorg.gradle.daemon.registry.base={folder}/gradle"
        result["GRADLE_OPTS"] = caches.with_java_option(result.get("GRADLE_OPTS", ""), registry)
        if os.path.realpath("/tmp") not in self._shared_temporary(self.private()):
            # Java alone ignores TMPDIR.
            options = result.get("JAVA_TOOL_OPTIONS", "")
            result["JAVA_TOOL_OPTIONS"] = caches.with_java_option(options, f"-Djava.io.tmpdir={folder}")
        return result

    def withheld(self) -> list[str]:
        """The user's variables that are kept from what runs here."""
        named = (*self.settings.env, *self.asked_for)
        return variables.withheld(self.env, named, self.use, (self.checkout, Path(self.home)))

    def policy(self) -> Policy:
        openings.require_narrow(self.settings, self.checkout, self.env)
        private = self.private()
        logins = credentials.FILES if self.use == "setup" else (*credentials.FILES, *credentials.INSTALLERS_FILES)
        git_logins = map(os.path.realpath, (*self.local_logins, *self._closed_personal_logins()))
        own = map(os.path.realpath, (*self.write, self.cache))
        # On another machine's node, the repository is part of the state.
        repository = [self.checkout] if within(str(self.checkout), private) else []
        named = [self._absolute(entry) for entry in self.settings.read]
        return Policy(
            write=(*own, str(self.temporary), *self._opened()),
            shared=(*self._shared_temporary(private), *temporary.dotnet_locks(self.env), *DEVICES, *GPU_DEVICES),
            hidden=tuple(dict.fromkeys((*private, *credentials.files(logins, self.home, self.env), *git_logins))),
            read=tuple(os.path.realpath(path) for path in (*self.read, *repository, *named)),
            sockets=tuple(map(os.path.realpath, SERVICE_SOCKETS)),
        )

    def _closed_personal_logins(self) -> list[Path]:
        opened = [os.path.realpath(self._absolute(entry)) for entry in self.settings.read]
        closed = (file for file in self.personal_logins if not within(os.path.realpath(file), opened))
        return [] if self.use == "setup" else list(closed)

    def private(self) -> list[str]:
        """Callboard's state, with the hub's key, and the invites that were written elsewhere."""
        state = state_home(self.env)
        return [os.path.realpath(state), *secret_files(state)]

    def _shared_temporary(self, private: Sequence[str]) -> list[str]:
        """Nothing can be closed inside a folder that is open, so one that holds something of the user's stays shut."""
        logins = map(os.path.realpath, (*self.local_logins, *self.personal_logins))
        kept = (*private, *logins, self.home, *openings.guarded(self.checkout, self.env))
        folders = (*SHARED_TEMPORARY, *filter(os.path.isabs, [self.env.get("TMPDIR", "")]))
        real = dict.fromkeys(map(os.path.realpath, folders))
        checkout = os.path.realpath(self.checkout)
        return [f for f in real if not within(f, [checkout]) and not any(within(place, [f]) for place in kept)]

    def _opened(self) -> list[str]:
        named = (*self.settings.write, *self.env.get(openings.WRITE_VARIABLE, "").split(os.pathsep))
        paths = [self._absolute(entry) for entry in named if entry]
        own = [*self._shared_temporary(self.private()), *paths]
        opened: list[str] = []
        for path in paths:
            # What lies in an open folder needs no more, and a command could have made it a link to anywhere.
            if not within(os.path.dirname(path), own) or os.path.realpath(path) == path:
                _make_folder(path)
                opened.append(os.path.realpath(path))
        return opened

    def _absolute(self, entry: str) -> str:
        return openings.absolute(entry, self.checkout, self.env)


def confine(
    settings: SandboxSettings | None, env: Mapping[str, str], checkout: Path, *write: Path
) -> Confinement | None:
    """None where there is no sandbox, or `settings` is None because the user has lifted it."""
    if settings is None or isinstance(sandbox := probe(), NoSandbox):
        return None
    return Confinement(sandbox, settings, env, checkout, write)


def cache_folder(state: Path, checkout: Path) -> Path:
    return state / "caches" / f"{file_name(checkout.name)[:24]}-{digest(checkout)}"


def _make_folder(path: str) -> None:
    """Only what exists can be opened, and a program may not have made its folder yet. A suffix marks a file."""
    if not os.path.lexists(path) and not Path(path).suffix:
        with suppress(OSError):
            os.makedirs(path)
