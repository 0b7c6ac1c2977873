"""Carries commits between repositories that share no disk and no remote."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .git import OBJECT_ID, PRIVATE_REFS, Blocked, Git, fields, object_format

RECEIVED_REFS = f"{PRIVATE_REFS}received/"
_MOST_TIPS = 64
_MOST_HEADER_LINES = 100_000
# Old histories have these faults, and none of them can harm a checkout.
_HARMLESS = ",".join(
    f"{fault}=ignore"
    for fault in (
        *("zeroPaddedFilemode", "zeroPaddedDate", "badTimezone", "badDate", "badEmail", "badName", "missingEmail"),
        *("missingSpaceBeforeDate", "missingSpaceBeforeEmail", "missingNameBeforeEmail"),
    )
)


def init_bare(path: Path, env: Mapping[str, str], algorithm: str = "sha1") -> None:
    """Safe to repeat."""
    if not (path / "HEAD").exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Made beside its place and then moved there, it is never seen half made.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Git(Path(folder), env)("init", "-q", "--bare", "--template=", f"--object-format={algorithm}", "new")
            try:
                os.rename(f"{folder}/new", path)
            except OSError:
                if not (path / "HEAD").exists():
                    raise


def has(repo: Path, commit: str, env: Mapping[str, str]) -> bool:
    """Whether the commit is here with all that it needs."""
    return _is_whole(Git(repo, env), _checked(commit))


def tips(repo: Path, env: Mapping[str, str]) -> tuple[str, ...]:
    """The newest commits that a sender need not send."""
    options = ("--sort=-committerdate", f"--count={_MOST_TIPS}", "--format=%(objectname)")
    return tuple(dict.fromkeys(Git(repo, env)("for-each-ref", *options, "refs/heads", PRIVATE_REFS).split()))


def pack(repo: Path, commit: str, have: Sequence[str], out: Path, env: Mapping[str, str]) -> None:
    """Writes a bundle with `commit`, less what the commits in `have` already hold."""
    git = Git(repo, env)
    wanted = [f"{name}^{{commit}}" for name in have if OBJECT_ID.fullmatch(name)]
    found, *known = git.resolve(f"{_checked(commit)}^{{commit}}", *wanted)
    if not found:
        raise Blocked(f"The commit {commit} is not in {repo}. Start a new run.")
    if (git.common_dir() / "shallow").exists():
        raise Blocked(f"{repo} is a shallow clone, which a bundle cannot carry. Run `git fetch --unshallow`.")
    # Git refuses an empty bundle, so one that the receiver has already is sent as the commit alone.
    held = "".join(f"^{name}\n" for name in known if name)
    if not git("rev-list", "-1", "--stdin", stdin=f"{commit}\n{held}"):
        held = "".join(f"^{parent}\n" for parent in git("rev-parse", f"{commit}^@").split())
    # A bundle can only name a ref. A repository that borrows this one's objects holds it, and vanishes with it.
    with tempfile.TemporaryDirectory() as folder:
        lender = Path(folder, "lender")
        init_bare(lender, env, object_format(commit))
        sender = Git(lender, env)
        objects = {"GIT_OBJECT_DIRECTORY": str(git.common_dir() / "objects")}
        sender("update-ref", "refs/heads/sent", commit, env=objects)
        out.with_name(f"{out.name}.lock").unlink(missing_ok=True)
        sender("bundle", "create", "-q", str(out.absolute()), "refs/heads/sent", "--stdin", stdin=held, env=objects)


def new_lfs_files(repo: Path, base: str, commit: str, env: Mapping[str, str]) -> list[str]:
    """The files of a change of which a bundle would carry only a Git LFS pointer. `repo` is bare."""
    if not (repo / "lfs/objects").is_dir():
        return []
    pointers = ("--text", "-G^oid sha256:[0-9a-f]{64}$", "-M100%", "--diff-filter=AMT")
    return fields(Git(repo, env)("diff-tree", "-r", "-z", "--name-only", *pointers, base, commit))


def unpack(repo: Path, bundle: Path, commit: str, env: Mapping[str, str]) -> None:
    """Takes the objects of a bundle, checks them, and keeps `commit` under a private ref. No other ref moves."""
    git = Git(repo, env)
    if not _is_whole(git, _checked(commit)):
        git("bundle", "verify", str(bundle.absolute()))
        # `git fetch` checks the objects of a bundle only from 2.46 on, so its pack goes straight to index-pack.
        with bundle.open("rb", buffering=0) as file:
            for _ in range(_MOST_HEADER_LINES):
                if file.readline(4096) in (b"\n", b""):
                    break
            command = ("index-pack", "--stdin", "--fix-thin", f"--strict={_HARMLESS}")
            if (answer := git.execute(git.command(*command), stdin=file)).code:
                raise git.failure(command, answer)
        if not _is_whole(git, commit):
            raise Blocked(f"The bundle does not hold the commit {commit} whole. Send it again.")
    git.set_refs({RECEIVED_REFS + commit: commit})


def tidy(repo: Path, env: Mapping[str, str]) -> None:
    """Each bundle leaves a ref and a pack, and thousands of either slow git down. No object is dropped."""
    git = Git(repo, env)
    received = git("for-each-ref", "--sort=-committerdate", "--format=%(refname)", RECEIVED_REFS).split()
    git.set_refs(dict.fromkeys(received[_MOST_TIPS:]))
    git("repack", "-q", "-d", "--geometric=2", "--no-write-bitmap-index")


def _is_whole(git: Git, commit: str) -> bool:
    if git.resolve(f"{commit}^{{commit}}") != [commit]:
        return False
    return git.attempt("rev-list", "--quiet", "--objects", commit, "--not", "--glob=refs/*").code == 0


def _checked(commit: str) -> str:
    if not OBJECT_ID.fullmatch(commit):
        raise Blocked(f"{commit[:80]!r} is not a commit id. Check that both ends run the same version of Callboard.")
    return commit
