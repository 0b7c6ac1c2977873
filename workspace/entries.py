"""Lists what a tree or an index holds: by path, the mode and the id, with a space between them."""

from collections.abc import Iterable, Mapping

from .git import Git, fields

SUBMODULE = "160000"


def in_tree(git: Git, tree: str, *paths: str) -> dict[str, str]:
    """With `paths`, only what lies there."""
    listed = git("--literal-pathspecs", "ls-tree", "-r", "-z", tree, "--", *paths)
    entries = (entry.partition("\t") for entry in fields(listed))
    return {path: f"{facts[:6]} {facts.rpartition(' ')[2]}" for facts, _, path in entries}


def in_index(git: Git, env: Mapping[str, str] | None = None, paths: Iterable[str] = ()) -> dict[str, str]:
    """With `paths`, only what lies there. A path in conflict has its stage at the end."""
    return read_index(git("--literal-pathspecs", "ls-files", "-z", "--stage", "--", *paths, env=env))


def read_index(listed: str) -> dict[str, str]:
    """Reads the output of `ls-files -z --stage`."""
    entries = (entry.partition("\t") for entry in fields(listed))
    return {path: facts.removesuffix(" 0") for facts, _, path in entries}
