"""Takes in work from another machine, and believes of it only what git says here."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..bus.work import Change
from . import bundles
from .branches import WORK_REFS
from .findings import Findings
from .git import Blocked, Git, ref_name
from .tooling import Tooling


def take_in(
    repo: Path,
    env: Mapping[str, str],
    bundle: Path | None,
    claimed: Change,
    base: str,
    ref: str,
    conflicts: Sequence[str],
) -> Change:
    """Keeps the work as a local snapshot would be kept, or raises Blocked. Safe to repeat, even without the bundle."""
    git = Git(repo, env)
    commit = claimed.commit
    if bundle:
        bundles.unpack(repo, bundle, commit, env)
    elif not bundles.has(repo, commit, env):
        raise Blocked(f"Its commit {commit} has not arrived.")
    refs: dict[str, str | None] = {bundles.RECEIVED_REFS + commit: None}
    try:
        tree, *parents = git("rev-parse", f"{commit}^{{tree}}", f"{commit}^@").split()
        if parents != [base]:
            raise Blocked(f"Its commit {commit} is not one commit on top of {base}.")
        found = Findings(git, base, tree).change(commit, Tooling("", "", {}, env, 0), "", conflicts)
        if wrong := [n for n in ("base", "tree", "files", "protected") if getattr(claimed, n) != getattr(found, n)]:
            raise Blocked(f"What it says of its commit is not so: {', '.join(wrong)}.")
        refs[WORK_REFS + ref_name(ref)] = commit
    finally:
        git.set_refs(refs)
    # The node knows more than the hub, such as the secrets of its own environment. It may add, and not leave out.
    return found.but(
        markers=_union(claimed.markers, found.markers),
        secrets=_union(claimed.secrets, found.secrets),
        warnings=_union(claimed.warnings, found.warnings),
        left_out=claimed.left_out,
    )


def _union(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))
