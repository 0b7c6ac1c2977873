"""Tells a hub-wide event from the copies of it that each other live run gets."""

from ..bus.events import ActorRestarted, Event, NodeJoined, NodeLost


class Repeats:
    """The copies follow one another with no gap in `seq`, and no two of them are for the same run."""

    def __init__(self) -> None:
        self._next: Event | None = None
        self._runs: set[str] = set()

    def is_copy(self, event: ActorRestarted | NodeJoined | NodeLost) -> bool:
        bare = event.but(run="", time=0.0)
        copy = bare == self._next and event.run not in self._runs
        self._runs = {*self._runs, event.run} if copy else {event.run}
        self._next = bare.but(seq=event.seq + 1)
        return copy
