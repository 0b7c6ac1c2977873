"""What a client can read of a hub: runs, events, actions and the team."""

from collections.abc import Collection, Iterator
from typing import Any

from ..bus import requests
from ..bus.events import Event, RunFinished
from ..bus.journal import matching
from ..bus.requests import ReadEvents
from ..bus.views import Actions, RunLine, RunLines, RunView, TeamView
from ..bus.work import Action
from ..errors import BadInput
from .connection import Connection


class Queries:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def status(self, run: str = "") -> RunView:
        return self._connection.query(requests.ShowRun(run=run), RunView)

    def history(self, limit: int = 50) -> tuple[RunLine, ...]:
        return self._connection.query(requests.ShowRuns(limit=limit), RunLines).runs

    def team(self) -> TeamView:
        return self._connection.query(requests.ShowTeam(), TeamView)

    def events(
        self, run: str = "", *, follow: bool = False, types: Collection[str] = (), after: int = 0
    ) -> Iterator[Event]:
        """A run's events from its start. With `follow`, until it has finished; with no run yet, the first to come."""
        wanted = set(_known(types))
        if not run and not self.history(1):
            if not follow:
                return
            next(self.subscribe(types=["run:started"], after=0))
        last = self.team().seq
        view = self.status(run)
        wait = follow and view.outcome is None
        read = ReadEvents(run=view.run, after=after, types=(*wanted, "run:finished") if wanted else (), wait=wait)
        for event in self._connection.events(read):
            if not wanted or event.type in wanted:
                yield event
            if wait and isinstance(event, RunFinished) and event.seq > last:
                return

    def subscribe(
        self, *, run: str = "", types: Collection[str] = (), after: int | None = None, wait: bool = True
    ) -> Iterator[Event]:
        """Events of every run, or of one, without a gap: from now on, or past the seq `after`. Endless with `wait`."""
        start = self.team().seq if after is None else after
        return self._connection.events(ReadEvents(run=run, types=_known(types), after=start, wait=wait))

    def recent(self, run: str, count: int, *, types: Collection[str] = ()) -> Iterator[Event]:
        """The last `count` stored events of a run, oldest first."""
        return self._connection.events(ReadEvents(run=run, types=_known(types), last=count))

    def export(self, run: str = "") -> dict[str, Any]:
        """A run with its actions and events, as plain data."""
        view = self.status(run)
        return {
            **view.model_dump(mode="json"),
            "actions": [action.model_dump() for action in self.approvals(all=True) if action.run == view.run],
            "events": [event.model_dump(mode="json") for event in self.events(view.run)],
        }

    def approvals(self, *, all: bool = False) -> tuple[Action, ...]:
        return self._connection.query(requests.ShowActions(all=all), Actions).actions


def _known(types: Collection[str]) -> tuple[str, ...]:
    for pattern in types:
        if not matching([pattern]):
            raise BadInput(f'No event has the type "{pattern}". Give one such as task:done, or task:* for a family.')
    return tuple(matching(types))
