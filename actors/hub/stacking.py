"""Carries out the merge queue's order to stack."""

import threading
from collections.abc import Generator, Mapping
from contextlib import closing, contextmanager

from ...bus import messages
from ...bus.journal import Reader
from ...places import Places
from ...processes import Cancel
from ...text import redact, secret_values
from ...workspace.checkout import read_copies
from ...workspace.stacking import Entry, Stacker
from ...workspace.tooling import Tooling
from .queries import load_run

LOOK_SECONDS = 0.2


def stack_order(places: Places, order: messages.Stack, env: Mapping[str, str]) -> messages.Stacked:
    settings = order.settings
    secrets = secret_values(env)
    copies = read_copies(places.root, settings.copy_files)
    tooling = Tooling.of(settings, copies, env, secrets)
    entries = [
        Entry(each.base, each.commit, each.message, each.by_hand, each.refused_before) for each in order.candidates
    ]
    stacker = Stacker(places.root, env, places.folder / "scratch", places.folder / "processes", places.worktrees)
    with _until_stopped(places, order.run) as cancel:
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


@contextmanager
def _until_stopped(places: Places, run: str) -> Generator[Cancel]:
    """A commit hook may be slow, and this mailbox hears nothing meanwhile, so the journal is watched for a stop."""
    cancel = Cancel()
    done = threading.Event()

    def watch() -> None:
        while not done.wait(LOOK_SECONDS):
            with closing(Reader(places.journal)) as reader:
                if load_run(reader, run, ("started", "outcome")).outcome == "stopped":
                    cancel.set()
                    return

    threading.Thread(target=watch, name="hooks", daemon=True).start()
    try:
        yield cancel
    finally:
        done.set()
