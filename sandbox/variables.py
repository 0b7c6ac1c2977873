"""Which of the user's variables are secret, and which of those a set-up or a backend needs all the same."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ..text import holds_stock_password, secret_values

Use = Literal["command", "setup", "backend"]
"""What is confined. A `backend` is an agent program that cannot be kept apart from its commands. A set-up that may run
an agent's code counts as a `command`.
"""

_AGENT_SOCKETS = re.compile(
    r"SSH_AUTH_SOCK|SSH_AGENT_PID|GPG_AGENT_INFO|(GIT|SSH)_ASKPASS|VSCODE_GIT_\w+|TMUX|KRB5CCNAME"
)
ADDRESSES = re.compile(r"(PIP|UV)_\w*INDEX(_URL)?|npm_config_registry|GOPROXY", re.I)
"""Of registries. They stay, though only the set-up gets a login that stands in one."""
_PROXIES = re.compile(r"(https?|all)_proxy", re.I)
"""Without these nothing could be downloaded, so they stay even where their address holds a password."""
_LOGINS = ("OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTH_CONTENT", "ANTHROPIC_CUSTOM_HEADERS", "DOCKER_AUTH_CONFIG")
"""Secret, though neither their names nor their values say so."""
_SECRET_AT_ANY_LENGTH = re.compile(r"(\w+_)?((PG)?PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|(API|ACCESS|SECRET)_?KEY)")
_SWITCH = re.compile(r"|[01]|true|false|yes|no|on|off|none|enabled|disabled|required|optional", re.I)
_ON_THIS_MACHINE = re.compile(r"[\w+:]+://[^/\s]*@(localhost|127\.0\.0\.1|\[::1\])(:\d+)?([/?]\S*)?")
_REGISTRIES = re.compile(
    r"(NPM|NODE|YARN_NPM)_(AUTH_)?(TOKEN|IDENT)|npm_config_.+|UV_INDEX_\w+|POETRY_HTTP_BASIC_\w+"
    r"|CARGO_REGISTRIES_\w+|BUNDLE_\w+|COMPOSER_AUTH|CODEARTIFACT_AUTH_TOKEN",
    re.I,
)
_REGISTRY_SETTINGS = (
    *(".npmrc", ".yarnrc.yml", "bunfig.toml", ".bunfig.toml", "requirements*.txt", "Pipfile", "[Nn]u[Gg]et.[Cc]onfig"),
    ".m2/settings.xml",
)
"""In the checkout or the home folder. They may take a registry's token from a variable of any name."""
_NO_MODELS_KEY = re.compile(
    r"AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)|AZURE_(CLIENT|STORAGE|DEVOPS)_\w+|GOOGLE_CREDENTIALS"
    r"|(ARM|TF|TFE|PULUMI|VAULT|OP|DOPPLER|DOCKER|DOCKERHUB|VERCEL|NETLIFY|HEROKU|FLY|RAILWAY|FIREBASE|HCLOUD)_\w+"
    r"|(TWINE|PYPI|UV_PUBLISH|POETRY_PYPI|FLIT|HATCH_INDEX|CARGO_REGISTRY|GEM_HOST|NUGET|VSCE|STRIPE|SLACK)_\w+"
    r"|DIGITALOCEAN_(ACCESS_)?TOKEN"
)
"""The logins with which one deploys or publishes."""


def secret_names(env: Mapping[str, str], named: Collection[str]) -> list[str]:
    """The variables that an agent's own commands do not get."""
    secret = (name for name, value in env.items() if _is_secret(name, value))
    unnamed = {*secret, *_LOGINS}.difference(named)
    return sorted(name for name in unnamed if not (ADDRESSES.fullmatch(name) or _PROXIES.fullmatch(name)))


def _is_secret(name: str, value: str) -> bool:
    # The login of a development database opens nothing beyond this machine, and tests need it.
    if _ON_THIS_MACHINE.fullmatch(value) or holds_stock_password(f"={value}"):
        return False
    if _AGENT_SOCKETS.fullmatch(name) or (_SECRET_AT_ANY_LENGTH.fullmatch(name) and not _SWITCH.fullmatch(value)):
        return True
    return not all(map(holds_stock_password, secret_values({name: value})))


def withheld(env: Mapping[str, str], named: Collection[str], use: Use, folders: Iterable[Path]) -> list[str]:
    """Those of `env` that this use goes without. `folders` hold the user's own settings for package registries."""
    names = [name for name in secret_names(env, named) if name in env]
    if use == "backend":
        kinds = (_AGENT_SOCKETS, _REGISTRIES, _NO_MODELS_KEY)
        return [name for name in names if any(kind.fullmatch(name) for kind in kinds)]
    if use == "setup" and names:
        needed = {name for folder in folders for name in _used_by_registries(folder)}
        return [name for name in names if name not in needed and not _REGISTRIES.fullmatch(name)]
    return names


def _used_by_registries(folder: Path) -> list[str]:
    names: list[str] = []
    for file in (file for pattern in _REGISTRY_SETTINGS for file in folder.glob(pattern)):
        with suppress(OSError):
            names += used_in(file.read_text(encoding="utf-8", errors="replace"))
    return names


def used_in(text: str) -> list[str]:
    """The variables that a shell command or a settings file refers to."""
    return re.findall(r"(?:\$\{?(?:env\.)?|%)([A-Za-z_]\w*)", text, re.A)
