"""Turns a client's order into a message for a run, or refuses it with the cause."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from ...bus import requests
from ...bus.causes import Cause
from ...bus.jobs import LOCAL_NODE, Vacate
from ...bus.messages import (
    Amend,
    Begin,
    Forget,
    Found,
    Grant,
    Group,
    Halt,
    Intent,
    Interrupt,
    Interrupted,
    Rate,
    Resume,
    Stop,
    Stuck,
    Superseded,
    TakeBack,
    Taught,
)
from ...bus.model import Message
from ...bus.pull_requests import News, ReviseRun
from ...bus.requests import Order, Ticket
from ...bus.views import RunLine, RunLines
from ...bus.work import Delegation, RunConfig
from ...config import MAX_PLAN_BYTES, MAX_REQUEST_BYTES, Settings, load_settings, within
from ...errors import BadInput, CallboardError
from ...forges.catalogue import find_hosting
from ...notifying import require_channels
from ...places import run_folder
from ...prompts.memory import Memory
from ...rules.routing.roster import TEAM
from ...rules.run import budgets, carrying, merging, offers, refusals, view
from ...rules.run.standing import unfinished, waits_only_for
from ...rules.run.state import Run
from ...rules.run.task import BUSY
from ...rules.state import (
    APPROVALS,
    BACKLOG,
    HUB,
    NOTIFIER,
    REPLY,
    REPOSITORY,
    SUPERVISOR,
    Post,
    Unexpected,
    node_address,
    run_address,
)
from ...text import headline, printable, redact, secret_values
from ...workspace import run_branch
from ...workspace.attachments import attach
from ...workspace.checkout import read_copies
from ...workspace.git import Git
from ...workspace.submodules import users_addresses
from . import intake
from .archive import Reading
from .queries import load_run, run_lines, team

RUNS_SEARCHED = 200
"""How far back an agent's unlanded work is looked for."""


class Orders(Reading):
    hosts_agents: ClassVar[bool] = True
    """Whether agent programs must be installed on this machine."""

    _copies: dict[str, bytes] = {}
    """The `copy` files as last read. Runs share these bytes, so that a long backlog holds them once."""

    @cached_property
    def _granted(self) -> set[str]:
        """The runs that this hub has been asked to drive. Any other live one was left behind by a hub that died."""
        return set()

    def do(self, message: Message) -> list[Post]:
        match message:
            case requests.StartRun():
                return self._start(message)
            case requests.ResumeRun():
                return self._resume(load_run(self.reader, message.run), message, "resume" if message.retry else "go_on")
            case requests.Say():
                return self._say(load_run(self.reader, message.run), message)
            case requests.TakeOver():
                return self._take_over(load_run(self.reader, message.run), message)
            case requests.MergeRun():
                return self._merge(message)
            case requests.RevertAgent():
                return self._revert(message)
            case ReviseRun():
                return self._resume(load_run(self.reader, message.run), message, "revise", news=message.news)
            case requests.AttachRun():
                env = order_env(message.env)
                return self._grant([message.run], env, load_settings(self.places.root, env))
            case requests.StopRun():
                return self._halt(load_run(self.reader, message.run), message.agent)
            case requests.RateRun():
                return self._rate(message)
            case requests.PruneRuns():
                return self._prune(message.before)
            case requests.ApprovePlan():
                return self._approve_plan(message)
            case requests.ForgetLessons():
                runs = (line.run for line in run_lines(self.reader, RUNS_SEARCHED) if not line.finished)
                return [Post(run_address(run), Taught(lessons=(), preferences=())) for run in runs]
            case requests.Undo():
                return self._undo(message)
            case _:
                raise Unexpected(message)

    def _start(self, order: requests.StartRun, group: Group | None = None, branch: str | None = None) -> list[Post]:
        env = order_env(order.env)
        modules = team(self.reader).modules
        config = self._config(order, env)
        request = clean_words(order.request, env)
        solo = order.solo or bool(order.agent)
        if solo and order.plan is not None:
            raise BadInput("A plan names its own agents.", "Leave out --solo and --agent, or --plan.")
        if not request and order.plan is None:
            raise BadInput("The request is empty.", 'Say what to build: callboard run "add rate limiting".')
        id = os.urandom(3).hex()
        checkout = intake.starting_point(self.places, env, order.flags, branch)
        git = Git(self.places.root, env)
        names = (f"{checkout.base}^{{tree}}", run_branch.NAMESAKE, f"{checkout.base}:.gitmodules")
        tree, namesake, gitmodules = git.resolve(*names)
        if gitmodules:
            config = config.but(submodules=config.submodules + users_addresses(self.places.root, env, gitmodules))
        begin = Begin(
            ticket="",
            config=config,
            request=request,
            modules=modules,
            branch=checkout.branch,
            run_branch=run_branch.name_for(id, namesake_exists=bool(namesake)),
            base=checkout.base,
            tree=tree or "",
            uncommitted=checkout.uncommitted,
            group=group,
            issue=order.issue,
        )
        posts: list[Post] = []
        if order.plan is not None:
            plan = intake.read_plan_file(clean_words(order.plan, env, MAX_PLAN_BYTES), config, modules)
            titles = "; ".join(headline(each.task) for each in plan.tasks[:20])
            begin = begin.but(mode="file", delegation=plan, request=request or titles)
        elif solo:
            pick, sure = intake.solo_pick(request, order.agent, config, modules)
            for earlier in self._unlanded(pick.agent) if pick.agent in config.hires else ():
                if carrying.may_carry(earlier, config, pick.agent, checkout.branch):
                    begin = begin.but(carried=carrying.carried_work(earlier))
                    pick = pick.but(needs=(begin.carried[-1].assignment.id,))
                    posts.append(Post(earlier.address, Superseded(by=id)))
                    break
            begin = begin.but(mode="solo", delegation=Delegation(tasks=(pick,)), sure=sure)
        if self.hosts_agents:
            agents = [each.agent for each in begin.delegation.tasks] if begin.delegation else [config.roles[0].name]
            leads = [] if solo and begin.sure else [config.settings.area(TEAM).lead]
            recipe = intake.require_programs(self.places, config, env, (*agents, *leads))
            begin = begin.but(config=intake.with_doubts(self.places, begin.config, recipe, env))
        if order.attachments:
            begin = begin.but(config=begin.config.but(attached=attach(git, id, None, order.attachments)))
        return [*posts, *self._grant([id], env, config.settings), *self._ticketed(id, begin)]

    def _config(self, order: Order, env: Mapping[str, str]) -> RunConfig:
        if order.flags.pr:
            find_hosting(self.places, env)
        config = intake.read_config(self.places, self.reader, order.flags, env)
        require_channels(config.settings.notify, env)
        return intake.with_sandbox_tried(config) if self.hosts_agents else config

    def _grant(self, runs: Sequence[str], env: dict[str, str], settings: Settings) -> list[Post]:
        self._granted.update(runs)
        copies = read_copies(self.places.root, settings.copy_files)
        if copies != self._copies:
            self._copies = copies
        grants = (Grant(run=run, env=env, copies=self._copies) for run in runs)
        return [Post(to, grant) for grant in grants for to in (SUPERVISOR, REPOSITORY, NOTIFIER)]

    def _ticketed(self, run: str, message: Begin | Resume | Stop) -> list[Post]:
        ticket = Ticket(run=run, ticket=new_ticket(), after=self.reader.last_seq())
        return [Post(run_address(run), message.but(ticket=ticket.ticket)), Post(REPLY, ticket)]

    def _resume(
        self,
        run: Run,
        order: Order,
        intent: Intent,
        text: str = "",
        target: str = "",
        group: Group | None = None,
        news: News | None = None,
    ) -> list[Post]:
        if order.flags.budget:
            budgets.require_room_by_flag(run, order.flags.budget)
        env = order_env(order.env)
        config = self._config(order, env).but(attached=run.config.attached)
        git = Git(self.places.root, env)
        if isinstance(order, requests.Say) and (order.attachments or config.attached):
            config = config.but(attached=attach(git, run.id, config.attached, order.attachments))
        head = git.resolve(f"refs/heads/{run.branch.target}")[0]
        resume = Resume(
            ticket="", config=config, intent=intent, text=text, target=target, head=head or "", group=group, news=news
        )
        if isinstance(order, requests.MergeRun):
            resume = resume.but(as_seen=bool(order.commit))
        posts: list[Post] = []
        if intent in ("say", "merge", "revert", "takeover") and self._left_behind(run):
            # It counts as stopped, so that its jobs do not start again for an order that does not ask for them.
            posts.append(Post(SUPERVISOR, Halt(run=run.id, token="", drain=False)))
            posts.append(Post(run.address, Stuck(cause=Cause(kind="interrupted"))))
        return [*posts, *self._grant([run.id], env, config.settings), *self._ticketed(run.id, resume)]

    def _left_behind(self, run: Run) -> bool:
        return run.live and self.hosts_agents and run.id not in self._granted

    def _require_idle(self, run: Run) -> None:
        if not run.outcome and not self._left_behind(run) and any(task.state in BUSY for task in run.tasks.values()):
            hint = f"`callboard stop {run.id}` does that."
            raise CallboardError(f"Agents are at work in run {run.id}. Wait for it, or stop it first.", hint)

    def _say(self, run: Run, order: requests.Say) -> list[Post]:
        if not (text := clean_words(order.text, order_env(order.env))):
            raise BadInput("There is nothing to say.", 'Give the text: callboard say "use SQLite instead".')
        return self._resume(run, order, "say", text, refusals.listener(run, order.to))

    def _take_over(self, run: Run, order: requests.TakeOver) -> list[Post]:
        if not self.hosts_agents:
            raise CallboardError("This hub keeps no worktrees, since it was started with --no-local-node.")
        refusals.require_task_to_take(run, order.agent)
        return self._resume(run, order, "takeover", target=order.agent)

    def _unlanded(self, agent: str) -> Iterator[Run]:
        """The runs in which this agent's work has passed and not landed, newest first."""
        for id in self.reader.runs(RUNS_SEARCHED):
            if load_run(self.reader, id, ("branch",)).branch.has_work:
                run = load_run(self.reader, id)
                if any(task.author == agent and task.unlanded for task in run.tasks.values()):
                    yield run

    def _idle_work(self, agent: str) -> Run:
        leases = self.reader.state(SUPERVISOR, ("leases",)).get("leases", {}).values()
        in_a_turn = any(lease["seat"] == f"{lease['run']}/{agent}" for lease in leases)
        if in_a_turn or any(hire.name == agent and hire.run for hire in team(self.reader).hires):
            raise CallboardError(f"{agent} is at work. Wait for it, or stop it.", "`callboard stop RUN` does that.")
        if (run := next(self._unlanded(agent), None)) is None:
            raise CallboardError(
                f'"{agent}" is no run, and no agent with work that has passed and is yet to land.',
                "`callboard history` lists runs.",
            )
        return run

    def _merge(self, order: requests.MergeRun) -> list[Post]:
        name = order.run.strip().lower()
        is_run = not name or self.reader.state(run_address(name), ("started",))
        run = load_run(self.reader, name) if is_run else self._idle_work(name)
        self._require_idle(run)
        told = self._added_by_hand(run, order)
        refusals.require_mergeable(run, order.commit, added_by_hand=bool(told))
        return [*told, *self._resume(run, order, "merge")]

    def _added_by_hand(self, run: Run, order: Order) -> list[Post]:
        """A run with nothing to land would not look at its branch, so it is told of people's new commits there."""
        if not run.outcome or offers.has_passed_work(run):
            return []
        branch = run_branch.RunBranch(Git(self.places.root, order_env(order.env)), run.id, run.branch.name)
        new = tuple(each for each in branch.found(run.branch.tip) if merging.task_id(each) not in run.tasks)
        return [Post(run.address, Found(commits=new))] if new else []

    def _revert(self, order: requests.RevertAgent) -> list[Post]:
        agent = order.agent.strip().lower()
        run = load_run(self.reader, order.run) if order.run else self._idle_work(agent)
        self._require_idle(run)
        return self._resume(run, order, "revert", target=refusals.task_to_revert(run, agent, order.commit))

    def _rate(self, order: requests.RateRun) -> list[Post]:
        if order.rating is not None and not 1 <= order.rating <= 5:
            raise BadInput("A rating is a whole number from 1 to 5.")
        run = load_run(self.reader, order.run, ("started",))
        note = None if order.note is None else clean_words(order.note, os.environ)
        return [Post(run.address, Rate(rating=order.rating, note=note))]

    def _approve_plan(self, order: requests.ApprovePlan) -> list[Post]:
        id = order.id.strip().lower()
        action = self.reader.entry(APPROVALS, "pending", id)
        if not action or action["type"] != "plan":
            raise BadInput(
                f'"{id}" is no plan that waits for approval.', "`callboard approvals` lists the pending ones."
            )
        run = load_run(self.reader, action["run"])
        plan = intake.read_plan_file(
            clean_words(order.plan, os.environ, MAX_PLAN_BYTES), run.config, run.modules, run.tasks
        )
        return [Post(APPROVALS, Amend(id=id, plan=plan)), Post(REPLY, requests.Ok(text=run.id))]

    def _undo(self, order: requests.Undo) -> list[Post]:
        from .landings import undoing

        env = order_env(order.env)
        last = undoing(self.reader, self.places.root, env).last_landing()
        # If these are not the commits that were shown, the repository refuses, or finds them undone already.
        shown = {commit.id for commit in last.commits} == set(order.commits)
        ticket = Ticket(
            run=last.commits[0].run if last.commits else "", ticket=new_ticket(), after=self.reader.last_seq()
        )
        landing = last.record.tip if shown and last.record else ""
        return [
            Post(REPOSITORY, Grant(run=ticket.run, env=env, copies={})),
            Post(REPOSITORY, TakeBack(ticket=ticket.ticket, run=ticket.run, commits=order.commits, landing=landing)),
            Post(REPLY, ticket),
        ]

    def _halt(self, run: Run, agent: str) -> list[Post]:
        nothing_to_wait_for = Post(REPLY, Ticket(run=run.id, ticket="", after=0))
        if not agent and run.outcome:
            # Its set-up may still be running, if it waits for the approval of its plan.
            return [Post(node_address(LOCAL_NODE), Vacate(run=run.id)), nothing_to_wait_for]
        if not agent:
            return self._ticketed(run.id, Stop(ticket=""))
        return [*self._interrupt(run, agent.strip().lower()), nothing_to_wait_for]

    def _interrupt(self, run: Run, agent: str) -> list[Post]:
        all_jobs = self.reader.state(SUPERVISOR, ("jobs",)).get("jobs", {}).values()
        jobs = [job for job in all_jobs if job["run"] == run.id and not run.outcome]
        busy = [job["agent"] for job in jobs]
        if agent not in busy:
            raise CallboardError(f'"{agent}" has no turn in run {run.id}. At work: {", ".join(busy) or "nobody"}.')
        posts = [Post(SUPERVISOR, Interrupt(run=run.id, agent=agent))]
        tasks = [job["task"] for job in jobs]
        if set(busy) == {agent} and waits_only_for(run, tasks):
            # The supervisor cannot tell this from a pause between two jobs, so it would wait some seconds first.
            posts.append(Post(run.address, Stuck(cause=Cause(kind="agent_stopped", agent=agent, task=tasks[0]))))
        else:
            theirs = {job["task"] for job in jobs if job["agent"] != agent}
            own = tuple(task for task in tasks if task and task not in theirs)
            posts.append(Post(run.address, Interrupted(agent=agent, tasks=own)))
        return posts

    def _prune(self, before: float) -> list[Post]:
        gone: list[RunLine] = []
        posts: list[Post] = []
        for id in self.reader.runs(-1):
            run = load_run(self.reader, id, (*view.LINE_FIELDS, "tasks", "branch"))
            line = view.line(run, True, time.time())
            # An undone run may still keep the work of tasks that never landed.
            if line.started >= before or not line.finished or unfinished(run):
                continue
            gone.append(line)
            forget = Forget(run=run.id, branch=run.branch.name)
            posts += [Post(to, forget) for to in (HUB, REPOSITORY, BACKLOG)]
            Memory(self.places.home).forget_run(str(self.places.root), line.run, line.request)
            for kind in ("logs", "conversations"):
                shutil.rmtree(run_folder(self.places.node, kind, line.run), ignore_errors=True)
        return [*posts, Post(REPLY, RunLines(runs=tuple(gone)))]


def new_ticket() -> str:
    return os.urandom(6).hex()


def order_env(given: dict[str, str] | None) -> dict[str, str]:
    """An order from another machine brings no environment, and gets the hub's."""
    return dict(os.environ) if given is None else given


def clean_words(text: str, env: Mapping[str, str], limit: int = MAX_REQUEST_BYTES) -> str:
    return redact(printable(within(text, limit, "The text")), secret_values(env)).strip("\ufeff").strip()
