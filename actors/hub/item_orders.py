"""The orders that concern the backlog: they begin a shift, and start or continue the run of each item."""

import os
from collections.abc import Mapping

from ...bus.backlog import (
    AttachBacklog,
    BeginShift,
    Item,
    ItemRefused,
    ItemStarted,
    RunBacklog,
    Shift,
    StartItem,
)
from ...bus.messages import Grant, Group, RunEnded
from ...bus.model import Message
from ...bus.requests import Order, StartRun, Ticket
from ...config import load_settings
from ...errors import CallboardError
from ...rules.routing.roster import TEAM
from ...rules.run.causes import describe, outcome_of
from ...rules.run.offers import goes_on_unasked
from ...rules.state import BACKLOG, NOTIFIER, REPLY, TRACKER, Post
from ...text import redact, secret_values
from . import intake
from .orders import Orders, new_ticket, order_env
from .queries import load_backlog, load_run
from .queued_files import QueuedFiles


class ItemOrders(Orders):
    _shift_env: Mapping[str, str] = os.environ

    def do(self, message: Message) -> list[Post]:
        match message:
            case RunBacklog():
                return self._begin_shift(message)
            case AttachBacklog():
                return self._attach(order_env(message.env))
            case Grant():  # its own, which the switchboard gives it again after a crash
                self._shift_env = message.env
                return []
            case StartItem():
                try:
                    return self._start_item(message.item, message.shift)
                except CallboardError as error:
                    reason = redact(error.reason, secret_values(self._shift_env))
                    return [Post(BACKLOG, ItemRefused(item=message.item.id, reason=reason))]
            case _:
                return super().do(message)

    def _begin_shift(self, order: RunBacklog) -> list[Post]:
        env = order_env(order.env)
        flags = order.flags
        config = self._config(order, env)
        limits = config.settings.limits
        if self.hosts_agents:
            intake.require_programs(self.places, config, env, ())
        QueuedFiles(self.places).sweep(load_backlog(self.reader))
        ticket = Ticket(run=BACKLOG, ticket=new_ticket(), after=self.reader.last_seq())
        group = Group(
            name=ticket.ticket,
            width=flags.parallel or config.settings.area(TEAM).max_parallel,
            budget_usd=flags.budget or limits.budget_usd,
            budget_tokens=limits.budget_tokens,
        )
        branch = intake.starting_point(self.places, env, flags).branch
        shift = Shift(group=group, flags=flags, branch=branch, watch=order.watch, poll_seconds=limits.poll_seconds)
        begin = BeginShift(ticket=ticket.ticket, shift=shift, renews=order.renews)
        return [*self._attach(env), Post(BACKLOG, begin), Post(REPLY, ticket)]

    def _attach(self, env: dict[str, str]) -> list[Post]:
        grant = Grant(run=BACKLOG, env=env, copies={})
        posts = [Post(to, grant) for to in (self.address, TRACKER, NOTIFIER, BACKLOG)]
        if running := [item.run for item in load_backlog(self.reader).running() if item.run]:
            posts += self._grant(running, env, load_settings(self.places.root, env))
        return posts

    def _start_item(self, item: Item, shift: Shift) -> list[Post]:
        staffing = item.staffing
        # The budget is the group's, and each run keeps its own limit too.
        flags = shift.flags.but(budget=None, yes=shift.flags.yes and not staffing.asks_first)
        order = Order(flags=flags, env=dict(self._shift_env))
        if item.run is None:
            start = StartRun(
                flags=flags,
                env=order.env,
                request=item.request,
                agent=staffing.agent,
                solo=staffing.solo,
                issue=item.issue,
                attachments=QueuedFiles(self.places).read(item.attachments),
            )
            posts = self._start(start, shift.group, shift.branch)
            run = next(post.message.run for post in posts if isinstance(post.message, Ticket))
            return [Post(BACKLOG, ItemStarted(item=item.id, run=run)), *posts]
        run = load_run(self.reader, item.run)
        if item.news:
            posts = self._resume(run, order, "revise", group=shift.group, news=item.news)
        elif run.cause is None or goes_on_unasked(run, flags.yes):
            posts = self._resume(run, order, "go_on", group=shift.group)
        else:
            ended = RunEnded(run=run.id, outcome=outcome_of(run.cause), reason=describe(run.cause), spend=run.spent())
            return [Post(BACKLOG, ended)]
        return [Post(BACKLOG, ItemStarted(item=item.id, run=run.id)), *posts]


class ClusterOrders(ItemOrders):
    hosts_agents = False
