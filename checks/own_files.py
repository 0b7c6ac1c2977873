"""Finds what a change does to a check's own scripts and settings, and how they were before."""

import ast
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Collection
from typing import Any, cast

from .scripts import Read, Tracked, json_table, package_scripts, reach

_SETTINGS = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|sitecustomize\.py|mocha\.opts|\.rspec"
    r"|(jest|vitest|playwright|ava)\.(config|workspace)\.[\w.]+|karma\.conf\.\w+|\.(mocha|nyc|c8|tap)rc(\.\w+)?"
    r"|phpunit\.xml(\.dist)?|\.?[Jj]ustfile|Rakefile|Taskfile\.ya?ml|nextest\.toml|\.cargo/config(\.toml)?"
    r"|\.mvn/(maven|jvm)\.config)$"
)
_PACKAGE_KEYS = ("jest", "mocha", "ava", "tap", "nyc", "c8")
_PYTHON_TOOLS = ("pytest", "coverage", "tox")
_PASSAGES = {
    r"setup\.cfg": r"^\[(?:tool:pytest|coverage:|tox:|testenv)(?:.|\n(?!\[))*",
    r"vite\.config\.\w+": r"\btest\s*:[\s\S]*",
    r"\.npmrc": r"^\s*(?:script-shell|ignore-scripts|node-options).*",
    r"bunfig\.toml": r"^\[test\](?:.|\n(?!\[))*",
}
"""By a file's name, the parts of it that are the runner's."""


def as_they_were(
    command: str,
    folder: str,
    changed: Collection[str],
    before: Read,
    now: Read,
    tracked: Tracked,
    is_new_folder: Callable[[str], bool],
) -> dict[str, str | None]:
    """The check's own files among those `changed`. Each has its text with only the check's part taken back, or None
    if the whole file is to be taken back."""
    called = reach(command, folder, before, tracked)
    restored: dict[str, str | None] = {}
    for path in changed:
        name = posixpath.basename(path)
        if path in called.files and (before(path) is not None or name.lower().endswith("makefile")):
            restored[path] = None
        elif name == "package.json" and called.package_scripts:
            names = reach("npm test", posixpath.dirname(path), before, tracked).package_scripts | called.package_scripts
            if text := _package_as_it_was(before(path), now(path), [each for file, each in names if file == path]):
                restored[path] = text
        elif folder != "." and not path.startswith(f"{folder}/") and "/" in path:
            continue
        elif name == "pyproject.toml" and not is_new_folder(posixpath.dirname(path)):
            if text := _pyproject_as_it_was(before(path), now(path)):
                restored[path] = text
        elif _changes_settings(path, before, now) and not is_new_folder(posixpath.dirname(path)):
            restored[path] = None
    return restored


def _changes_settings(path: str, before: Read, now: Read) -> bool:
    name = posixpath.basename(path)
    if name == "conftest.py":
        return _pytest_hooks(before(path)) != _pytest_hooks(now(path))
    for pattern, passage in _PASSAGES.items():
        if re.fullmatch(pattern, name):
            return re.findall(passage, before(path) or "", re.M) != re.findall(passage, now(path) or "", re.M)
    return bool(_SETTINGS.search(path))


def _pytest_hooks(text: str | None) -> list[str]:
    """Fixtures belong to the tests. Only the rest of a conftest.py can steer the runner."""
    try:
        statements = [ast.unparse(statement) for statement in ast.parse(text or "").body]
    except (SyntaxError, ValueError, RecursionError):
        statements = [text or ""]
    steering = r"\bdef pytest_|\bcollect_ignore|\bpytest_plugins|\b_?exit\("
    return [statement for statement in statements if re.search(steering, statement)]


def _package_as_it_was(before: str | None, now: str | None, called: list[str]) -> str | None:
    """Dependencies and other scripts stay as the change has them."""
    old = json_table(before)
    new = json_table(now)
    if not (old and new):
        return None
    scripts = _with_old(package_scripts(now), package_scripts(before), called)
    restored = _with_old(new, old, _PACKAGE_KEYS)
    if restored == new and scripts == package_scripts(now):
        return None
    return json.dumps(restored | {"scripts": scripts}, indent=2)


def _pyproject_as_it_was(before: str | None, now: str | None) -> str | None:
    import tomlkit

    try:
        old = tomllib.loads(before or "")
        new = tomllib.loads(now or "")
    except ValueError:
        return None
    tools = _with_old(new.get("tool", {}), old.get("tool", {}), _PYTHON_TOOLS)
    return None if tools == new.get("tool", {}) else cast(Any, tomlkit).dumps(new | {"tool": tools}) + "\n"


def _with_old(new: dict[str, Any], old: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in new.items() if key not in keys} | {key: old[key] for key in keys if key in old}
