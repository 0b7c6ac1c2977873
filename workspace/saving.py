"""Saves what would go with a worktree's files or its scratch repository, and is in no snapshot."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..bus.work import Change, LeftOut
from ..text import printable
from . import branches, scratch
from .folder import WorktreeFolder
from .git import Blocked, Git
from .left_out import LeftOutFiles
from .outputs import Outputs
from .staging import stage
from .tooling import MOST_FILE_BYTES

_MOST_PARKED = 20
_MOST_NAMED = 20
_ASIDE = "it is a stash or a branch in the agent's own repository, and only the files on disk land"


@dataclass(frozen=True)
class Parked:
    ref: str | None = None
    left_out: Path | None = None


def save_unfinished(folder: WorktreeFolder, outputs: Outputs, agent: str, env: Mapping[str, str]) -> Parked:
    """Keeps the files and the agent's own commits under a ref, if they hold anything new."""
    contents = folder.contents
    if contents.setting_up:
        # No agent has had the files yet, but they may be those of an earlier try.
        if contents.job and contents.commit != contents.start:
            contents.parked[f"{contents.job} {contents.start}"] = contents.commit
        return Parked()
    git = folder.files(env).git
    left_out = LeftOutFiles(folder.layout.shared)
    if not (start_tree := git.resolve(f"{contents.commit}^{{tree}}")[0]):
        # The repository was cloned again without that commit, so only the files themselves can be saved.
        return Parked(left_out=left_out.save_whole(folder.path)) if contents.unsaved else Parked()
    staged = stage(folder, outputs, env, MOST_FILE_BYTES)
    if not contents.unsaved and staged.tree in (start_tree, contents.saved_tree):
        return Parked()
    tips = scratch.own_commits(folder.path, git, scratch.read_refs(folder.path).values(), [contents.commit])
    omissions = [each for each in staged.omissions if not each.by_tools]
    if staged.tree == start_tree and not (tips or omissions) and contents.commit == contents.start:
        return Parked()
    parents = tips if tips and _take_in(folder, git, tips) else [contents.commit]
    commit = git.private_commit(staged.tree, parents, "Unfinished work")
    saved = left_out.save(folder.path, commit, omissions, alone=True)
    contents.parked = dict([*contents.parked.items(), (f"{contents.job} {contents.start}", commit)][-_MOST_PARKED:])
    return Parked(branches.save(git, agent, folder.key, commit), left_out.place(commit) if saved else None)


def _take_in(folder: WorktreeFolder, git: Git, tips: Sequence[str]) -> bool:
    """Copies the agent's own commits to the user's repository, if they are sound."""
    with suppress(Blocked), tempfile.TemporaryFile() as pack:
        scratch.pack(folder.path, git, tips, folder.contents.commit, pack)
        return not git.execute(git.command("index-pack", "--stdin", "--strict"), stdin=pack).code
    return False


def save_side_commits(folder: WorktreeFolder, change: Change, env: Mapping[str, str]) -> list[LeftOut]:
    """Keeps each stash, and each branch that the agent has left, in a bundle."""
    start = folder.contents.commit
    refs = scratch.read_refs(folder.path)
    known = {start, refs.get("HEAD", start)}
    users = {*folder.refs(env).values(), *known}
    aside = {name: id for name, id in refs.items() if id not in users and not name.startswith("refs/remotes/")}
    if not aside:
        return []
    git = folder.files(env).git
    # The repository began with the user's refs, which may have moved since. What the agent made, it alone holds.
    made = [id for id, found in zip(aside.values(), git.resolve(*aside.values()), strict=True) if not found]
    tips = scratch.own_commits(folder.path, git, made, known) if made else []
    if not (aside := {name: id for name, id in aside.items() if id in tips}):
        return []
    bundle = _bundle_of(folder, change.commit)
    try:
        scratch.bundle(folder.path, git, aside, start, bundle)
    except Blocked:
        # The agent has damaged its repository.
        return []
    diffs = (git("diff-tree", "-U0", "--binary", old, change.commit) for old in {start, change.base})
    covered = _edits_in("\n".join([*diffs, *folder.contents.patches.values()]))
    return [
        LeftOut(
            path=printable(ref),
            why=_ASIDE,
            saved=str(bundle),
            may_be_work=not _is_spare(_edits_in(scratch.diffs(folder.path, git, id, start)), covered),
        )
        for ref, id in list(aside.items())[:_MOST_NAMED]
    ]


def _edits_in(diffs: str) -> set[str]:
    return {line for line in diffs.splitlines() if not line.startswith(("@@ ", "index "))}


def _is_spare(edits: set[str], covered: set[str]) -> bool:
    """As after `git stash apply`: the change has all of its files, and most of its lines."""
    lines = {line for line in edits if line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- "))}
    return edits - lines <= covered and len(lines - covered) <= len(lines) // 3


def give_back_side_commits(folder: WorktreeFolder, snapshot: str, env: Mapping[str, str]) -> None:
    """The author of that snapshot finds them in its new scratch repository. If it leaves them, they are named again."""
    if (bundle := _bundle_of(folder, snapshot)).exists():
        scratch.unbundle(folder.path, Git(folder.layout.repo, env), bundle)


def _bundle_of(folder: WorktreeFolder, snapshot: str) -> Path:
    return LeftOutFiles(folder.layout.shared).place(snapshot) / "commits.bundle"
