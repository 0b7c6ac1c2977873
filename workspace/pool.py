"""A node's worktrees: who holds which, reuse, and cleaning up without losing work."""

import os
from collections.abc import Collection, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from ..processes import Cancel
from . import branches, records, setups
from .disk import empty_trash, move_to_trash, size_of
from .folder import Layout, WorktreeFolder
from .git import Git
from .left_out import LeftOutFiles
from .records import Owner, exclusive
from .saving import Parked
from .tooling import Tooling
from .worktree import Worktree

Kind = Literal["worktree", "set-ups", "tool output", "package cache", "left-out files"]

_CLEANING = "\0cleaning"
"""A seat that no agent has, which keeps a worktree from being claimed while it is removed."""


@dataclass(frozen=True)
class Cleaned:
    path: Path
    branch: str
    saved_ref: str | None
    removed: bool
    saved_files: str | None = None
    """The folder that holds what the saved commit leaves out."""
    bytes: int = 0
    kind: Kind = "worktree"


class Pool:
    """Safe to share between threads, and between processes that use the same folder."""

    def __init__(self, repo: Path, folder: Path, records: Path, shared: Path | None = None) -> None:
        """`folder` holds what is known of the worktrees. Their files are in `shared`, or else there too."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder.resolve()
        self.layout = Layout(repo.resolve(), self._folder, (shared or folder).resolve())
        self._records = records
        self._worktrees: dict[str, Worktree] = {}
        self._seats: dict[str, Worktree] = {}
        """Those that this pool holds."""

    def claim(self, seat: str, agent: str, commit: str, env: Mapping[str, str]) -> Worktree:
        """The worktree that `seat` holds, else a free one, else a new one at `commit`. No agent means no branch."""
        worktree = self._seats.get(seat)
        reassigned = False
        if worktree is None or worktree.agent != agent or not self._owner_file(worktree.folder.key).exists():
            with exclusive(self._folder):
                owners = self._owners()
                key = self._choose(owners, seat, agent)
                before = owners.get(key, Owner())
                worktree = self._take(key, before, seat, agent)
                reassigned = before.seat != seat
                self._seats[seat] = worktree
                worktree.job_over = None
                worktree.neighbours = partial(self._neighbours, seat)
        with worktree.lock:
            if reassigned:
                worktree.park(env)
                worktree.folder.contents.job = ""
                if worktree.path.parent != self.layout.shared:
                    self._empty(worktree, env, save=True)
            worktree.agent = agent
            worktree.fresh = worktree.ensure(commit, env) or reassigned
        return worktree

    def _neighbours(self, seat: str) -> list[Worktree]:
        run = seat.partition("/")[0]
        return [each for other, each in list(self._seats.items()) if other != seat and other.startswith(f"{run}/")]

    def _choose(self, owners: Mapping[str, Owner], seat: str, agent: str) -> str:
        for key, owner in owners.items():
            if owner.seat == seat and (owner.is_us() or not owner.lives(self._owner_file(key))):
                return key

        def merit(key: str) -> tuple[bool, ...]:
            contents = self._worktree(key).folder.contents
            whole = not contents.setting_up
            last_agent = owners[key].agent
            return whole, bool(contents.fingerprint), last_agent == agent, bool(contents.commit), not last_agent

        # A job that waited for a spare's set-up could not be stopped meanwhile.
        free = (key for key, owner in owners.items() if not (owner.seat or self._worktree(key).stocking))
        return max(free, key=merit, default=_new_key())

    def _take(self, key: str, before: Owner, seat: str, agent: str) -> Worktree:
        if before.process and not before.is_us():
            # What we remember of it is from before another process had it.
            self._worktrees.pop(key, None)
        worktree = self._worktree(key)
        worktree.agent = before.agent
        records.store(self._owner_file(key), Owner.here(seat, agent))
        return worktree

    def stock(self, count: int, commit: str, env: Mapping[str, str]) -> None:
        """Makes sure that `count` free worktrees exist. A claim that comes meanwhile gets one of them."""
        with exclusive(self._folder):
            for _ in range(count - sum(not owner.seat for owner in self._owners().values())):
                records.store(self._owner_file(_new_key()), Owner.here("", ""))
        for worktree in self._free(count):
            worktree.ensure(commit, env)

    def set_up_spares(self, count: int, commit: str, tooling: Tooling, cancel: Cancel) -> bool:
        """Sets `count` free worktrees up, one after another, for as long as a further one takes only a copy."""
        with closing(self._free(count)) as free:
            return all(not cancel.is_set() and worktree.stock(commit, tooling, cancel) for worktree in free)

    def held(self, prefix: str) -> int:
        return sum(seat.startswith(prefix) for seat in list(self._seats))

    def _free(self, count: int) -> Generator[Worktree]:
        """Each is locked, and still free, while the caller has it. Those that are set up come first."""
        with exclusive(self._folder):
            free = [key for key, owner in self._owners().items() if not owner.seat]
            free.sort(key=lambda key: not self._worktree(key).folder.contents.fingerprint)
        for key in free[:count]:
            file = self._owner_file(key)
            with exclusive(self._folder):
                owner = records.load(file, Owner)
                if owner.seat or not file.exists() or (not owner.is_us() and owner.lives(file)):
                    continue
                worktree = self._take(key, owner, "", owner.agent)
            with worktree.lock:
                if file.exists() and not records.load(file, Owner).seat:
                    yield worktree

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
            env = worktree.env or os.environ
            with worktree.lock:
                worktree.park(env)
                if worktree.branch:
                    # Its run is over, and that keeps the snapshots that are still wanted.
                    self._drop_branch(worktree, env, save=False)
                    worktree.folder.store()
            with exclusive(self._folder):
                records.store(self._owner_file(worktree.folder.key), Owner.here("", owner.agent))
                self._seats.pop(owner.seat, None)

    def let_go(self, prefix: str) -> None:
        """These seats keep their worktrees, but no process holds them, just as if this one had ended."""
        with exclusive(self._folder):
            for seat in [seat for seat in self._seats if seat.startswith(prefix)]:
                worktree = self._seats.pop(seat)
                if (file := self._owner_file(worktree.folder.key)).exists():
                    records.store(file, Owner(seat, worktree.agent))

    def free_copies(self) -> None:
        """Takes the set-up out of every free worktree. A copy is quick to make again."""
        for worktree in self._free(len(self._owners())):
            worktree.free_copy(worktree.env or os.environ)
        empty_trash(self.layout.shared)

    def beat(self) -> None:
        for worktree in list(self._seats.values()):
            with suppress(OSError):
                os.utime(self._owner_file(worktree.folder.key))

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

        def clean_one(key: str) -> Cleaned | None:
            file = self._owner_file(key)
            with exclusive(self._folder):
                owner = records.load(file, Owner)
                if not file.exists() or only not in (None, owner.seat):
                    return None
                held = owner.lives(file) and not (only is not None and (idle or owner.is_us()))
                worktree = self._worktree(key)
                stays = owner.seat and (held or owner.seat.startswith(tuple(keep)))
                # A spare is set up while a plan waits for its approval.
                stays = stays or (not owner.seat and held and not owner.is_us() and worktree.folder.contents.setting_up)
                if not stays:
                    worktree = self._take(key, owner, _CLEANING, owner.agent)
                    self._seats.pop(owner.seat, None)
            size = size_of(worktree.path)
            if stays:
                return Cleaned(worktree.path, worktree.branch, None, removed=False, bytes=size)
            try:
                cleaned = self._empty(worktree, env, save)
            except BaseException:
                records.store(file, owner)
                raise
            file.unlink()
            self._worktrees.pop(key, None)
            return replace(cleaned, bytes=size)

        with ThreadPoolExecutor(4) as threads:
            cleaned = list(filter(None, threads.map(clean_one, self._owners())))
        if any(each.removed for each in cleaned):
            empty_trash(self.layout.shared)
        return cleaned

    def clean_shared(self, package_cache: Path, *, in_use: bool) -> list[Cleaned]:
        """Frees what only makes the next run quicker, unless a run is using it. It lists the left-out files too."""
        left_out = LeftOutFiles(self.layout.shared)
        places: dict[Kind, Path] = {
            "set-ups": self.layout.setups,
            "tool output": left_out.tool_outputs,
            "package cache": package_cache,
        }
        in_use = in_use or setups.is_being_made(self.layout.setups)
        cleaned: list[Cleaned] = []
        for kind, place in places.items():
            if any(place.glob("*")):
                cleaned.append(Cleaned(place, "", None, removed=not in_use, bytes=size_of(place), kind=kind))
                if not in_use and kind == "set-ups":
                    setups.free(list(place.iterdir()))
                elif not in_use:
                    move_to_trash(place, self.layout.shared)
        empty_trash(self.layout.shared)
        if any(left_out.kept.glob("*")):
            size = size_of(left_out.kept)
            cleaned.append(Cleaned(left_out.kept, "", None, removed=False, bytes=size, kind="left-out files"))
        return cleaned

    def _empty(self, worktree: Worktree, env: Mapping[str, str], save: bool) -> Cleaned:
        with worktree.lock:
            path = worktree.path
            parked = worktree.park(env, whatever_the_job=True) if save else Parked()
            branch = worktree.branch
            saved = self._drop_branch(worktree, env, save)
            worktree.shell.tear_down(env)
            worktree.folder.destroy(env)
        return Cleaned(path, branch, parked.ref or saved, True, str(parked.left_out) if parked.left_out else None)

    def _drop_branch(self, worktree: Worktree, env: Mapping[str, str], save: bool) -> str | None:
        git = Git(self.layout.repo, env)
        contents = worktree.folder.contents
        saved = None
        if save and contents.branch:
            tip = git.resolve(f"refs/heads/{contents.branch}")[0]
            if tip and not branches.is_kept(git, tip):
                saved = branches.save(git, worktree.agent, worktree.folder.key, tip)
        branches.drop(git, contents)
        return saved

    def _owner_file(self, key: str) -> Path:
        return self._folder / f"{key}.owner"

    def _owners(self) -> dict[str, Owner]:
        return {file.stem: records.load(file, Owner) for file in sorted(self._folder.glob("*.owner"))}

    def _worktree(self, key: str) -> Worktree:
        if key not in self._worktrees:
            self._worktrees[key] = Worktree(WorktreeFolder(self.layout, key), self._records)
        return self._worktrees[key]


def _new_key() -> str:
    return os.urandom(4).hex()
