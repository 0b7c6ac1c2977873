"""The Python API: the one door for the commands, the console and the MCP server."""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from pydantic import ValidationError

from .bus import requests
from .bus.events import Event, RunFinished, RunResumed, RunStarted
from .bus.journal import matching
from .bus.requests import AttachRun, Ok, Order, ReadEvents, Ticket
from .bus.views import Actions, RunLine, RunLines, RunView, TeamView
from .bus.work import Action, Flags, Hire
from .config import MAX_PLAN_BYTES, MAX_REQUEST_BYTES, read_text, within
from .connection import Connection
from .errors import BadInput, CallboardError
from .launch import Launcher, local_launcher
from .places import Places

if TYPE_CHECKING:
    from .bus.keys import Invite, Key
    from .project import Project


class RunFlags(TypedDict, total=False):
    yes: bool
    parallel: int | None
    budget: float | None
    no_merge: bool
    pr: bool
    skip_permissions: bool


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


class Client:
    """Does all that the commands do, for the repository that holds `folder`, or for the hub that `invite` names.

    Agents and checks get `env`, by default this process's. With `attends`, a person is there to answer
    `permission` actions; otherwise they are denied. Wherever `run` is empty, the latest run is meant.
    A client may be shared between threads.
    """

    def __init__(
        self,
        folder: str | Path = ".",
        *,
        env: Mapping[str, str] | None = None,
        invite: str | Path | None = None,
        attends: bool = False,
        launcher: Launcher | None = None,
    ) -> None:
        self.env = dict(os.environ if env is None else env)
        self._launcher = None if invite else launcher or local_launcher(Path(folder), self.env)
        self._connection = Connection(self._launcher, Path(invite) if invite else None, attends)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Runs go on. A call that waits in another thread raises `CallboardError`."""
        self._connection.close()

    @cached_property
    def project(self) -> "Project":
        """What needs the repository at hand: diffs, logs, previews, settings, memory and cleaning."""
        from .project import Project

        return Project(self, self._places())

    def _places(self) -> Places:
        if self._launcher is None:
            raise BadInput("This needs the repository itself. Run it on the hub's machine, without an invite.")
        return self._launcher.places

    # Setting runs going

    def run(
        self,
        request: str = "",
        *,
        plan: Path | str | Sequence[Mapping[str, Any]] | None = None,
        solo: bool = False,
        agent: str = "",
        **flags: Unpack[RunFlags],
    ) -> Following:
        """`plan` is a plan file's path, a plan's text, or a list of assignments."""
        if isinstance(plan, Path):
            plan = read_text(plan, MAX_PLAN_BYTES)
        elif plan is not None and not isinstance(plan, str):
            import json

            plan = json.dumps(list(plan))
        return self._order(
            requests.StartRun,
            flags,
            request=within(request, MAX_REQUEST_BYTES, "The request"),
            plan=plan and within(plan, MAX_PLAN_BYTES, "The plan"),
            solo=solo,
            agent=agent,
        )

    def resume(self, run: str = "", **flags: Unpack[RunFlags]) -> Following:
        return self._order(requests.ResumeRun, flags, run=run)

    def say(self, text: str, *, run: str = "", to: str = "", **flags: Unpack[RunFlags]) -> Following:
        return self._order(requests.Say, flags, run=run, to=to, text=within(text, MAX_REQUEST_BYTES, "The text"))

    def merge(self, run: str = "", *, pr: bool = False) -> Following:
        """Lands the work that passed, of a run or of an agent."""
        return self._order(requests.MergeRun, {"pr": pr}, run=run)

    def revert(self, agent: str) -> Following:
        """Drops the agent's last unlanded commit."""
        return self._order(requests.RevertAgent, {}, agent=agent)

    def stop(self, run: str = "", *, agent: str = "") -> None:
        """Ends the run's processes, and returns when they are gone; or ends one agent's turn."""
        ticket = self._connection.ask(requests.StopRun(run=run, agent=agent), Ticket)
        if ticket.ticket:
            Following(self._connection, ticket).wait()

    def _order(self, kind: type[Order], flags: RunFlags, **fields: Any) -> Following:
        try:
            given = Flags(**flags)
        except ValidationError as error:
            first = error.errors()[0]
            raise BadInput(f"--{first['loc'][0]} {first['msg'].removeprefix('Input ')}.") from None
        self._refuse_agents()  # any order may spend, and an agent's own run would be outside its run's limits
        ticket = self._connection.ask(kind(flags=given, env=self._local_env(), **fields), Ticket)
        self._connection.following[ticket.run] = AttachRun(run=ticket.run, env=self._local_env())
        # The hub may have died between its reply and the line above.
        self._connection.peer().send(self._connection.following[ticket.run])
        return Following(self._connection, ticket)

    def _local_env(self) -> dict[str, str] | None:
        return self.env if self._launcher else None

    # Watching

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
        last, view = self.team().seq, self.status(run)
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

    def rate(self, rating: int, *, run: str = "", note: str = "") -> None:
        self._connection.ask(requests.RateRun(run=run, rating=rating, note=note), Ok)

    def prune(self, days: float) -> tuple[str, ...]:
        """Forgets the runs older than `days` whose work is done with, and returns their ids."""
        self._refuse_agents()
        gone = self._connection.ask(requests.PruneRuns(before=time.time() - days * 86400), RunLines).runs
        return tuple(line.run for line in gone)

    # Deciding

    def approvals(self, *, all: bool = False) -> tuple[Action, ...]:
        return self._connection.query(requests.ShowActions(all=all), Actions).actions

    def approve(self, id: str, *, always: bool = False) -> None:
        """With `always`, a permission's command is added to `allow` in the settings file."""
        self._refuse_agents()
        self._connection.ask(requests.Decide(id=id, approved=True, always=always), Ok)

    def deny(self, id: str) -> None:
        self._refuse_agents()
        self._connection.ask(requests.Decide(id=id, approved=False), Ok)

    def undo(self, commits: Sequence[str] = ()) -> str:
        """Reverts the last landing, provided it is still `commits` if given. Returns the branch's new head."""
        self._refuse_agents()
        expected = tuple(commits) or tuple(commit.id for commit in self.project.last_landing())
        if not expected:
            raise CallboardError("There is no landing to undo on this branch.")
        return self._connection.ask(requests.Undo(commits=expected, env=self._local_env()), Ok).text

    def _refuse_agents(self) -> None:
        """Stops accidents, not attacks: an agent runs as the user."""
        hub = self._launcher.places.hub_pid() if self._launcher else None
        if self.env.get("CALLBOARD_AGENT") or (hub and _descends_from(hub)):
            raise CallboardError("An agent cannot decide this. Ask the user to do it from their own terminal.")

    # Invites

    def invite(self, role: requests.KeyRole, out: Path | None = None, *, name: str = "") -> "Invite":
        """Makes a key for the listening hub, and writes its invite to `out`."""
        from .bus.keys import Keyring

        self._refuse_agents()
        places = self._places()
        if not (address := places.resident_address()):
            raise CallboardError("No hub listens for this repository. Run `callboard hub --listen tcp://HOST:PORT`.")
        return Keyring(places.keys).invite(role, name, address, out)

    def revoke(self, name: str) -> "Key":
        """Holds at once, on live connections too. The work of the key's nodes moves elsewhere."""
        from .bus.jobs import Expel
        from .bus.keys import Keyring

        self._refuse_agents()
        places = self._places()
        key = Keyring(places.keys).revoke(name)
        if key.role == "node" and places.resident_address():
            self._connection.ask(Expel(key=key.name), Ok)
        return key

    # Named agents

    def hire(self, name: str, role: str, **traits: Any) -> Hire:
        """`traits` are personality, colour, backend, model and auto_merge."""
        return self._save(Hire(name=name.strip().lower(), role=role, **traits), new=True)

    def set_agent(self, name: str, **traits: Any) -> Hire:
        hires = {hire.name: hire for hire in self.team().hires}
        if (hire := hires.get(name.strip().lower())) is None:
            raise BadInput(f'There is no named agent "{name}". `callboard agents` lists them.')
        return self._save(Hire(**{**hire.model_dump(), **traits}), new=False)

    def fire(self, name: str) -> tuple[str, ...]:
        """Removes a named agent and its worktree. Returns the refs under which its unlanded work was saved."""
        project = self.project
        name = self._connection.ask(requests.FireAgent(name=name), Ok).text
        return project.dismiss(name)

    def _save(self, hire: Hire, new: bool) -> Hire:
        self._refuse_agents()
        hire = self.project.vetted(hire)
        self._connection.ask(requests.SaveHire(hire=hire, new=new), Ok)
        return hire


def _descends_from(pid: int) -> bool:
    import psutil

    return any(parent.pid == pid for parent in psutil.Process().parents())


def _known(types: Collection[str]) -> tuple[str, ...]:
    for pattern in types:
        if not matching([pattern]):
            raise BadInput(f'No event has the type "{pattern}". Give one such as task:done, or task:* for a family.')
    return tuple(matching(types))
