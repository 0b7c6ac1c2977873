"""The notifier: calls the user. Its letter is stored with the event, so a crash can repeat a call but not lose it."""

import json
import logging
import os
from collections.abc import Mapping
from functools import cached_property

from ...bus import events
from ...bus.causes import command, next_steps
from ...bus.codec import load
from ...bus.messages import Grant, Notify
from ...bus.model import Message
from ...bus.requests import ReadEvents
from ...config import load_settings
from ...config.notify import NotifySettings, Occasion
from ...errors import CallboardError
from ...notifying import Notice, notify
from ...rules.state import APPROVALS, BACKLOG, EVENTS, Post, Unexpected, run_address
from ...text import clip, headline, printable, redact, secret_values
from .archive import Reading

log = logging.getLogger("callboard.notify")

MAX_TEXT_CHARACTERS = 1000
MOST_STEPS = 4
CALLING = ("run:finished", "approval:needed", "backlog:finished")


class Notifier(Reading):
    @cached_property
    def _envs(self) -> dict[str, Mapping[str, str]]:
        return {}

    def do(self, message: Message) -> list[Post]:
        match message:
            case Grant():
                self._envs[message.run] = message.env
                return []
            case Notify():
                return self._notify(message.seq)
            case _:
                raise Unexpected(message)

    def _notify(self, seq: int) -> list[Post]:
        frames = self.reader.events(ReadEvents(after=seq - 1, types=CALLING)).frames
        event = load(frames[0]) if frames else None
        if not isinstance(event, events.Event) or event.seq != seq:  # its run has been pruned
            return []
        env = self._envs.get(event.run or BACKLOG, os.environ)
        try:
            settings = load_settings(self.places.root, env).notify
        except CallboardError as error:
            log.warning("nobody is called, since the settings cannot be read: %s", error)
            return []
        told = self._wording(event)
        if not told or told[0] not in settings.on or not (settings.command or settings.desktop or settings.urls):
            return []
        return self._call(settings, event, env, *told[1:])

    def _wording(self, event: events.Event) -> tuple[Occasion, str, str] | None:
        match event:
            case events.RunFinished():
                needs_user = event.outcome in ("waiting", "failed", "ready")
                steps = [command(offer) for offer in next_steps(event.offers)[:MOST_STEPS] if needs_user]
                detail = "\n".join((event.reason or event.summary, *steps))
                return event.outcome, f"run {event.run} {event.outcome}", detail
            case events.ApprovalNeeded() if self.reader.entry(APPROVALS, "pending", event.id):
                return "permission", f"run {event.run} needs you", f"{event.summary}\ncallboard approve {event.id}"
            case events.BacklogFinished():
                counts = ", ".join(f"{count} {outcome}" for outcome, count in event.counts.items()) or "No items"
                cost = "unknown" if event.cost_usd is None else f"${event.cost_usd:.2f}"
                return "backlog", f"backlog {event.outcome}", f"{counts}. Cost: {cost}. {event.reason}"
            case _:
                return None

    def _call(
        self, settings: NotifySettings, event: events.Event, env: Mapping[str, str], what: str, detail: str
    ) -> list[Post]:
        request = self.reader.state(run_address(event.run), ("request",)).get("request", "")
        title = printable(f"Callboard, {self.places.root.name}: {what}")
        text = clip(printable(f"{headline(request)}\n{detail}").strip(), MAX_TEXT_CHARACTERS) or what
        data = event.model_dump(mode="json") | {"repository": str(self.places.root), "title": title, "text": text}
        problems = notify(settings, Notice(title, text, json.dumps(data)), self.places, env)
        reasons = [redact(problem, secret_values(env)) for problem in problems]
        for reason in reasons:
            log.warning("%s", reason)
        return [Post(EVENTS, events.NotifyFailed(about=event.seq, text=reason)) for reason in reasons]
