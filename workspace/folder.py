"""One worktree on disk: its files, its submodules and its record, brought to a commit and taken away again."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..places import digest
from . import records, scratch, setups, submodules
from .disk import is_folder, move_to_trash, remove
from .files import Files
from .git import Git
from .origin import open_origin
from .records import Contents
from .submodules import Mirror


@dataclass(frozen=True)
class Layout:
    repo: Path
    state: Path
    """Holds the records and indexes of one pool."""
    shared: Path
    """Holds the worktrees of every pool, and what they share."""

    @property
    def mirrors(self) -> Path:
        return self.shared / "submodules"

    @property
    def setups(self) -> Path:
        return setups.folder_in(self.shared)

    @property
    def check_outputs(self) -> Path:
        return self.shared / "check-outputs.json"


class WorktreeFolder:
    def __init__(self, layout: Layout, key: str) -> None:
        self.layout = layout
        self.key = key
        self.contents = records.load(self.beside("contents"), Contents)
        self._refs: dict[str, dict[str, str]] = {}
        """The origin's refs at the last move, by the prefix of the files."""

    @property
    def path(self) -> Path:
        # All of one length, so that a set-up which holds one of these names can be given another.
        return Path(self.contents.path) if self.contents.path else self.layout.shared / f"callboard-{self.key}"

    def beside(self, kind: str) -> Path:
        """A file of this worktree's that nothing in the worktree may write."""
        return self.layout.state / f"{self.key}.{kind}"

    def store(self) -> None:
        records.store(self.beside("contents"), self.contents)

    def exists(self) -> bool:
        return bool(self.contents.commit or self.contents.git_dir) and self.path.is_dir()

    def files(self, env: Mapping[str, str]) -> Files:
        origin = open_origin(self.layout.repo, env)
        return Files(self.path, "", self.contents.commit, origin, self.beside("index"), env, self.contents.submodules)

    def submodule(self, path: str, url: str, env: Mapping[str, str]) -> Files:
        mirror = self.mirror(url, env)
        index = self.beside(f"{digest((path, url))}.index")
        old_url, pointer = self.contents.submodules.get(path, ("", ""))
        commit = pointer if old_url == url else ""
        return Files(self.path, f"{path}/", commit, mirror.origin(), index, mirror.env, self.contents.submodules)

    def mirror(self, url: str, env: Mapping[str, str]) -> Mirror:
        return Mirror(self.layout.mirrors, url, self.layout.repo, env)

    def all_files(self, env: Mapping[str, str]) -> list[Files]:
        inner = (self.submodule(path, url, env) for path, (url, _) in self.contents.submodules.items())
        return [self.files(env), *inner]

    def refs(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """The user's branches and tags."""
        return self._refs_of(self.files(env))

    def _refs_of(self, files: Files) -> dict[str, str]:
        if files.prefix not in self._refs:
            self._refs[files.prefix] = files.refs()
        return self._refs[files.prefix]

    def make(self, commit: str, env: Mapping[str, str]) -> None:
        """Makes it from nothing, over whatever an earlier attempt left."""
        old = self.contents
        self._remove_files(Contents(parked=old.parked, branch=old.branch, branch_tip=old.branch_tip), env)
        self.contents.path = str(self.path)
        self.store()
        self.path.mkdir(mode=0o700, parents=True)
        self.move(commit, env, ())

    def move(self, commit: str, env: Mapping[str, str], kept: Collection[str]) -> None:
        """Makes the files those of a fresh clone of `commit`, with its submodules, and leaves `kept` beside them."""
        self._refs = {}
        files = self.files(env)
        files.move(commit, kept)
        found = self._move_submodules(files, commit, files.origin.common_dir, env, kept)
        if gone := self.contents.submodules.keys() - found.keys():
            for path in gone:
                if (self.path / path).parent.resolve() == (self.path / path).parent:
                    remove(self.path / path)
            self.contents.submodules = {}
            self.move(commit, env, kept)
            return
        self.contents.commit = commit
        self.contents.submodules = found
        self.store()

    def _move_submodules(
        self,
        parent: Files,
        commit: str,
        users_copy: Path,
        env: Mapping[str, str],
        kept: Collection[str],
        *,
        trusted: bool = False,
    ) -> dict[str, list[str]]:
        """With `trusted`, the commit comes from a submodule that the user has named, so no agent wrote it."""
        found: dict[str, list[str]] = {}
        if not (parent.path / ".gitmodules").exists():
            return found
        declared = submodules.declared(parent.git, parent.origin, "--blob", f"{commit}:.gitmodules")
        if trusted:
            submodules.trust(self.layout.mirrors, (digest(each.url) for each in declared.values()))
        elif not parent.prefix:
            submodules.trust(self.layout.mirrors, submodules.users_addresses(self.layout.repo, env))
        for name, pointer in submodules.pointers(parent.git, commit, list(declared)).items():
            path = parent.prefix + name
            url = declared[name].url
            users_inner = users_copy / "modules" / declared[name].name.replace("..", "_").lstrip("/")
            mirror = self.mirror(url, env)
            mirror.provide(pointer, users_inner)
            files = self.submodule(path, url, env)
            files.move(pointer, kept)
            found[path] = [url, pointer]
            found |= self._move_submodules(files, pointer, users_inner, env, kept, trusted=mirror.trusted)
        return found

    def renew_scratch(self, branch: str | None, env: Mapping[str, str], head: str | None = None) -> None:
        """Gives it a new scratch repository, whose index holds the files' commit. So does HEAD, or else `head`."""
        contents = self.contents
        pointers = [pointer for _, pointer in contents.submodules.values()]
        for files, commit in zip(self.all_files(env), [head or contents.commit, *pointers], strict=True):
            if is_folder(files.path) and files.path.resolve() == files.path:
                files.build_scratch(commit, None if files.prefix else branch, self._refs_of(files))
                inner = (path for path in contents.outputs if path.startswith(files.prefix))
                scratch.exclude(files.path, (path.removeprefix(files.prefix) for path in inner))

    def unregister(self, env: Mapping[str, str]) -> None:
        """Takes a worktree of release 0.1 out of the user's repository."""
        if self.contents.git_dir:
            remove(Git(self.layout.repo, env).common_dir() / "worktrees" / self.path.name)

    def _remove_files(self, then: Contents, env: Mapping[str, str]) -> None:
        path = self.path
        self.unregister(env)
        self.contents.commit = ""
        self.contents.git_dir = ""
        # On a full disk, the record can only be written after the files have gone.
        with suppress(OSError):
            self.store()
        if os.path.lexists(path):
            move_to_trash(path, self.layout.shared)
        for name in os.listdir(self.layout.state):
            if self.key in name and not name.endswith((".owner", ".owner.draft", ".contents")):
                remove(self.layout.state / name)
        self.contents = then

    def destroy(self, env: Mapping[str, str]) -> None:
        self._remove_files(Contents(), env)
        remove(self.beside("contents"))
