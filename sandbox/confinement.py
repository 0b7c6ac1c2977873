"""The sandbox of one worktree: what its commands may touch, the variables that they get, and how they start."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..config import SandboxSettings
from ..places import digest, file_name, secret_files, state_home
from ..processes import Process, Spawn
from . import caches, credentials, openings, registries, temporary, variables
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
    """It remembers what it has read from the disk, so each start takes a new one. `replace` makes one."""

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

    @cached_property
    def home(self) -> str:
        return openings.home_of(self.env)

    @cached_property
    def cache(self) -> Path:
        """A set-up that has logins must run nothing that an agent could have written. The names have one length."""
        return cache_folder(state_home(self.env), self.checkout) / ("logins" if self.use == "setup" else "shared")

    @property
    def temporary(self) -> Path:
        """Any command may be able to write to /tmp, so that of a set-up with logins lies in Callboard's state."""
        return temporary.folder_for(self.write[0], state_home(self.env) / "tmp" if self.use == "setup" else None)

    def prepare_cache(self) -> None:
        caches.prepare(self.cache, self.env, self.home)

    def start(self, argv: Sequence[str], spawn: Spawn) -> Process:
        return self.sandbox.start(self.policy(), argv, spawn)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env` without the user's secrets, and with temporary files and caches in places that can be written."""
        result = self.with_own_places(env)
        withheld = self.withheld()
        return {name: result[name] for name in result if name not in withheld} | self._past_hidden_files(result)

    def with_own_places(self, env: Mapping[str, str]) -> dict[str, str]:
        """The part of `environment` that also holds for a command which the user has approved."""
        self.prepare_cache()
        folder = str(self.temporary)
        result = caches.variables(self.cache, env, self.home)
        result |= caches.own_installs(self.write[0], result)
        # A cache that the user has both placed and opened stays where it is.
        opened = [*self._opened, str(self.write[0])]
        placed = (name for name in (*caches.FOLDERS, *caches.OUTPUT_FOLDERS) if name in env)
        result |= {name: env[name] for name in placed if within(os.path.realpath(self.write[0] / env[name]), opened)}
        result |= {"TMPDIR": folder, "TMP": folder, "TEMP": folder, "TMPPREFIX": f"{folder}/zsh"}
        result["CHROME_CONFIG_HOME"] = folder  # even a headless Chrome needs to make a profile
        # A Gradle daemon is bound to the sandbox that started it, so another worktree must not find it.
        registry = f"-Dorg.gradle.daemon.registry.base={folder}/gradle"
        result["GRADLE_OPTS"] = caches.with_java_option(result.get("GRADLE_OPTS", ""), registry)
        if os.path.realpath("/tmp") not in self._shared_temporary:
            # Java alone ignores TMPDIR.
            options = result.get("JAVA_TOOL_OPTIONS", "")
            result["JAVA_TOOL_OPTIONS"] = caches.with_java_option(options, f"-Djava.io.tmpdir={folder}")
        return result

    def _past_hidden_files(self, env: Mapping[str, str]) -> dict[str, str]:
        """Tools give up on a file of settings that they cannot read, so these lead them to one without a login."""
        if self.use == "setup":
            return {}
        named = (*self.settings.env, *self.asked_for)
        addresses = (name for name in env if variables.ADDRESSES.fullmatch(name) and name not in named)
        result = {name: registries.without_logins(env[name]) for name in addresses}
        if closed := self.registry_logins:
            result |= registries.variables(closed, self.cache, self.home, env)
        if os.path.exists(netrc := f"{self.home}/.netrc") and self._is_closed(netrc):
            result["NETRC"] = os.devnull
        if any(map(self._is_closed, self.personal_logins)):
            result |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return result

    def withheld(self) -> list[str]:
        """The user's variables that are kept from what runs here."""
        named = (*self.settings.env, *self.asked_for)
        return variables.withheld(self.env, named, self.use, (self.checkout, Path(self.home)))

    @cached_property
    def registry_logins(self) -> list[registries.Login]:
        """The user's settings for package registries that are hidden from what runs here."""
        found = [] if self.use == "setup" else registries.logins(self.home, self.env)
        return [login for login in found if self._is_closed(login.path)]

    def installers_files(self) -> list[str]:
        """The files with which a set-up logs in to registries, and that are hidden from a command."""
        usual = (f"{self.home}/{name}" for name in credentials.INSTALLERS_FILES)
        others = [str(path) for path in (*usual, *self.personal_logins) if os.path.exists(path)]
        return [*(login.path for login in self.registry_logins), *filter(self._is_closed, others)]

    def installers_variables(self) -> set[str]:
        """Those with which a set-up logs in to registries, and that are kept from a command."""
        return {*self.withheld()}.difference(replace(self, use="setup").withheld())

    def policy(self) -> Policy:
        openings.require_narrow(self.settings, self.checkout, self.env)
        own = map(os.path.realpath, (*self.write, self.cache))
        # On another machine's node, the repository is part of the state.
        repository = [self.checkout] if within(str(self.checkout), self.private) else []
        named = [self._absolute(entry) for entry in self.settings.read]
        return Policy(
            write=(*own, str(self.temporary), *self._opened),
            shared=(*self._shared_temporary, *temporary.dotnet_locks(self.env), *DEVICES, *GPU_DEVICES),
            hidden=tuple(dict.fromkeys((*self.private, *self._credentials()))),
            read=tuple(os.path.realpath(path) for path in (*self.read, *repository, *named)),
            sockets=tuple(map(os.path.realpath, SERVICE_SOCKETS)),
        )

    def _credentials(self) -> list[str]:
        names = [*credentials.FILES]
        logins = [*self.local_logins, *(Path(login.path) for login in self.registry_logins)]
        if self.use != "setup":
            names += credentials.INSTALLERS_FILES
            logins += self.personal_logins
        if self.use != "backend":
            names += credentials.PROGRAMS_SETTINGS
        in_checkout = credentials.in_checkout(str(self.checkout))
        return [*credentials.files(names, self.home, self.env), *map(os.path.realpath, logins), *in_checkout]

    def _is_closed(self, login: str | Path) -> bool:
        named = (self._absolute(entry) for entry in (*self.settings.read, *self.settings.write))
        return not within(os.path.realpath(login), map(os.path.realpath, named))

    @cached_property
    def private(self) -> list[str]:
        """Callboard's state, with the hub's key, and the invites that were written elsewhere."""
        state = state_home(self.env)
        return [os.path.realpath(state), *secret_files(state)]

    @cached_property
    def _shared_temporary(self) -> list[str]:
        """Nothing can be closed inside a folder that is open, so one that holds something of the user's stays shut."""
        logins = map(os.path.realpath, (*self.local_logins, *self.personal_logins))
        kept = (*self.private, *logins, self.home, *openings.guarded(self.checkout, self.env))
        folders = (*SHARED_TEMPORARY, *filter(os.path.isabs, [self.env.get("TMPDIR", "")]))
        real = dict.fromkeys(map(os.path.realpath, folders))
        checkout = os.path.realpath(self.checkout)
        return [f for f in real if not within(f, [checkout]) and not any(within(place, [f]) for place in kept)]

    @cached_property
    def _opened(self) -> list[str]:
        named = (*self.settings.write, *self.env.get(openings.WRITE_VARIABLE, "").split(os.pathsep))
        paths = [self._absolute(entry) for entry in named if entry]
        own = [*self._shared_temporary, *paths]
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
    """It holds all of a project's caches."""
    return state / "caches" / f"{file_name(checkout.name)[:24]}-{digest(checkout)}"


def _make_folder(path: str) -> None:
    """Only what exists can be opened, and a program may not have made its folder yet. A suffix marks a file."""
    if not os.path.lexists(path) and not Path(path).suffix:
        with suppress(OSError):
            os.makedirs(path)
