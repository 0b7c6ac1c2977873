"""Finds a commit's submodules, and fetches them into repositories of Callboard's own."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..places import digest
from .bundles import init_bare
from .files import SUBMODULE
from .git import Blocked, Git, fields
from .origin import Origin, open_origin
from .records import exclusive

# As git does for its own submodules: the address comes from the repository, so only the usual protocols may run.
_FETCHING = {"GIT_PROTOCOL_FROM_USER": "0", "GIT_TERMINAL_PROMPT": "0"}
_FETCH = ("fetch", "-q", "--no-recurse-submodules", "--no-write-fetch-head")
_ALL_REFS = ("--prune", "origin", "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")


@dataclass(frozen=True)
class Declared:
    name: str
    url: str


def declared(git: Git, parent: Origin, *source: str) -> dict[str, Declared]:
    """By path, the submodules in a .gitmodules. `source` is git config's option that names the file or the blob."""
    listed = git.attempt("config", "-z", "--no-includes", *source, "--get-regexp", r"^submodule\.").out
    values = {key: value for key, _, value in (entry.partition("\n") for entry in fields(listed))}
    found: dict[str, Declared] = {}
    for key, path in values.items():
        section, _, variable = key.rpartition(".")
        url = parent.value(f"{section}.url") or values.get(f"{section}.url")
        update = parent.value(f"{section}.update") or values.get(f"{section}.update")
        if variable == "path" and url and update != "none":
            found[path.rstrip("/")] = Declared(section.removeprefix("submodule."), _absolute(url, parent))
    return found


def pointers(git: Git, commit: str, paths: list[str]) -> dict[str, str]:
    """The commit of each of these paths that is a submodule."""
    listed = git("--literal-pathspecs", "ls-tree", "-z", commit, "--", *paths) if paths else ""
    entries = (entry.partition("\t") for entry in fields(listed))
    return {path: facts.split()[2] for facts, _, path in entries if facts.startswith(SUBMODULE)}


def _absolute(url: str, parent: Origin) -> str:
    if not url.startswith(("./", "../")):
        return url
    base = parent.value("remote.origin.url") or str(parent.root)
    host = re.match(r"\w+://[^/]*|[^/]+:|", base)
    assert host
    return host[0] + posixpath.normpath(f"{base[host.end() :]}/{url}")


class Mirror:
    """What has been fetched of one submodule. All worktrees share it."""

    def __init__(self, folder: Path, url: str, env: Mapping[str, str]) -> None:
        self.path = folder / f"{digest(url)}.git"
        self._url = url
        self._env = env
        self._git = Git(self.path, env)

    def origin(self) -> Origin:
        return open_origin(self.path, self._env)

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
                    errors.append(self._git.attempt(*_FETCH, *wanted, env=_FETCHING).err)
            if errors and not self._has(commit):
                cause = next(filter(None, errors), f"It has no commit {commit}.")
                raise Blocked(f"Cannot fetch a submodule: {cause}\nMend that, then try again.")

    def is_published(self, commit: str) -> bool:
        """Whether a branch or a tag of the submodule's remote holds the commit."""
        self._make(commit)
        holders = ("for-each-ref", "--count=1", "--contains", commit, "refs/remotes", "refs/tags")
        with exclusive(self.path):
            fetched = self._git.attempt(*_FETCH, *_ALL_REFS, env=_FETCHING)
            return not fetched.code and bool(self._git.attempt(*holders).out)

    def _make(self, commit: str) -> None:
        init_bare(self.path, self._env, "sha1" if len(commit) == 40 else "sha256")
        with exclusive(self.path):
            if self.origin().value("remote.origin.url") != self._url:
                self._git("config", "--", "remote.origin.url", self._url)

    def _has(self, commit: str) -> bool:
        return self._git.resolve(f"{commit}^{{commit}}") == [commit]
