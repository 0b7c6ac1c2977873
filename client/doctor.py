"""Finds out whether a run could start in a folder, and what to mend if not. It works outside a repository too."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from .. import notifying
from ..backends import doctor
from ..backends.catalogue import resolve
from ..backends.doctor import Finding
from ..config import SETTINGS_FILE, Settings, load_settings, personal_file
from ..detection import ROOT, Recipe, Step, detect
from ..errors import BadInput, CallboardError
from ..places import Places, find_root, state_home
from ..prompts import catalogue, render
from ..rules.gate import REVIEWER
from ..rules.routing.roster import misspelt_tables
from ..sandbox.openings import require_narrow
from ..sandbox.probe import NoSandbox, probe
from ..workspace.checkout import finish_first, operation_under_way, read_copies
from ..workspace.git import Git
from ..workspace.needs import lacks_a_program, missing_programs

OLDEST_GIT = (2, 38)
_SCRIPT = re.compile(r"[\w~./][\w./-]*\.(sh|py|[cm]?js|ts|rb|pl)")


def examine(env: Mapping[str, str], folder: Path, *, run_check: bool = False) -> list[Finding]:
    findings = [_git(env)]
    settings = Settings()
    root = folder
    subject = "repository"
    try:
        if findings[0].ok:
            root = find_root(folder, env)
            findings += [Finding(subject, True, str(root)), _identity(root, env), _state(root, env)]
            findings += _checkout(root, env)
            subject = "settings"
            settings = load_settings(root, env)
            catalogue.roles(settings)
            findings.append(_settings(root, env, len(render.load_overrides(root))))
            findings += _misspelt(settings)
            subject = "sandbox"
            findings.append(_sandbox(root, settings, env))
            subject = "check"
            findings += _commands(root, settings, env, run_check)
            subject = "copy"
            findings += _unseen_scripts(root, settings, env)
            subject = "notify"
            findings += _channels(root, settings, env)
    except CallboardError as error:
        findings.append(Finding(subject, False, str(error)))
        if subject == "settings":  # they say which agent programs are needed
            return findings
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


def _checkout(root: Path, env: Mapping[str, str]) -> Iterator[Finding]:
    git = Git(root, env, "quiet")
    if command := operation_under_way(git, git.own_dir()):
        yield Finding("branch", False, finish_first(command, root))
    elif git.attempt("symbolic-ref", "-q", "HEAD").code:
        remedy = "To land work, make a branch with `git switch -c NAME`."
        yield Finding("branch", True, "HEAD is detached, so a run starts only with --pr or --no-merge", remedy)


def _misspelt(settings: Settings) -> Iterator[Finding]:
    for name, meant in misspelt_tables(settings, (REVIEWER, *catalogue.role_names(settings))).items():
        detail = f"[agents.{name}] stops a run, unless you have hired an agent of that name"
        yield Finding("settings", True, detail, f'Did you mean "{meant}"?')


def _sandbox(root: Path, settings: Settings, env: Mapping[str, str]) -> Finding:
    require_narrow(settings.sandbox, root, env)
    if isinstance(found := probe(), NoSandbox):
        return Finding("sandbox", True, f"none: {found.why}", NoSandbox.CONSEQUENCE)
    gaps = f"This kernel cannot stop {'; '.join(found.gaps())}." if found.gaps() else ""
    return Finding("sandbox", True, f"{found.name} holds; the network is open", gaps)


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
    if pid := places.hub_pid():
        return Finding("state", True, f"{places.folder} (the hub is running as process {pid})")
    return Finding("state", True, str(places.folder))


def _settings(root: Path, env: Mapping[str, str], overrides: int) -> Finding:
    files = {SETTINGS_FILE: root / SETTINGS_FILE, str(personal_file(env)): personal_file(env)}
    source = " over ".join(name for name, file in files.items() if file.exists()) or "the defaults"
    return Finding("settings", True, f"{source}, and {overrides} of your own prompts" if overrides else source)


def _commands(root: Path, settings: Settings, env: Mapping[str, str], run_check: bool) -> Iterator[Finding]:
    recipe = detect(root, settings)
    yield from (Finding("set-up", True, _described(step)) for step in recipe.steps)
    if not recipe.steps:
        yield Finding("set-up", True, "none")
    yield from (Finding("check", True, _described(check)) for check in recipe.checks)
    if not recipe.checks:
        yield Finding("check", True, "none, so work lands unchecked", f'Set check = "…" in {SETTINGS_FILE}.')
    yield from _missing_folders(root, recipe, env)
    missing = missing_programs(root, recipe, env)
    yield from (Finding(program, False, "not installed", remedy) for program, remedy in missing.items())
    if missing or not (recipe.steps or recipe.checks):
        return
    if run_check:
        from .trial import try_check

        yield from try_check(Places(state_home(env), root), settings, recipe, env)
    elif lacks_a_program(recipe, env):
        detail = "not tried, and the check begins with a program that is not on PATH"
        yield Finding("result", True, detail, "`callboard doctor --check` shows whether it works.")
    else:
        yield Finding("result", True, "not tried", "`callboard doctor --check` runs the set-up and the check.")


def _missing_folders(root: Path, recipe: Recipe, env: Mapping[str, str]) -> Iterator[Finding]:
    """A worktree has only the committed folders, and those that its set-up or its task makes."""
    first_written = next((step for step in recipe.steps if not step.detected), None)
    for folder in sorted({check.folder for check in recipe.checks if not check.detected} - {ROOT}):
        if _is_committed(root, folder, env):
            continue
        fails_at_once = first_written is not None and first_written.folder == folder
        problem = "is not committed" if (root / folder).is_dir() else "does not exist"
        outcome = "its set-up fails" if fails_at_once else "its check fails unless the set-up or a task makes it"
        remedy = f"Commit it, or correct `folder` under [checks] in {SETTINGS_FILE}."
        yield Finding("folder", not fails_at_once, f"{folder} {problem}, so {outcome}", remedy)


def _is_committed(root: Path, folder: str, env: Mapping[str, str]) -> bool:
    """Asked from inside, git finds it in a submodule too. From the root, it finds what a sparse checkout lacks."""
    if (root / folder).is_dir():
        return not Git(root / folder, env, "quiet").attempt("cat-file", "-e", "HEAD:./").code
    return not Git(root, env, "quiet").attempt("cat-file", "-e", f"HEAD:{folder}/").code


def _unseen_scripts(root: Path, settings: Settings, env: Mapping[str, str]) -> Iterator[Finding]:
    """A backend starts in a worktree, where only its program is looked for in the checkout."""
    copies = read_copies(root, settings.copy_files)
    for name, backend in settings.backends.items():
        arguments = (backend.command or backend.acp)[1:]
        if arguments and _SCRIPT.fullmatch(script := arguments[0]) and not os.path.exists(root / script):
            used = name in (settings.backend, *(agent.backend for agent in settings.agents.values()))
            could_be_made = not script.startswith(("/", "~"))  # by the set-up
            remedy = "Give its full path, since ~ is not expanded there." if script[0] == "~" else "Correct its path."
            yield Finding("script", could_be_made or not used, f"{script}, which {name} runs, does not exist", remedy)
        for word in arguments:
            if os.path.isabs(word) or not os.path.isfile(root / word) or os.path.normpath(word) in copies:
                continue
            if Git(root, env, "quiet").attempt("cat-file", "-e", f"HEAD:./{word}").code:
                detail = f"{word} is not committed, so {name} will not find it in a worktree"
                yield Finding("script", True, detail, "Commit it, or give its full path.")


def _channels(root: Path, settings: Settings, env: Mapping[str, str]) -> Iterator[Finding]:
    notifying.require_channels(settings.notify, env)
    for program in notifying.missing_programs(settings.notify, root, env):
        remedy = "Install it or make it executable, or take it out of [notify]."
        yield Finding("notify", True, f"{program} cannot be started, so it will not call you", remedy)


def _described(step: Step) -> str:
    return f"{step.line} (detected)" if step.detected else step.line
