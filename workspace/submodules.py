"""Finds a commit's submodules, and fetches them into repositories of Callboard's own.

An agent can write any address into .gitmodules, so only one that the user has named is fetched with their credentials.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..config import SandboxSettings
from ..places import digest
from ..sandbox.confinement import confine
from .bundles import init_bare
from .entries import SUBMODULE, in_tree
from .git import Answer, Blocked, Git, encode, fields, object_format
from .logins import hiding_logins
from .origin import Origin, open_origin
from .records import exclusive
from .scratch import config_entry

# As git does for its own submodules: the address comes from the repository, so only the usual protocols may run.
_FETCHING = {"GIT_PROTOCOL_FROM_USER": "0", "GIT_TERMINAL_PROMPT": "0"}
_FETCH = ("fetch", "-q", "--no-recurse-submodules", "--no-write-fetch-head")
_ALL_REFS = ("--prune", "origin", "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
_NETWORK_VARIABLES = re.compile(r"PATH|(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|GIT_SSL_CA(INFO|PATH)", re.I)
_NETWORK_SETTINGS = ("http.proxy", "http.sslcainfo", "http.sslcapath", "protocol.file.allow")
_NO_LOGIN = {"HOME": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_SSH_COMMAND": "false"}
NOT_NAMED = "your checkout's .gitmodules does not name its address, so it is fetched without your credentials"


@dataclass(frozen=True)
class Declared:
    name: str
    url: str


def declared(git: Git, parent: Origin, *source: str) -> dict[str, Declared]:
    """By path, the submodules in a .gitmodules. `source` is git config's option that names the file or the blob."""
    values = _values(git, *source)
    found: dict[str, Declared] = {}
    for key, path in values.items():
        section, _, variable = key.rpartition(".")
        url = parent.value(f"{section}.url") or values.get(f"{section}.url")
        update = parent.value(f"{section}.update") or values.get(f"{section}.update")
        if variable == "path" and url and update != "none":
            found[path.rstrip("/")] = Declared(section.removeprefix("submodule."), _absolute(url, parent))
    return found


def _values(git: Git, *source: str) -> dict[str, str]:
    listed = git.attempt("config", "-z", "--no-includes", *source, "--get-regexp", r"^submodule\.").out
    return {key: value for key, _, value in (entry.partition("\n") for entry in fields(listed))}


def users_addresses(root: Path, env: Mapping[str, str], blob: str | None = None) -> tuple[str, ...]:
    """Digests of the addresses in the user's checkout, or else in `blob`, which is the .gitmodules of a run's base."""
    if not (blob or (root / ".gitmodules").is_file()):
        return ()
    source = ("--blob", blob) if blob else ("--file", str(root / ".gitmodules"))
    origin = open_origin(root, env)
    entries = [(each.key, each.value) for each in origin.settings]
    entries += _values(Git(root, env), *source).items()
    urls = (url for key, url in entries if re.fullmatch(r"submodule\..+\.url", key))
    return tuple(sorted({digest(_absolute(url, origin)) for url in urls}))


def trust(mirrors: Path, digests: Iterable[str]) -> None:
    """From now on, these addresses are fetched with the user's credentials."""
    for each in digests:
        mirrors.mkdir(parents=True, exist_ok=True)
        (mirrors / f"{each}.trusted").touch()


def pointers(git: Git, commit: str, paths: list[str]) -> dict[str, str]:
    """The commit of each of these paths that is a submodule."""
    found = in_tree(git, commit, *paths) if paths else {}
    return {path: facts[7:] for path, facts in found.items() if path in paths and facts.startswith(SUBMODULE)}


def _absolute(url: str, parent: Origin) -> str:
    if not url.startswith(("./", "../")):
        return url
    base = parent.value("remote.origin.url") or str(parent.root)
    host = re.match(r"\w+://[^/]*|[^/]+:|", base)
    assert host
    return host[0] + posixpath.normpath(f"{base[host.end() :]}/{url}")


class Mirror:
    """What has been fetched of one submodule. All worktrees share it."""

    def __init__(self, folder: Path, url: str, repo: Path, env: Mapping[str, str]) -> None:
        self.path = folder / f"{digest(url)}.git"
        self.trusted = self.path.with_suffix(".trusted").exists()
        self.env = env
        """For git on this submodule, whose large files are fetched too."""
        if not self.trusted:
            self.env = {name: value for name, value in env.items() if _NETWORK_VARIABLES.fullmatch(name)} | _NO_LOGIN
        self._url = url
        self._repo = repo
        self._users_env = env
        self._git = Git(self.path, self.env)

    def origin(self) -> Origin:
        return open_origin(self.path, self.env)

    def provide(self, commit: str, users_copy: Path | None) -> None:
        """Makes sure of the commit. Where the user's own copy of the submodule has it, no network is needed."""
        self._make(commit)
        with exclusive(self.path):
            alternates = self.path / "objects/info/alternates"
            if users_copy and (users_copy / "objects").is_dir():
                alternates.write_bytes(os.fsencode(users_copy / "objects") + b"\n")
            else:
                alternates.unlink(missing_ok=True)
            errors: list[str] = []
            for wanted in (_ALL_REFS, ("origin", commit)):
                if not self._has(commit):
                    errors.append(self._fetch(*wanted).err)
            if errors and not self._has(commit):
                cause = next(filter(None, errors), f"It has no commit {commit}.")
                if not self.trusted:
                    cause += f"\nIf it is private: {NOT_NAMED}."
                raise Blocked(f"Cannot fetch a submodule: {cause}\nMend that, then try again.")

    def is_published(self, commit: str) -> bool:
        """Whether a branch or a tag of the submodule's remote holds the commit."""
        self._make(commit)
        holders = ("for-each-ref", "--count=1", "--contains", commit, "refs/remotes", "refs/tags")
        with exclusive(self.path):
            fetched = self._fetch(*_ALL_REFS)
            return not fetched.code and bool(self._git.attempt(*holders).out)

    def _fetch(self, *wanted: str) -> Answer:
        env = _FETCHING | hiding_logins({self._url: self._url}, self.env)
        if self.trusted:
            return self._git.attempt(*_FETCH, *wanted, env=env)
        users = open_origin(self._repo, self._users_env)
        settings = [f"{key}={value}" for key in _NETWORK_SETTINGS if (value := users.value(key))]
        command = Git(self.path, self.env, settings=settings).command(*_FETCH, *wanted)
        # The address may be a path, and lead to a repository that is hidden from agents.
        if confinement := confine(SandboxSettings(), self._users_env, self._repo, self.path):
            command = [*confinement.sandbox.prefix(confinement.policy(), self.path.with_suffix(".policy")), *command]
        return self._git.execute(command, env=env)

    def _make(self, commit: str) -> None:
        init_bare(self.path, self.env, object_format(commit))
        with exclusive(self.path):
            if self.origin().value("remote.origin.url") != self._url:
                # As an argument of `git config`, a token in the address would be in the process list.
                with (self.path / "config").open("ab") as file:
                    file.write(encode(config_entry("remote.origin.url", self._url)))

    def _has(self, commit: str) -> bool:
        return self._git.resolve(f"{commit}^{{commit}}") == [commit]
