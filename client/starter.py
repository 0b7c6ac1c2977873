"""Writes a repository's first settings file."""

from collections.abc import Mapping
from pathlib import Path

from ..config import SETTINGS_FILE, Settings, parse_settings, personal_file
from ..errors import CallboardError

_STARTER = """\
# Callboard's settings. Every key is optional, and a line that starts with # changes nothing.

{backend}  # the agent program: claude, codex, gemini or opencode
# {setup}  # readies each worktree; left out, it follows your dependencies
{check}  # must pass on what lands; "" for none

# allow = ["npm run *"]  # commands that agents may run without asking
# copy = [".env"]  # ignored files that each worktree needs; never committed
# gates = ["review"]  # add "qa" or "infra" for more judges

# [areas.team]
# max_parallel = {cap}  # agents at once

# [limits]
# budget_usd = {budget}  # for each run
"""


def write_starter(root: Path, env: Mapping[str, str]) -> dict[str, str]:
    from tomlkit import string

    from ..backends.catalogue import installed
    from ..detection import detect

    defaults = Settings()
    commands = detect(root, defaults)
    found = {"backend": next(iter(installed(env)), ""), "setup": commands.setup, "check": commands.check}
    examples = {"backend": "claude", "setup": "make deps", "check": "make test"}
    lines = {key: f"{key} = {string(it or examples[key]).as_string()}" for key, it in found.items()}
    # A detected set-up may spell out today's dependencies, so the template never turns it on.
    lines |= {key: f"# {lines[key]}" for key in ("backend", "check") if not found[key]}
    if len(commands.checks) > 1 or any(each.junit for each in commands.checks):
        # As one written command, they would no longer be judged test by test.
        lines["check"] = f"# {lines['check']}"
    # The new file lies over the personal one, and must not undo a choice made there.
    if chosen := parse_settings("", personal_file(env)).backend:
        found["backend"] = chosen
        lines["backend"] = f"# backend = {string(chosen).as_string()}"
    text = _STARTER.format(**lines, cap=defaults.area("team").max_parallel, budget=defaults.limits.budget_usd)
    if not create_file(root / SETTINGS_FILE, text):
        raise CallboardError(f"{SETTINGS_FILE} exists already, and is left as it is. Edit it, or remove it first.")
    return found


def create_file(path: Path, text: str) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            return False
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise CallboardError(f"Cannot write {path}: {error.strerror}. Mend that, and try again.") from None
    return True
