"""Whether two tasks' `files` may name the same file."""

import re
from fnmatch import fnmatchcase
from posixpath import normpath

_WILD = re.compile(r"[*?\[\]]")


def overlap(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    return any(_meet(normpath(one).lstrip("/"), normpath(other).lstrip("/")) for one in ours for other in theirs)


def _meet(one: str, other: str) -> bool:
    """In doubt, yes: tasks that wait for each other cost less than a conflict."""
    if one == other or "." in (one, other):
        return True
    first = _WILD.split(one)
    second = _WILD.split(other)
    if len(first) > 1 and len(second) > 1:
        heads = first[0].startswith(second[0]) or second[0].startswith(first[0])
        return heads and (first[-1].endswith(second[-1]) or second[-1].endswith(first[-1]))
    return _covers(one, other) or _covers(other, one)


def _covers(pattern: str, path: str) -> bool:
    return path.startswith(f"{pattern}/") or fnmatchcase(path, pattern.replace("**/", "*"))
