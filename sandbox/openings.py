"""What the settings may open. They come with the repository, so nothing in them may amount to lifting the sandbox."""

import os
from collections.abc import Mapping
from pathlib import Path

from ..config import SETTINGS_FILE, SandboxSettings
from ..errors import BadInput
from ..places import state_home
from .protocol import OWN_CODE, within

WRITE_VARIABLE = "CALLBOARD_SANDBOX_WRITE"
_SYSTEM = (
    "/bin",
    "/boot",
    "/etc",
    "/lib",
    "/lib64",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
    "/usr",
    "/var/run",
    "/var/spool",
)
_RUN_LATER = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bashrc.d"),
    *(".zshrc", ".zshenv", ".zprofile", ".zlogin", ".oh-my-zsh", ".config/fish", ".xprofile", ".ssh"),
    *(".gitconfig", ".config/git", ".config/systemd", ".config/autostart", ".config/environment.d"),
    *(".local/bin", ".local/lib", "bin", ".config/callboard", "Library/LaunchAgents", ".docker/run", ".docker/desktop"),
)
"""In the home folder: what is written to these would soon run outside the sandbox."""


def home_of(env: Mapping[str, str]) -> str:
    return os.path.realpath(env.get("HOME") or Path.home())


def absolute(entry: str, checkout: Path, env: Mapping[str, str]) -> str:
    """A path from the settings: `~` is the home folder, and a relative one starts at the checkout."""
    if entry == "~" or entry.startswith("~/"):
        return os.path.normpath(home_of(env) + entry[1:])
    return os.path.normpath(checkout / entry)


def guarded(checkout: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The places that only the user may open, each with what it is."""
    programs = [entry for entry in env.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(entry)]
    places = {
        **dict.fromkeys(programs, "a folder on PATH"),
        **dict.fromkeys(OWN_CODE, "Callboard's own code"),
        state_home(env): "Callboard's state",
        f"{home_of(env)}/callboard-worktrees": "other agents' worktrees",
        checkout: "your checkout",
    }
    return {os.path.realpath(place): what for place, what in places.items()}


def require_narrow(settings: SandboxSettings, checkout: Path, env: Mapping[str, str]) -> None:
    """Raises BadInput for an entry that would open a way out."""
    if not (settings.write or settings.read):
        return
    home = home_of(env)
    closed = {
        **{os.path.realpath(path): "part of the system" for path in _SYSTEM},
        **{os.path.realpath(f"{home}/{name}"): f"~/{name}, which your own programs obey" for name in _RUN_LATER},
        **guarded(checkout, env),
    }
    state = {os.path.realpath(state_home(env)): "Callboard's state"}
    for key, entries, places in (("write", settings.write, closed), ("read", settings.read, state)):
        for entry in entries:
            if what := _reaches(os.path.realpath(absolute(entry, checkout, env)), home, places):
                other = f", set {WRITE_VARIABLE}" if key == "write" else ""
                raise BadInput(
                    f'{SETTINGS_FILE}: "{entry}" in [sandbox] {key} would open {what}, and a settings file cannot '
                    f"lift the sandbox. Name a narrower place{other}, or give --no-sandbox."
                )


def _reaches(path: str, home: str, places: Mapping[str, str]) -> str | None:
    if within(home, [path]):
        return "your whole home folder"
    if ".git" in Path(path).parts:
        return "a repository's git folder"
    # A checkout may be the home folder itself, as for dotfiles.
    touched = (place for place in places if within(place, [path]) or (within(path, [place]) and place != home))
    return next((places[place] for place in touched), None)
