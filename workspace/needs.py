"""What a set-up or a check needs and a worktree would lack: a program, or an ignored file of the user's."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from ..config import SETTINGS_FILE, Settings
from ..detection import ROOT, Recipe, home_page
from ..places import find_program
from .checkout import named_copies
from .git import Git, fields

MAX_IGNORED_FILES = 50
MAX_DOTENV_BYTES = 100_000
SEARCH_SECONDS = 5

_SHELL_WORDS = ("cd", "set", "export", "unset", "source", "exec", "exit", "trap", "if", "for", "while", "until", "case")
_DOTENV = re.compile(r"\.env(\..+)?|.+\.env|\.envrc|\.dev\.vars")
_MADE_BY_TOOLS = re.compile(
    r".*\.(py[cod]|s?o|a|dylib|class|log|sw[op]|orig|bak|tmp|tsbuildinfo|map|md|lock|lockb)|.*~|.*cache|.*-lock\..*|"
    r"\.coverage.*|coverage\.\w+|junit.*\.xml|\.DS_Store|\.pdm-python|\.python-version|_version\.py|callboard\.toml"
)


def missing_programs(root: Path, recipe: Recipe, env: Mapping[str, str]) -> dict[str, str]:
    """Each program of a detected command that is not installed, and what to tell the user.

    A set-up that the user wrote may install anything, so with one, only the set-up's own needs are known.
    """
    steps = (*recipe.steps, *recipe.checks) if all(step.detected for step in recipe.steps) else recipe.steps
    missing: dict[str, str] = {}
    for step in steps:
        for program in step.programs:
            if program in missing or find_program(program, env):
                continue
            # A folder that git does not track is in no worktree.
            if step.folder == ROOT or Git(root, env, "quiet")("--literal-pathspecs", "ls-files", "--", step.folder):
                where = "This project" if step.folder == ROOT else f"The package in {step.folder}"
                source = f" from {page}" if (page := home_page(program)) else ""
                missing[program] = (
                    f"{where} needs {program}, which is not installed or not on PATH. "
                    f"Install it{source}, or set `setup` and `check` in {SETTINGS_FILE}."
                )
    return missing


def lacks_a_program(recipe: Recipe, env: Mapping[str, str]) -> bool:
    """Whether a check begins with a word that is no program on PATH, while no set-up could install one."""
    words = [found[0] for check in recipe.checks if (found := re.match(r"[a-z][\w.+-]*(?!\S)", check.command))]
    unknown = (word for word in words if word not in _SHELL_WORDS and not find_program(word, env))
    return not recipe.steps and any(unknown)


def uncopied_files(
    root: Path, recipe: Recipe, settings: Settings, env: Mapping[str, str]
) -> dict[str, tuple[str, ...]]:
    """The ignored files that the project seems to use and that `copy` leaves out.

    With each come the words by which a failure may point to it: its name, and the variables that it sets.
    """
    if not (recipe.steps or recipe.checks):
        return {}
    git = Git(root, env, "quiet")
    listed = git.attempt("ls-files", "-z", "-oi", "--exclude-standard", "--directory", timeout=SEARCH_SECONDS).out
    copied = {path.relative_to(root).as_posix() for path in named_copies(root, settings.copy_files)}
    names = {path: PurePosixPath(path).name for path in fields(listed) if not (path.endswith("/") or path in copied)}
    paths = [path for path, name in names.items() if not _MADE_BY_TOOLS.fullmatch(name) and (root / path).is_file()]
    paths = sorted(paths, key=lambda path: path.count("/"))[:MAX_IGNORED_FILES]
    text = f"{recipe.setup}\n{recipe.check}"
    if unsure := {names[path] for path in paths if not _DOTENV.fullmatch(names[path])}:
        patterns = [word for name in unsure for word in ("-e", name)]
        text += git.attempt("grep", "-IohF", *patterns, "--", ":!*ignore", timeout=SEARCH_SECONDS).out
    used = [path for path in paths if _DOTENV.fullmatch(names[path]) or names[path] in text]
    return {path: (names[path], *_variables(root / path, env)) for path in used}


def _variables(file: Path, env: Mapping[str, str]) -> list[str]:
    """Those that a file such as .env sets, and that the user's shell does not. Their values are never kept."""
    if not (_DOTENV.fullmatch(file.name) and os.access(file, os.R_OK)):
        return []
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        text = opened.read(MAX_DOTENV_BYTES)
    names = re.findall(r"^\s*(?:export\s+)?([A-Z][A-Z0-9_]{2,63})\s*=(?!=)", text, re.M)
    return [name for name in dict.fromkeys(names) if name not in env]
