"""Which agent programs there are, whether they are installed, and how to open one."""

import importlib
import os
from collections.abc import Mapping
from pathlib import Path

from ..config import BUILT_IN_BACKENDS, SETTINGS_FILE, BackendSettings, Settings, suggestion
from ..errors import BadInput
from ..places import find_program
from .protocol import Backend, Launch

PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "opencode": "opencode-ai",
}
LOGINS = {
    "claude": "Run `claude auth login`, or set ANTHROPIC_API_KEY.",
    "codex": "Run `codex login`.",
    "gemini": "Run `gemini` and sign in, or set GEMINI_API_KEY.",
    "opencode": "Run `opencode auth login`.",
}


def kind_of(name: str, backend: BackendSettings) -> str:
    """The module in this package that drives the backend."""
    return "command" if backend.command else "acp" if backend.acp else backend.kind or name


def program_of(name: str, backend: BackendSettings) -> str:
    return os.path.expanduser(next(iter(backend.command or backend.acp), backend.program or kind_of(name, backend)))


def locate(name: str, backend: BackendSettings, env: Mapping[str, str], root: Path) -> str | None:
    return find_program(program_of(name, backend), env, root)


def how_to_install(name: str, backend: BackendSettings) -> str:
    kind = kind_of(name, backend)
    if kind in PACKAGES and not backend.program:
        return f"Install it with `npm install -g {PACKAGES[kind]}`."
    return f"Install it, or correct [backends.{name}] in {SETTINGS_FILE}."


def how_to_log_in(name: str, backend: BackendSettings) -> str:
    return LOGINS.get(kind_of(name, backend), f"Log in with {program_of(name, backend)} itself.")


def in_home(env: Mapping[str, str], variable: str, usual: str) -> Path:
    """The folder that `variable` names, or else its usual place in the home folder."""
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), usual))


def codex_home(env: Mapping[str, str]) -> Path:
    return in_home(env, "CODEX_HOME", ".codex")


def gemini_home(env: Mapping[str, str]) -> Path:
    return in_home(env, "GEMINI_CLI_HOME", "") / ".gemini"


def not_installed(name: str, backend: BackendSettings) -> str:
    program = program_of(name, backend)
    problem = "is not an executable file" if os.sep in program else "is not on PATH"
    return f'The backend "{name}" needs the program "{program}", which {problem}. {how_to_install(name, backend)}'


def installed(env: Mapping[str, str]) -> tuple[str, ...]:
    """The built-in programs on the PATH of `env`."""
    return tuple(name for name in BUILT_IN_BACKENDS if locate(name, BackendSettings(), env, Path()))


def resolve(settings: Settings, name: str | None, env: Mapping[str, str]) -> tuple[str, BackendSettings]:
    """The backend called `name`, else the one in the settings, else the first one installed."""
    name = name or settings.backend or _first_installed(settings, env)
    known = [*BUILT_IN_BACKENDS, *settings.backends]
    if name not in known:
        raise BadInput(f'Unknown backend "{name}".{suggestion(name, known)}')
    return name, settings.backends.get(name) or BackendSettings()


def _first_installed(settings: Settings, env: Mapping[str, str]) -> str:
    for name in BUILT_IN_BACKENDS:
        backend = settings.backends.get(name) or BackendSettings()
        if backend.program or locate(name, backend, env, Path()):
            return name
    choose = f', or choose yours with backend = "{next(iter(settings.backends), "NAME")}" in {SETTINGS_FILE}'
    raise BadInput(
        f"No agent program is installed: none of {', '.join(BUILT_IN_BACKENDS)} is on PATH. "
        f"Install one, for example with `npm install -g {PACKAGES['claude']}`{choose}."
    )


def require(name: str, backend: BackendSettings, env: Mapping[str, str], root: Path) -> None:
    if not locate(name, backend, env, root):
        raise BadInput(not_installed(name, backend))


def open_backend(launch: Launch) -> Backend:
    """Starts nothing. Only the module that is needed is imported, since the ACP library is slow to load."""
    kind = kind_of(launch.name, launch.settings)
    return importlib.import_module(f".{kind}", __package__).open_backend(launch)
