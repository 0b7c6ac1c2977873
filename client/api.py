"""The Python API: the one way in for the commands, the console and the MCP server."""

import os
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from pydantic import ValidationError

from ..bus import requests
from ..bus.requests import AttachRun, Ok, Order, Ticket
from ..bus.views import RunLines
from ..bus.work import Flags, Hire
from ..config import INVITE_DAYS, MAX_PLAN_BYTES, MAX_REQUEST_BYTES, read_text, within
from ..errors import BadInput, CallboardError
from ..launch import Launcher, local_launcher
from ..places import note_secret_file
from .authority import refuse_agents
from .connection import Connection
from .following import Following
from .queries import Queries

if TYPE_CHECKING:
    from ..bus.keys import Invite, Key
    from .project import Project


class RunFlags(TypedDict, total=False):
    yes: bool
    parallel: int | None
    budget: float | None
    no_merge: bool
    pr: bool
    skip_permissions: bool
    no_sandbox: bool


class Client(Queries):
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
        super().__init__(Connection(self._launcher, Path(invite) if invite else None, attends))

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

        return Project(self, self._local(), self.env)

    def _local(self) -> Launcher:
        if self._launcher is None:
            raise BadInput("This needs the repository itself. Run it on the hub's machine, without an invite.")
        return self._launcher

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
        refuse_agents(
            self.env, self._launcher
        )  # any order may spend, and an agent's own run would be outside its run's limits
        ticket = self._connection.ask(kind(flags=given, env=self._local_env(), **fields), Ticket)
        self._connection.following[ticket.run] = AttachRun(run=ticket.run, env=self._local_env())
        # The hub may have died between its reply and the line above.
        self._connection.peer().send(self._connection.following[ticket.run])
        return Following(self._connection, ticket)

    def _local_env(self) -> dict[str, str] | None:
        return self.env if self._launcher else None

    # History

    def rate(self, rating: int, *, run: str = "", note: str = "") -> None:
        self._connection.ask(requests.RateRun(run=run, rating=rating, note=note), Ok)

    def prune(self, days: float) -> tuple[str, ...]:
        """Forgets the runs older than `days` whose work is done with, and returns their ids."""
        refuse_agents(self.env, self._launcher)
        gone = self._connection.ask(requests.PruneRuns(before=time.time() - days * 86400), RunLines).runs
        return tuple(line.run for line in gone)

    # Deciding

    def approve(self, id: str, *, always: bool = False) -> None:
        """With `always`, a permission's command is added to `allow` in the settings file."""
        refuse_agents(self.env, self._launcher)
        self._connection.ask(requests.Decide(id=id, approved=True, always=always), Ok)

    def deny(self, id: str) -> None:
        refuse_agents(self.env, self._launcher)
        self._connection.ask(requests.Decide(id=id, approved=False), Ok)

    def undo(self, commits: Sequence[str] = ()) -> str:
        """Reverts the last landing, provided it is still `commits` if given. Returns the branch's new head."""
        refuse_agents(self.env, self._launcher)
        expected = tuple(commits) or tuple(commit.id for commit in self.project.last_landing())
        if not expected:
            raise CallboardError("There is no landing to undo on this branch.")
        return self._connection.ask(requests.Undo(commits=expected, env=self._local_env()), Ok).text

    # Invites

    def invite(
        self, role: requests.KeyRole, out: Path | None = None, *, name: str = "", days: float = INVITE_DAYS
    ) -> "Invite":
        """Makes a key for the listening hub, and writes its invite to `out`."""
        from ..bus.keys import Keyring

        refuse_agents(self.env, self._launcher)
        places = self._local().places
        if not (address := places.resident_address()):
            raise CallboardError("No hub listens for this repository. Run `callboard hub --listen tcp://HOST:PORT`.")
        if out:
            note_secret_file(places.home, out)
        return Keyring(places.keys).invite(role, name, address, out, days)

    def renew(self, name: str, *, days: float = INVITE_DAYS) -> "Key":
        """Lets an invite last for `days` from now, even if it has expired."""
        from ..bus.keys import Keyring

        refuse_agents(self.env, self._launcher)
        return Keyring(self._local().places.keys).renew(name, days)

    def revoke(self, name: str) -> "Key":
        """Holds at once, on live connections too. The work of the key's nodes moves elsewhere."""
        from ..bus.jobs import Expel
        from ..bus.keys import Keyring

        refuse_agents(self.env, self._launcher)
        places = self._local().places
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
        refuse_agents(self.env, self._launcher)
        hire = self.project.vetted(hire)
        self._connection.ask(requests.SaveHire(hire=hire, new=new), Ok)
        return hire
