"""The hub's hands in the repository: it lands commits, and takes them back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..text import printable
from .committing import Committer
from .git import PRIVATE_REFS, Blocked, Git, fields, listing, read_deltas, ref_name
from .landing import Landing, find_branch, land
from .records import exclusive
from .replay import replay

RUN_TRAILER = "Callboard-Run"
UNDO_TRAILER = "Callboard-Undo"

Status = Literal["added", "modified", "deleted", "renamed"]
_STATUSES: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}


@dataclass(frozen=True)
class FileChange:
    path: str
    status: Status
    added: int
    removed: int
    """Lines. Both are 0 for a binary file."""


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    run: str


class History:
    """Only `land` and `undo` touch the user's files."""

    def __init__(self, root: Path, env: Mapping[str, str], scratch: Path, records: Path) -> None:
        self._root, self._env, self._scratch, self._records = root, env, scratch, records
        self._git = Git(root, env, "quiet")

    def move(self, branch: str, commit: str) -> None:
        """Creates or forces one of our own branches."""
        found = find_branch(self._git, branch)
        if found.head == commit:
            return
        if found.checkout:
            raise Blocked(f"{branch} is checked out in {found.checkout}. Switch to another branch there.")
        self._git.set_refs({f"refs/heads/{branch}": commit})

    def keep(self, ref: str, commit: str) -> None:
        """Guards a commit from garbage collection. A `ref` that is not a full name goes under refs/callboard/."""
        self._git.set_refs({_private(ref): commit})

    def drop_refs(self, prefix: str) -> None:
        """Deletes the refs that are, or lie under, `prefix`. A branch that is checked out stays."""
        listed = self._git("for-each-ref", "--format=%(refname) %(worktreepath)", _private(prefix)).splitlines()
        if refs := [line.strip() for line in listed if not line.partition(" ")[2]]:
            self._git.set_refs(dict.fromkeys(refs))

    def land(self, branch: str, base: str, tip: str) -> Landing:
        """Fast-forwards `branch` from `base` to `tip`. If it has moved, nothing is touched."""
        self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        with exclusive(self._scratch):
            return land(self._root, self._env, self._scratch, branch, base, tip)

    def files(self, base: str, tip: str) -> tuple[FileChange, ...]:
        deltas, rest = read_deltas(self._git("diff-tree", "-r", "-M", "-z", "--raw", "--numstat", base, tip))
        counts = re.findall(r"(\d*)-?\t(\d*)-?\t(?:\0[^\0]*\0)?[^\0]*\0", rest)
        return tuple(
            FileChange(printable(delta.path), _STATUSES.get(delta.status, "modified"), int(plus or 0), int(minus or 0))
            for delta, (plus, minus) in zip(deltas, counts, strict=True)
        )

    def diff(self, base: str, tip: str) -> str:
        return self._git.diff(base, tip, "-p") + "\n" if base != tip else ""

    def last_landing(self) -> tuple[Commit, ...]:
        """The commits of the newest run on the current branch that is not undone, newest first."""
        standing, _ = self._landed()
        return tuple(commit for commit in standing if commit.run == standing[0].run)

    def fate(self, run: str, base: str) -> Literal["last", "undone", ""]:
        """Whether the run that landed on `base` is what `undo` would take back, or has been taken back."""
        standing, undone = self._landed(f"^{base}")
        if any(commit.run == run for commit in standing):
            return "last" if standing[0].run == run else ""
        return "undone" if run in undone.values() else ""

    def _landed(self, *bounds: str) -> tuple[list[Commit], dict[str, str]]:
        """Our commits that stand, and the run of each that is undone."""
        standing: list[Commit] = []
        undone: dict[str, str] = {}
        # An undo names the run and not its commits, so it still counts after the user rebases.
        undone_runs: set[str] = set()
        search = ("--fixed-strings", f"--grep={RUN_TRAILER}: ", f"--grep={UNDO_TRAILER}: ", "--ignore-missing", "HEAD")
        form = ("--no-commit-header", "--format=%x00%H%n%s%n%b", "--topo-order")
        listed = self._git("rev-list", *form, *search, *bounds, "--")
        for record in fields(listed):
            name, subject, *body = record.split("\n")
            trailers = dict(line.strip().split(": ", 1) for line in body if ": " in line.strip())
            if UNDO_TRAILER in trailers and RUN_TRAILER not in trailers:
                undone_runs.add(trailers[UNDO_TRAILER])
            elif trailers.get(RUN_TRAILER) in undone_runs:
                undone[name] = trailers[RUN_TRAILER]
            elif RUN_TRAILER in trailers:
                standing.append(Commit(name, printable(subject), trailers[RUN_TRAILER]))
        return standing, undone

    def undo(self, expected: tuple[str, ...]) -> str:
        """Reverts the last landing, which must be the `expected` commits, and returns the branch's new head."""
        git = self._git
        branch = git.attempt("symbolic-ref", "-q", "HEAD").out.strip().removeprefix("refs/heads/")
        if not branch or not (head := git.resolve("HEAD")[0]):
            raise Blocked("HEAD is not on a branch with commits. Switch to the branch that the work landed on.")
        if set(expected) <= self._landed()[1].keys():
            return head
        commits = self.last_landing()
        if set(expected) != {commit.id for commit in commits}:
            raise Blocked(f"The last landing on {branch} is no longer the one that was shown. Run undo again.")
        committer, tip = Committer(self._root, self._env), head
        for commit in commits:
            reverted = replay(git, tip, commit.id, git.resolve(f"{commit.id}^")[0] or git.stand_in())
            if not reverted.clean:
                raise Blocked(
                    f'Undoing "{commit.subject}" conflicts with later work in {listing(reverted.conflicts)}. '
                    f"Nothing was changed. Use `git revert {commit.id[:12]}` to resolve it by hand."
                )
            message = f'Revert "{commit.subject}"\n\nThis reverts commit {commit.id}.\n\n{UNDO_TRAILER}: {commit.run}'
            tip = committer.commit(reverted.tree, tip, message)
        if not self.land(branch, head, tip).landed:
            raise Blocked(f"{branch} moved while the undo was being made. Nothing was changed. Run undo again.")
        return tip


def _private(ref: str) -> str:
    return ref if ref.startswith("refs/") else PRIVATE_REFS + ref_name(ref.rstrip("/"))
