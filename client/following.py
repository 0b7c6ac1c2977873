"""Follows one order through its run's events."""

from collections.abc import Iterator

from ..bus.events import Event, RunFinished, RunResumed, RunStarted
from ..bus.requests import ReadEvents, Ticket
from .connection import Connection


class Following:
    """A run that has been set going. It goes on whether or not anyone iterates over its events."""

    def __init__(self, connection: Connection, ticket: Ticket) -> None:
        self.run = ticket.run
        self.finished: RunFinished | None = None
        self._connection = connection
        # Waiting for the run to take the order up means that the caller's next query already sees it.
        read = ReadEvents(run=self.run, after=ticket.after, types=("run:started", "run:resumed"), wait=True)
        starts = (event for event in connection.events(read) if isinstance(event, RunStarted | RunResumed))
        self._after = next(event.seq for event in starts if event.ticket == ticket.ticket) - 1

    def __iter__(self) -> Iterator[Event]:
        """Its events, up to and with `run:finished`. A second loop goes on where the first one broke off."""
        if self.finished:
            return
        for event in self._connection.events(ReadEvents(run=self.run, after=self._after, wait=True)):
            self._after = event.seq
            if isinstance(event, RunFinished):
                self.finished = event
                self._connection.following.pop(self.run, None)
            yield event
            if self.finished:
                return

    def wait(self) -> RunFinished:
        for _ in self:
            pass
        assert self.finished
        return self.finished
