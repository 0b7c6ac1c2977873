"""The Python API: the one way in for the commands, the console and the MCP server."""

import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from ..bus import requests
from ..bus.causes import Offer
from ..bus.events import UndoFinished
from ..bus.requests import AttachRun, Ok, Order, Ticket
from ..bus.views import RunLines, RunView
from ..bus.work import Budget, Hire
from ..config import INVITE_DAYS, MAX_PLAN_BYTES, MAX_REQUEST_BYTES, read_text, within
from ..errors import BadInput, CallboardError, PullRequestClosed
from ..launch import Launcher, local_launcher
from ..places import note_secret_file
from .attaching import read_attachments
from .authority import refuse_agents
from .connection import Connection
from .flags import RunFlags, read_flags, require_known
from .following import Following
from .queries import Queries

if TYPE_CHECKING:
    from ..bus.keys import Invite, Key
    from .backlog import Backlog
    from .project import Project
    from .takeover import Takeover

Plan = Path | str | Sequence[Mapping[str, Any]]
"""A plan file's path, a plan's text, or a list of assignments."""
TRAITS = ("role", "personality", "colour", "backend", "model", "auto_merge")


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

        return Project(self, self._connection, self._local(), self.env)

    @cached_property
    def backlog(self) -> "Backlog":
        from .backlog import Backlog

        return Backlog(self._connection, self._local_env(), lambda: refuse_agents(self.env, self._launcher))

    def _local(self) -> Launcher:
        if self._launcher is None:
            raise BadInput("This needs the repository itself. Run it on the hub's machine, without an invite.")
        return self._launcher

    # Setting runs going

    def run(
        self,
        request: str = "",
        *,
        plan: Plan | None = None,
        solo: bool = False,
        agent: str = "",
        issue: int | str | None = None,
        labelled: str | None = None,
        attach: Iterable[str | Path] = (),
        **flags: Unpack[RunFlags],
    ) -> Following:
        """`issue` is the number or the address of an issue, which is then the request. `request` may add to it.

        With `labelled`, someone with write access must have set that label, and no stranger have edited it since.
        """
        number = None
        if issue is not None:
            wish = self.backlog.read_issue(issue, labelled)
            number = wish.issue
            request = f"{wish.request}\n\nThe user adds: {request}" if request.strip() else wish.request
        return self._order(
            requests.StartRun,
            flags,
            request=within(request, MAX_REQUEST_BYTES, "The request"),
            plan=None if plan is None else _plan_text(plan),
            solo=solo,
            attachments=read_attachments(attach),
            agent=agent,
            issue=number,
        )

    def resume(self, run: str = "", *, retry: bool = True, **flags: Unpack[RunFlags]) -> Following:
        """Without `retry`, no failed task is tried again, and what you have accepted lands without them."""
        return self._order(requests.ResumeRun, flags, run=run, retry=retry)

    def say(
        self, text: str, *, run: str = "", to: str = "", attach: Iterable[str | Path] = (), **flags: Unpack[RunFlags]
    ) -> Following:
        text = within(text, MAX_REQUEST_BYTES, "The text")
        return self._order(requests.Say, flags, run=run, to=to, text=text, attachments=read_attachments(attach))

    def takeover(self, agent: str, *, run: str = "", **flags: Unpack[RunFlags]) -> AbstractContextManager["Takeover"]:
        """Holds the agent's task for a `with` block, and lends you its worktree. The run then judges the files.

        If the block raises, the files are kept and the task waits for you.
        """
        from ..workspace.handover import Handover
        from .takeover import taken_over

        run = self.status(run).run
        agent = agent.strip().lower()
        return taken_over(
            Handover(self._local().places.node, run, agent),
            lambda: self._order(requests.TakeOver, flags, run=run, agent=agent),
            lambda: self.status(run),
        )

    def revise(self, run: str = "", **flags: Unpack[RunFlags]) -> Following | None:
        """One round of taking in what has happened on the run's pull request, or None if nothing has."""
        from ..bus.pull_requests import News, ReadNews, ReviseRun

        read_flags(flags)
        view = self.status(run)
        if view.url and view.outcome in (None, "stopped"):
            return self.resume(view.run, **flags)
        if view.url and view.finished:
            return None
        news = self._connection.ask(ReadNews(run=view.run, env=self._local_env()), News)
        if news.state == "closed":
            raise PullRequestClosed(f"The pull request was closed, and not merged: {view.url}")
        return self._order(ReviseRun, flags, run=view.run, news=news) if news.matters else None

    def merge(self, run: str = "", *, pr: bool = False, commit: str = "") -> Following:
        """Lands the work that passed, of a run or of an agent. With `commit`, only if the run branch is there."""
        return self._order(requests.MergeRun, {"pr": pr}, run=run, commit=commit)

    def revert(self, agent: str, *, run: str = "", commit: str = "") -> Following:
        """Drops the agent's last unlanded commit: in `run`, and only if it is `commit`, where those are given."""
        return self._order(requests.RevertAgent, {}, agent=agent, run=run, commit=commit)

    def stop(self, run: str = "", *, agent: str = "") -> None:
        """Ends the run's processes, and returns when they are gone; or ends one agent's turn."""
        ticket = self._connection.ask(requests.StopRun(run=run, agent=agent), Ticket)
        if ticket.ticket:
            Following(self._connection, ticket).wait()

    def _order(self, kind: type[Order], flags: RunFlags, **fields: Any) -> Following:
        given = read_flags(flags)
        # Any order may spend, and an agent's own run would be outside its run's limits.
        refuse_agents(self.env, self._launcher)
        if given.pr:
            self._connection.ask(requests.CheckForge(env=self._local_env()), Ok)
        ticket = self._connection.ask(kind(flags=given, env=self._local_env(), **fields), Ticket)
        self._connection.follow(ticket.run, AttachRun(run=ticket.run, env=self._local_env()))
        return Following(self._connection, ticket)

    def _local_env(self) -> dict[str, str] | None:
        return self.env if self._launcher else None

    # History

    def rate(self, rating: int | None = None, *, run: str = "", note: str | None = None) -> None:
        """A rating or a note that is left out stays as it is."""
        self._connection.ask(requests.RateRun(run=run, rating=rating, note=note), Ok)

    def prune(self, days: float) -> tuple[str, ...]:
        """Forgets the runs older than `days` whose work is done with, and returns their ids."""
        refuse_agents(self.env, self._launcher)
        gone = self._connection.ask(requests.PruneRuns(before=time.time() - days * 86400), RunLines).runs
        return tuple(line.run for line in gone)

    # Deciding

    def offers(self, view: RunView) -> tuple[Offer, ...]:
        """The run's offers, less an `undo` that git would now refuse or aim at another landing."""
        return tuple(
            offer
            for offer in view.offers
            if offer.order != "undo" or (self._launcher and self.project.can_undo(offer.commit))
        )

    def approve(self, id: str, *, always: bool = False, plan: Plan | None = None, amount: float | None = None) -> None:
        """With `always`, a permission's command is added to `allow` in the settings file.

        With `plan`, a plan is approved with these assignments in place of the lead's. With `amount`, a budget is
        raised to that, in place of what was proposed.
        """
        if amount is not None:
            self._require_room(id.strip().lower(), amount)
        if plan is None:
            self._decide(requests.Decide(id=id, approved=True, always=always, amount=amount))
        else:
            self._decide(requests.ApprovePlan(id=id, plan=_plan_text(plan)))
            self._decide(requests.Decide(id=id, approved=True))  # changes nothing, and is answered after it

    def _require_room(self, id: str, amount: float) -> None:
        from ..rules.run.budgets import require_room

        for action in self.approvals():
            if action.id == id and action.type == "raise_budget":
                view = self.status(action.run)
                spend = next((area.spend for area in view.areas if area.key == action.area), view.spend)
                setting = "budget_usd" if action.setting == "budget_usd" else "budget_tokens"
                require_room(Budget(area=action.area, setting=setting, amount=amount), spend)

    def deny(self, id: str) -> None:
        self._decide(requests.Decide(id=id, approved=False))

    def _decide(self, decision: requests.Request) -> None:
        refuse_agents(self.env, self._launcher)
        if run := self._connection.ask(decision, Ok).text:
            self._connection.ask(requests.Await(run=run), Ok)  # so that the caller's next query shows it

    def undo(self, commits: Sequence[str] = ()) -> str:
        """Reverts the last landing, provided it is still `commits` if given. Returns the branch's new head."""
        refuse_agents(self.env, self._launcher)
        expected = tuple(commits) or tuple(commit.id for commit in self.project.last_landing())
        if not expected:
            raise CallboardError("There is no landing to undo on this branch.")
        ticket = self._connection.ask(requests.Undo(commits=expected, env=self._local_env()), Ticket)
        events = self.subscribe(types=["undo:finished"], after=ticket.after)
        finished = next(each for each in events if isinstance(each, UndoFinished) and each.ticket == ticket.ticket)
        if finished.problem:
            raise CallboardError(finished.problem)
        self._connection.ask(requests.Await(run=ticket.run), Ok)
        return finished.head

    def finish_interrupted(self) -> None:
        """If a kill has cut short a landing or an undo, this has it finished."""
        if self._connection.git_was_interrupted():
            self._connection.ask(requests.Await(), Ok)

    # Invites

    def invite(
        self, role: requests.KeyRole, out: Path | None = None, *, name: str = "", days: float = INVITE_DAYS
    ) -> "Invite":
        """Makes a key for the listening hub, and writes its invite to `out`."""
        from ..bus.keys import Keyring

        refuse_agents(self.env, self._launcher)
        places = self._local().places
        if not (address := places.resident_address()):
            raise CallboardError("No hub listens for this repository.", "Run `callboard hub --listen tcp://HOST:PORT`.")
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
        require_known(traits, TRAITS, "trait")
        return self._save(Hire(name=name.strip().lower(), role=role, **traits), new=True)

    def set_agent(self, name: str, **traits: Any) -> Hire:
        require_known(traits, TRAITS, "trait")
        hires = {hire.name: hire for hire in self.team().hires}
        if (hire := hires.get(name.strip().lower())) is None:
            raise BadInput(f'There is no named agent "{name}".', "`callboard agents` lists them.")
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


def _plan_text(plan: Plan) -> str:
    if isinstance(plan, Path):
        return read_text(plan, MAX_PLAN_BYTES)
    return within(plan if isinstance(plan, str) else json.dumps(list(plan)), MAX_PLAN_BYTES, "The plan")
