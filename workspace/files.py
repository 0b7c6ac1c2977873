"""The files of one repository in a worktree: what differs from their commit, and how they get to another."""

import os
import shutil
import stat
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager
from pathlib import Path

from . import entries, ref_files, scratch
from .disk import is_folder, lineage, remove, survey, under
from .entries import SUBMODULE
from .git import Delta, Git, fields, read_deltas, terminated
from .leftovers import is_warm
from .origin import Origin, examine_disk
from .remembered import Remembered
from .walking import mode_in, walk

_BUILD_FILES = ("pyproject.toml", "setup.py")

_listings = Remembered[tuple[str, str], Mapping[str, str]](3)
"""By the prefix and the commit. A check asks several times, and then so do the review and the next task."""


class Files:
    """The index is Callboard's own, and only `move` changes its entries. So it tells what git itself put on disk."""

    def __init__(
        self,
        top: Path,
        prefix: str,
        commit: str,
        origin: Origin,
        index: Path,
        env: Mapping[str, str],
        submodules: Collection[str],
    ) -> None:
        """`commit` is that of the last `move`, and empty before the first."""
        self._commit = commit
        self.top = top
        self.prefix = prefix
        """Empty, or a submodule's path with a slash at its end. Paths that go in and out start at `top`."""
        self.path = top / prefix
        self.origin = origin
        self.index = index
        self._submodules = submodules
        self.git = origin.git(self.path, index, env, top.parent)

    def loose(self) -> list[str]:
        """All that git does not track, ignored or not, empty folders too. A folder stands for all that it holds."""
        listed = fields(self.git("ls-files", "-z", "--others", "--directory"))
        unseen = (f"{path}/{name}" for path in self.empty_submodules for name in os.listdir(self.top / path))
        return [*(self.prefix + path.rstrip("/") for path in listed), *unseen]

    @property
    def empty_submodules(self) -> list[str]:
        """Those that are not checked out. Git does not look into their folders."""
        if not self._index_holds(int(SUBMODULE, 8).to_bytes(4)):
            return []
        links = (self.prefix + path for path, facts in entries.in_index(self.git).items() if facts[:6] == SUBMODULE)
        found = walk(self.top, (path for path in links if path not in self._submodules), lambda _: False)
        return [path for path, facts in found if stat.S_ISDIR(facts.st_mode)]

    def touched(self) -> dict[str, Delta]:
        """The tracked files that may have changed. A look into a submodule would run git on its settings."""
        deltas = read_deltas(self.git("diff-files", "-z", "--raw", "--no-renames", "--ignore-submodules=all"))[0]
        return {self.prefix + delta.path: delta for delta in deltas}

    def tracked(self) -> Mapping[str, str]:
        """The mode and the id of each path."""
        key = self.prefix, self._commit
        if (known := _listings.get(key)) is not None:
            return known
        listed = entries.in_tree(self.git, self._commit)
        return _listings.put(key, {self.prefix + path: facts for path, facts in listed.items()})

    def _sweep(self, kept: Collection[str]) -> None:
        """Removes all that is loose, but for `kept` and the build caches that track their own inputs."""
        holders = {holder for path in kept for holder in lineage(path)}
        waiting = self.loose()
        for path in waiting:
            place = self.top / path
            if under(path, kept) or is_warm(place):
                continue
            if path in holders and is_folder(place):
                waiting.extend(f"{path}/{name}" for name in os.listdir(place))
            else:
                remove(place)

    def move(self, new: str, kept: Collection[str]) -> None:
        """Makes the files those of a fresh clone of `new`, and leaves `kept` beside them."""
        old = self._commit
        if not is_folder(self.path):
            remove(self.path)
            self.path.mkdir(parents=True)
        if not old:
            remove(self.index)
        # First, since an untracked .gitattributes would decide how files are written.
        if os.listdir(self.path):
            self._sweep(kept)
        had_attributes = self._index_holds(b".gitattributes\0")
        self.git("read-tree", "--reset", "-u", new)
        if old and old != new and (had_attributes or self._index_holds(b".gitattributes\0")):
            compare = ("diff-tree", "-r", "--quiet", old, new, "--", ":(glob)**/.gitattributes")
            if self.git.attempt(*compare).code:
                # Git leaves a file with the line ends and filters under which it was written.
                remove(self.index)
                self.git("read-tree", "--reset", "-u", new)
        self._commit = new

    def restore_modes(self, kept: Collection[str]) -> None:
        """Git overlooks a change such as `chmod 600` that is made within the second in which it wrote the file."""
        disk = examine_disk(self.top.parent)
        modes = {"100644": disk.program_mode & 0o666, "100755": disk.program_mode}
        wanted = {path: modes[facts[:6]] for path, facts in self.tracked().items() if facts[:6] in modes}
        for path, stamp in survey(self.top, wanted if disk.keeps_modes else ()).items():
            mode = mode_in(stamp)
            if stat.S_ISREG(mode) and path in wanted and stat.S_IMODE(mode) != wanted[path] and path not in kept:
                os.chmod(self.top / path, wanted[path])

    def renew_build_files(self, kept: Collection[str]) -> None:
        """uv reuses its last build of a folder while these files keep their times, whatever became of the sources."""
        if not any(self._index_holds(f"{name}\0".encode()) for name in _BUILD_FILES):
            return
        paths = [path for path in self.tracked() if os.path.basename(path) in _BUILD_FILES and path not in kept]
        if not paths:
            return
        for path, _ in walk(self.top, paths):
            os.utime(self.top / path, follow_symlinks=False)
        names = terminated(path.removeprefix(self.prefix) for path in paths)
        self.git(
            "--literal-pathspecs", "add", "--refresh", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=names
        )

    def _index_holds(self, text: bytes) -> bool:
        """A look at the index's bytes spares most repositories a call."""
        return self.index.exists() and text in self.index.read_bytes()

    def refs(self) -> dict[str, str]:
        """The origin's branches and tags."""
        places = ("refs/heads", "refs/tags", "refs/remotes")
        if not self.origin.value("extensions.refstorage"):
            refs = ref_files.read(self.origin.common_dir, *places)
            refs.pop("HEAD", None)
            return refs
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname)", *places)
        return {ref: id for ref, _, id in (line.partition(" ") for line in listed.splitlines())}

    def build_scratch(self, commit: str, branch: str | None, refs: Mapping[str, str]) -> None:
        settings = self.origin.as_in_a_clone(self.top.parent)
        scratch.build(self.path, self.origin, self.index, commit=commit, branch=branch, refs=refs, settings=settings)

    def reset_scratch_settings(self, commit: str) -> None:
        scratch.reset_settings(self.path / ".git", self.origin, commit, self.origin.as_in_a_clone(self.top.parent))

    @contextmanager
    def draft(self) -> Generator[Git]:
        """Git on a copy of the index, in which a change is put together."""
        index = self.index.with_name(f"draft-{self.index.name}")
        shutil.copy2(self.index, index)
        git = self.origin.git(self.path, index, self.git.env, self.top.parent)
        try:
            yield git
        finally:
            remove(index)
