"""Finds out whether each agent program is there, its version, and whether it is logged in. No model is called."""

import re
import shlex
import tempfile
import tomllib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..config import BUILT_IN_BACKENDS, BackendSettings, Settings
from ..errors import BadInput
from ..processes import Finished, run_shell
from ..text import headline
from .catalogue import (
    PACKAGES,
    codex_home,
    gemini_home,
    how_to_install,
    how_to_log_in,
    kind_of,
    locate,
    program_of,
    resolve,
)

TIMEOUT_SECONDS = 30
GEMINI_LOGINS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GEMINI_BASE_URL")


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    """False only for trouble that would stop a run. A program that the settings do not use may be missing."""
    detail: str
    remedy: str = ""


def examine(settings: Settings, env: Mapping[str, str], root: Path = Path()) -> list[Finding]:
    """One finding for each built-in program and each of `[backends]`. Relative commands are looked for in `root`."""
    backends = {name: resolve(settings, name, env)[1] for name in (*BUILT_IN_BACKENDS, *settings.backends)}
    try:
        used = {resolve(settings, None, env)[0], *(agent.backend for agent in settings.agents.values())}
    except BadInput:
        used = set(BUILT_IN_BACKENDS)

    def look(name: str) -> Finding:
        finding = _examine(name, backends[name], env, root)
        if finding.ok or name in used:
            return finding
        return replace(finding, ok=True, detail=f"{finding.detail}; not used here")

    with ThreadPoolExecutor() as pool:
        return list(pool.map(look, backends))


def _examine(name: str, backend: BackendSettings, env: Mapping[str, str], root: Path) -> Finding:
    kind = kind_of(name, backend)
    path = locate(name, backend, env, root)
    if not path:
        return Finding(name, False, f"{program_of(name, backend)} is not installed", how_to_install(name, backend))
    if kind not in PACKAGES:
        return Finding(name, True, f"{path} (not run, since that could call a model)")
    answer = _run(path, "--version", env)
    version = re.search(r"(?m)^(?:[\w-]+ )?(\d+\.\d+\.\d+\S*)", answer.output)
    if answer.code or not version:
        cause = "no answer" if answer.timed_out else headline(answer.output) or f"exit code {answer.code}"
        return Finding(name, False, f"{path} does not run: {cause}", how_to_install(name, backend))
    match _logged_in(kind, path, env):
        case None:
            return Finding(name, True, f"{version[1]}, login not checked")
        case True:
            return Finding(name, True, f"{version[1]}, has a login")
        case False:
            return Finding(name, False, f"{version[1]}, not logged in", how_to_log_in(name, backend))


def _logged_in(kind: str, path: str, env: Mapping[str, str]) -> bool | None:
    """Whether a login or a key is set up; only a request would show that it is valid. None if that cannot be told."""
    if kind == "claude":
        found = re.search(r'"loggedIn":\s*(true|false)', _run(path, "auth status", env).output)
        return found[1] == "true" if found else None
    if kind == "codex":
        home = codex_home(env)
        with suppress(OSError, ValueError):
            if tomllib.loads((home / "config.toml").read_text("utf-8")).get("model_provider", "openai") != "openai":
                return None
        return _run(path, "login status", env).code == 0
    if kind == "gemini":
        with suppress(OSError):
            if b"selectedType" in (gemini_home(env) / "settings.json").read_bytes():
                return True
        return any(env.get(name) for name in GEMINI_LOGINS) or (None if (gemini_home(env) / ".env").exists() else False)
    # opencode has many providers, and some need no login.
    return None


def _run(path: str, arguments: str, env: Mapping[str, str]) -> Finished:
    # An empty folder keeps the repository's settings for the program out of it.
    with tempfile.TemporaryDirectory() as folder:
        command = f"{shlex.quote(str(Path(path).absolute()))} {arguments}"
        return run_shell(command, cwd=Path(folder), env=env, records=Path(folder), timeout=TIMEOUT_SECONDS)
