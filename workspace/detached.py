"""Which branch a detached HEAD stands for, as in CI, where a commit is checked out by its id."""

from collections.abc import Mapping

from .git import Git, is_own_branch

_CI_BRANCHES = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH")


def branch_at_head(git: Git, env: Mapping[str, str]) -> str | None:
    return _likeliest(git, env, "--points-at=HEAD")


def branch_for_pull_request(git: Git, env: Mapping[str, str]) -> str | None:
    """A shallow checkout may have no branches at all, and then only CI knows the name."""
    return (
        branch_at_head(git, env) or _likeliest(git, env, "--contains=HEAD") or _named_by_ci(env) or _likeliest(git, env)
    )


def _named_by_ci(env: Mapping[str, str]) -> str | None:
    if env.get("GITHUB_REF_TYPE") == "tag":
        return None
    return next((env[name] for name in _CI_BRANCHES if env.get(name)), None)


def _likeliest(git: Git, env: Mapping[str, str], *condition: str) -> str | None:
    """Of the branches that meet the condition: the one that CI names, the default one, or the only one."""
    names: set[str] = set()
    default = None
    listed = git("for-each-ref", "--format=%(refname) %(symref)", *condition, "refs/heads/", "refs/remotes/")
    for ref, _, target in (line.partition(" ") for line in listed.splitlines()):
        name = (target or ref).split("/", 2 if ref.startswith("refs/heads/") else 3)[-1]
        if target:
            default = name
        if not is_own_branch(name):
            names.add(name)
    only = next(iter(names)) if condition and len(names) == 1 else None
    return next((name for name in (_named_by_ci(env), default, "main", "master", only) if name in names), None)
