"""The repository: does the hub's git work. Each effect is a journalled message first, and is safe to repeat."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from ...bus import events, messages
from ...bus.model import Message
from ...bus.pull_requests import PostAnswers
from ...bus.requests import Await
from ...bus.work import FoundCommit
from ...config import load_settings
from ...errors import BadInput, CallboardError
from ...processes import sweep
from ...rules.run.causes import FINISHED
from ...rules.state import EVENTS, QUEUE, Post, Unexpected, publisher_address, run_address
from ...text import redact, secret_values
from ...workspace.attachments import attachments_ref
from ...workspace.git import Git
from ...workspace.replay import replay
from ...workspace.run_branch import RunBranch, merged_branches
from ...workspace.waiting import bounded
from .archive import Reading
from .combining import combine
from .queries import load_run
from .stopping import until_stopped

if TYPE_CHECKING:
    from ...workspace.history import History

MOST_NEWS = 8000


class Repository(Reading):
    @cached_property
    def _envs(self) -> dict[str, Mapping[str, str]]:
        return {}

    def on_start(self) -> None:
        sweep(self.places.folder / "processes")

    def _env(self, run: str) -> Mapping[str, str]:
        return self._envs.get(run, os.environ)

    def _git(self, run: str) -> Git:
        return Git(self.places.root, self._env(run), "quiet")

    def _history(self, run: str) -> "History":
        from ...workspace.history import History

        return History(self.places.root, self._env(run), self.places.folder / "scratch")

    def _branch_name(self, run: str) -> str:
        return load_run(self.reader, run, ("branch",)).branch.name

    def _run_branch(self, run: str) -> RunBranch:
        return RunBranch(self._git(run), run, self._branch_name(run))

    def do(self, message: Message) -> list[Post]:
        match message:
            case messages.Grant():
                self._envs[message.run] = message.env
            case Await():
                pass
            case messages.TakeBack():
                return self._take_back(message)
            case messages.Look():
                head = self._git(message.run).resolve(f"refs/heads/{message.branch}")[0]
                return [Post(run_address(message.run), messages.Claimed(task=message.task, head=head or ""))]
            case messages.CatchUp():
                return [Post(run_address(message.run), self._catch_up(message))]
            case PostAnswers():
                return self._to_publisher(message)
            case messages.Combine():
                return [Post(run_address(message.run), self._combine(message))]
            case messages.Close():
                self._close(message.run)
            case messages.Forget():
                RunBranch(self._git(message.run), message.run, message.branch).remove()
                self._git(message.run).set_refs({attachments_ref(message.run): None})
            case messages.Stack() | messages.Advance() | messages.Land():
                return self._attempt(message)
            case _:
                raise Unexpected(message)
        return []

    def _attempt(self, order: messages.Stack | messages.Advance | messages.Land) -> list[Post]:
        try:
            match order:
                case messages.Stack():
                    from .stacking import stack_order

                    return [Post(QUEUE, stack_order(self.places, order, self._env(order.run)))]
                case messages.Advance():
                    found = self._run_branch(order.run).move(order.commit)
                    return [
                        *_tell(order.run, found),
                        Post(QUEUE, messages.Advanced(run=order.run, commit=order.commit)),
                    ]
                case messages.Land():
                    with until_stopped(self.places, order.run) as cancel, bounded(cancel):
                        return self._land(order)
        except (CallboardError, OSError) as error:
            return [Post(QUEUE, _blocked(order, self._safe(order.run, error)))]

    def _safe(self, run: str, error: Exception) -> str:
        return redact(str(error), secret_values(self._env(run)))

    def _catch_up(self, order: messages.CatchUp) -> messages.CaughtUp:
        from ...workspace.excerpts import excerpt

        git = Git(self.places.root, self._env(order.run))
        try:
            with until_stopped(self.places, order.run) as cancel, bounded(cancel):
                replayed = replay(git, order.onto, order.base, order.commit)
            commit = git.private_commit(replayed.tree, [order.onto], "Replayed onto what it needs")
            news = redact(excerpt(git, order.base, order.onto, MOST_NEWS), secret_values(self._env(order.run)))
        except (CallboardError, OSError):  # it goes on from where it was, and the merge queue reports the cause
            return messages.CaughtUp(task=order.task, base=order.base, commit=order.commit)
        return messages.CaughtUp(
            task=order.task, base=order.onto, commit=commit, conflicts=replayed.conflicts, news=news
        )

    def _combine(self, order: messages.Combine) -> messages.Combined:
        try:
            with until_stopped(self.places, order.run) as cancel, bounded(cancel):
                return combine(self._git(order.run), order)
        except (CallboardError, OSError):  # each task goes its own way, and the merge queue reports the cause
            return messages.Combined(id=order.id, task=order.task, left_out=tuple(part.task for part in order.parts))

    def _land(self, order: messages.Land) -> list[Post]:
        run = order.run
        found = self._run_branch(run).found(order.tip)
        if not all(commit.id.startswith(order.known) for commit in found):
            return [*_tell(run, found), Post(QUEUE, messages.Landed(run=run, found=True))]
        if order.pull_request:
            return self._to_publisher(order)
        landing = self._history(run).land(order.branch, order.base, order.tip)
        return [Post(QUEUE, messages.Landed(run=run, head="" if landing.landed else landing.head))]

    def _to_publisher(self, order: messages.Land | PostAnswers) -> list[Post]:
        """It comes and goes with its work, so it is given the run's environment each time."""
        grant = messages.Grant(run=order.run, env=dict(self._env(order.run)), copies={})
        return [Post(publisher_address(order.run), message) for message in (grant, order)]

    def _close(self, run: str) -> None:
        """The branch of the run that finished last stays, for a look. Those of earlier ones go."""
        self._history(run).drop_refs(f"work/{run}")
        git = self._git(run)
        target = load_run(self.reader, run, ("branch",)).branch.target
        for other, name in merged_branches(git, target).items():
            if other != run and self.reader.state(run_address(other), ("started",)):
                cause = load_run(self.reader, other, ("started", "life", "ending")).cause
                if cause and cause.kind in FINISHED:
                    RunBranch(git, other, name).remove()

    def _signoff(self, run: str) -> bool | None:
        try:
            return load_settings(self.places.root, self._env(run)).signoff
        except BadInput:  # the landing that is being undone may be what broke the settings
            return None

    def _take_back(self, order: messages.TakeBack) -> list[Post]:
        from .landings import undoing

        finished = events.UndoFinished(run=order.run, ticket=order.ticket)
        undoer = undoing(self.reader, self.places.root, self._env(order.run))
        try:
            head = undoer.undo(order.commits, self._history(order.run), self._signoff(order.run))
        except (CallboardError, OSError) as error:
            return [Post(EVENTS, finished.but(problem=self._safe(order.run, error)))]
        told = [Post(run_address(order.run), messages.Undone(landing=order.landing))] if order.landing else []
        return [*told, Post(EVENTS, finished.but(head=head))]


def _tell(run: str, found: tuple[FoundCommit, ...]) -> list[Post]:
    return [Post(run_address(run), messages.Found(commits=found))] if found else []


def _blocked(order: messages.Stack | messages.Advance | messages.Land, reason: str) -> Message:
    match order:
        case messages.Stack():
            return messages.Stacked(run=order.run, id=order.id, blocked=reason)
        case messages.Advance():
            return messages.Advanced(run=order.run, commit=order.commit, blocked=reason)
        case messages.Land():
            return messages.Landed(run=order.run, blocked=reason)
