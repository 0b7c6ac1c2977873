"""The repository that agents, set-up and checks see in a worktree.

It borrows the user's objects and shares nothing else. Whoever works there can write its settings, so Callboard
never runs git in it: it writes the repository file by file, and reads only its refs, their logs and its index.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from ..config.forge import holds_login
from ..text import secret_values
from . import ref_files
from .disk import make_room, remove
from .entries import read_index
from .git import Git, encode, object_format
from .logins import without_login
from .origin import Origin

_NOT_PASSED_ON = re.compile(
    r"(core|extensions|index|feature|remote|branch|submodule|include|includeif|credential|http|url|sendemail"
    r"|maintenance|gc|lfs)\."
)
_OLDER_STASH = re.compile(r"refs/stash-\d+$")
_OWN_SETTINGS = {
    "core.bare": "false",
    "core.fsmonitor": "false",
    "core.logAllRefUpdates": "true",
    "core.splitIndex": "false",
    "core.sparseCheckout": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "submodule.active": ".",
}


class Move(NamedTuple):
    old: str
    new: str
    verb: str
    """The git command, which is `checkout` for `git switch` too."""


def build(
    folder: Path,
    origin: Origin,
    index: Path,
    *,
    commit: str,
    branch: str | None,
    refs: Mapping[str, str],
    settings: Mapping[str, str],
) -> None:
    """Replaces whatever `.git` is in `folder` with a repository at `commit`, in which the user's `refs` are known."""
    git_dir = folder / ".git"
    remove(git_dir)
    for name in ("objects/info", "refs/heads", "refs/tags", "info"):
        (git_dir / name).mkdir(parents=True)
    reset_settings(git_dir, origin, commit, settings)
    relink(folder, origin)
    (git_dir / "packed-refs").write_bytes(_packed(refs))
    for name in ("shallow", "info/exclude", "info/attributes"):
        with suppress(FileNotFoundError):
            shutil.copyfile(origin.common_dir / name, git_dir / name)
    # A copy, since `git-crypt lock` deletes the keys that it finds.
    if (origin.git_dir / "git-crypt").is_dir():
        shutil.copytree(origin.git_dir / "git-crypt", git_dir / "git-crypt")
    shutil.copy2(index, git_dir / "index")
    if branch:
        ref = git_dir / "refs/heads" / branch
        ref.parent.mkdir(parents=True, exist_ok=True)
        ref.write_text(f"{commit}\n")
    (git_dir / "HEAD").write_bytes(encode(f"ref: refs/heads/{branch}\n" if branch else f"{commit}\n"))


def reset_settings(git_dir: Path, origin: Origin, commit: str, settings: Mapping[str, str]) -> None:
    """Takes out whatever could name a program for git to run. The commits, the stash and the index stay."""
    for name in ("config", "commondir", "hooks"):
        remove(git_dir / name)
    (git_dir / "hooks").mkdir()
    form = {"core.repositoryformatversion": "0"}
    if len(commit) == 64:
        form = {"core.repositoryformatversion": "1", "extensions.objectformat": "sha256"}
    all_settings = [*_inherited(origin), *(form | _OWN_SETTINGS | dict(settings)).items()]
    (git_dir / "config").write_bytes(encode("".join(config_entry(*each) for each in all_settings)))


def relink(folder: Path, origin: Origin) -> None:
    """Points the repository at the origin's objects, which move when the user renames their checkout."""
    if (folder / ".git/objects/info").resolve() == folder / ".git/objects/info" and (folder / ".git/objects").is_dir():
        make_room(folder / ".git", "objects/info/alternates").write_bytes(os.fsencode(f"{origin.common_dir}/objects\n"))


def exclude(folder: Path, paths: Iterable[str]) -> None:
    """Keeps these out of `git status` and `git add -A` in a repository that has just been built."""
    patterns = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in paths if "\n" not in path)
    with (folder / ".git/info/exclude").open("ab") as file:
        file.write(encode("".join(f"\n/{pattern}" for pattern in patterns) + "\n"))


def _inherited(origin: Origin) -> Iterator[tuple[str, str]]:
    """The user's identity, filters and the like, without what leads back to their repository or holds a login."""
    # Personal settings that hold a token are closed to agents, so the rest of them is repeated here.
    closed = bool(origin.personal_logins())
    for each in origin.settings:
        wanted = each.key.startswith("user.") or ((each.local or closed) and not _NOT_PASSED_ON.match(each.key))
        secret = holds_login(each.key, each.value) or secret_values({each.key.replace(".", "_"): each.value})
        if wanted and not secret:
            yield each.key, each.value
    if url := origin.value("remote.origin.url"):
        yield "remote.origin.url", without_login(url)
        yield "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"


def config_entry(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    heading = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{heading}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def read_refs(folder: Path) -> dict[str, str]:
    """The commit of each ref of the repository in `folder`, and of HEAD."""
    git_dir = folder / ".git"
    if (link := ref_files.text_of(git_dir)).startswith("gitdir: "):
        git_dir = folder / link.removeprefix("gitdir: ")
    refs = ref_files.read(git_dir, "refs")
    # Only the newest stash has a ref.
    older = reversed(ref_files.text_of(git_dir / "logs/refs/stash").splitlines()[:-1])
    for number, line in enumerate(older, 1):
        if found := re.match(r"\w+ ([0-9a-f]{40,64}) ", line):
            refs[f"refs/stash-{number}"] = found[1]
    return refs


def moves(folder: Path) -> list[Move]:
    """Those of HEAD, from the oldest."""
    log = ref_files.text_of(folder / ".git/logs/HEAD")
    return [Move(*found) for found in re.findall(r"^(\w+) (\w+) [^\t\n]*\t(\w+)", log, re.MULTILINE)]


def added(folder: Path, git: Git) -> dict[str, str]:
    """The id of each path in the index, which holds what was added with `git add -f`."""
    index = folder / ".git/index"
    if index.is_symlink() or not index.is_file():
        return {}
    listed = git.attempt("ls-files", "-z", "--stage", env={"GIT_INDEX_FILE": str(index)}).out
    return {path: facts.split()[1] for path, facts in read_index(listed).items()}


def is_further_worktree(place: Path) -> bool:
    """Whether `git worktree add` made this folder."""
    return bool(re.fullmatch(r"gitdir: .*\.git/worktrees/[^/]+", ref_files.text_of(place / ".git")))


def own_commits(folder: Path, git: Git, tips: Iterable[str], known: Iterable[str]) -> list[str]:
    """Those of `tips` that are commits which neither `known` nor any of the user's refs holds."""
    tips = list(dict.fromkeys(tips))
    revisions = "".join([*(f"{tip}\n" for tip in tips), *(f"^{commit}\n" for commit in known)])
    command = ("rev-list", "--ignore-missing", "--stdin", "--not", "--branches", "--tags", "--remotes")
    found = set(git.attempt(*command, stdin=revisions, env=_with_objects(folder)).out.split())
    return [tip for tip in tips if tip in found]


def diffs(folder: Path, git: Git, tip: str, start: str) -> str:
    """Of the commits that `tip` adds to `start`. A stash's new files are in a commit with no parent."""
    commits = git.attempt("rev-list", tip, f"^{start}", "--", env=_with_objects(folder)).out
    command = ("diff-tree", "--stdin", "-U0", "--binary", "--no-commit-id", "--root", "--diff-merges=first-parent")
    return git.attempt(*command, stdin=commits, env=_with_objects(folder)).out


def merge_base(folder: Path, git: Git, *commits: str) -> str:
    """Empty if they have none, or if one is no commit."""
    return git.attempt("merge-base", *commits, env=_with_objects(folder)).out.strip()


def pack(folder: Path, git: Git, tips: Iterable[str], start: str, file: IO[bytes]) -> None:
    """Writes the objects that `tips` add to `start`."""
    revisions = "".join(f"{tip}\n" for tip in (*tips, f"^{start}"))
    git.write_to(file, "pack-objects", "-q", "--revs", "--stdout", stdin=revisions, env=_with_objects(folder))


def bundle(folder: Path, git: Git, refs: Mapping[str, str], start: str, path: Path) -> None:
    """Writes a file from which `git fetch` takes these refs, in any repository that has `start`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(encode(f"# v3 git bundle\n@object-format={object_format(start)}\n-{start}\n"))
        file.write(_packed(refs) + b"\n")
        pack(folder, git, refs.values(), start, file)


def unbundle(folder: Path, git: Git, path: Path) -> None:
    """Gives a repository that has just been built the branches and the stashes that `bundle` saved."""
    git_dir = folder / ".git"
    listed = git.attempt("bundle", "unbundle", str(path), env={"GIT_OBJECT_DIRECTORY": str(git_dir / "objects")}).out
    saved = {ref: id for id, _, ref in (line.partition(" ") for line in listed.splitlines())}
    taken = read_refs(folder)
    refs = {f"{ref}-earlier" if ref in taken else ref: id for ref, id in saved.items() if not _OLDER_STASH.match(ref)}
    with (git_dir / "packed-refs").open("ab") as file:
        file.write(_packed(refs))
    stashes = [id for ref, id in saved.items() if ref == "refs/stash" or _OLDER_STASH.match(ref)]
    log = (f"{'0' * len(id)} {id} Callboard <> 1 +0000\tFrom an earlier turn\n" for id in reversed(stashes))
    make_room(git_dir, "logs/refs/stash").write_text("".join(log))


def _packed(refs: Mapping[str, str]) -> bytes:
    return encode("".join(f"{id} {ref}\n" for ref, id in refs.items()))


def _with_objects(folder: Path) -> dict[str, str]:
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(str(folder / ".git/objects"))}
