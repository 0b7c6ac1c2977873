"""The user's settings for package registries. Where a file holds a login, commands get a copy without it."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..places import digest
from . import caches

NAMED_BY = {
    ".npmrc": "NPM_CONFIG_USERCONFIG",
    ".bundle/config": "BUNDLE_USER_CONFIG",
    ".pip/pip.conf": "PIP_CONFIG_FILE",
    ".config/pip/pip.conf": "PIP_CONFIG_FILE",
    "Library/Application Support/pip/pip.conf": "PIP_CONFIG_FILE",
}
"""Each file, relative to the home folder, with the variable that names another in its place."""
_FOR_YARN = (".npmrc", ".yarnrc", ".yarnrc.yml")
_IN_CONFIG = ("uv/uv.toml", "pypoetry/auth.toml", "pdm/config.toml", "pnpm/rc", "composer/auth.json", ".bunfig.toml")
_MAVEN = ".m2/settings.xml"
_GRADLE = ".gradle/gradle.properties"
FILES = {*NAMED_BY, *_FOR_YARN, *(f".config/{name}" for name in _IN_CONFIG), _MAVEN, _GRADLE}
_MOVED_BY = {".config": "XDG_CONFIG_HOME", ".gradle": "GRADLE_USER_HOME"}
_PRELOAD = Path(__file__).with_name("yarn_preload.cjs")

_KEY = r"(?:token|password|passphrase|secret|_auth|authIdent|(?:[._]|api|access|signing)key|\bBUNDLE_\w+__(?:COM|IO))"
_LITERAL = r"(?!\$\{|\$(?-i:[A-Z_]+)\b)"
"""A reference to a variable is no login."""
_LOGINS = {
    r"(https?://)(?![^/\s]*\$\{)[^/\s@]+@": r"\1",
    rf"""({_KEY}["']?[ \t]*[=: ][ \t]*(["'])){_LITERAL}(?:(?!\2).)+(?=\2)""": r"\1",
    rf"""({_KEY}[ \t]*=[ \t]*){_LITERAL}[^\s"'].*""": r"\1",
    rf"""({_KEY}[ \t]*:[ \t]+){_LITERAL}[^\s"'].*""": r'\1""',
    rf"(<[\w.-]*{_KEY}>|(?:token|authorization)</name>\s*<value>)(?![^<]*\$\{{)[^<]+": r"\1",
}
"""In an address, in quotes, after `=`, in YAML and in XML, each with what takes its place."""
_PROXY = re.compile(r"(<proxies>.*?</proxies>|^[\w.-]*proxy[\w.]*[ \t]*[=: ][^\n]*)", re.I | re.M | re.S)


@dataclass(frozen=True)
class Login:
    """A file of settings that holds one."""

    name: str
    """One of FILES."""
    path: str
    cleaned: str


def without_logins(text: str) -> str:
    """A proxy's login stays, since nothing could be downloaded without it."""
    parts = _PROXY.split(text)
    for pattern, blank in _LOGINS.items():
        parts[::2] = [re.sub(pattern, blank, part, flags=re.I) for part in parts[::2]]
    return "".join(parts)


def logins(home: str, env: Mapping[str, str]) -> list[Login]:
    found: list[Login] = []
    for name in sorted(FILES):
        # Bun looks in the home folder itself, unless XDG_CONFIG_HOME is set.
        other = f"{home}/.bunfig.toml" if name.endswith(".bunfig.toml") else env.get(NAMED_BY.get(name, ""))
        for path in filter(None, (_usual_place(name, home, env), other)):
            if os.path.isfile(path) and os.access(path, os.R_OK):
                text = Path(path).read_text("utf-8", "surrogateescape")
                if (cleaned := "{}" if name.endswith(".json") else without_logins(text)) != text:
                    found.append(Login(name, path, cleaned))
    return found


def _usual_place(name: str, home: str, env: Mapping[str, str]) -> str:
    folder, slash, rest = name.partition("/")
    return (env.get(_MOVED_BY.get(folder, "")) or f"{home}/{folder}") + slash + rest


def variables(closed: list[Login], cache: Path, home: str, env: Mapping[str, str]) -> dict[str, str]:
    """Makes the copies, in a folder that is laid out like the home, and returns what leads each tool to them."""
    links = {name: target for login in closed for name, target in _neighbours(login, cache, home, env)}
    copies = cache / f"settings-{digest((closed, sorted(links.items())))}"
    caches.make_once(copies, cache.parent, {login.name: login.cleaned for login in closed}, links)
    result: dict[str, str] = {}
    for login in closed:
        if variable := NAMED_BY.get(login.name):
            if env.get(variable, login.path) == login.path:
                result[variable] = str(copies / login.name)
        elif login.name == _MAVEN:
            result["MAVEN_OPTS"] = caches.with_java_option(env.get("MAVEN_OPTS", ""), f"-Duser.home={copies}")
        elif variable := _MOVED_BY.get(folder := login.name.partition("/")[0]):
            result[variable] = str(copies / folder)
    if for_yarn := {login.path: str(copies / login.name) for login in closed if login.name in _FOR_YARN}:
        result["CALLBOARD_REGISTRY_COPIES"] = json.dumps(for_yarn)
        result["NODE_OPTIONS"] = f'{env.get("NODE_OPTIONS", "")} --require "{_PRELOAD}"'.strip()
    return result


def _neighbours(login: Login, cache: Path, home: str, env: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    """Where a tool can only be given another folder, what else it must find there."""
    name = Path(login.name)
    if login.name == _GRADLE:
        shared = (*caches.GRADLE_DOWNLOADS, *caches.SETTINGS["GRADLE_USER_HOME"])
        yield from ((f".gradle/{each}", cache / "gradle" / each) for each in shared)
    elif login.name == _MAVEN or (name.parts[0] == ".config" and login.name not in NAMED_BY):
        for folder in name.parents[:-1]:
            entries = Path(_usual_place(str(folder), home, env)).glob("*")
            yield from ((str(folder / entry.name), entry) for entry in entries)
