"""Replays a change onto another commit with no worktree, and describes the conflicts."""

import shlex
from dataclasses import dataclass

from ..text import clip, printable
from .entries import in_tree
from .git import Answer, Blocked, Git


@dataclass(frozen=True)
class Replay:
    tree: str
    empty: bool
    """Whether it is the tree that was there before."""
    clean: bool = True
    conflicts: tuple[str, ...] = ()
    output: str = ""


def replay(git: Git, onto: str, base: str, commit: str) -> Replay:
    """The tree of `onto` with the change from `base` to `commit`."""
    *trees, parent = git.resolve(*(f"{name}^{{tree}}" for name in (onto, base, commit)), f"{commit}^")
    onto_tree, base_tree, tree = trees
    if not (onto_tree and base_tree and tree):
        lost = (onto, base, commit)[trees.index(None)]
        raise Blocked(f"The commit {lost} is no longer in this repository. Start a new run.")
    if base_tree == onto_tree:
        return Replay(tree, tree == onto_tree)
    # Before 2.40, merge-tree cannot be given a merge base. Two children of `base` leave it no other.
    ours = git.private_commit(onto_tree, [base], "The work so far")
    theirs = commit if parent == base else git.private_commit(tree, [base], "The change")
    command = ("-c", "merge.directoryRenames=false", "merge-tree", "--write-tree", "-z", "--messages", ours, theirs)
    answer = git.attempt(*command)
    merged = answer.out.partition("\0")[0]
    if answer.code not in (0, 1) or not merged:
        raise git.failure(command, answer)
    if answer.code == 0:
        return Replay(merged, merged == onto_tree)
    return _conflicted(git, answer, ours, theirs, onto, commit)


def _conflicted(git: Git, answer: Answer, ours: str, theirs: str, onto: str, commit: str) -> Replay:
    tree, *records = answer.out.split("\0")
    end = records.index("")
    sides: dict[str, dict[str, str]] = {}
    for record in records[:end]:
        entry, _, path = record.partition("\t")
        _, blob, stage = entry.split(" ")
        sides.setdefault(path, {})[stage] = blob

    said = [record.strip() for record in records[end:] if record.startswith("CONFLICT") and record.endswith("\n")]
    lines = [line.replace(f" {ours}", " the work so far").replace(f" {theirs}", " your change") for line in said]
    lines.append(f"In conflict markers, {ours[:12]}… is the work so far and {theirs[:12]}… is your change.")
    now = in_tree(git, tree)
    for path, side in sides.items():
        blob = now.get(path, "").rpartition(" ")[2]
        shown = shlex.quote(path)
        if blob == side.get("2") and "3" in side:
            lines.append(f"{path}: the tree holds the work so far. Yours: git show {commit}:{shown}")
        elif blob == side.get("3") and "2" in side:
            lines.append(f"{path}: the tree holds your version. The work so far: git show {onto}:{shown}")
        elif blob == side.get("2"):
            lines.append(f"{path}: the tree holds the work so far (git show {onto}:{shown}). Your change has none.")
        elif blob == side.get("3"):
            lines.append(f"{path}: the tree holds your version (git show {commit}:{shown}). The work so far has none.")
    return Replay(tree, False, False, tuple(map(printable, sides)), clip(printable("\n".join(lines)), 16_000))
