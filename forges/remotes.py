"""Reads a repository's remotes: where branches are pushed, where pull requests go, and which forge that is."""

import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from ..config.forge import GITEA_TOKENS, ForgeKind
from ..errors import BadInput
from ..workspace.git import Git

_SCP = re.compile(r"(?:[^@/]+@)?([^/:]+):(?!//)(.+)")
_WEB_HOSTS = {"ssh.github.com": "github.com", "www.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_NAMES: dict[str, ForgeKind] = {
    "github": "github",
    "ghe": "github",
    "gitlab": "gitlab",
    "gitea": "gitea",
    "forgejo": "forgejo",
    "codeberg": "forgejo",
}
_HOST_VARIABLES: dict[str, ForgeKind] = {
    "GH_HOST": "github",
    "GITHUB_SERVER_URL": "github",
    "GITLAB_HOST": "gitlab",
    "CI_SERVER_URL": "gitlab",
    "GITEA_URL": "gitea",
}


class Location(NamedTuple):
    """A repository on a server."""

    scheme: str
    """As git reaches it."""
    host: str
    """With its port, if git uses HTTP there."""
    path: str

    @property
    def site(self) -> str:
        return f"{'http' if self.scheme == 'http' else 'https'}://{self.host}"

    @property
    def slug(self) -> str:
        return "/".join(self.path.split("/")[-2:])

    @property
    def owner(self) -> str:
        return self.slug.partition("/")[0]

    def is_also(self, other: "Location") -> bool:
        """A web address may have more folders before the repository than an SSH address has."""
        shorter, longer = sorted((f"/{each.path.lower()}" for each in (self, other)), key=len)
        return longer.endswith(shorter)


class Remote(NamedTuple):
    name: str
    location: Location | None
    """None for a folder on this machine."""


class Remotes(NamedTuple):
    push: Remote
    base: Remote
    """Holds the issues and takes the pull requests. It differs from `push` in a fork."""

    @property
    def fork(self) -> Location | None:
        pushed = self.push.location
        based = self.base.location
        return pushed if pushed and based and not pushed.is_also(based) else None


def read_remotes(git: Git, branch: str) -> Remotes:
    """Pushes go where git would push `branch`. Pull requests go to gh's default, `upstream`, or what it follows."""
    listed = git.attempt("config", "-z", "--get-regexp", r"^(remote|branch)\.").out
    config = {key: value for key, _, value in (entry.partition("\n") for entry in listed.split("\0"))}
    names = [key[len("remote.") : -len(".url")] for key in config if re.fullmatch(r"remote\..+\.url", key)]
    if not names:
        raise BadInput(
            "This needs a remote, and the repository has none. Add one.", "`git remote add origin URL` does that."
        )

    def first(*wanted: str | None) -> str:
        return next(name for name in wanted if name in names)

    def remote(name: str, key: str) -> Remote:
        # An address such as `gh:owner/name` means something only once git has applied `insteadOf`.
        written = locate(config.get(f"remote.{name}.{key}") or config[f"remote.{name}.url"])
        if written and "." in written.host:
            return Remote(name, _with_real_host(written, git.env))
        expanded = locate(git("remote", "get-url", *(["--push"] if key == "pushurl" else []), "--", name))
        return Remote(name, expanded and _with_real_host(expanded, git.env))

    followed = config.get(f"branch.{branch}.remote")
    chosen = [name for name in names if config.get(f"remote.{name}.gh-resolved") == "base"]
    own = "origin" if followed in ("upstream", *chosen) else followed
    explicit = (config.get(f"branch.{branch}.pushremote"), config.get("remote.pushdefault"))
    push = remote(first(*explicit, own, "origin", followed, names[0]), "pushurl")
    base = remote(first(*chosen, "upstream", followed, push.name), "url")
    # A pull request cannot cross from one server to another.
    if base.name == push.name or (base.location and push.location and _same_server(base.location, push.location)):
        return Remotes(push, base)
    return Remotes(push, remote(push.name, "url"))


def _same_server(one: Location, other: Location) -> bool:
    return hostname(one.host) == hostname(other.host)


def locate(url: str) -> Location | None:
    if scp := _SCP.fullmatch(url):
        url = f"ssh://{scp[1]}/{scp[2]}"
    try:
        parts = urlsplit(url)
    except ValueError:
        raise BadInput("The remote's address cannot be read. Mend it.", "`git remote set-url` does that.") from None
    if not parts.hostname or parts.scheme == "file":
        return None
    host = parts.netloc.rpartition("@")[2].lower() if parts.scheme in ("http", "https") else parts.hostname
    return Location(parts.scheme, host, parts.path.strip("/").removesuffix(".git"))


def _with_real_host(location: Location, env: Mapping[str, str]) -> Location:
    """People with several accounts give a host other names in ~/.ssh/config. `ssh -G` only reads that file."""
    host = location.host
    if "ssh" in location.scheme and not re.fullmatch(r".+\.[a-z]+", host):
        with suppress(OSError, subprocess.TimeoutExpired):
            command = ["ssh", "-G", "--", host]
            said = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=5)
            if found := re.search(r"^hostname (\S+)$", said.stdout, re.M):
                host = found[1]
    return location._replace(host=_WEB_HOSTS.get(host, host))


def hostname(address: str) -> str | None:
    return urlsplit(address if "://" in address else f"//{address}").hostname


def forge_kind(location: Location, setting: ForgeKind | None, env: Mapping[str, str]) -> ForgeKind | None:
    if setting:
        return setting
    host = hostname(location.host) or ""
    for word in re.split(r"[.-]", host):
        if word in _NAMES:
            return _NAMES[word]
    if any(env.get(name) for name in GITEA_TOKENS) and env.get("GITEA_ACTIONS"):
        return "gitea"  # its runners set GitHub's variables too
    return next((kind for name, kind in _HOST_VARIABLES.items() if hostname(env.get(name, "")) == host), None)
