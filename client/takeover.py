"""A person's turn in an agent's worktree."""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ..bus.views import RunView
from ..errors import CallboardError
from ..workspace.handover import Handover, Loan
from .following import Following

LOOK_SECONDS = 0.1


class Takeover:
    """An agent's worktree, which is the user's until the `with` block ends."""

    def __init__(self, handover: Handover, loan: Loan, following: Following) -> None:
        self._handover = handover
        self.worktree: Path = loan.worktree
        self.command = loan.command
        """Opens the agent's conversation in its own program. None if there is none to open."""
        self.following = following
        """The run, which judges the work once the block has ended."""

    @property
    def recalled(self) -> bool:
        """The run was stopped, and has saved the files as they then were."""
        return self._handover.loan() is None


@contextmanager
def taken_over(
    handover: Handover, order: Callable[[], Following], status: Callable[[], RunView]
) -> Generator[Takeover]:
    with handover.attended():
        following = order()
        while (loan := handover.loan()) is None:
            if (view := status()).outcome:
                raise CallboardError(f"The run has ended ({view.outcome}) before it could hand over. {view.reason}")
            time.sleep(LOOK_SECONDS)
        takeover = Takeover(handover, loan, following)
        yield takeover
        if not takeover.recalled:
            handover.hand_back()
