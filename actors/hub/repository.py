"""The merge queue's hands: each git effect is a journalled message first, and is safe to repeat."""

import os
from collections.abc import Mapping
from functools import cached_property

from ...bus import messages
from ...bus.model import Message
from ...bus.requests import Ok, Undo
from ...errors import CallboardError
from ...processes import sweep
from ...rules.run.state import run_branch
from ...rules.state import QUEUE, REPLY, Post, Unexpected, run_address
from ...text import redact, secret_values
from ...workspace.git import Git
from ...workspace.history import History
from ...workspace.pull_request import open_pull_request
from ...workspace.replay import replay
from .base import Doing
from .stacking import stack_order


class Repository(Doing):
    @cached_property
    def _envs(self) -> dict[str, Mapping[str, str]]:
        return {}

    def on_start(self) -> None:
        sweep(self.places.folder / "processes")

    def _history(self, env: Mapping[str, str]) -> History:
        return History(self.places.root, env, self.places.folder / "scratch", self.places.folder / "processes")

    def do(self, message: Message) -> list[Post]:
        match message:
            case messages.Grant():
                self._envs[message.run] = message.env
            case Undo():
                return [Post(REPLY, Ok(text=self._history(message.env or os.environ).undo(message.commits)))]
            case messages.Look():
                head = Git(self.places.root, os.environ).resolve(f"refs/heads/{message.branch}")[0]
                return [Post(run_address(message.run), messages.Claimed(task=message.task, head=head or ""))]
            case messages.CatchUp():
                return [Post(run_address(message.run), self._catch_up(message))]
            case messages.Close():
                self._history(os.environ).drop_refs(f"work/{message.run}")
            case messages.Forget():
                self._history(os.environ).drop_refs(f"refs/heads/{run_branch(message.run)}")
            case messages.Stack():
                return self._attempt(message, messages.Stacked(run=message.run, id=message.id))
            case messages.Advance():
                return self._attempt(message, messages.Advanced(run=message.run, commit=message.commit))
            case messages.Land():
                return self._attempt(message, messages.Landed(run=message.run))
            case _:
                raise Unexpected(message)
        return []

    def _attempt(self, order: messages.Stack | messages.Advance | messages.Land, reply: Message) -> list[Post]:
        env = self._envs.get(order.run, os.environ)
        try:
            match order:
                case messages.Stack():
                    reply = stack_order(self.places, order, env)
                case messages.Advance():
                    self._history(env).move(run_branch(order.run), order.commit)
                case messages.Land():
                    reply = self._land(order, env)
        except (CallboardError, OSError) as error:
            reply = reply.but(blocked=redact(str(error), secret_values(env)))
        return [Post(QUEUE, reply)]

    def _catch_up(self, order: messages.CatchUp) -> messages.CaughtUp:
        git = Git(self.places.root, self._envs.get(order.run, os.environ))
        try:
            replayed = replay(git, order.onto, order.base, order.commit)
            commit = git.private_commit(replayed.tree, [order.onto], "Replayed onto what it needs")
        except (CallboardError, OSError):  # it goes on from where it was, and the merge queue reports the cause
            return messages.CaughtUp(task=order.task, base=order.base, commit=order.commit)
        return messages.CaughtUp(task=order.task, base=order.onto, commit=commit, conflicts=replayed.conflicts)

    def _land(self, order: messages.Land, env: Mapping[str, str]) -> messages.Landed:
        if order.pull_request:
            title, body = order.pull_request
            where = {"branch": run_branch(order.run), "tip": order.tip, "base_branch": order.branch}
            return messages.Landed(
                run=order.run, url=open_pull_request(self.places.root, env, title=title, body=body, **where)
            )
        landing = self._history(env).land(order.branch, order.base, order.tip)
        return messages.Landed(run=order.run, head="" if landing.landed else landing.head)
