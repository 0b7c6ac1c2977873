"""Finds out whether a run could start in a folder, and what to mend if not. It works outside a repository too."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..backends import doctor
from ..backends.catalogue import resolve
from ..backends.doctor import Finding
from ..config import SETTINGS_FILE, Settings, load_settings
from ..detection import detect
from ..errors import BadInput, CallboardError
from ..places import Places, find_root, state_home
from ..prompts import catalogue, render
from ..workspace.git import Git

OLDEST_GIT = (2, 38)


def examine(env: Mapping[str, str], folder: Path) -> list[Finding]:
    findings, settings, root = [_git(env)], Settings(), folder
    subject = "repository"
    try:
        if findings[0].ok:
            root = find_root(folder, env)
            findings += [Finding(subject, True, str(root)), _identity(root, env), _state(root, env)]
            subject = "settings"
            settings = load_settings(root)
            catalogue.roles(settings)
            findings += _settings(root, settings, len(render.load_overrides(root)))
    except CallboardError as error:
        findings.append(Finding(subject, False, str(error)))
    try:
        resolve(settings, None, env)
    except BadInput as error:  # any one program would do, so it is one problem
        return [*findings, Finding("agents", False, str(error))]
    return findings + doctor.examine(settings, env, root)


def _git(env: Mapping[str, str]) -> Finding:
    remedy = "Install git {}.{} or newer from https://git-scm.com.".format(*OLDEST_GIT)
    try:
        said = subprocess.run(["git", "--version"], env=env, capture_output=True, text=True).stdout
    except OSError:
        return Finding("git", False, "not installed", remedy)
    if not (found := re.search(r"(\d+)\.(\d+)\S*", said)) or (int(found[1]), int(found[2])) < OLDEST_GIT:
        return Finding("git", False, f"{found[0]} is too old" if found else "does not run", remedy)
    return Finding("git", True, found[0])


def _identity(root: Path, env: Mapping[str, str]) -> Finding:
    answer = Git(root, env, "quiet").attempt("var", "GIT_COMMITTER_IDENT")
    if answer.code:
        remedy = "Set it with `git config --global user.name NAME` and `git config --global user.email ADDRESS`."
        return Finding("identity", False, "git has none to commit with", remedy)
    return Finding("identity", True, answer.out.rsplit(" ", 2)[0])


def _state(root: Path, env: Mapping[str, str]) -> Finding:
    places = Places(state_home(env), root)
    try:
        places.make()
    except CallboardError as error:
        return Finding("state", False, str(error))
    if not os.access(places.folder, os.W_OK):
        return Finding("state", False, f"cannot write in {places.folder}", "Set CALLBOARD_HOME to another folder.")
    pid = places.hub_pid()
    return Finding("state", True, f"{places.folder}" + f" (the hub is running as process {pid})" * bool(pid))


def _settings(root: Path, settings: Settings, overrides: int) -> Iterator[Finding]:
    source = SETTINGS_FILE if (root / SETTINGS_FILE).exists() else "the defaults"
    yield Finding("settings", True, source + f", and {overrides} of your own prompts" * bool(overrides))
    commands = detect(root, settings)
    yield Finding("set-up", True, commands.setup or "none")
    if commands.check:
        yield Finding("check", True, commands.check + " (detected)" * (settings.check is None))
    else:
        yield Finding("check", True, "none, so work lands unchecked", f'Set check = "…" in {SETTINGS_FILE}.')
