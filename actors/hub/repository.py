"""The merge queue's hands: each git effect is a journalled message first, and is safe to repeat."""

import os
import threading
from collections.abc import Generator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property

from ...bus import messages
from ...bus.journal import Reader
from ...bus.model import Message
from ...bus.requests import Ok, Undo
from ...errors import CallboardError
from ...processes import Cancel, sweep
from ...rules.run.state import run_branch
from ...rules.state import QUEUE, REPLY, Post, Unexpected, run_address
from ...text import redact, secret_values
from ...workspace.checkout import read_copies
from ...workspace.git import Git
from ...workspace.history import Entry, History
from ...workspace.pull_request import open_pull_request
from ...workspace.replay import replay
from ...workspace.tooling import Tooling
from .base import Doing
from .queries import load_run

LOOK_SECONDS = 0.2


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
                    reply = self._stack(order, env)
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

    def _stack(self, order: messages.Stack, env: Mapping[str, str]) -> messages.Stacked:
        settings, secrets = order.settings, secret_values(env)
        copies = read_copies(self.places.root, settings.copy_files)
        tooling = Tooling(settings.setup, settings.check, copies, env, settings.limits.turn_timeout, secrets)
        entries = [Entry(each.base, each.commit, each.message) for each in order.candidates]
        with self._until_stopped(order.run) as cancel:
            stack = self._history(env).stack(order.onto, entries, tooling, cancel)
        parent, merged = order.onto, list[messages.Merged]()
        for candidate, stacked in zip(order.candidates, stack.commits, strict=False):
            merged.append(messages.Merged(task=candidate.task, parent=parent, commit=stacked.commit, tree=stacked.tree))
            parent = stacked.commit
        problem = stack.problem and messages.Returned(
            task=order.candidates[len(merged)].task,
            cause=stack.problem.cause,
            base=parent,
            commit=stack.problem.commit,
            files=stack.problem.files,
            output=redact(stack.problem.output, secrets),
        )
        return messages.Stacked(run=order.run, id=order.id, merged=tuple(merged), problem=problem)

    @contextmanager
    def _until_stopped(self, run: str) -> Generator[Cancel]:
        """A commit hook may be slow, and this mailbox hears nothing meanwhile, so the journal is watched for a stop."""
        cancel, done = Cancel(), threading.Event()

        def watch() -> None:
            while not done.wait(LOOK_SECONDS):
                with closing(Reader(self.places.journal)) as reader:
                    if load_run(reader, run, ("started", "outcome")).outcome == "stopped":
                        return cancel.set()
            return None

        threading.Thread(target=watch, name="hooks", daemon=True).start()
        try:
            yield cancel
        finally:
            done.set()

    def _land(self, order: messages.Land, env: Mapping[str, str]) -> messages.Landed:
        if order.pull_request:
            title, body = order.pull_request
            where = {"branch": run_branch(order.run), "tip": order.tip, "base_branch": order.branch}
            return messages.Landed(
                run=order.run, url=open_pull_request(self.places.root, env, title=title, body=body, **where)
            )
        landing = self._history(env).land(order.branch, order.base, order.tip)
        return messages.Landed(run=order.run, head="" if landing.landed else landing.head)
