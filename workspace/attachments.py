"""Keeps the files that the user attaches in a private commit, which reaches nodes as code does."""

import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..bus.work import Attached
from .disk import remove
from .git import PRIVATE_REFS, Git, encode, fields, terminated
from .leftovers import ATTACHMENTS


def attachments_ref(run: str) -> str:
    return f"{PRIVATE_REFS}attachments/{run}"


def attach(git: Git, run: str, earlier: Attached | None, files: Mapping[str, bytes]) -> Attached:
    """Adds `files` to what the run has. One that has an earlier file's name replaces it."""
    if earlier and not files:
        return earlier.but(latest=())
    listed = fields(git("ls-tree", "-z", earlier.commit)) if earlier else []
    entries = {entry.partition("\t")[2]: entry for entry in listed}
    latest: list[str] = []
    for given, content in files.items():
        name = _plain(given)
        while name in latest:
            name = f"_{name}"
        blob = git("hash-object", "-w", "--no-filters", "--stdin", stdin=content.decode(errors="surrogateescape"))
        entries[name] = f"100644 blob {blob}\t{name}"
        latest.append(name)
    replaced = (*earlier.earlier, earlier.commit) if earlier else ()
    commit = git.private_commit(git("mktree", "-z", stdin=terminated(entries.values())), replaced[-1:], "Attachments")
    git.set_refs({attachments_ref(run): commit})
    return Attached(commit=commit, names=tuple(entries), latest=tuple(latest), earlier=replaced)


def _plain(name: str) -> str:
    """A name that is one part of a path, means nothing to git, and that an agent can type."""
    return re.sub(r"^[.-]|[^\w.-]|~", "_", name.rpartition("/")[2][-60:]) or "_"


def paths(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{ATTACHMENTS}/{name}" for name in names)


@contextmanager
def laid_out(git: Git, attached: Attached | None, worktree: Path) -> Generator[None]:
    """The files are there for the length of one turn, so that no check meets them.

    They lie in the worktree, since that is all that every agent program may read without asking.
    """
    if attached is None:
        yield
        return
    folder = worktree / ATTACHMENTS
    remove(folder)
    folder.mkdir()
    try:
        for name in attached.names:
            answer = git.attempt("cat-file", "blob", f"{attached.commit}:{name}")
            if answer.code:
                raise git.failure(("cat-file",), answer)
            (folder / name).write_bytes(encode(answer.out))
        yield
    finally:
        remove(folder)
