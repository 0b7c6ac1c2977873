"""Takes a set-up's edit out of a file that an agent has written since, even right beside the agent's own lines."""

import re
from typing import NamedTuple

from .entries import in_index
from .git import Git

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Entry(NamedTuple):
    mode: str
    id: str


class _Edit(NamedTuple):
    """It replaces the lines from `start` up to `end`."""

    start: int
    end: int
    lines: tuple[str, ...]


def unpatch(draft: Git, path: str, old: Entry, patch: str) -> Entry | None:
    """`patch` is what the set-up did to `old`. Where the agent rewrote the same lines, its version stands."""
    if not (written := _entry(draft, path)):
        return None
    _put(draft, path, old)
    draft.attempt("apply", "--cached", "--whitespace=nowarn", stdin=patch)
    made = _entry(draft, path) or old
    mode = old.mode if written.mode == made.mode else written.mode
    result = Entry(mode, _merged(draft, made.id, written.id, old.id))
    _put(draft, path, result)
    return result


def _entry(draft: Git, path: str) -> Entry | None:
    facts = in_index(draft, paths=[path]).get(path)
    return Entry(*facts.split()) if facts else None


def _put(draft: Git, path: str, entry: Entry) -> None:
    draft("update-index", "--add", "--cacheinfo", *entry, path)


def _merged(git: Git, made: str, written: str, old: str) -> str:
    """Git's own merge gives up on edits of neighbouring lines."""
    if made in (written, old):
        return old if made == written else written
    own = _edits(git, made, written)
    undone = _edits(git, made, old)
    if not (own and undone) or any(_clash(one, other) for one in own for other in undone):
        return written
    lines = _lines(git, made)
    for edit in sorted({*own, *undone}, reverse=True):
        lines[edit.start : edit.end] = edit.lines
    # What was the last line may have no end.
    ended = [line.removesuffix("\n") + "\n" for line in lines[:-1]]
    return git("hash-object", "-w", "--no-filters", "--stdin", stdin="".join([*ended, *lines[-1:]]))


def _clash(own: _Edit, undone: _Edit) -> bool:
    """Where the set-up has added or removed lines, the agent's lines next to those may belong with them."""
    margin = int(len(undone.lines) != undone.end - undone.start)
    return own != undone and own.start < undone.end + margin and undone.start < own.end + margin


def _edits(git: Git, before: str, after: str) -> list[_Edit]:
    """There are none if either is binary."""
    diff = git("diff", "--no-ext-diff", "--no-textconv", "--no-color", "-U0", "--inter-hunk-context=0", before, after)
    lines = _lines(git, after)
    spans = ((_span(*hunk[:2]), _span(*hunk[2:])) for hunk in _HUNK.findall(diff))
    return [_Edit(*replaced, tuple(lines[start:end])) for replaced, (start, end) in spans]


def _span(first: str, count: str) -> tuple[int, int]:
    """A hunk counts from one, and names the line before it if it has none."""
    length = int(count or 1)
    start = int(first) - bool(length)
    return start, start + length


def _lines(git: Git, blob: str) -> list[str]:
    return re.findall(r".*\n|.+", git.attempt("cat-file", "blob", blob).out)
