"""An agent's branch in the user's repository, where the user can see its work, and the refs that keep work safe."""

import re
from collections.abc import Collection
from contextlib import suppress

from .git import OWN_EMAIL, PRIVATE_REFS, Git, is_own_branch
from .records import Contents

WORK_REFS = f"{PRIVATE_REFS}work/"
SAVED_REFS = f"{PRIVATE_REFS}saved/"
SNAPSHOT_SUBJECT = "Callboard snapshot of "


def branch_name(agent: str, key: str, refs: Collection[str] = ()) -> str:
    """Git cannot have a branch `agent` and branches below `agent/` at once, so the user's `refs` have a say."""
    name = re.sub(r"[^A-Za-z0-9_]+", "-", agent).strip("-")[:60] or "agent"
    separator = "-" if "refs/heads/agent" in refs else "/"
    return f"agent{separator}{name}-{key}"


def show(git: Git, contents: Contents, branch: str, commit: str, also: dict[str, str]) -> None:
    """Points the branch at `commit`, unless the user has made it theirs. The refs in `also` are set in any case."""
    if contents.branch != branch:
        drop(git, contents)
    ref = f"refs/heads/{branch}"
    contents.branch = branch
    if _is_checked_out(git, ref):
        git.set_refs(also)
        return
    orders = "".join(f"update {name}\0{id}\0\0" for name, id in also.items())
    orders += f"update {ref}\0{commit}\0{contents.branch_tip or '0' * len(commit)}\0"
    if git.attempt("update-ref", "--no-deref", "-z", "--stdin", stdin=orders).code:
        git.set_refs(also)
        # It is also not where it was expected after a crash, or when the user has deleted it.
        if not _is_ours(git, ref, contents) or git.attempt("update-ref", "--no-deref", ref, commit).code:
            return
    contents.branch_tip = commit


def drop(git: Git, contents: Contents) -> None:
    """Deletes the branch, unless the user has made it theirs."""
    ref = f"refs/heads/{contents.branch}"
    if contents.branch and not _is_checked_out(git, ref) and _is_ours(git, ref, contents):
        git.set_refs({ref: None})
    contents.branch = ""
    contents.branch_tip = ""


def _is_checked_out(git: Git, ref: str) -> bool:
    shared = git.common_dir()
    if (shared / "reftable").exists():
        return bool(git("for-each-ref", "--format=%(worktreepath)", ref))
    for head in (shared / "HEAD", *shared.glob("worktrees/*/HEAD")):
        with suppress(OSError):
            if head.read_bytes().strip() == f"ref: {ref}".encode():
                return True
    return False


def _is_ours(git: Git, ref: str, contents: Contents) -> bool:
    tip, _, committer = git("for-each-ref", "--format=%(objectname) %(committeremail)", ref).partition(" ")
    return tip in ("", contents.branch_tip, contents.start) or committer == f"<{OWN_EMAIL}>"


def save(git: Git, agent: str, key: str, commit: str) -> str:
    ref = f"{SAVED_REFS}{branch_name(agent, key).removeprefix('agent/')}-{commit[:8]}"
    git.set_refs({ref: commit})
    return ref


def is_kept(git: Git, commit: str) -> bool:
    """Whether the commit is on one of the user's branches, is saved already, or has landed in a squashed form."""
    places = ("refs/heads", SAVED_REFS, WORK_REFS)
    holders = git("for-each-ref", "--format=%(refname)", "--contains", commit, *places).splitlines()
    if not all(ref.startswith(WORK_REFS) or is_own_branch(ref.removeprefix("refs/heads/")) for ref in holders):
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
