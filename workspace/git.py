"""Runs git with exactly the caller's environment and a time limit, and recovers from what a killed git leaves."""

import codecs
import hashlib
import importlib
import io
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal, cast
from urllib.parse import quote

from ..errors import NO_GIT, CallboardError
from ..text import clip, printable
from .locks import lock_named_in, release_stale, written_between
from .waiting import Interrupted, await_end

PRIVATE_REFS = "refs/callboard/"
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

_REPOSITORY_VARIABLES = re.compile(
    r"GIT_(DIR|WORK_TREE|IMPLICIT_WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|NAMESPACE|CONFIG|GRAFT_FILE|SHALLOW_FILE"
    r"|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|INTERNAL_SUPER_PREFIX|DIFF_OPTS|\w+_PATHSPECS)"
)
_IMPORT_VARIABLES = ("VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT", "UV_PROJECT_ENVIRONMENT", "PYTHONHOME", "PYTHONPATH")

Mode = Literal["user", "quiet", "private"]
# The journal names commits, so these reach the disk first. On macOS, a batch would wait longer than the journal does.
_DURABLE = ("core.fsync=committed", *(["core.fsyncMethod=batch"] if sys.platform == "linux" else []))
_ALWAYS = ("gc.auto=0", "maintenance.auto=false", "color.ui=false", "core.quotePath=false", *_DURABLE)
_QUIET = (
    *_ALWAYS,
    *("core.hooksPath=/dev/null", "safe.bareRepository=all"),
    *("i18n.commitEncoding=UTF-8", "i18n.logOutputEncoding=UTF-8"),
)
_SETTINGS: dict[Mode, tuple[str, ...]] = {
    "user": (*_ALWAYS, "core.fsync=added"),
    "quiet": _QUIET,
    "private": (
        *_QUIET,
        *("core.fsmonitor=false", "core.sparseCheckout=false", "core.ignoreStat=false", "core.splitIndex=false"),
        *("core.safecrlf=false", "submodule.recurse=false", "core.checkStat=default", "core.trustctime=true"),
        *("core.untrackedCache=false", "index.sparse=false", "index.version=2"),
    ),
}
OWN_EMAIL = "callboard@localhost"
_OWN_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Callboard"), ("EMAIL", OWN_EMAIL))
}
_OWN_BRANCH = r"callboard/.+|callboard-[0-9a-f]{6}|agent[/-].+-[0-9a-f]{8}"
_OWN_LOCK = re.compile(rf"(/{PRIVATE_REFS}.+|/refs/heads/({_OWN_BRANCH})|\.index)\.lock$")
_TRIES = 6
_CLOCK_TICK = 0.02
"""A file's time can be this much earlier than the moment at which it was written."""


class Blocked(CallboardError):
    """Something that only the user can mend. The message names the cause and the next step."""


def warm() -> None:
    """Loads GitPython before it is waited for. If git is missing, the first call says so."""
    with suppress(ImportError):
        importlib.import_module("git")


def child_env(env: Mapping[str, str]) -> dict[str, str]:
    """`env` without what would point a child at another repository, or at the user's own copy of the code."""
    kept = {k: v for k, v in env.items() if k not in _IMPORT_VARIABLES and not _REPOSITORY_VARIABLES.fullmatch(k)}
    if (active := env.get("VIRTUAL_ENV")) and "PATH" in kept:
        programs = Path(active, "bin")
        kept["PATH"] = os.pathsep.join(entry for entry in kept["PATH"].split(os.pathsep) if Path(entry) != programs)
    return kept


@dataclass(frozen=True)
class Answer:
    code: int
    out: str
    err: str

    @property
    def killed(self) -> bool:
        """Whether git was killed, or one of the programs that it starts. A shell reports that as 137."""
        return self.code < 0 or self.code == 137 or (self.code > 0 and "died of signal 9" in self.err)


@dataclass(frozen=True)
class Delta:
    """One path that differs between two trees. A mode of 000000 stands for a side that lacks it."""

    path: str
    status: str
    old_mode: str
    old_id: str
    new_mode: str
    new_id: str
    old_path: str


class Git:
    """Git in one folder.

    In `user` mode the user's hooks run and git speaks their language. `quiet` has no hooks. `private`, for our own
    worktrees, also overrides the settings that would hide a file or a change from us.
    """

    def __init__(
        self, folder: Path, env: Mapping[str, str], mode: Mode = "private", settings: Sequence[str] = ()
    ) -> None:
        self.folder = folder
        self.env = child_env(env) | ({} if mode == "user" else {"LC_ALL": "C", "LANGUAGE": "C"})
        self._settings = [word for setting in (*_SETTINGS[mode], *settings) for word in ("-c", setting)]

    def __call__(self, *args: str, stdin: str | None = None, env: Mapping[str, str] | None = None) -> str:
        """The output, without its last newline. A failure is Blocked."""
        answer = self.attempt(*args, stdin=stdin, env=env)
        if answer.code:
            raise self.failure(args, answer)
        return answer.out.removesuffix("\n")

    def failure(self, args: Sequence[str], answer: Answer) -> Blocked:
        cause = clip(printable(answer.err or answer.out).strip(), 2000) or f"exit {answer.code}"
        return Blocked(f"git {_verb(args)} failed in {self.folder}: {cause}\n{next_step(cause)}")

    def attempt(
        self, *args: str, stdin: str | None = None, env: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> Answer:
        return self.execute(self.command(*args), stdin=stdin, env=env, timeout=timeout)

    def write_to(
        self, file: IO[bytes], *args: str, stdin: str | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        """For output of any size. It leaves `file` at its start."""
        if (answer := self.execute(self.command(*args), stdin=stdin, env=env, stdout=file)).code:
            raise self.failure(args, answer)
        file.seek(0)

    def command(self, *args: str) -> list[str]:
        # With -C a missing folder is an error. GitPython would run git in this process's folder instead.
        return ["git", "-C", str(self.folder), *self._settings, *args]

    def execute(
        self,
        command: Sequence[str],
        *,
        stdin: str | IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        own_session: bool = False,
        stdout: IO[bytes] | None = None,
    ) -> Answer:
        """Runs git again if it was killed, met a stale lock, or read a worktree while that was being made.

        So a command must be safe to repeat, and the answer is never that of a killed git.
        """
        began = time.time() - _CLOCK_TICK
        killed_at = 0.0
        # Git moves the position in the file that it reads, and Python's buffer does not know of that.
        source = None if stdin is None or isinstance(stdin, str) else stdin.fileno()
        read_from = 0 if source is None else os.lseek(source, 0, os.SEEK_CUR)
        written_from = stdout.tell() if stdout else 0
        for tries_left in reversed(range(_TRIES)):
            answer = self.execute_once(command, stdin, env, timeout, own_session=own_session, stdout=stdout)
            if answer.killed:
                killed_at = time.time()
            elif not (answer.code and tries_left and self._clear_obstacle(answer.err, began, killed_at)):
                return answer
            if source is not None:
                os.lseek(source, read_from, os.SEEK_SET)
            if stdout:
                stdout.seek(written_from)
                stdout.truncate()
        raise Blocked(
            f"git {_verb(command)} in {self.folder} is killed each time it runs. "
            "The machine may be short of memory: mend that, then try again."
        )

    def execute_once(
        self,
        command: Sequence[str],
        stdin: str | IO[bytes] | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        *,
        own_session: bool = False,
        stdout: IO[bytes] | None = None,
    ) -> Answer:
        """Past `timeout`, the answer is a failure. Past the limits of `bounded`, it raises Blocked."""
        try:
            import git
        except ImportError:
            raise Blocked(NO_GIT) from None

        wanted = {**self.env, **(env or {})}
        # GitPython can only add to this process's variables, so env(1) takes the others away again.
        argv = command
        if strays := sorted({*os.environ, "LC_ALL", "LANGUAGE"} - wanted.keys()):
            argv = ["/usr/bin/env", *(word for name in strays for word in ("-u", name)), *command]
        with ExitStack() as files:
            source = stdin
            if isinstance(stdin, str):
                source = files.enter_context(tempfile.TemporaryFile())
                source.write(encode(stdin))
                source.seek(0)
            try:
                started = cast(Any, git.Git("/")).execute(
                    argv, istream=source, env=wanted, start_new_session=own_session, as_process=True
                )
            except git.GitCommandNotFound:
                raise Blocked(f"{command[0]} is not on PATH. Install it, then try again.") from None
        out = io.BytesIO()
        try:
            code, err = await_end(started.proc, stdout or out, timeout)
        except Interrupted as cause:
            raise Blocked(f"git {_verb(command)} in {self.folder} {cause}") from None
        return Answer(code, out.getvalue().decode(errors="surrogateescape"), err.removesuffix("\n"))

    def _clear_obstacle(self, message: str, began: float, killed_at: float) -> bool:
        """Whether the cause of this failure is gone now. Between those times, this command ran and was killed."""
        if "commondir" in message:
            time.sleep(0.02)
            return True
        if not (lock := lock_named_in(message, self.folder)):
            return False
        if _OWN_LOCK.search(str(lock)) or written_between(lock, began, killed_at):
            return release_stale(lock, self.folder, patience=30)
        # Deleting one of our refs takes this lock too. Git holds it for an instant, so an old one has no owner.
        return lock.name == "packed-refs.lock" and release_stale(lock, self.folder, patience=5, age=3)

    def resolve(self, *names: str) -> list[str | None]:
        """The id of each revision, or None where there is none."""
        lines = self("cat-file", "--batch-check=%(objectname)", stdin="".join(f"{name}\n" for name in names))
        return [None if " " in line else line for line in lines.split("\n")]

    def contains(self, head: str, commit: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", commit, head).code == 0

    def common_dir(self) -> Path:
        if (self.folder / ".git/objects").is_dir():
            return self.folder / ".git"
        return Path(self("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def own_dir(self) -> Path:
        """The git folder of this one worktree."""
        if (self.folder / ".git/objects").is_dir():
            return self.folder / ".git"
        return Path(self("rev-parse", "--absolute-git-dir"))

    def private_commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        """A commit that needs no identity, signature or hook."""
        links = [word for parent in parents for word in ("-p", parent)]
        return self("commit-tree", "--no-gpg-sign", *links, "-m", message, tree, env=_OWN_IDENTITY)

    def tree_with(self, commit: str, entries: Mapping[str, tuple[str, str]]) -> str:
        """The commit's tree, but with this mode and id at each path. A mode of 000000 removes the path."""
        lines = terminated(f"{mode} {id}\t{path}" for path, (mode, id) in entries.items())
        with tempfile.TemporaryDirectory() as folder:
            own_index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self("read-tree", commit, env=own_index)
            self("update-index", "--add", "--replace", "-z", "--index-info", stdin=lines, env=own_index)
            return self("write-tree", env=own_index)

    def set_refs(self, refs: Mapping[str, str | None]) -> None:
        """Points each ref at its commit, or deletes it, all at once."""
        orders = (f"update {ref}\0{commit}\0\0" if commit else f"delete {ref}\0\0" for ref, commit in refs.items())
        self("update-ref", "--no-deref", "-z", "--stdin", stdin="".join(orders))

    def deltas(self, old: str, new: str) -> list[Delta]:
        return read_deltas(self("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new))[0]

    def stand_in(self) -> str:
        """The empty commit that is the base in a repository without commits."""
        tree = self("mktree", stdin="")
        return self("hash-object", "-t", "commit", "-w", "--stdin", stdin=_stand_in_text(tree))


def is_own_branch(name: str) -> bool:
    """Whether it is named like the branch of a run or of an agent."""
    return bool(re.fullmatch(_OWN_BRANCH, name))


def _verb(command: Sequence[str]) -> str:
    args = command[command.index("-C") + 2 :] if "-C" in command else command
    return next(word for word in args if not word.startswith("-") and "=" not in word)


def is_write_failure(message: str) -> bool:
    """Git does not always pass on why a write failed, and it is nearly always a full disk."""
    return bool(re.search(r"No space left|quota exceeded|File too large|unable to write|write error", message))


def next_step(message: str) -> str:
    return f"{'Make room on the disk' if is_write_failure(message) else 'Mend that'}, then try again."


def _stand_in_text(tree: str) -> str:
    who = f"Callboard <{OWN_EMAIL}> 946684800 +0000"
    return f"tree {tree}\nauthor {who}\ncommitter {who}\n\nBefore the first commit\n"


def is_stand_in(commit: str) -> bool:
    def id_of(kind: str, body: str) -> str:
        return hashlib.new(object_format(commit), f"{kind} {len(body)}\0{body}".encode()).hexdigest()

    return commit == id_of("commit", _stand_in_text(id_of("tree", "")))


def object_format(id: str) -> str:
    return "sha1" if len(id) == 40 else "sha256"


def encode(text: str) -> bytes:
    """The bytes that git gave, even where they were not UTF-8."""
    return text.encode(errors="surrogateescape")


def unquoted(path: str) -> str:
    """A path as a patch names it."""
    if not path.startswith('"'):
        return path
    unescaped = codecs.decode(encode(path[1:-1]), "unicode_escape")
    return unescaped.encode("latin-1").decode(errors="surrogateescape")


def fields(output: str) -> list[str]:
    return [field for field in output.split("\0") if field]


def terminated(items: Iterable[str]) -> str:
    return "".join(f"{item}\0" for item in items)


def read_deltas(output: str) -> tuple[list[Delta], str]:
    """Reads the output of `diff-tree --raw -z`, and returns what follows it too."""
    record = re.compile(r":(\d+) (\d+) (\w+) (\w+) (?:([RC])\d+\0([^\0]*)|(\w)\d*)\0([^\0]*)\0")
    deltas: list[Delta] = []
    position = 0
    while found := record.match(output, position):
        old_mode, new_mode, old_id, new_id, moved, source, status, path = found.groups()
        deltas.append(Delta(path, moved or status, old_mode, old_id, new_mode, new_id, source or path))
        position = found.end()
    return deltas, output[position:].removeprefix("\0")


def ref_name(name: str) -> str:
    """Any text as one or two parts of a ref. Only the first slash stays, so one name is never another's folder."""
    parts = (quote(part, safe="", errors="replace") or "%" for part in name.split("/", 1))
    safe = (part.replace(".", "%2E").replace("~", "%7E") for part in parts)
    return "/".join(p if len(p) <= 120 else p[:100] + hashlib.sha1(p.encode()).hexdigest()[:20] for p in safe)


def listing(paths: Sequence[str], most: int = 20) -> str:
    more = f" and {len(paths) - most} more" if len(paths) > most else ""
    return printable(", ".join(paths[:most])) + more
