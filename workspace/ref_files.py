"""Reads a repository's refs from its files, which takes no process and obeys none of its settings."""

import os
import re
from contextlib import suppress
from pathlib import Path

from .git import OBJECT_ID

_NO_REF = re.compile(r"[\0- ]|\.lock$|/\.")
_MOST_BYTES = 64_000_000


def read(git_dir: Path, *places: str) -> dict[str, str]:
    """The id of HEAD, and of each ref below one of `places`."""
    # Loose ones first, since git packs a ref before it removes its file.
    loose = {"HEAD": text_of(f"{git_dir}/HEAD")}
    for place in places:
        for parent, _, names in os.walk(git_dir / place):
            folder = parent.removeprefix(f"{git_dir}/")
            loose |= {f"{folder}/{name}": text for name in names if (text := text_of(f"{parent}/{name}"))}
    below = tuple(f"{place}/" for place in places)
    lines = (line.partition(" ") for line in text_of(f"{git_dir}/packed-refs").splitlines())
    refs = {ref: id for id, _, ref in lines if ref.startswith(below)} | loose
    followed = ((ref, refs.get(id.removeprefix("ref: "), id)) for ref, id in refs.items())
    return {ref: id for ref, id in followed if OBJECT_ID.fullmatch(id) and not _NO_REF.search(ref)}


def text_of(file: str | Path) -> str:
    """Nothing, unless it is a plain file of a likely size."""
    with suppress(OSError):
        if os.path.isfile(file) and os.path.getsize(file) < _MOST_BYTES:
            with open(file, "rb") as opened:
                return os.fsdecode(opened.read()).strip()
    return ""
