"""The variables under which programs in a worktree use that worktree's code, and not the user's checkout."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..config.forge import without_forge_tokens
from .git import child_env


def own_venv(worktree: Path) -> Path | None:
    return next((worktree / name for name in (".venv", "venv") if (worktree / name / "pyvenv.cfg").exists()), None)


def worktree_env(env: Mapping[str, str], worktree: Path, root: Path, *, borrow: bool) -> dict[str, str]:
    """With `borrow`, the user's virtual environment keeps its place on PATH. Otherwise it is the last resort."""
    result = child_env(without_forge_tokens(env)) | {"PWD": str(worktree)} | _own_environments(worktree)
    active = Path(env["VIRTUAL_ENV"]) if env.get("VIRTUAL_ENV") else None
    venv = own_venv(worktree)
    # These may be made half way through a set-up command, so they are on PATH before they exist.
    first = [str((venv or worktree / ".venv") / "bin"), str(worktree / "node_modules/.bin")]
    last: list[str] = []
    for entry in env.get("PATH", os.defpath).split(os.pathsep):
        if (active and Path(entry) == active / "bin") or (_within(entry, root) and _is_venv(entry)):
            (first if borrow else last).append(entry)
        elif _within(entry, root):
            first.append(_moved(entry, root, worktree))
            last.append(entry)
        else:
            first.append(entry)
    result["PATH"] = os.pathsep.join(dict.fromkeys([*first, *last]))

    # PYTHONPATH comes before any editable install, so even a tool from the user's environment imports from here.
    given = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    editable = [entry for entry in _editable_folders(active) if _within(entry, root)] if active else []
    if any((worktree / name).exists() for name in ("pyproject.toml", "setup.py")):
        source = worktree / "src"
        if source.is_dir() and not (source / "__init__.py").exists():
            editable.append(str(source))
        elif not venv:
            editable.append(str(worktree))
    if imports := [_moved(entry, root, worktree) for entry in (*given, *editable)]:
        result["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(imports))
    if venv:
        result["VIRTUAL_ENV"] = str(venv)
    return result


def _own_environments(worktree: Path) -> dict[str, str]:
    """These tools would keep an environment elsewhere, with whatever earlier work or an agent had installed there."""
    return {
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "PIPENV_VENV_IN_PROJECT": "1",
        "PDM_VENV_IN_PROJECT": "1",
        "HATCH_DATA_DIR": str(worktree / ".hatch"),
    }


def _is_venv(programs: str) -> bool:
    return (Path(programs).parent / "pyvenv.cfg").exists()


def _within(entry: str, root: Path) -> bool:
    return os.path.isabs(entry) and Path(os.path.realpath(entry)).is_relative_to(root)


def _moved(entry: str, root: Path, worktree: Path) -> str:
    return str(worktree / Path(os.path.realpath(entry)).relative_to(root)) if _within(entry, root) else entry


def _editable_folders(venv: Path) -> Iterator[str]:
    """The folders that editable installs put on the import path, by a .pth line or by setuptools' finder."""
    for packages in venv.glob("lib/python*/site-packages"):
        for file in packages.glob("*.pth"):
            yield from file.read_text(encoding="utf-8", errors="replace").splitlines()
        for file in packages.glob("__editable___*_finder.py"):
            mapping = re.search(r"^MAPPING\b.*", file.read_text(encoding="utf-8", errors="replace"), re.M)
            for name, path in re.findall(r"'(\w+)': '([^']+)'", mapping[0] if mapping else ""):
                if Path(path).stem == name:
                    yield os.path.dirname(path)
