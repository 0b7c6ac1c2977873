"""Puts unmerged work together in private commits, for a shared check or for a task that starts ahead."""

from ...bus.jobs import Part
from ...bus.messages import Combine, Combined
from ...workspace.git import Git
from ...workspace.replay import replay


def combine(git: Git, order: Combine) -> Combined:
    """A part that conflicts is left out. The merge queue will have its author resolve that."""
    parts: list[Part] = []
    left_out: list[str] = []
    tree = ""
    for part in order.parts:
        parent = parts[-1].commit if parts else order.onto
        replayed = replay(git, parent, part.base, part.commit)
        if replayed.clean:
            tree = replayed.tree
            commit = part.commit if part.base == parent else git.private_commit(tree, [parent], "Work in progress")
            parts.append(Part(task=part.task, base=parent, commit=commit))
        else:
            left_out.append(part.task)
    return Combined(id=order.id, task=order.task, parts=tuple(parts), tree=tree, left_out=tuple(left_out))
