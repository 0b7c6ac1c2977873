"""Copies the project's set-up for agent programs (instructions, rules, skills, hooks) to where no agent can edit it."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from .git import Git, fields, terminated

INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md", "CONTEXT.md")
FOLDERS = (".claude", ".codex", ".gemini", ".opencode", ".agents")
SETTINGS = (".mcp.json", "opencode.json", "opencode.jsonc")
MAX_FILE_BYTES = 5_000_000
_LEFT_OUT = {"worktrees", "node_modules", "__pycache__", ".git", ".venv"}
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)|\{file:([^}]+)\}")
_PATTERNS = (*(f":(glob)**/{name}" for name in INSTRUCTIONS), *(f":(glob)**/{name}/**" for name in FOLDERS), *SETTINGS)


def copy_agent_setup(repo: Path, commit: str, env: Mapping[str, str], target: Path) -> None:
    """From the user's checkout, ignored files too. A node on another machine has no checkout, and uses `commit`."""
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(mode=0o700, parents=True)
    if (repo / ".git").exists():
        _copy_checkout(repo.resolve(), env, target)
    else:
        _copy_commit(Git(repo, env), commit, target)


def _copy_checkout(repo: Path, env: Mapping[str, str], target: Path) -> None:
    tracked = fields(Git(repo, env)("ls-files", "-z", "--", *_PATTERNS))
    places = {repo, *(repo / _place_of(name) for name in tracked)}
    waiting = [
        file for place in places for name in (*INSTRUCTIONS, *FOLDERS, *SETTINGS) for file in _files(place / name)
    ]
    while waiting:
        file = waiting.pop()
        copy = target / file.relative_to(repo)
        if os.path.lexists(copy) or not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not file.resolve().is_relative_to(repo):
            copy.symlink_to(file.resolve())  # the sandbox goes on hiding it, if it is a credential
            continue
        shutil.copy(file, copy)
        if file.suffix == ".md" or file.name in SETTINGS:
            named = (at or braced for at, braced in _IMPORT.findall(file.read_text("utf-8", "replace")))
            imports = (Path(os.path.normpath(file.parent / name)) for name in named if len(name) < 200)
            waiting += [path for path in imports if path.is_relative_to(repo)]


def _place_of(name: str) -> Path:
    """The folder that an instruction file or a program's folder speaks for."""
    parts = Path(name).parts
    return Path(*parts[: next((at for at, part in enumerate(parts) if part in FOLDERS), len(parts) - 1)])


def _files(path: Path) -> Iterator[Path]:
    yield path
    seen: set[str] = set()
    for folder, folders, files in os.walk(path, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if name not in _LEFT_OUT]
        yield from (Path(folder, name) for name in files)


def _copy_commit(git: Git, commit: str, target: Path) -> None:
    index = target.with_suffix(".index")
    env = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(target)}
    git("read-tree", commit, env=env)
    # Any other Markdown file may be one that the instructions import.
    names = fields(git("ls-files", "-z", "--", *_PATTERNS, ":(glob)**/*.md", env=env))
    git("checkout-index", "--force", "-z", "--stdin", stdin=terminated(names), env=env)
    index.unlink()
    for name in names:
        if not Path(os.path.realpath(target / name)).is_relative_to(target.resolve()):
            (target / name).unlink()
