"""Keeps what a set-up did to tracked files out of a change, unless it belongs to the task's work."""

import os
from collections.abc import Collection, Mapping

from ..places import digest
from . import scratch
from .files import Files
from .folder import WorktreeFolder
from .git import Delta, Git
from .left_out import Omission
from .records import Contents
from .tooling import Tooling
from .unpatching import Entry, unpatch

_SAME_EDIT = "the set-up makes the same edit; it lands if its author adds it with `git add` when asked"


def note(contents: Contents, tooling: Tooling) -> str:
    """For a snapshot's message: the set-up, and the files that it edits even without the task's work."""
    marks = map(digest, [tooling.given_commands(setup=True), *sorted(contents.patches.keys() - contents.caused)])
    return f"\n\n{' '.join(marks)}" if contents.fingerprint else ""


def caused_by(snapshot: str, contents: Contents, tooling: Tooling, git: Git) -> list[str]:
    """The files that the same set-up edits only since that work, as it edits a lock file for a new dependency."""
    if snapshot != contents.start or not contents.patches:
        return []
    marks = git.attempt("rev-list", "-1", "--no-commit-header", "--format=%b", snapshot, "--").out.split()
    same_setup = digest(tooling.given_commands(setup=True)) in marks
    return [path for path in sorted(contents.patches) if same_setup and digest(path) not in marks]


class PatchedFiles:
    def __init__(
        self, folder: WorktreeFolder, files: Files, touched: Mapping[str, Delta], rewritten: Collection[str]
    ) -> None:
        """`rewritten` holds those of the set-up's outputs that have been written since."""
        self._folder = folder
        contents = folder.contents
        paths = set[str]() if files.prefix else contents.patches.keys() & touched.keys()
        self._old = {path: Entry(touched[path].old_mode, touched[path].old_id) for path in paths}
        index = scratch.added(files.path, files.git) if paths else {}
        self._added = {path for path, old in self._old.items() if index.get(path, old.id) != old.id}
        caused = paths.intersection(contents.caused)
        if caused and _was_read(touched.keys() - paths, contents):
            # This turn may have taken the cause away again.
            caused = caused.intersection(rewritten)
        self.wanted = self._added.intersection(contents.asked) | caused
        """`git add -A` takes the set-up's edits too, so only an agent that has been asked can mean them."""

    def take_back(self, draft: Git, written: Collection[str]) -> list[Omission]:
        """Undoes the set-up's edits in a draft that has the `written` files. Names those that then have no change."""
        omissions = [
            self._omission(path, by_hand=False) for path in sorted(self._added.difference(written, self.wanted))
        ]
        for path in sorted((self._old.keys() & written) - self.wanted):
            if unpatch(draft, path, self._old[path], self._folder.contents.patches[path]) == self._old[path]:
                omissions.append(self._omission(path, by_hand=not self._git_has_written()))
        return omissions

    def _git_has_written(self) -> bool:
        """As `git stash pop` does, which writes the set-up's edits anew."""
        moves = scratch.moves(self._folder.path)
        return any(move.verb == "reset" or (move.verb != "commit" and move.old != move.new) for move in moves)

    def _omission(self, path: str, *, by_hand: bool) -> Omission:
        declined = path in self._folder.contents.asked
        return Omission(path, _SAME_EDIT, (path,), may_be_work=by_hand and not declined, by_tools=declined)


def _was_read(paths: Collection[str], contents: Contents) -> bool:
    files = set(contents.read_files)
    folders = set(contents.read_folders)
    return any(path in files or os.path.dirname(path) in folders for path in paths)
