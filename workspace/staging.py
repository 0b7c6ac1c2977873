"""Turns what an agent left in a worktree into a tree, and gives a reason for all that is not in it."""

import os
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial

from . import leftovers, scratch, submodules
from .disk import is_folder, lineage, under
from .entries import SUBMODULE
from .files import Files
from .folder import WorktreeFolder
from .git import Delta, Git, fields, terminated
from .left_out import Omission
from .leftovers import CheckOutputs
from .origin import examine_disk
from .outputs import Outputs
from .overlap import meanwhile
from .patched_files import PatchedFiles
from .walking import walk

_IGNORED = "git ignores it; it lands if it is added with `git add -f`"
_MADE = "the set-up or the check writes it too; if it is work, it lands once it is added with `git add -f`"
_INSTALLED = "it holds installed packages"
_BY_TOOLS = "a tool left it"
_COPY = "it is a copy of the user's own file, which is never committed"
_NESTED = "it is a repository inside the repository, whose files land as plain files"
_WORKTREE = "it is a further git worktree, kept as plain files; what is copied from it into the project lands"
_LINK = "it is a link to a place that a clone does not have; a relative link inside the repository lands"
_IN_SUBMODULE = "it is a change inside a submodule, which belongs in that submodule's own repository"
_UNPUBLISHED = "the submodule points at a commit that its remote does not have, so nobody else could fetch it"
_MOST_BY_HAND = 10
"""More ignored files than this in a build folder are a build."""


@dataclass(frozen=True)
class Staged:
    tree: str
    omissions: list[Omission]


def stage(folder: WorktreeFolder, outputs: Outputs, env: Mapping[str, str], most_bytes: int) -> Staged:
    """It changes no file, so it is safe to repeat."""
    staging = _Staging(folder, outputs, env, most_bytes)
    return Staged(staging.tree_of(folder.files(env)), staging.omissions)


def stage_tracked(folder: WorktreeFolder, outputs: Outputs, env: Mapping[str, str], most_bytes: int) -> str:
    """The tree with no new file but those that were added in the scratch repository."""
    return _Staging(folder, outputs, env, most_bytes, only_added=True).tree_of(folder.files(env))


class _Staging:
    def __init__(
        self,
        folder: WorktreeFolder,
        outputs: Outputs,
        env: Mapping[str, str],
        most_bytes: int,
        *,
        only_added: bool = False,
    ) -> None:
        self.omissions: list[Omission] = []
        self._folder = folder
        self._root = folder.path
        self._contents = folder.contents
        self._outputs = outputs
        self._output_places = set(folder.contents.outputs)
        self._touched_outputs = set(outputs.touched())
        self._env = env
        self._most_bytes = most_bytes
        self._only_added = only_added
        self._installed = cache(partial(leftovers.is_installed, self._root))

    @cached_property
    def _check_outputs(self) -> dict[str, str]:
        return CheckOutputs(self._folder.layout.check_outputs).contents()

    def tree_of(self, files: Files) -> str:
        with meanwhile(files.loose) as loose:
            touched = files.touched()
        patched = PatchedFiles(self._folder, files, touched, self._touched_outputs)
        self._touched_outputs |= patched.wanted
        declared = self._declared(files)
        dropped = [path for path in self._submodules_of(files) if path not in declared]
        # What was a file or a submodule may be a folder of new files now.
        places = [*loose.result(), *(path for path in (*touched, *dropped) if is_folder(self._root / path))]
        new = self._choose_new(files, dict(self._new_files(files, places, declared)))
        removed = [*dropped, *(path for path, delta in touched.items() if self._is_removed(delta, path))]
        edited = [path for path, delta in touched.items() if delta.status != "D" and self._is_edit(path)]
        sizes = {path: facts.st_size for path, facts in walk(self._root, [*edited, *new], lambda _: False)}
        large = self._too_large(files, sizes, touched)
        written = [path for path in (*edited, *new) if path not in large and not self._is_stray_link(path)]
        with files.draft() as git:
            removed += self._renamed_by_case(files, new)
            if removed:
                git("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(files, removed))
            if written:
                git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=_listed(files, written))
            self.omissions += patched.take_back(git, written)
            for path, url in declared.items():
                self._stage_submodule(files, git, path, url)
            return git("write-tree")

    def _omit(self, path: str, why: str, *, may_be_work: bool = False, by_tools: bool = False) -> None:
        self.omissions.append(Omission(path, why, (path,), may_be_work, by_tools))

    def _is_untouched_output(self, path: str) -> bool:
        return path in self._output_places and path not in self._touched_outputs

    def _is_removed(self, delta: Delta, path: str) -> bool:
        return delta.status == "D" and path not in self._contents.copies and not self._is_untouched_output(path)

    def _is_edit(self, path: str) -> bool:
        # Bytecode that was once committed by accident changes whenever the tests run.
        if self._is_untouched_output(path) or path.endswith(".pyc"):
            return False
        if path in self._contents.copies:
            self._omit(path, _COPY)
            return False
        return True

    def _new_files(
        self, files: Files, places: Collection[str], skipped: Collection[str]
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Each loose file that neither the set-up nor a tool left. A nested repository's files are plain files."""
        passed_over: set[str] = set()
        for path, facts in walk(self._root, places, lambda path: path not in passed_over):
            if path in self._output_places:
                passed_over.add(path)
                yield from self._among_outputs(path)
            elif path in self._contents.copies or path in skipped or leftovers.is_cache(self._root / path):
                passed_over.add(path)
            elif path.rpartition("/")[2].lower() == ".git":
                passed_over.add(path)
                self._omit(path, _NESTED)
            elif stat.S_ISDIR(facts.st_mode) and scratch.is_further_worktree(self._root / path):
                passed_over.add(path)
                self._omit(path, _WORKTREE, may_be_work=True)
            elif not stat.S_ISREG(facts.st_mode) and self._installed(path):
                passed_over.add(path)
                self._omit(path, _INSTALLED, by_tools=True)
            elif leftovers.is_made_by_tools(path):
                passed_over.add(path)
                self._omit(path, _BY_TOOLS, by_tools=True)
            elif _is_content(facts):
                yield path, facts

    def _among_outputs(self, output: str) -> Iterator[tuple[str, os.stat_result]]:
        paths = [path for path in self._touched_outputs if path == output or path.startswith(f"{output}/")]
        installed: dict[str, list[str]] = {}
        for path, facts in walk(self._root, paths, lambda _: False):
            if not _is_content(facts) or leftovers.is_cache(self._root / path):
                continue
            if path in self._contents.copies:
                self._omit(path, _COPY)
            elif holder := next(filter(self._installed, reversed(list(lineage(path))[1:])), None):
                installed.setdefault(holder, []).append(path)
            else:
                yield path, facts
        for holder, inside in installed.items():
            self.omissions.append(Omission(holder, _INSTALLED, tuple(inside), may_be_work=False, by_tools=True))

    def _choose_new(self, files: Files, found: Mapping[str, os.stat_result]) -> list[str]:
        if not found:
            return []
        names = terminated(f"./{path.removeprefix(files.prefix)}" for path in found)
        answer = files.git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=names)
        if answer.code > 1:
            raise files.git.failure(["check-ignore"], answer)
        ignored = {files.prefix + name.removeprefix("./") for name in fields(answer.out)}
        added = cache(lambda: {files.prefix + name for name in scratch.added(files.path, files.git)})
        built = {path for path in ignored if leftovers.is_output(self._root, path)}
        empty_submodules = files.empty_submodules
        chosen: list[str] = []
        for path in sorted(found):
            if under(path, empty_submodules):
                self._omit(path, _IN_SUBMODULE, may_be_work=True)
            elif path in self._outputs or path in self._check_outputs:
                if self._wants_made_file(path, added, ignored=path in ignored):
                    chosen.append(path)
            elif path in ignored and path not in added():
                work = leftovers.looks_written(self._root, path) and found[path].st_size <= self._most_bytes
                by_tools = leftovers.is_log(path) or (path in built and len(built) > _MOST_BY_HAND)
                self._omit(path, _IGNORED, may_be_work=work, by_tools=by_tools and not work)
            elif not self._only_added or path in added():
                chosen.append(path)
        return chosen

    def _wants_made_file(self, path: str, added: Callable[[], Collection[str]], *, ignored: bool) -> bool:
        """Whether a file that the set-up or a check writes too is part of the change. If not, it says why."""
        is_code = leftovers.looks_like_code(self._root, path)
        by_tools = not is_code and (leftovers.is_report(path) or leftovers.is_output(self._root, path))
        as_made = self._check_outputs.get(path) == leftovers.content_of(self._root / path)
        work = not (by_tools or as_made) and leftovers.looks_written(self._root, path)
        # `git add -A` takes reports too, so adding one is not yet a wish to commit it.
        if (is_code or work or path in self._contents.asked) and path in added():
            return True
        self._omit(path, _MADE, may_be_work=work and not ignored, by_tools=by_tools or (as_made and not is_code))
        return False

    def _too_large(self, files: Files, sizes: Mapping[str, int], touched: Mapping[str, Delta]) -> set[str]:
        large: set[str] = set()
        for path, size in sizes.items():
            if size <= self._most_bytes:
                continue
            if files.git("check-attr", "-z", "filter", "--", path.removeprefix(files.prefix)).endswith("\0lfs\0"):
                continue
            if path in touched and size <= 2 * int(files.git("cat-file", "-s", touched[path].old_id)):
                continue
            large.add(path)
            why = f"its {size:,} bytes are over max_file_bytes ({self._most_bytes:,}); Git LFS has no such limit"
            is_log = leftovers.is_log(path)
            self._omit(path, why, may_be_work=not is_log, by_tools=is_log)
        return large

    def _is_stray_link(self, path: str) -> bool:
        place = self._root / path
        if not place.is_symlink():
            return False
        target = os.readlink(place)
        if os.path.isabs(target):
            layout = self._folder.layout
            ours = {str(each) for each in (self._root, layout.shared, layout.repo)}
            stray = under(os.path.normpath(target), ours) or under(os.path.realpath(target), ours)
        else:
            stray = os.path.normpath(os.path.join(os.path.dirname(path), target)).partition("/")[0] == ".."
        if stray:
            self._omit(path, _LINK, may_be_work=True)
        return stray

    def _renamed_by_case(self, files: Files, new: Collection[str]) -> list[str]:
        """On a disk that ignores case, a file still answers to its old name."""
        if not (new and examine_disk(self._root.parent).ignores_case):
            return []
        folded = {path.casefold() for path in new}
        return [path for path in files.tracked() if path.casefold() in folded]

    def _submodules_of(self, files: Files) -> list[str]:
        inside = [path for path in self._contents.submodules if path.startswith(files.prefix)]
        return [path for path in inside if not under(os.path.dirname(path), inside)]

    def _declared(self, files: Files) -> dict[str, str]:
        """The address of each submodule that .gitmodules now names."""
        if (file := files.path / ".gitmodules").is_symlink() or not file.is_file():
            return {}
        found = submodules.declared(files.git, files.origin, "--file", str(file))
        return {
            path: each.url
            for name, each in found.items()
            if (path := files.prefix + name) in self._contents.submodules or self._is_repository(path)
        }

    def _is_repository(self, path: str) -> bool:
        place = self._root / path
        return place.resolve() == place and place != self._root and os.path.lexists(place / ".git")

    def _stage_submodule(self, parent: Files, git: Git, path: str, url: str) -> None:
        old_url, pointer = self._contents.submodules.get(path, (url, None))
        place = self._root / path
        if not is_folder(place) or place.resolve() != place:
            return
        head = scratch.read_refs(place).get("HEAD", pointer)
        mirror = self._folder.mirror(url, self._env)
        why = _UNPUBLISHED if mirror.trusted else f"{_UNPUBLISHED}, or it is private: {submodules.NOT_NAMED}"
        if head and (head != pointer or url != old_url) and mirror.is_published(head):
            name = path.removeprefix(parent.prefix)
            git("update-index", "--add", "--replace", "--cacheinfo", SUBMODULE, head, name)
            self._omit_edits(self._at(path, url, head), head)
        elif pointer is None:
            self._omit(path, why, may_be_work=True)
        else:
            if head != pointer:
                self.omissions.append(Omission(path, why, (), may_be_work=True, by_tools=False))
            self._omit_edits(self._folder.submodule(path, old_url, self._env), pointer)

    def _at(self, path: str, url: str, commit: str) -> Files:
        """A submodule's files, as measured from a commit that the agent checked out."""
        files = self._folder.submodule(path, url, self._env)
        index = files.index.with_suffix(".moved.index")
        files = Files(self._root, files.prefix, commit, files.origin, index, files.git.env, self._contents.submodules)
        files.git("read-tree", commit)
        return files

    def _omit_edits(self, files: Files, commit: str) -> None:
        for delta in files.git.deltas(commit, self.tree_of(files)):
            self._omit(files.prefix + delta.path, _IN_SUBMODULE, may_be_work=True)


def _is_content(facts: os.stat_result) -> bool:
    return stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode)


def _listed(files: Files, paths: Collection[str]) -> str:
    return terminated(path.removeprefix(files.prefix) for path in paths)
