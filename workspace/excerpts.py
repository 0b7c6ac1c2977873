"""The part of a change that fits in a prompt: source first, with every file that is cut named."""

import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import IO

from ..text import printable
from .findings import TEST_FILE
from .git import Git, fields, terminated, unquoted

SMALL = 2000
"""Bytes of patch. A change this small to a file that no person wrote is worth a look all the same."""
LEAST_SHARE = 600
_PIECE = 65_536


class Kind(IntEnum):
    """In the order in which they get room."""

    SOURCE = 0
    TEST = 1
    TEXT = 2
    DELETED = 3
    LOCK = 4
    GENERATED = 5
    VENDORED = 6


_BY_PATH = {
    Kind.LOCK: r"(\.lock[bd]?|\.lockfile|[.-]lock\.(json|ya?ml|hcl)|shrinkwrap\.json|(^|/)go\.(work\.)?sum"
    r"|Package\.resolved|(^|/)pylock\.([\w-]+\.)?toml)$",
    Kind.VENDORED: r"(^|/)(vendor|_?vendored|_vendor|third[_-]party|node_modules|bower_components|Pods|\.yarn)/",
    Kind.GENERATED: r"(^|/)(dist|_*generated_*|__snapshots__)/"
    r"|(\.min\.(m?js|css)|\.(m?js|css)\.map|\.snap|_pb2(_grpc)?\.pyi?|[._](pb|g|gen|generated)\.\w+)$",
    Kind.TEXT: r"(?<!CMakeLists)(?<!requirements)\.(md|rst|txt|adoc|csv|tsv|jsonl|svg|po|pot|log|golden)$"
    r"|(^|/)(fixtures?|testdata)/",
    Kind.TEST: TEST_FILE,
}
_BY_ATTRIBUTE = {"linguist-generated": Kind.GENERATED, "linguist-vendored": Kind.VENDORED}
_SAYS_GENERATED = re.compile(rb"@generated\b|(?i:generated\b.{0,120}\bdo not (?:edit|modify))")
_UNWRITTEN = {Kind.LOCK: "a lock file", Kind.GENERATED: "generated", Kind.VENDORED: "vendored"}


@dataclass
class Patch:
    """One file's part of a diff, which stays on disk."""

    path: str
    start: int
    kind: Kind = Kind.SOURCE
    size: int = 0
    added: int = 0
    removed: int = 0
    shown: int = 0

    @property
    def entry(self) -> str:
        counted = f"{self.path} | +{self.added} -{self.removed}"
        if self.shown == self.size:
            return counted
        if self.shown:
            return f"{counted} | CUT: only its start is shown"
        why = "deleted" if self.kind == Kind.DELETED else _UNWRITTEN.get(self.kind, "no room")
        return f"{counted} | NOT SHOWN: {why}"


def excerpt(git: Git, base: str, commit: str, limit: int) -> str:
    """A line on each file and then the patches, in at most `limit` characters."""
    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "diff")
        git("diff-tree", "-r", "-M", "-p", f"--output={whole}", base, commit, "--")
        with whole.open("rb") as file:
            patches = _index(file)
            if whole.stat().st_size > limit // 2:
                _read_attributes(git, patches)
            patches.sort(key=lambda patch: patch.kind)
            hint = f"To see the rest, read those files, or run: git diff {base[:12]} {commit[:12]} -- PATH"
            listed = min(sum(len(patch.entry) + 14 for patch in patches), limit // 2)
            _share(patches, limit - listed - len(hint) - 4)
            cut = any(patch.shown < patch.size for patch in patches)
            shown = "".join(_read(file, patch) for patch in patches if patch.shown)
    return "\n".join([*_listing(patches, listed), *([hint] if cut else []), "", shown])


def _index(file: IO[bytes]) -> list[Patch]:
    patches: list[Patch] = []
    offset = 0
    in_hunks = False
    at_top = False
    starts_a_line = True
    while piece := file.readline(_PIECE):
        if starts_a_line and piece.startswith(b"diff --git "):
            # Both sides have the same name, unless a later line says that it is a rename.
            both = piece[len(b"diff --git ") : -1]
            patches.append(_patch(both[len(both) // 2 + 1 :].replace(b"b/", b"", 1), offset))
            in_hunks = False
        elif starts_a_line and piece.startswith(b"@@ "):
            in_hunks = True
            at_top = b" +1," in piece[:40]
        elif starts_a_line and in_hunks:
            patch = patches[-1]
            patch.added += piece.startswith(b"+")
            patch.removed += piece.startswith(b"-")
            if at_top and patch.size < 1000 and patch.kind < Kind.DELETED and _SAYS_GENERATED.search(piece[:300]):
                patch.kind = Kind.GENERATED
        elif piece.startswith(b"rename to ") and not in_hunks:
            patches[-1] = _patch(piece[len(b"rename to ") : -1], patches[-1].start)
        elif piece.startswith(b"deleted file") and not in_hunks:
            patches[-1].kind = max(patches[-1].kind, Kind.DELETED)
        offset += len(piece)
        patches[-1].size = offset - patches[-1].start
        starts_a_line = piece.endswith(b"\n")
    return patches


def _patch(name: bytes, start: int) -> Patch:
    path = printable(unquoted(name.decode(errors="surrogateescape")))
    return Patch(path, start, next((kind for kind, shape in _BY_PATH.items() if re.search(shape, path)), Kind.SOURCE))


def _read_attributes(git: Git, patches: list[Patch]) -> None:
    """The repository's own attributes are read and not the change's, so a change cannot hide its files."""
    by_path = {patch.path: patch for patch in patches}
    found = fields(git.attempt("check-attr", "-z", "--stdin", *_BY_ATTRIBUTE, stdin=terminated(by_path)).out)
    for path, attribute, value in zip(found[::3], found[1::3], found[2::3], strict=False):
        if value in ("set", "true") and path in by_path:
            by_path[path].kind = _BY_ATTRIBUTE[attribute]


def _share(patches: list[Patch], room: int) -> None:
    """Kind by kind, small patches are shown whole, and the large ones share what is left."""
    for kind in Kind:
        waiting = sorted((patch for patch in patches if patch.kind == kind), key=lambda patch: patch.size)
        for place, patch in enumerate(waiting):
            share = min(max(room // (len(waiting) - place), LEAST_SHARE), room)
            if patch.size <= (min(share, SMALL) if kind in _UNWRITTEN else share):
                patch.shown = patch.size
            elif kind < Kind.DELETED and share >= LEAST_SHARE:
                patch.shown = share
            room -= patch.shown


def _read(file: IO[bytes], patch: Patch) -> str:
    file.seek(patch.start)
    text = file.read(patch.shown).decode(errors="replace")
    mark = "\n[… the rest of this file's change is cut …]\n"
    return text if patch.shown == patch.size else text[: -len(mark)].rpartition("\n")[0] + mark


def _listing(patches: list[Patch], room: int) -> list[str]:
    """Files that are shown whole name themselves. Where even the others' names don't fit, their folders stand in."""
    if sum(len(patch.entry) + 1 for patch in patches) <= room:
        return [patch.entry for patch in patches]
    entries: list[str] = []
    unnamed: Counter[str] = Counter()
    left = room - min(room // 2, 2000)
    for patch in (patch for patch in patches if patch.shown < patch.size):
        left -= len(patch.entry) + 1
        if left >= 0:
            entries.append(patch.entry)
        else:
            unnamed[patch.path.partition("/")[0] + "/" if "/" in patch.path else "the top folder"] += 1
    if unnamed:
        folders = ", ".join(f"{count} in {folder}" for folder, count in unnamed.most_common())
        entries.append(f"{unnamed.total()} more files are CUT or NOT SHOWN: {folders}"[: min(room // 2, 2000) - 1])
    return entries
