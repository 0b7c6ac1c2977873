"""A stand-in for the user's checkout, which lacks the tracked files that are not asked for."""

import os
import shutil
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..places import Places
from .git import Git, fields


@contextmanager
def partial_checkout(places: Places, files: Iterable[str], env: Mapping[str, str]) -> Generator[Path]:
    """It has copies of `files`, and links to all that git does not track. What is written there reaches the checkout.

    A link would not do for `files`, since Python and Node look for modules beside the file that it leads to.
    """
    root = places.root
    listed = Git(root, env, "quiet")("ls-files", "-z", "--others", "--directory")
    untracked = set(map(Path, fields(listed)))
    copied = {path for path in map(Path, files) if untracked.isdisjoint(path.parents)}
    # Not in /tmp, where the sandbox lets agents write.
    with TemporaryDirectory(prefix="checkout-", dir=places.folder, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for path in untracked | copied:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            if path in copied:
                shutil.copy2(root / path, folder / path)
            else:
                (folder / path).symlink_to(root / path)
        before = _files(folder)
        yield folder
        for path, _ in _files(folder) - before:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / path, root / path)


def _files(folder: Path) -> set[tuple[Path, int]]:
    """Each with the time of its last change."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {(path.relative_to(folder), path.stat().st_mtime_ns) for path in paths if not path.is_symlink()}
