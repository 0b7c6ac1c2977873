"""The tracker: reads issues from the forge, in a mailbox of its own, so that a slow forge holds up nothing else."""

import math
import os
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from http import HTTPStatus

from ...bus.backlog import IssueClosed, Item, ItemRefused, Poll, Polled, ReadWishes, Staffing, StartItem, Wish, Wishes
from ...bus.events import BacklogNotice
from ...bus.forge import Issue
from ...bus.messages import Grant
from ...bus.model import Message
from ...bus.pull_requests import News
from ...bus.requests import CheckForge
from ...bus.work import Flags
from ...errors import BadInput, CallboardError
from ...forges.api import Patience
from ...forges.catalogue import find_hosting
from ...forges.labels import NotVouchedFor, vouched_issue
from ...forges.protocol import Forge, ForgeError
from ...rules.quoting import issue_request
from ...rules.state import BACKLOG, EVENTS, ORDERS, REPLY, Post, Unexpected
from ...text import redact, secret_values
from . import intake
from .archive import Reading
from .orders import clean_words
from .pull_requests import RunPullRequest
from .queries import load_run, team
from .queued_files import QueuedFiles

PULL_REQUESTS_IN_A_POLL = 5


class Tracker(Reading):
    _shift_env: Mapping[str, str] = os.environ

    @cached_property
    def _passed_over(self) -> dict[tuple[str, int], str]:
        """When each issue whose label does not count was last changed. It is read again only after another change."""
        return {}

    @cached_property
    def _looks(self) -> dict[str, float]:
        """When each run's pull request was last looked at. For a closed one that lies in the infinite future."""
        return {}

    def do(self, message: Message) -> list[Post]:
        match message:
            case CheckForge():
                find_hosting(self.places, message.env or os.environ).forge.check()
                return []
            case ReadWishes():
                self._passed_over.clear()
                return [Post(REPLY, self._read(message, message.env or os.environ))]
            case Poll():
                return [Post(BACKLOG, self._poll(message))]
            case Grant():
                self._shift_env = message.env
                return []
            case StartItem(item=Item(issue=int(number))):
                return self._start_if_open(message, number)
            case _:
                raise Unexpected(message)

    def _start_if_open(self, start: StartItem, number: int) -> list[Post]:
        try:
            is_open = find_hosting(self.places, self._shift_env).forge.is_open(number)
        except CallboardError as error:
            why = redact(error.reason, secret_values(self._shift_env))
            if isinstance(error, ForgeError) and error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                reason = f"Issue #{number} has been deleted, or is hidden from your login. {why}"
                return [Post(BACKLOG, ItemRefused(item=start.item.id, reason=reason))]
            # The user has asked for it, and an outage must not cost them the night.
            text = f"It is not known whether issue #{number} is still open, so its item goes ahead. {why}"
            return [Post(EVENTS, BacklogNotice(text=text)), Post(ORDERS, start)]
        return [Post(ORDERS, start) if is_open else Post(BACKLOG, IssueClosed(item=start.item.id))]

    def _read(self, order: ReadWishes, env: Mapping[str, str]) -> Wishes:
        staffing = order.staffing
        if staffing.agent:
            config = intake.read_config(self.places, self.reader, Flags(), env)
            intake.solo_pick("", staffing.agent, config, team(self.reader).modules)
        wishes = [Wish(request=clean_words(text, env), staffing=staffing) for text in order.requests]
        labels = {label.strip(): staffing for label in order.labels}
        if not all(wish.request for wish in wishes):
            raise BadInput("The request is empty. Say what you want.", 'As in: callboard backlog add "add a login"')
        if not all(labels) or any("," in label for label in labels):
            raise BadInput("A label cannot be empty or hold a comma.", "For several, repeat --label.")
        found = Wishes()
        if order.issues or labels:
            hosting = find_hosting(self.places, env)
            for number in map(hosting.issue_number, order.issues):
                label = order.labelled
                issue = hosting.forge.issue(number) if label is None else vouched_issue(hosting.forge, number, label)
                wishes.append(_wish(issue, staffing, env))
            found = self._labelled(hosting.forge, labels, env)
        files = QueuedFiles(self.places).keep(order.attachments)
        return found.but(wishes=tuple(wish.but(attachments=files) for wish in (*wishes, *found.wishes)), labels=labels)

    def _poll(self, poll: Poll) -> Polled:
        polled = Polled(found=Wishes())
        try:
            if poll.labels:
                forge = find_hosting(self.places, poll.env).forge
                polled = polled.but(found=self._labelled(forge, poll.labels, poll.env))
            # The ones that have waited longest, so that a poll costs the same however many are open.
            open_ones = (run for run in poll.runs if self._looks.get(run, 0) < math.inf)
            for run in sorted(open_ones, key=lambda run: self._looks.get(run, 0))[:PULL_REQUESTS_IN_A_POLL]:
                if news := self._pull_request_news(run, poll.env):
                    polled = polled.but(news={**polled.news, run: news})
        except CallboardError as error:
            return polled.but(problem=redact(str(error), secret_values(poll.env)))
        return polled

    def _pull_request_news(self, id: str, env: Mapping[str, str]) -> News | None:
        self._looks[id] = time.monotonic()
        run = load_run(self.reader, id)
        if not run.pull_request:
            return None
        news = RunPullRequest(self.places, env, run, Patience()).news()
        if news.state == "closed":
            self._looks[id] = math.inf
        return news if news.matters else None

    def _labelled(self, forge: Forge, labels: Mapping[str, Staffing], env: Mapping[str, str]) -> Wishes:
        wishes: dict[int, Wish] = {}
        skipped: list[str] = []
        for label, staffing in labels.items():
            for number, changed in self._untaken(forge, label):
                try:
                    wishes.setdefault(number, _wish(vouched_issue(forge, number, label), staffing, env))
                except NotVouchedFor as refusal:
                    if (label, number) not in self._passed_over:
                        skipped.append(refusal.reason)
                    self._passed_over[label, number] = changed
        return Wishes(wishes=tuple(wishes.values()), skipped=tuple(skipped))

    def _untaken(self, forge: Forge, label: str) -> Iterator[tuple[int, str]]:
        for number, changed in forge.labelled(label).items():
            taken = self.reader.entry(BACKLOG, "issues", str(number))
            if not taken and self._passed_over.get((label, number)) != changed:
                yield number, changed


def _wish(issue: Issue, staffing: Staffing, env: Mapping[str, str]) -> Wish:
    if not issue.open:
        raise BadInput(f"Issue #{issue.number} is closed. Reopen it first.")
    return Wish(request=clean_words(issue_request(issue), env), staffing=staffing, issue=issue.number)
