"""The backlog, from Python."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Unpack

from ..bus import backlog as b
from ..bus.events import BacklogFinished, BacklogItem, BacklogStarted, Event
from ..bus.requests import CheckForge, Ok, ReadEvents, Ticket
from ..config import MAX_PLAN_BYTES, MAX_REQUEST_BYTES, read_text, within
from ..errors import BadInput
from ..rules.backlog.lists import read_list
from ..rules.state import BACKLOG
from .attaching import read_attachments
from .connection import Connection
from .flags import RunFlags, read_flags

MAX_ITEMS_AT_ONCE = 2000


class FollowingBacklog:
    """A backlog that has been set going. It goes on whether or not anyone iterates over its events."""

    def __init__(self, connection: Connection, ticket: Ticket) -> None:
        self.finished: BacklogFinished | None = None
        self._connection = connection
        read = ReadEvents(after=ticket.after, types=("backlog:started",), wait=True)
        starts = (event for event in connection.events(read) if isinstance(event, BacklogStarted))
        self._after = next(event.seq for event in starts if event.ticket == ticket.ticket) - 1
        self._runs = {item.run for item in connection.query(b.ShowBacklog(), b.BacklogView).items}

    def __iter__(self) -> Iterator[Event]:
        """Its own events and those of its runs, up to and with `backlog:finished`."""
        return self._events(())

    def _events(self, types: tuple[str, ...]) -> Iterator[Event]:
        if self.finished:
            return
        for event in self._connection.events(ReadEvents(after=self._after, types=types, wait=True)):
            self._after = event.seq
            if isinstance(event, BacklogItem):
                self._runs.add(event.item_run)
            if isinstance(event, BacklogFinished):
                self.finished = event
                self._connection.following.pop(BACKLOG, None)
            if not event.run or event.run in self._runs:
                yield event
            if self.finished:
                return

    def wait(self) -> BacklogFinished:
        for _ in self._events(("backlog:finished",)):
            pass
        assert self.finished
        return self.finished


class Backlog:
    """Requests that each become a run of their own. Use it as `client.backlog`."""

    def __init__(self, connection: Connection, env: dict[str, str] | None, refuse_agents: Callable[[], None]) -> None:
        self._connection = connection
        self._env = env
        self._refuse_agents = refuse_agents

    def add(
        self,
        *requests: str,
        issues: Iterable[int | str] = (),
        labels: Iterable[str] = (),
        file: str | Path | None = None,
        agent: str = "",
        solo: bool = False,
        attach: Iterable[str | Path] = (),
        asks_first: bool = False,
    ) -> b.Added:
        """Queues each request, issue, entry of the Markdown list in `file`, and open issue with one of `labels`.

        With `asks_first`, their plans wait for approval even if the backlog is run with `yes`.
        """
        self._refuse_agents()
        texts = [within(text, MAX_REQUEST_BYTES, "The request") for text in requests]
        if file is not None:
            if not (listed := read_list(read_text(Path(file), MAX_PLAN_BYTES))):
                raise BadInput(
                    f'{file} lists nothing that is still to do. Write one entry such as "- Add a login" each.'
                )
            texts += listed
        if len(texts) > MAX_ITEMS_AT_ONCE:
            raise BadInput(f"That is {len(texts):,} requests, and the limit is {MAX_ITEMS_AT_ONCE:,}. Split the list.")
        read = b.ReadWishes(
            staffing=b.Staffing(agent=agent, solo=solo, asks_first=asks_first),
            requests=tuple(texts),
            issues=_each(issues),
            labels=_each(labels),
            attachments=read_attachments(attach),
            env=self._env,
        )
        if not (read.requests or read.issues or read.labels):
            raise BadInput("There is nothing to add.", "Give a request, or --issue, --label or --file.")
        found = self._connection.ask(read, b.Wishes)
        return self._connection.ask(b.AddItems(found=found, only_new=file is not None), b.Added)

    def read_issue(self, issue: int | str, labelled: str | None = None) -> b.Wish:
        """The request that an issue would become. Nothing is queued."""
        read = b.ReadWishes(staffing=b.Staffing(), issues=(str(issue),), labelled=labelled, env=self._env)
        return self._connection.ask(read, b.Wishes).wishes[0]

    def status(self) -> b.BacklogView:
        return self._connection.query(b.ShowBacklog(), b.BacklogView)

    def list(self) -> tuple[b.ItemView, ...]:
        return self.status().items

    def remove(self, id: str | int) -> None:
        """Its run and its work are kept."""
        self._refuse_agents()
        self._connection.ask(b.RemoveItem(id=str(id)), Ok)

    def remove_label(self, label: str) -> None:
        """The items that came from it stay."""
        self._refuse_agents()
        self._connection.ask(b.RemoveLabel(label=label), Ok)

    def run(self, *, watch: bool = False, renew: bool = True, **flags: Unpack[RunFlags]) -> FollowingBacklog:
        """Starts a run for each item. `budget` and the cap hold for all of them together.

        Without `renew`, a backlog that was left unfinished keeps its flags, and only what is left of its budget.
        """
        given = read_flags(flags)
        self._refuse_agents()
        if given.pr:
            self._connection.ask(CheckForge(env=self._env), Ok)
        ticket = self._connection.ask(b.RunBacklog(flags=given, watch=watch, renews=renew, env=self._env), Ticket)
        self._connection.follow(BACKLOG, b.AttachBacklog(env=self._env))
        return FollowingBacklog(self._connection, ticket)

    def stop(self) -> None:
        """Stops its runs and keeps their work. It returns when their processes are gone."""
        ticket = self._connection.ask(b.StopBacklog(), Ticket)
        if ticket.ticket:
            FollowingBacklog(self._connection, ticket).wait()


def _each(given: Iterable[int | str]) -> tuple[str, ...]:
    """One text is one value, and not its letters."""
    return (given,) if isinstance(given, str) else tuple(map(str, given))
