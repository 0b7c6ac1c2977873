"""Sets a worktree up, only when something that set-up depends on has changed, and notes what it leaves."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..bus.checks import CheckResult
from ..detection import MANIFESTS
from .environment import own_venv
from .git import Blocked, Git, fields
from .leftovers import is_usual, lineage, loose, remove, seal, sweep, under
from .records import exclusive
from .site import Site
from .staging import look
from .tooling import Tooling

Shell = Callable[[str], CheckResult]

_READY = CheckResult(passed=True, cause="setup")
_TAMPERED = "tampered"


def set_up(site: Site, git: Git, tooling: Tooling, command: str, shell: Shell) -> CheckResult:
    contents = site.contents
    steps = _steps(site.path, command)
    if not (steps or tooling.copies or contents.copies or contents.outputs or contents.patches):
        return _READY
    present = all(os.path.lexists(site.path / path) for path in site.kept())
    if present and contents.fingerprint == _fingerprint(git, tooling, command):
        return _READY.but(command=command)

    _revert_patches(site, git)
    intact = not site.kept() or contents.seal == seal(site.path, site.kept())
    if contents.before_setup is None:
        before = look(git, "--ignored=matching")
        contents.before_setup = [p for p in (*before.changed, *before.untracked) if not under(p, site.kept())]
        intact &= all(under(path, site.kept()) or is_usual(site.path, path) for path in before.ignored)
    for name in set(contents.copies) - set(tooling.copies):
        remove(site.path / name)
    contents.copies, contents.fingerprint = sorted(tooling.copies), ""
    site.store()

    for name, content in tooling.copies.items():
        _place(site.path, name, content)
    result = _READY
    if (site.path / ".gitmodules").exists():
        # This one step writes the repository's shared config.
        with exclusive(git.common_dir()):
            git.attempt("submodule", "init", "-q")
    for step in steps:
        if not (result := shell(step).but(cause="setup")).passed:
            break

    _note_outputs(site, git)
    contents.seal = seal(site.path, site.kept()) if intact else _TAMPERED
    contents.fingerprint = _fingerprint(git, tooling, command) if result.passed else ""
    site.store()
    return result


def forget_if_tampered(site: Site, git: Git) -> None:
    """What an agent installed or edited among set-up's outputs will not land, so the check must not see it."""
    contents = site.contents
    if site.kept() and contents.seal != seal(site.path, site.kept()):
        sweep(git, (), ())
        contents.copies, contents.outputs, contents.folders, contents.fingerprint = [], [], [], ""
        site.store()


def reseal(site: Site) -> None:
    """Accepts what the check itself wrote among the outputs."""
    if site.kept() and (now := seal(site.path, site.kept())) != site.contents.seal:
        site.contents.seal = now
        site.store()


def reapply_patches(site: Site, git: Git) -> None:
    """After a reset, gives the tracked files back what set-up did to them. If that fails, set-up runs again."""
    for path, patch in list(site.contents.patches.items()):
        if git.attempt("apply", "--whitespace=nowarn", stdin=patch).code:
            del site.contents.patches[path]
            site.contents.fingerprint = ""


def _revert_patches(site: Site, git: Git) -> None:
    for patch in site.contents.patches.values():
        git.attempt("apply", "--reverse", "-C1", "--whitespace=nowarn", stdin=patch)
    site.contents.patches = {}


def _steps(worktree: Path, command: str) -> list[str]:
    steps: list[str] = []
    if (worktree / ".gitmodules").exists():
        steps.append("git submodule update -q --init --recursive --force")
    with suppress(OSError):
        if re.search(rb"^[^#\n]*filter=lfs", (worktree / ".gitattributes").read_bytes(), re.M):
            steps.append("git lfs pull")
    if re.search(r"\bpip3?\b", command) and "venv" not in command and not own_venv(worktree):
        # Otherwise `pip install -e .` would point the user's own environment at this worktree.
        steps.append("python3 -m venv .venv")
    return [*steps, command] if command else steps


def _fingerprint(git: Git, tooling: Tooling, command: str) -> str:
    digest = hashlib.sha256(repr((command, sorted(tooling.copies.items()))).encode())
    if _steps(git.folder, command):
        named = {word for word in re.findall(r"[\w./-]+", command) if os.path.isfile(git.folder / word)}
        named |= {"Makefile"} if re.search(r"\bmake\b", command) else set[str]()
        tracked = set(fields(git("ls-files", "-z", "--", *(f":(glob)**/{pattern}" for pattern in MANIFESTS))))
        for name in sorted((named | tracked) - set(tooling.copies)):
            with suppress(OSError):
                digest.update(os.fsencode(name) + hashlib.sha256((git.folder / name).read_bytes()).digest())
    if (git.folder / ".gitmodules").exists():
        digest.update(os.fsencode(git.attempt("submodule", "status").out))
    return digest.hexdigest()


def _place(worktree: Path, name: str, content: bytes) -> None:
    file = worktree / name
    if not file.parent.resolve().is_relative_to(worktree) or {"..", ".git"} & set(name.lower().split("/")):
        raise Blocked(f'copy: "{name}" would lie outside the worktree. Take it out of `copy`.')
    file.parent.mkdir(parents=True, exist_ok=True)
    remove(file)
    file.touch(mode=0o700 if content.startswith(b"#!") else 0o600)
    file.write_bytes(content)


def _note_outputs(site: Site, git: Git) -> None:
    contents = site.contents
    for folder in (site.path / ".venv", site.path / "node_modules"):
        # Spares every later `git status`, the agent's too, a list of all that is installed.
        if folder.is_dir() and not folder.is_symlink() and not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")
    before = {*(contents.before_setup or ()), *contents.copies}
    after = look(git, "--ignored=matching")
    made = [path for path in after.untracked if path not in before]
    site.learned.add(git, made)
    # Stale bytecode must never outlive a sweep.
    paths = [path for path in (*made, *after.ignored) if "__pycache__" not in path and path not in before]
    contents.outputs = sorted({_outermost_cache(site.path, path) for path in paths})
    contents.folders = [
        os.path.relpath(folder, site.path)
        for path in loose(git)
        if not under(path, contents.outputs)
        for folder, folders, files in os.walk(site.path / path)
        if not folders and not files
    ]
    diff = ("--literal-pathspecs", "diff-files", "-p", "--binary", "--ignore-submodules", "--")
    patches = {path: git.attempt(*diff, path).out for path in after.changed if path not in before}
    contents.patches = {path: patch for path, patch in patches.items() if patch}
    contents.before_setup = None


def _outermost_cache(worktree: Path, path: str) -> str:
    return next((place for place in reversed(list(lineage(path))) if is_usual(worktree, place)), path.rstrip("/"))
