"""Moves the user's branch, by fast-forward only, and never over anything of theirs."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..text import clip, printable
from .checkout import finish_first, operation_under_way
from .disk import is_folder, lineage, seal
from .entries import SUBMODULE, in_index
from .git import Answer, Blocked, Delta, Git, encode, fields, is_stand_in, listing, next_step, ref_name, terminated
from .locks import release_stale, written_between

_MERGE = (
    *("merge", "-q", "--ff-only", "--no-overwrite-ignore"),
    *("--no-autostash", "--no-squash", "--no-verify-signatures", "--no-stat"),
)
# Output goes to a file, since a pipe would break when we die. Its first line tells a later start whom to wait for.
# The pipe is kept open, unused, because git is watched for a stop and for its time limit only while one is.
_DETACHED = 'file=$1; shift; echo $$ >"$file"; exec "$@" 3>&1 >>"$file" 2>&1'
_MERGE_SECONDS = 600
_TRIES = 5

Blob = tuple[str, str]
"""A mode and an id."""


@dataclass(frozen=True)
class Landing:
    head: str
    landed: bool


@dataclass(frozen=True)
class Whereabouts:
    head: str | None
    checkout: Path | None


def find_branch(git: Git, branch: str) -> Whereabouts:
    ref = f"refs/heads/{branch}"
    listed = git("for-each-ref", "--format=%(refname)%00%(objectname)%00%(HEAD)%00%(worktreepath)%00", ref)
    for record in listed.split("\0\n"):
        if record.startswith(f"{ref}\0"):
            _, head, here, path, *_ = record.split("\0")
            checkout = git.folder if here == "*" else Path(path) if path else None
            return Whereabouts(head, checkout if checkout and (checkout / ".git").exists() else None)
    return Whereabouts(None, git.folder if git.attempt("symbolic-ref", "-q", "HEAD").out == f"{ref}\n" else None)


def land(root: Path, env: Mapping[str, str], scratch: Path, branch: str, base: str, tip: str) -> Landing:
    git = Git(root, env, "quiet")
    scratch = scratch / "landings" / ref_name(f"to/{branch}")
    for _ in range(_TRIES):
        interrupted = _Interrupted.find(scratch, git, branch)
        found = find_branch(git, branch)
        if found.head is None and not is_stand_in(base):
            raise Blocked(f"The branch {branch} is gone. Bring it back with `git branch {branch} {base[:12]}`.")
        head = found.head or base
        if head == tip or (head != base and git.contains(head, tip)):
            _Interrupted.forget(scratch)
            return Landing(head, landed=True)
        if interrupted and found.checkout and (interrupted.tip != tip or head != base):
            interrupted.take_back(Git(found.checkout, env, "quiet"), head)
        if head != base:
            return Landing(head, landed=False)
        if found.checkout is None:
            done = _move_ref(git, scratch, branch, found.head, tip)
        else:
            done = _fast_forward(found.checkout, env, scratch, base, tip, interrupted)
        if done:
            return Landing(tip, landed=True)
    raise Blocked(f"Landing on {branch} was interrupted {_TRIES} times. Try again.")


def _move_ref(git: Git, scratch: Path, branch: str, head: str | None, tip: str) -> bool:
    # A rebase or a bisection detaches HEAD, and still owns its branch.
    shared = git.common_dir()
    for git_dir in (shared, *shared.glob("worktrees/*")):
        for name in ("rebase-merge/head-name", "rebase-apply/head-name"):
            with suppress(OSError):
                if os.fsdecode((git_dir / name).read_bytes()).strip() == f"refs/heads/{branch}":
                    raise Blocked(f"A git rebase of {branch} is in progress. Finish it, or `git rebase --abort`.")
    if head and not git.contains(tip, head):
        raise Blocked(f"{tip[:12]} does not build on {branch}, so it cannot land by fast-forward. Start a new run.")
    command = git.command("update-ref", "-m", "callboard: land", f"refs/heads/{branch}", tip, head or "")
    moved = _run_detached(git, scratch, head or tip, tip, command)
    if moved.killed:
        return False
    _Interrupted.forget(scratch)
    if moved.code and find_branch(git, branch).head == head:
        raise Blocked(f"Cannot move {branch}: {moved.err}\n{next_step(moved.err)}")
    return moved.code == 0


def _fast_forward(
    checkout: Path, env: Mapping[str, str], scratch: Path, base: str, tip: str, interrupted: "_Interrupted | None"
) -> bool:
    """False if it is worth looking at the branch and trying again."""
    git = Git(checkout, env, "quiet")
    git_dir = git.own_dir()
    if command := operation_under_way(git, git_dir):
        raise Blocked(finish_first(command, checkout))
    _await_unlocked(git_dir / "index.lock")
    deltas = git.deltas(base, tip)
    if interrupted:
        interrupted.remove_torn_files(git, deltas)
    # Git would bring back a file that the user deleted, and on an unborn branch it overwrites ignored files.
    if is_stand_in(base) or any(os.path.lexists(checkout / d.path) == (d.status == "A") for d in deltas):
        _clear_the_way(git, deltas, resuming=interrupted is not None)

    user = Git(checkout, env, "user")
    paths = [delta.path for delta in deltas if SUBMODULE not in (delta.old_mode, delta.new_mode)]
    before = seal(checkout, paths)
    merged = _run_detached(user, scratch, base, tip, user.command(*_MERGE, tip))
    if merged.code == 0:
        _Interrupted.forget(scratch)
        return True
    if merged.killed or git.resolve("HEAD")[0] not in (base, None):
        return False
    # If git wrote some files before it failed, the record stays, so that the next try knows them as ours.
    if before == seal(checkout, paths):
        if not interrupted:
            _Interrupted.forget(scratch)
        if _clear_the_way(git, deltas, resuming=interrupted is not None) or "index.lock': File exists" in merged.err:
            return False
    raise Blocked(f"Git could not fast-forward {checkout}: {merged.err}\n{next_step(merged.err)}")


def _run_detached(git: Git, scratch: Path, base: str, tip: str, command: Sequence[str]) -> Answer:
    """It runs only once, since what a killed git has written in the user's checkout must be looked at first."""
    scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = scratch / f"landing-{base}-{tip}"
    folder.mkdir(exist_ok=True)
    if not (folder / "began").exists():
        (folder / "began").touch()
    shell = ["/bin/sh", "-c", _DETACHED, "land", str(folder / "output"), *command]
    answer = git.execute_once(shell, own_session=True, timeout=_MERGE_SECONDS)
    output = answer.err
    with suppress(OSError):
        output += (folder / "output").read_text(errors="replace").partition("\n")[2]
    return Answer(answer.code, "", clip(printable(output).strip(), 2000))


def _await_unlocked(lock: Path) -> None:
    """An editor's `git status` holds the lock for an instant."""
    for _ in range(50):
        if not lock.exists():
            return
        time.sleep(0.02)
    raise Blocked(f"{lock} exists, so another git command seems to be running. Let it end, or delete that file.")


def _clear_the_way(git: Git, deltas: Sequence[Delta], *, resuming: bool) -> bool:
    """Blocked if anything of the user's is in the way. True if it staged files that already are what would land."""
    index = _entries(git)
    on_disk = _on_disk(git, deltas)
    changing = {delta.path for delta in deltas}
    sparse = {line[2:] for line in fields(git("ls-files", "-z", "-t")) if line.startswith("S ")}
    in_the_way: set[str] = set()
    there_already: list[str] = []
    for delta in deltas:
        path = delta.path
        place = git.folder / path
        old = _blob(delta.old_mode, delta.old_id)
        new = _blob(delta.new_mode, delta.new_id)
        staged = index.get(path)
        file = on_disk.get(path)
        if SUBMODULE in (delta.old_mode, delta.new_mode) or path in sparse:
            continue
        if staged not in (old, new) or (file not in (staged, new) and (file or not resuming)):
            in_the_way.add(path)
        elif file and file != staged:
            there_already.append(path)
        if new and is_folder(place):
            inside = (entry for entry in place.rglob("*") if entry.is_symlink() or not entry.is_dir())
            in_the_way |= {entry.relative_to(git.folder).as_posix() for entry in inside} - changing
        if new:
            folders = set(lineage(path)) - changing
            in_the_way |= {f for f in folders if (git.folder / f).is_symlink() or (git.folder / f).is_file()}
    if in_the_way:
        raise Blocked(
            f"Your own changes in {git.folder} are in the way: {listing(sorted(in_the_way))}. "
            "Commit, move or delete them, then try again."
        )
    if there_already:
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin=terminated(there_already))
    return bool(there_already)


def _blob(mode: str, name: str) -> Blob | None:
    return None if mode == "000000" else (mode, name)


def _entries(git: Git, env: Mapping[str, str] | None = None) -> dict[str, Blob]:
    return {path: (facts[:6], facts[7:]) for path, facts in in_index(git, env).items()}


def _on_disk(git: Git, deltas: Sequence[Delta]) -> dict[str, Blob]:
    """The files at these paths as git would store them, found through an index of our own."""
    places = {delta.path: git.folder / delta.path for delta in deltas}
    files = [
        path
        for path, place in places.items()
        if (place.is_symlink() or place.is_file())
        and not any((git.folder / f).is_symlink() for f in [*lineage(path)][1:])
    ]
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        options = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false")
        git.attempt(*options, "read-tree", "HEAD", env=env)
        adding = ("update-index", "--add", "--replace", "--info-only", "-z", "--stdin")
        git(*options, *adding, stdin=terminated(files), env=env)
        entries = _entries(git, env)
    found = {path: entries[path] for path in files if path in entries}
    return _under_one_name(found, git.folder, deltas)


def _under_one_name(found: dict[str, Blob], folder: Path, deltas: Sequence[Delta]) -> dict[str, Blob]:
    """On a disk that ignores case, a file that is renamed only in case is found under both names."""
    deleted = {delta.path.casefold(): delta for delta in deltas if delta.status == "D" and delta.path in found}
    aliases: set[str] = set()
    for added in (delta for delta in deltas if delta.status == "A" and delta.path in found):
        old = deleted.get(added.path.casefold())
        if old and os.path.samestat((folder / old.path).lstat(), (folder / added.path).lstat()):
            renamed_already = found[added.path][1] == added.new_id != old.old_id
            aliases.add(old.path if renamed_already else added.path)
    return {path: blob for path, blob in found.items() if path not in aliases}


@dataclass(frozen=True)
class _Interrupted:
    """A move of the user's branch that began and did not end."""

    folder: Path
    base: str
    tip: str
    began: float

    @classmethod
    def find(cls, scratch: Path, git: Git, branch: str) -> "_Interrupted | None":
        """Waits for its git, if that outlived us, and removes the locks that it left."""
        if not (began := next(scratch.glob("landing-*/began"), None)):
            return None
        _, base, tip = began.parent.name.split("-")
        found = cls(began.parent, base, tip, began.stat().st_mtime)
        found._await_git()
        there = Git(find_branch(git, branch).checkout or git.folder, git.env, "quiet")
        locks = [there.own_dir() / name for name in ("index.lock", "HEAD.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock")]
        for lock in (*locks, *(git.common_dir() / f"{name}.lock" for name in (f"refs/heads/{branch}", "packed-refs"))):
            if found._wrote(lock):
                release_stale(lock, there.folder, patience=3)
        return found

    @staticmethod
    def forget(scratch: Path) -> None:
        for folder in scratch.glob("landing-*"):
            for name in ("began", "output"):
                (folder / name).unlink(missing_ok=True)
            folder.rmdir()

    def _await_git(self) -> None:
        import psutil

        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int((self.folder / "output").read_bytes().partition(b"\n")[0]))
            deadline = time.monotonic() + _MERGE_SECONDS
            while self.tip in process.cmdline() and time.monotonic() < deadline:
                time.sleep(0.02)

    def _wrote(self, file: Path) -> bool:
        """Whether the file dates from while that git could have been running."""
        try:
            return written_between(file, self.began, (self.folder / "output").stat().st_mtime + _MERGE_SECONDS)
        except OSError:
            return False

    def remove_torn_files(self, git: Git, deltas: Sequence[Delta]) -> None:
        """Git was killed in the middle of writing a file that holds just the start of what would land."""
        for delta in deltas:
            file = git.folder / delta.path
            if delta.new_mode.startswith("100") and self._wrote(file) and file.is_file() and not file.is_symlink():
                whole = encode(git.attempt("cat-file", "--filters", f"--path={delta.path}", delta.new_id).out)
                if len(part := file.read_bytes()) < len(whole) and whole.startswith(part):
                    file.unlink()

    def take_back(self, git: Git, head: str) -> None:
        """Something else is to land now, so the files that this one had written go back to what HEAD has."""
        deltas = git.deltas(self.base, self.tip)
        self.remove_torn_files(git, deltas)
        on_disk = _on_disk(git, deltas)
        index = _entries(git)
        moved = {delta.path for delta in git.deltas(self.base, head)}
        ours = [
            delta
            for delta in deltas
            if delta.path not in moved and SUBMODULE not in (delta.old_mode, delta.new_mode)
            for new in [_blob(delta.new_mode, delta.new_id)]
            if delta.path not in on_disk or (on_disk[delta.path] == new and self._wrote(git.folder / delta.path))
            if index.get(delta.path) in (new, _blob(delta.old_mode, delta.old_id))
        ]
        for delta in ours:
            if delta.path in on_disk:
                (git.folder / delta.path).unlink()
        git("update-index", "-z", "--index-info", stdin=terminated(f"{d.old_mode} {d.old_id}\t{d.path}" for d in ours))
        restored = terminated(delta.path for delta in ours if delta.status != "A")
        git.attempt("checkout-index", "-q", "--index", "-z", "--stdin", stdin=restored)
        self.forget(self.folder.parent)
