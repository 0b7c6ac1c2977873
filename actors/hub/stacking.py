"""Carries out the merge queue's order to stack."""

from collections.abc import Mapping
from contextlib import closing

from ...bus import messages
from ...bus.journal import Reader
from ...places import Places
from ...text import redact, secret_values
from ...workspace.checkout import read_copies
from ...workspace.stacking import Entry, Stacker
from ...workspace.tooling import Tooling
from ...workspace.waiting import bounded
from .queries import load_run
from .stopping import until_stopped


def stack_order(places: Places, order: messages.Stack, env: Mapping[str, str]) -> messages.Stacked:
    settings = order.settings
    secrets = secret_values(env)
    copies = read_copies(places.root, settings.copy_files)
    with closing(Reader(places.journal)) as reader:
        run = load_run(reader, order.run, ("config", "branch"))
    tooling = Tooling.of(settings, copies, env, secrets, no_sandbox=run.config.flags.no_sandbox, base=run.branch.base)
    entries = [
        Entry(each.base, each.commit, each.message, each.by_hand, each.refused_before) for each in order.candidates
    ]
    stacker = Stacker(places.root, env, places.folder / "scratch", places.folder / "processes", places.worktrees)
    with until_stopped(places, order.run) as cancel, bounded(cancel):
        stack = stacker.stack(order.onto, entries, tooling, cancel, branch=order.branch, signoff=settings.signoff)
    parent = order.onto
    merged: list[messages.Merged] = []
    for candidate, stacked in zip(order.candidates, stack.commits, strict=False):
        merged.append(messages.Merged(task=candidate.task, parent=parent, commit=stacked.commit, tree=stacked.tree))
        parent = stacked.commit
    problem = stack.problem and messages.Returned(
        task=order.candidates[len(merged)].task,
        cause=stack.problem.cause,
        base=parent,
        commit=stack.problem.commit,
        files=stack.problem.files,
        output=redact(stack.problem.output, secrets),
    )
    return messages.Stacked(run=order.run, id=order.id, merged=tuple(merged), problem=problem)
