"""One worktree on disk: made whole, pointed at a commit, and taken away again."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from . import records
from .git import WORKTREE_PREFIX, Git, fields, terminated
from .leftovers import Learned, remove
from .records import Contents, exclusive

_HALF_DONE = ("rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


class Site:
    def __init__(self, repo: Path, folder: Path, key: str) -> None:
        self.repo, self.key = repo, key
        self.path = folder / f"{WORKTREE_PREFIX}{key}"
        self.learned = Learned(folder / "leftovers")
        self._file = folder / f"{key}.contents"
        self.contents = records.load(self._file, Contents)
        self._own_index: tuple[int, int] | None = None

    def store(self) -> None:
        records.store(self._file, self.contents)

    def kept(self) -> set[str]:
        """The loose paths that belong here whatever the job."""
        return {*self.contents.copies, *self.contents.outputs}

    def exists(self) -> bool:
        return bool(self.contents.git_dir) and self.path.is_dir()

    def make(self, commit: str, env: Mapping[str, str]) -> None:
        """Makes it from nothing, over whatever an earlier attempt left."""
        self.contents = Contents(parked=self.contents.parked)
        self.store()
        remove(self.path)
        self._register(commit, env)
        Git(self.path, env)("reset", "-q", "--hard")
        self.trust_index()
        self.store()

    def _register(self, commit: str, env: Mapping[str, str]) -> None:
        git = Git(self.repo, env)
        shared = git.common_dir()
        with exclusive(shared):
            remove(shared / "worktrees" / self.path.name)
            git("worktree", "add", "-q", "--detach", "--no-checkout", "--", str(self.path), commit)
        self.contents.git_dir = str(shared / "worktrees" / self.path.name)

    def open(self, env: Mapping[str, str]) -> Git:
        """Git in this worktree, linked again if an agent replaced `.git` or the user pruned or moved the repository."""
        link = self.path / ".git"
        if not os.path.exists(f"{self.contents.git_dir}/HEAD"):
            self._register_again(env)
        wanted = os.fsencode(f"gitdir: {self.contents.git_dir}\n")
        if not link.is_file() or link.read_bytes() != wanted:
            self.set_aside(link)
            link.write_bytes(wanted)
        return Git(self.path, env)

    def _register_again(self, env: Mapping[str, str]) -> None:
        git = Git(self.repo, env)
        git_dir = git.common_dir() / "worktrees" / self.path.name
        if not (git_dir / "index").exists():
            # Git registers only an empty folder, so a namesake stands in for this one.
            namesake = self.path.parent / f"{self.key}.again"
            remove(namesake)
            with exclusive(git_dir.parent.parent):
                remove(git_dir)
                commit = self.contents.start or git.stand_in()
                git("worktree", "add", "-q", "--detach", "--no-checkout", "--", str(namesake / self.path.name), commit)
                Git(namesake / self.path.name, env)("read-tree", commit)
        (git_dir / "gitdir").write_bytes(os.fsencode(f"{self.path}/.git\n"))
        remove(self.path.parent / f"{self.key}.again")
        self.contents.git_dir = str(git_dir)
        self.store()

    def reveal(self, git: Git) -> None:
        """Clears the marks by which an agent can tell git to overlook a file's edits."""
        if self._own_index is None or self._own_index != self._index_stamp():
            hidden = terminated(line[2:] for line in fields(git("ls-files", "-z", "-v")) if line[0] in "hsS")
            for mark in ("--no-assume-unchanged", "--no-skip-worktree") if hidden else ():
                git("update-index", mark, "-z", "--stdin", stdin=hidden)

    def trust_index(self) -> None:
        """Notes that the index is as we wrote it, which spares `reveal` a look."""
        self._own_index = self._index_stamp()

    def _index_stamp(self) -> tuple[int, int] | None:
        with suppress(FileNotFoundError):
            facts = os.stat(f"{self.contents.git_dir}/index")
            return facts.st_ino, facts.st_mtime_ns
        return None

    def set_aside(self, git_dir: Path) -> None:
        """Moves a repository that an agent made out of the worktree."""
        if git_dir.is_dir() and not git_dir.is_symlink():
            aside = self.path.parent / f"{self.key}.aside"
            aside.mkdir(exist_ok=True)
            git_dir.rename(aside / f"{time.time_ns()}.git")
        else:
            remove(git_dir)

    def attach(self, git: Git, branch: str, commit: str) -> None:
        """Puts HEAD back on `branch`, or detaches it at `commit`, so that no other branch is moved."""
        git_dir = Path(self.contents.git_dir)
        for name in set(_HALF_DONE).intersection(os.listdir(git_dir)):
            remove(git_dir / name)
        head = (git_dir / "HEAD").read_bytes()
        if branch and head != os.fsencode(f"ref: refs/heads/{branch}\n"):
            git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        elif not branch and head.startswith(b"ref:"):
            git.set_refs({"HEAD": commit})

    def destroy(self, env: Mapping[str, str]) -> None:
        shared = Git(self.repo, env).common_dir()
        self.contents = Contents()
        # On a full disk, the record can only be written after the files have gone.
        with suppress(OSError):
            self.store()
        with exclusive(shared):
            remove(shared / "worktrees" / self.path.name)
        for path in (self.path, self.path.parent / f"{self.key}.aside", self._file):
            remove(path)
