"""The logins with which packages are installed. Only a set-up on a commit of the user's has them."""

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from ..config import SETTINGS_FILE
from . import registries, variables
from .blocked import MAX_SEARCHED, NO_LOGIN, shown
from .confinement import Confinement

_REFUSED = re.compile(
    r"\bE403\b|401 Unauthorized|403 Forbidden|Authorization error accessing|^User for \S+:|no token found", re.I | re.M
)
_SCOPE = r"@(?!types\b)[\w.-]+(?:/|%2f)"
_PERHAPS_HIDDEN = re.compile(
    rf"^.*(?:\b404\b.*{_SCOPE}|{_SCOPE}.*\b404\b).*|^Looking in indexes.*(?=(?s:.*)from versions: none)"
    rf'|find package "{_SCOPE}|Unable to find candidates',
    re.I | re.M,
)
"""A registry may pretend to a stranger that it has no such package. A plain name is more likely misspelt, and so is
one in `@types`, which is public.
"""
_HOST = re.compile(r"https?://(?:[^/\s@]*@)?([\w.-]+)")
_HOST_OF_LOGIN = {
    ".npmrc": re.compile(r"^[ \t]*(?://([\w.-]+)|_auth|_password|[^\n]*://[^/\s]*@)", re.M),
    ".netrc": re.compile(r"\bmachine\s+([\w.-]+)|\bdefault\b"),
}
"""The files that say which host each login is for. A match with no group is a login that may be for any."""
_LACK = r"(?i:denied|not found|not set|unset|missing|failed to replace)"


@dataclass(frozen=True)
class Logins:
    files: list[str]
    variables: list[str]
    hosts: frozenset[str] | None = None
    """All that the logins are for. None if that is not known."""

    def explain(self, output: str) -> str | None:
        """What to tell the user, if a set-up that went without them seems to have failed for that reason."""
        # Some installers warn of an empty variable whatever else goes wrong.
        text = "\n".join(line for line in output[-MAX_SEARCHED:].splitlines() if not line.lstrip().startswith("WARN "))
        said = text.partition("\nThe sandbox ")[0]
        names = [*self.variables, *(file.removeprefix("~") for file in self.files)]
        names_one = any(re.search(rf"{re.escape(name)}.*{_LACK}|{_LACK}.*{re.escape(name)}", said) for name in names)
        if not (NO_LOGIN.search(said) or _REFUSED.search(said) or names_one or self._may_be_hidden(said)):
            return None
        given = {"read": self.files, "env": self.variables}
        settings = (f"`{key} = {json.dumps(names, ensure_ascii=False)}`" for key, names in given.items() if names)
        return (
            "It seems to need a registry login, and had none because it may run an agent's code. To give your logins "
            f"to agents, add what is needed of {' and '.join(settings)} under [sandbox] in {SETTINGS_FILE}. "
            "Or have the author take its change back, with `callboard say --to AGENT`."
        )

    def _may_be_hidden(self, said: str) -> bool:
        """Whether a package was not found by a registry to which the user may have a login."""
        lines = _PERHAPS_HIDDEN.findall(said)
        asked = {_registry(host) for line in lines for host in _HOST.findall(line)}
        return bool(lines) and (self.hosts is None or not asked or not asked.isdisjoint(self.hosts))


def _registry(host: str) -> str:
    # Yarn sends the login for npm's registry to its own name for it.
    return host.lower().replace("registry.yarnpkg.com", "registry.npmjs.org")


def _hosts(files: list[str]) -> frozenset[str] | None:
    hosts: list[str] = []
    for file in map(Path, files):
        if not ((pattern := _HOST_OF_LOGIN.get(file.name)) and file.is_file() and os.access(file, os.R_OK)):
            return None
        hosts += pattern.findall(file.read_text("utf-8-sig", "replace"))
    return frozenset(map(_registry, hosts)) if all(hosts) else None


def kept_for_set_up(confinement: Confinement) -> Logins | None:
    """What a set-up with logins has, and a command has not. None if the user has no such login."""
    command = replace(confinement, use="command")
    paths = command.installers_files()
    files = [shown(path, command.home) for path in paths]
    named = (*command.settings.env, *command.asked_for)
    in_addresses = (
        name
        for name, value in command.env.items()
        if variables.ADDRESSES.fullmatch(name) and name not in named and registries.without_logins(value) != value
    )
    names = sorted({*command.installers_variables(), *in_addresses})
    return Logins(files, names, None if names else _hosts(paths)) if files or names else None
