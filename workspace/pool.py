"""A node's worktrees: who holds which, reuse, and cleaning up without losing work."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import records
from .git import Git
from .records import Owner, exclusive
from .site import Site
from .worktree import SAVED_REFS, SNAPSHOT_SUBJECT, WORK_REFS, Worktree

_CLEANING = "\0cleaning"
"""A seat that no agent has, which keeps a worktree from being claimed while it is removed."""


@dataclass(frozen=True)
class Cleaned:
    path: Path
    branch: str
    saved_ref: str | None
    removed: bool


class Pool:
    """Safe to share between threads, and between processes that use the same folder."""

    def __init__(self, repo: Path, folder: Path, records: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._repo, self._folder, self._records = repo.resolve(), folder.resolve(), records
        self._worktrees: dict[str, Worktree] = {}
        self._seats: dict[str, tuple[Worktree, str]] = {}
        """Those that this pool holds, each with its agent."""

    def claim(self, seat: str, agent: str, commit: str, env: Mapping[str, str]) -> Worktree:
        """The worktree that `seat` holds, else a free one, else a new one at `commit`. No agent means no branch."""
        worktree, holder = self._seats.get(seat, (None, None))
        reassigned = False
        if worktree is None or holder != agent or not self._owner_file(worktree.site.key).exists():
            with exclusive(self._folder):
                owners = self._owners()
                key = self._choose(owners, seat, agent)
                before = owners.get(key, Owner())
                worktree, reassigned = self._take(key, before, seat, agent), before.seat != seat
                self._seats[seat] = worktree, agent
        with worktree.lock:
            if reassigned:
                worktree.park(env)
                worktree.site.contents.job = ""
            worktree.fresh = worktree.assign(_branch(agent, worktree.site.key), commit, env) or reassigned
        return worktree

    def _choose(self, owners: Mapping[str, Owner], seat: str, agent: str) -> str:
        for key, owner in owners.items():
            if owner.seat == seat and (owner.is_us() or not owner.lives(self._owner_file(key))):
                return key

        def merit(key: str) -> tuple[bool, bool, bool, bool]:
            worktree = self._worktree(key)
            contents = worktree.site.contents
            return owners[key].agent == agent, bool(contents.fingerprint), bool(contents.git_dir), not owners[key].agent

        return max((key for key, owner in owners.items() if not owner.seat), key=merit, default=_new_key())

    def _take(self, key: str, before: Owner, seat: str, agent: str) -> Worktree:
        if before.process and not before.is_us():
            # What we remember of it is from before another process had it.
            self._worktrees.pop(key, None)
        worktree = self._worktree(key)
        worktree.branch = _branch(before.agent, key)
        records.store(self._owner_file(key), Owner.here(seat, agent))
        return worktree

    def stock(self, count: int, commit: str, env: Mapping[str, str]) -> None:
        """Makes sure that `count` free worktrees exist. A claim that comes meanwhile gets one of them."""
        with exclusive(self._folder):
            free = [key for key, owner in self._owners().items() if not owner.seat]
            for _ in range(count - len(free)):
                free.append(_new_key())
                records.store(self._owner_file(free[-1]), Owner.here("", ""))
        for key in free[:count]:
            with exclusive(self._folder):
                file = self._owner_file(key)
                owner = records.load(file, Owner)
                if owner.seat or not file.exists() or (not owner.is_us() and owner.lives(file)):
                    continue
                worktree = self._take(key, owner, "", owner.agent)
            worktree.ensure(commit, env)

    def release(self, prefix: str) -> None:
        """Frees the seats that start with `prefix`. The files of an unfinished job are saved under a ref first."""
        with exclusive(self._folder):
            held = [
                (self._take(key, owner, owner.seat, owner.agent), owner)
                for key, owner in self._owners().items()
                if owner.seat and owner.seat.startswith(prefix)
                if owner.is_us() or not owner.lives(self._owner_file(key))
            ]
        for worktree, owner in held:
            worktree.park(worktree.env or os.environ)
            with exclusive(self._folder):
                records.store(self._owner_file(worktree.site.key), Owner.here("", owner.agent))
                self._seats.pop(owner.seat, None)

    def beat(self) -> None:
        for worktree, _ in list(self._seats.values()):
            with suppress(OSError):
                os.utime(self._owner_file(worktree.site.key))

    def clean(
        self,
        env: Mapping[str, str],
        keep: Collection[str] = (),
        only: str | None = None,
        *,
        save: bool = True,
        idle: bool = False,
    ) -> list[Cleaned]:
        """Removes the worktrees that no live owner holds, but for seats that start with one of `keep`.

        With `only`, it removes just that seat's, even if this process holds it. With `idle` too, the caller knows
        that the seat will get no more jobs, so it is removed whoever holds it.
        """
        cleaned: list[Cleaned] = []
        for key in self._owners():
            with exclusive(self._folder):
                file = self._owner_file(key)
                owner = records.load(file, Owner)
                if not file.exists() or only not in (None, owner.seat):
                    continue
                held = owner.lives(file) and not (only is not None and (idle or owner.is_us()))
                if owner.seat and (held or owner.seat.startswith(tuple(keep))):
                    cleaned.append(Cleaned(self._worktree(key).path, _branch(owner.agent, key), None, removed=False))
                    continue
                worktree = self._take(key, owner, _CLEANING, owner.agent)
                self._seats.pop(owner.seat, None)
            try:
                cleaned.append(self._remove(worktree, env, save))
            finally:
                if file.exists():
                    records.store(file, owner)
        return cleaned

    def _remove(self, worktree: Worktree, env: Mapping[str, str], save: bool) -> Cleaned:
        git, key = Git(self._repo, env), worktree.site.key
        with worktree.lock:
            saved = worktree.park(env, whatever_the_job=True) if save else None
            listed = git("for-each-ref", "--format=%(refname) %(objectname)", f"refs/heads/agent/*-{key}")
            branches = dict(line.split(" ") for line in listed.splitlines())
            head = git.resolve(f"worktrees/{worktree.path.name}/HEAD")[0]
            for commit in dict.fromkeys([*branches.values(), head]):
                if save and commit and not _is_kept(git, commit):
                    saved = worktree.keep_saved(git, commit)
            worktree.site.destroy(env)
            if branches:
                git.set_refs(dict.fromkeys(branches))
            self._owner_file(key).unlink()
            self._worktrees.pop(key, None)
        return Cleaned(worktree.path, worktree.branch, saved, removed=True)

    def _owner_file(self, key: str) -> Path:
        return self._folder / f"{key}.owner"

    def _owners(self) -> dict[str, Owner]:
        return {file.stem: records.load(file, Owner) for file in sorted(self._folder.glob("*.owner"))}

    def _worktree(self, key: str) -> Worktree:
        if key not in self._worktrees:
            self._worktrees[key] = Worktree(Site(self._repo, self._folder, key), self._records)
        return self._worktrees[key]


def _new_key() -> str:
    return os.urandom(4).hex()


def _branch(agent: str, key: str) -> str:
    return f"agent/{re.sub(r'[^A-Za-z0-9_]+', '-', agent).strip('-')[:60] or 'agent'}-{key}" if agent else ""


def _is_kept(git: Git, commit: str) -> bool:
    """Whether the commit is on one of the user's branches, is saved already, or has landed in a squashed form."""
    places = ("refs/heads", SAVED_REFS, WORK_REFS)
    holders = git("for-each-ref", "--format=%(refname)", "--contains", commit, *places).splitlines()
    if any(not ref.startswith(("refs/heads/agent/", "refs/heads/callboard/", WORK_REFS)) for ref in holders):
        return True
    # A snapshot loses its ref only to a newer one, or when its run has landed.
    unheld = not any(ref.startswith(WORK_REFS) for ref in holders)
    if unheld and git("log", "-1", "--format=%s", commit, "--").startswith(SNAPSHOT_SUBJECT):
        return True
    tree, landed = git.resolve(f"{commit}^{{tree}}", "HEAD^{tree}")
    if landed is None:
        return not git("ls-tree", tree or commit)
    merged = git.attempt("merge-tree", "--write-tree", "--allow-unrelated-histories", "HEAD", commit)
    return merged.code == 0 and merged.out.strip() == landed
