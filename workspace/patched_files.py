"""Keeps what a set-up did to tracked files out of a change, unless it belongs to the task's work."""

import json
from collections.abc import Collection, Mapping

from . import scratch
from .files import Files
from .folder import WorktreeFolder
from .git import Delta, Git
from .left_out import Omission
from .records import Contents

_SAME_EDIT = "the set-up makes the same edit; it lands if its author adds it with `git add` when asked"


def note(contents: Contents) -> str:
    """For a snapshot's message: the files that the set-up edits even without the task's work."""
    paths = sorted(contents.patches.keys() - contents.caused)
    return f"\n\n{json.dumps(paths)}" if paths else ""


def caused_by(snapshot: str, contents: Contents, git: Git) -> list[str]:
    """The files that the set-up edits only since that work, as it edits a lock file for a new dependency."""
    if not (snapshot and contents.patches):
        return []
    noted = git.attempt("rev-list", "-1", "--no-commit-header", "--format=%b", snapshot, "--")
    return [] if noted.code else sorted(contents.patches.keys() - json.loads(noted.out.strip() or "[]"))


class PatchedFiles:
    def __init__(self, folder: WorktreeFolder, files: Files, touched: Mapping[str, Delta]) -> None:
        self._folder = folder
        contents = folder.contents
        paths = set[str]() if files.prefix else contents.patches.keys() & touched.keys()
        self._old_ids = {path: touched[path].old_id for path in paths}
        index = scratch.added(files.path, files.git) if paths else {}
        self._added = {path for path, old_id in self._old_ids.items() if index.get(path, old_id) != old_id}
        self.wanted = self._added.intersection(contents.asked) | paths.intersection(contents.caused)
        """`git add -A` takes the set-up's edits too, so only an agent that has been asked can mean them."""

    def take_back(self, draft: Git, written: Collection[str]) -> list[Omission]:
        """Undoes the set-up's edits in a draft that has the `written` files. Names those that then have no change."""
        omissions = [
            self._omission(path, by_hand=False) for path in sorted(self._added.difference(written, self.wanted))
        ]
        for path in sorted((self._old_ids.keys() & written) - self.wanted):
            # Where the agent rewrote the same lines this fails, and its version stands.
            patch = self._folder.contents.patches[path]
            draft.attempt("apply", "--cached", "--reverse", "-C1", "--whitespace=nowarn", stdin=patch)
            if draft.attempt("rev-parse", f":0:{path}").out.strip() == self._old_ids[path]:
                omissions.append(self._omission(path, by_hand=True))
        return omissions

    def _omission(self, path: str, *, by_hand: bool) -> Omission:
        declined = path in self._folder.contents.asked
        return Omission(path, _SAME_EDIT, (path,), may_be_work=by_hand and not declined, by_tools=declined)
