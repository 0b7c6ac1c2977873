"""How a node lends a worktree to a person on the same machine, and learns that they are done with it.

The two meet in a folder, so that the person's work outlasts a restart of the hub.
"""

import fcntl
import json
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import CallboardError
from ..places import digest


@dataclass(frozen=True)
class Loan:
    worktree: Path
    command: tuple[str, ...] | None
    """Opens the agent's conversation in its own program. None if there is none to open."""


class Handover:
    def __init__(self, node_folder: Path, run: str, agent: str) -> None:
        self._agent = agent
        self._folder = node_folder / "handovers" / digest((run, agent))
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = self._folder / "lock"
        self._presence = self._folder / "presence"
        self._loan = self._folder / "loan.json"
        self._done = self._folder / "done"

    # The person's side

    @contextmanager
    def attended(self) -> Generator[None]:
        """The node looks at one lock and other people at another, so that its look is never taken for a person."""
        with self._lock.open("w") as lock, self._presence.open("w") as presence:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CallboardError(f"{self._agent} is taken over in another terminal. Finish there.") from None
            self._loan.unlink(missing_ok=True)
            self._done.unlink(missing_ok=True)
            fcntl.flock(presence, fcntl.LOCK_EX)
            yield

    def loan(self) -> Loan | None:
        try:
            worktree, command = json.loads(self._loan.read_bytes())
        except FileNotFoundError:
            return None
        return Loan(Path(worktree), tuple(command) if command else None)

    def hand_back(self) -> None:
        self._done.touch()

    # The node's side

    def lend(self, loan: Loan) -> None:
        draft = self._loan.with_suffix(".new")
        draft.write_text(json.dumps([str(loan.worktree), loan.command]))
        draft.replace(self._loan)

    def recall(self) -> None:
        self._loan.unlink(missing_ok=True)

    def is_attended(self) -> bool:
        with self._presence.open("w") as presence:
            try:
                fcntl.flock(presence, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def is_handed_back(self) -> bool:
        return self._done.exists()
