"""Finds Callboard's last landing on the current branch, and takes back that and nothing else."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..bus.work import Landing
from ..text import printable
from .committing import Committer
from .git import Blocked, Git, fields, listing
from .history import History
from .replay import replay

RUN_TRAILER = "Callboard-Run"
UNDO_TRAILER = "Callboard-Undo"

Records = Callable[[str], Sequence[Landing] | None]
"""Gives a run's landings, or None if the journal does not know the run."""
Recent = Callable[[], Sequence[tuple[str, Landing]]]
"""Gives the landings of the latest runs, each with the branch that it moved."""


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    run: str
    parent: str | None
    mixed: bool
    """Its message quotes ours, as that of a squash does."""


@dataclass(frozen=True)
class LastLanding:
    commits: tuple[Commit, ...] = ()
    """Newest first."""
    record: Landing | None = None


class Undoing:
    def __init__(self, root: Path, env: Mapping[str, str], records: Records, recent: Recent) -> None:
        self._root = root
        self._env = env
        self._records = records
        self._recent = recent
        self._git = Git(root, env, "quiet")

    def last_landing(self) -> LastLanding:
        """Raises Blocked if the newest work of ours cannot be told apart from someone else's."""
        return self._last_of(*self._walk())

    def _last_of(self, standing: list[Commit], gone: set[str]) -> LastLanding:
        last = self._identify(standing)
        if last.record:
            self._refuse_if_reworded(last.commits, last.record, gone)
        return last

    def _refuse_if_reworded(self, found: Sequence[Commit], record: Landing, gone: set[str]) -> None:
        """A commit whose message has lost our trailer is not found, so part of a landing, or all, would be skipped."""
        later = [(branch, each) for branch, each in self._recent() if each.time > record.time and not each.undone]
        here = self._branch() if later else ""
        ranges = [(each.base, each.tip) for branch, each in later if branch == here and {*each.commits.values()} - gone]
        if len(found) < len(record.commits):
            patches = self._patch_ids([*record.commits.values(), *(commit.id for commit in found)])
            seen = {patches.get(commit.id) for commit in found}
            ranges += [
                (f"{id}^", id) for id in record.commits.values() if id not in gone and patches.get(id) not in seen
            ]
        for start, end in ranges:
            base, tip, head = self._git.resolve(start, end, "HEAD")
            if not (base and tip and head):
                continue
            reverted = replay(self._git, head, tip, base)
            if not (reverted.clean and reverted.empty):  # else the user has dropped that work
                raise Blocked(
                    f"The commit {tip[:12]} of the last landing has been rewritten since, so its work cannot be told "
                    "from anyone else's. Nothing was changed. Use `git revert` on the commits that you want taken back."
                )

    def _branch(self) -> str:
        return self._git.attempt("symbolic-ref", "-q", "HEAD").out.strip().removeprefix("refs/heads/")

    def _walk(self) -> tuple[list[Commit], set[str]]:
        """Our commits that stand, newest first, and the ids of those that were taken back."""
        search = ("--fixed-strings", f"--grep={RUN_TRAILER}: ", "--grep=This reverts commit ", "--ignore-missing")
        form = ("--no-commit-header", "--format=%x00%H %P%n%s%n%b", "--topo-order")
        standing: list[Commit] = []
        gone: set[str] = set()
        # An undo counts commits of its run, so it still holds once a rebase has changed their ids.
        to_skip = Counter[str]()
        for record in fields(self._git("rev-list", *form, *search, "HEAD", "--")):
            ids, subject, body = record.split("\n", 2)
            id, *parents = ids.split()
            runs = re.findall(rf"^(\s*){RUN_TRAILER}: (\S+)", body, re.M)
            reverted = re.findall(r"^This reverts commit (\w+)", body, re.M)
            if id in gone:
                continue
            if not runs:
                if undo := re.search(rf"^{UNDO_TRAILER}: (\S+)", body, re.M):
                    to_skip[undo[1]] += len(reverted)
                else:
                    gone.update(reverted)
            elif to_skip[runs[0][1]]:
                to_skip[runs[0][1]] -= 1
                gone.add(id)
            else:
                mixed = len(runs) > 1 or bool(runs[0][0].strip("\n")) or len(parents) > 1
                standing.append(Commit(id, printable(subject), runs[0][1], next(iter(parents), None), mixed))
        return standing, gone

    def _identify(self, standing: list[Commit]) -> LastLanding:
        if not standing:
            return LastLanding()
        newest = standing[0]
        if newest.mixed:
            raise _not_ours_alone(newest)
        own = [commit for commit in standing if commit.run == newest.run and not commit.mixed]
        records = self._records(newest.run)
        if records is None:
            return LastLanding(tuple(own))
        for record in reversed(records):
            ids = set(record.commits.values())
            exact = tuple(commit for commit in own if commit.id in ids)
            if newest.id in ids and len(exact) == len(ids):
                return LastLanding(exact, record)
        return self._by_patch(own, records)

    def _by_patch(self, own: list[Commit], records: Sequence[Landing]) -> LastLanding:
        """After a rebase, a commit is known by what it changes."""
        recorded = [id for record in records for id in record.commits.values()]
        if None in self._git.resolve(*recorded, "HEAD"):  # git has collected them, so only its history is left
            return LastLanding(tuple(own), records[-1])
        patches = self._patch_ids([*recorded, *(commit.id for commit in own)])
        known = {patches.get(id) for id in recorded}
        for record in reversed(records):
            wanted = {patches.get(id) for id in record.commits.values()}
            if patches.get(own[0].id) in wanted:
                matching = tuple(commit for commit in own if patches.get(commit.id) in wanted)[: len(record.commits)]
                altered = [commit for commit in own if patches.get(commit.id) not in known]
                if altered and len(matching) < len(record.commits):
                    raise _not_ours_alone(altered[0])
                return LastLanding(matching, record)
        raise _not_ours_alone(own[0])

    def _patch_ids(self, commits: Sequence[str]) -> dict[str, str]:
        show = ("diff-tree", "--stdin", "--root", "-r", "-p", "-U0", "--full-index")
        patches = self._git(*show, stdin="".join(f"{id}\n" for id in dict.fromkeys(commits)))
        pairs = (line.split() for line in self._git("patch-id", "--stable", stdin=f"{patches}\n").splitlines())
        return {commit: patch for patch, commit in pairs}

    def undo(self, expected: Sequence[str], history: History, signoff: bool | None = None) -> str:
        """Reverts the last landing, which must be the `expected` commits, and returns the branch's new head."""
        git = self._git
        branch = self._branch()
        head = git.resolve("HEAD")[0]
        if not branch or not head:
            raise Blocked("HEAD is not on a branch with commits. Switch to the branch that the work landed on.")
        standing, gone = self._walk()
        if set(expected) <= gone:
            return head
        commits = self._last_of(standing, gone).commits
        if set(expected) != {commit.id for commit in commits}:
            raise Blocked(f"The last landing on {branch} is no longer the one that was shown. Look at it again.")
        tree = self._reverted(head, commits)
        committer = Committer(self._root, self._env, signoff)
        message = _message(commits)
        tip = committer.commit(tree, head, committer.signed_off(message) if committer.signs_off else message)
        if not history.land(branch, head, tip).landed:
            raise Blocked(f"{branch} moved while the undo was being made. Nothing was changed. Try again.")
        return tip

    def _reverted(self, head: str, commits: Sequence[Commit]) -> str:
        """The tree of `head` without these commits. Those that follow each other go in one step."""
        git = self._git
        stretches: list[list[Commit]] = []
        for commit in commits:
            if stretches and stretches[-1][-1].parent == commit.id:
                stretches[-1].append(commit)
            else:
                stretches.append([commit])
        tree = ""
        for stretch in stretches:
            onto = git.private_commit(tree, [head], "Partly undone") if tree else head
            reverted = replay(git, onto, stretch[0].id, stretch[-1].parent or git.stand_in())
            if not reverted.clean:
                raise Blocked(
                    f'Undoing "{stretch[0].subject}" conflicts with later work in {listing(reverted.conflicts)}. '
                    f"Nothing was changed. Use `git revert {stretch[0].id[:12]}` to resolve it by hand."
                )
            tree = reverted.tree
        return tree


def _message(commits: Sequence[Commit]) -> str:
    more = f" and {len(commits) - 1} more" if len(commits) > 1 else ""
    lines = "\n".join(f"This reverts commit {commit.id}." for commit in commits)
    return f'Revert "{commits[0].subject}"{more}\n\n{lines}\n\n{UNDO_TRAILER}: {commits[0].run}'


def _not_ours_alone(commit: Commit) -> Blocked:
    return Blocked(
        f'The commit {commit.id[:12]} ("{commit.subject}") is not as Callboard landed it, so its work cannot be told '
        f"from anyone else's. Nothing was changed. `git revert {commit.id[:12]}` takes back all of that commit."
    )
