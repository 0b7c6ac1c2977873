"""The publisher: each run has its own, so that a slow forge holds up no other run, no git work and no stop."""

import logging
import os
import time
from collections.abc import Mapping
from functools import partial

from ...bus.messages import Grant, Land, Landed
from ...bus.model import Message
from ...bus.pull_requests import PostAnswers, ReadNews
from ...errors import CallboardError
from ...forges.api import Patience
from ...rules.state import REPLY, Post, Unexpected, run_address
from ...text import redact, secret_values
from .archive import Reading
from .pull_requests import RunPullRequest
from .queries import load_run

log = logging.getLogger("callboard.forge")

DELIVERY_PATIENCE_SECONDS = 3700
"""GitHub's rate limit starts afresh each hour."""
LOOK_SECONDS = 0.5


class Unwanted(Exception):
    """The run no longer waits for this delivery."""


class Publisher(Reading):
    _env: Mapping[str, str] = os.environ

    def do(self, message: Message) -> list[Post]:
        match message:
            case Grant():
                self._env = message.env
            case ReadNews():
                self._env = message.env or os.environ
                return [Post(REPLY, self._pull_request(message.run).news())]
            case Land():
                return self._publish(message)
            case PostAnswers():
                try:
                    self._pull_request(message.run).answer(pushed=False)
                except CallboardError as error:
                    log.warning("the comments on run %s got no reply: %s", message.run, self._safe(error))
            case _:
                raise Unexpected(message)
        return []

    def _pull_request(self, run: str, delivery: Land | None = None) -> RunPullRequest:
        patience = Patience()
        if delivery:
            patience = Patience(DELIVERY_PATIENCE_SECONDS, partial(self._pause, delivery))
        return RunPullRequest(self.places, self._env, load_run(self.reader, run), patience)

    def _publish(self, order: Land) -> list[Post]:
        try:
            self._pause(order, 0)
            result = self._pull_request(order.run, order).publish(order)
        except Unwanted:
            return []
        except (CallboardError, OSError) as error:
            result = Landed(run=order.run, blocked=self._safe(error))
        return [Post(run_address(order.run), result)]

    def _pause(self, order: Land, seconds: float) -> None:
        """This mailbox hears nothing meanwhile, so the journal is watched for a stop."""
        end = time.monotonic() + seconds
        while True:
            run = load_run(self.reader, order.run, ("life", "branch"))
            if run.life != "delivering" or run.branch.tip != order.tip:
                raise Unwanted
            if time.monotonic() >= end:
                return
            time.sleep(LOOK_SECONDS)

    def _safe(self, error: Exception) -> str:
        return redact(str(error), secret_values(self._env))
