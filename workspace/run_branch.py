"""A run's branch, which people may commit on too. Nothing of theirs is ever moved over and forgotten."""

from dataclasses import dataclass

from ..bus.work import FoundCommit
from ..text import printable
from .git import PRIVATE_REFS, Blocked, Git

FOLDER = "callboard"
NAMESAKE = f"refs/heads/{FOLDER}"
PLACED_REFS = f"{PRIVATE_REFS}placed/"
"""For each run, where its branch was when Callboard last moved it or looked."""
FOUND_REFS = f"{PRIVATE_REFS}found/"
"""RUN/FROM-TO, at TO: someone else has moved the run's branch from one commit to another."""


def name_for(run: str, namesake_exists: bool) -> str:
    """Git cannot have a folder of branches where there is a branch of that name."""
    return f"{FOLDER}-{run}" if namesake_exists else f"{FOLDER}/{run}"


def merged_branches(git: Git, into: str) -> dict[str, str]:
    """By run, the run branches that `into` holds whole."""
    patterns = (f"refs/heads/{FOLDER}/", f"refs/heads/{FOLDER}-??????")
    refs = git.attempt("for-each-ref", "--format=%(refname)", f"--merged=refs/heads/{into}", *patterns).out.split()
    return {ref[len(f"refs/heads/{FOLDER}/") :]: ref.removeprefix("refs/heads/") for ref in refs}


@dataclass(frozen=True)
class _Seen:
    head: str | None
    checkout: str
    placed: str | None
    moves: list[tuple[str, str]]


class RunBranch:
    def __init__(self, git: Git, run: str, name: str) -> None:
        self._git = git
        self._name = name
        self._ref = f"refs/heads/{name}"
        self._placed = PLACED_REFS + run
        self._found = f"{FOUND_REFS}{run}/"

    def move(self, commit: str) -> tuple[FoundCommit, ...]:
        """Puts the branch at `commit`, and returns all that people have ever committed on it."""
        seen = self._look(None)
        if seen.head != commit and seen.checkout:
            raise Blocked(f"{self._name} is checked out in {seen.checkout}. Switch to another branch there.")
        if (seen.head, seen.placed) != (commit, commit):
            # It fails if someone has committed since the look, and the next try finds that.
            orders = f"update {self._ref}\0{commit}\0{seen.head or '0' * len(commit)}\0" if seen.head != commit else ""
            try:
                self._git("update-ref", "-z", "--stdin", stdin=f"{orders}update {self._placed}\0{commit}\0\0")
            except Blocked:
                # A git that was killed is run again, and then finds the branch that it had already moved.
                if self._look(None, note=False).head != commit:
                    raise
                self._git.set_refs({self._placed: commit})
        return self._commits(seen)

    def found(self, tip: str) -> tuple[FoundCommit, ...]:
        """All that people have ever committed on the branch, which the run believes to be at `tip`."""
        return self._commits(self._look(tip))

    def moved_by_hand(self) -> str | None:
        """The branch's head, if it was a person who put it there."""
        seen = self._look(None, note=False)
        by_hand = seen.placed not in (None, seen.head) or any(after == seen.head for _, after in seen.moves)
        return seen.head if by_hand else None

    def remove(self) -> None:
        """A branch that is checked out, or that someone else has moved, stays."""
        seen = self._look(None, note=False)
        if not seen.checkout and seen.placed in (None, seen.head):
            self._git.set_refs({self._ref: None, self._placed: None})

    def _look(self, believed: str | None, note: bool = True) -> _Seen:
        form = "--format=%(refname) %(objectname) %(worktreepath)"
        listed = self._git("for-each-ref", form, self._ref, self._placed, self._found)
        rows = [line.split(" ", 2) for line in listed.split("\n") if line.startswith("refs/")]
        commits = {ref: commit for ref, commit, _ in rows}
        checkout = next((path for ref, _, path in rows if ref == self._ref), "")
        head = commits.get(self._ref)
        placed = commits.get(self._placed, believed)
        found = (ref for ref in commits if ref.startswith(self._found))
        moves = [(ref.removeprefix(self._found).partition("-")[0], commits[ref]) for ref in found]
        if note and head and placed and head != placed:
            self._git.set_refs({f"{self._found}{placed}-{head}": head, self._placed: head})
            moves.append((placed, head))
        return _Seen(head, checkout, placed, moves)

    def _commits(self, seen: _Seen) -> tuple[FoundCommit, ...]:
        return tuple(commit for before, after in seen.moves for commit in found_between(self._git, before, after))


def found_between(git: Git, before: str, after: str) -> tuple[FoundCommit, ...]:
    """Commit by commit where `after` simply goes on from `before`, and else as one change."""
    options = ("--first-parent", "--reverse", "--no-commit-header", "--format=%H %P%x00%s")
    rows = [line.partition("\0") for line in git("rev-list", *options, f"{before}..{after}").split("\n")]
    steps = [(*ids.split()[:2], subject) for ids, _, subject in rows if " " in ids.strip()]
    if not steps or steps[0][1] != before:
        steps = [(after, before, "Take in the rewritten run branch")]
    return tuple(
        FoundCommit(id=id, parent=parent, subject=printable(subject), files=_files(git, parent, id))
        for id, parent, subject in steps
    )


def _files(git: Git, parent: str, commit: str) -> tuple[str, ...]:
    return tuple(printable(delta.path) for delta in git.deltas(parent, commit))
