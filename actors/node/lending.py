"""A turn that a person takes in place of the model."""

import time

from ...backends.catalogue import resolve
from ...backends.interactive import resume_command
from ...bus.jobs import Result, Turn
from ...rules.routing.roster import backend_name
from ...workspace.handover import Handover, Loan
from ...workspace.worktree import Worktree
from .prompting import attachments_at_hand
from .running import CANCELLED, RunningJob
from .store import NodeStore

LOOK_SECONDS = 0.1


def lend(running: RunningJob, worktree: Worktree, store: NodeStore) -> Result:
    """Blocks until the person is done or gone, or the run is stopped."""
    turn = running.job
    assert isinstance(turn, Turn)
    config = running.lease.config
    name, backend = resolve(config.settings, backend_name(config, turn.agent, turn.role), running.env)
    command = resume_command(name, backend, store.conversation(turn, name, worktree.path).memo, worktree.path)
    worktree.reset_git_settings(running.env)
    with attachments_at_hand(running, worktree), running.stopwatch.timing("model"):  # it stands for the author's turn
        return _await_return(running, Handover(store.folder, turn.run, turn.agent), Loan(worktree.path, command))


def _await_return(running: RunningJob, handover: Handover, loan: Loan) -> Result:
    try:
        while handover.is_attended() and not handover.is_handed_back():
            if running.cancel.is_set():
                return CANCELLED
            if handover.loan() is None:
                handover.lend(loan)
            time.sleep(LOOK_SECONDS)
        return Result(by_hand="finished" if handover.is_handed_back() else "abandoned")
    finally:
        handover.recall()
