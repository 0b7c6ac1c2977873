"""An agent: one conversation, its warm process, and its current turn."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import pykka

from ..backends.catalogue import open_backend, resolve
from ..backends.protocol import Answer, Backend, Launch, Prompt
from ..bus.jobs import HEARTBEAT_SECONDS, Cancel, Permitted, Result, Turn
from ..places import file_name, log_path
from ..rules.roster import backend_name
from ..workspace.worktree import Worktree
from .lease import CANCELLED, Holding
from .node_actor import NodeActor
from .prompting import choose_model, compose
from .shelf import Shelf
from .watch import Watch
from .worktrees import Prepare, Snapshot

IDLE_SECONDS = 120
"""A warm process that has had no turn for this long is ended."""


class Placed(NamedTuple):
    held: Holding
    worktree: Worktree


class Ready(Placed):
    pass


class Answered(NamedTuple):
    held: Holding
    worktree: Worktree
    answer: Answer | None
    """None when the turn broke off, and has been reported so."""


class Rest(NamedTuple):
    """Another heartbeat has passed; or, with `now`, the run has halted."""

    now: bool = False


class Agent(NodeActor):
    def __init__(self, manager: pykka.ActorRef[Any], shelf: Shelf) -> None:
        super().__init__()
        self._manager, self._shelf = manager, shelf
        self._backend: Backend | None = None
        self._opened_for: tuple[str, Launch] | None = None
        self._held: Holding | None = None
        self._watch: Watch | None = None
        self._always: dict[str, list[str]] = {}
        """What the user has allowed for always in this run. Later runs read it from the settings, where it may go."""
        self._idle = 0.0

    def on_receive(self, message: Holding | Placed | Answered | Cancel | Permitted | Rest) -> None:
        match message:
            case Holding():
                if self._held and not self._held.over.is_set() and message.lease.ahead:
                    return
                self._held, self._idle = message, 0.0
                placed, ready = self._teller(Placed, message), self._teller(Ready, message)
                self._manager.tell(Prepare(message, placed, ready, self._shelf.begun(message.lease)))
            case Ready():
                message.held.guarded(lambda: self._begin(*message))
            case Placed():
                # A writer's process must see the environment that its set-up makes.
                if message.held is self._held and message.held.lease.ahead:
                    message.held.guarded(lambda: self._open(*message).warm())
            case Answered():
                self._answered(*message)
            case Cancel():
                if self._watch and self._held and self._held.lease.id == message.lease:
                    self._watch.release()
                    self._close()
            case Permitted():
                if self._watch:
                    self._watch.answer(message)
            case Rest():
                self._idle += HEARTBEAT_SECONDS
                if not self._watch and (message.now or self._idle > IDLE_SECONDS):
                    self._close()

    def _teller(self, kind: type[Placed], held: Holding) -> Callable[[Worktree], None]:
        return lambda worktree: self.actor_ref.tell(kind(held, worktree))

    def on_stop(self) -> None:
        if self._backend:
            self._backend.close()

    def _close(self) -> None:
        backend, self._backend, self._opened_for = self._backend, None, None
        if backend:
            threading.Thread(target=backend.close, name="close", daemon=True).start()

    def _launch(self, held: Holding, turn: Turn, worktree: Worktree) -> Launch:
        terms = held.lease.terms
        name, backend = resolve(terms.settings, backend_name(terms, turn.agent, turn.role), held.env)
        return Launch(
            name=name,
            settings=backend,
            cwd=worktree.path,
            env=worktree.environment(held.rig) | {"CALLBOARD_AGENT": turn.agent, "CALLBOARD_ROLE": turn.role},
            access="read" if not turn.writes else "all" if terms.flags.skip_permissions else "edit",
            scratch=self._shelf.folder / "scratch" / file_name(worktree.path.name),
            records=self._shelf.folder / "processes",
            model=choose_model(terms, turn, backend),
            allow=tuple(each for each in (*terms.settings.allow, *worktree.commands(held.rig)) if each),
        )

    def _open(self, held: Holding, worktree: Worktree) -> Backend:
        turn = _turn(held)
        launch = self._launch(held, turn, worktree)
        if not self._backend or self._opened_for != (turn.conversation, launch):
            self._close()
            memo = self._shelf.conversation(turn, launch.name, launch.cwd).memo
            self._backend = open_backend(replace(launch, memo=memo, budget_usd=held.lease.budget_usd))
            self._opened_for = turn.conversation, launch
        return self._backend

    def _begin(self, held: Holding, worktree: Worktree) -> None:
        turn = _turn(held)
        if turn.writes and worktree.fresh:  # `clean` has taken the files that an earlier answer spoke of
            self._shelf.drop_answer(held.lease)
        if kept := self._shelf.answer(held.lease):
            return self._deliver(held, worktree, kept)
        if held.cancel.is_set():
            return held.finish(CANCELLED)
        backend = self._open(held, worktree)
        assert self._opened_for
        launch = self._opened_for[1]
        conversation = self._shelf.conversation(turn, launch.name, launch.cwd)
        watch = Watch(held, turn, self._shelf, conversation, log_path(self._shelf.folder, turn.run, turn.agent))
        watch.allow, self._watch = [*launch.allow, *self._always.get(turn.run, ())], watch
        return held.in_background(lambda: self._converse(held, worktree, backend, watch))

    def _converse(self, held: Holding, worktree: Worktree, backend: Backend, watch: Watch) -> None:
        """On its own thread, so it touches nothing of the actor's."""
        turn, answer = _turn(held), None

        @cache
        def keep(answer: Answer) -> None:
            self._shelf.keep_answer(held.lease, _result(held, answer))

        try:
            self._shelf.make_room(held.lease)
            text = compose(held, turn, worktree, watch.conversation)
            heading = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {turn.step} {turn.task}".strip()
            watch.note(f"\n=== {heading}: prompt ===\n{held.safe(text)}\n=== output ===\n")
            watch.start(backend.close)
            variables = {"CALLBOARD_STEP": turn.step, "CALLBOARD_TASK": turn.task}
            answer = backend.turn(Prompt(text, variables, held.lease.budget_usd, keep), watch)
            if answer.fault and watch.timeout:
                answer = replace(answer, fault=watch.timeout[0], text=watch.timeout[1])
            if not answer.fault:
                keep(answer)
                watch.heard()
            elif answer.fault == "conversation":
                watch.forget()
        finally:
            watch.close()
            self.actor_ref.tell(Answered(held, worktree, answer))

    def _answered(self, held: Holding, worktree: Worktree, answer: Answer | None) -> None:
        watch, self._watch, self._idle = self._watch, None, 0.0
        run = held.job.run
        self._always = {run: [*self._always.get(run, ()), *(watch.granted if watch else ())]}
        if not answer or answer.fault:
            self._close()
        if answer and answer.fault == "conversation" and watch and watch.resumes:
            held.guarded(lambda: self._begin(held, worktree))
        elif answer:
            self._deliver(held, worktree, _result(held, answer))

    def _deliver(self, held: Holding, worktree: Worktree, result: Result) -> None:
        if _turn(held).writes:
            self._manager.tell(Snapshot(held, worktree, result))
        else:
            held.finish(result)


def _turn(held: Holding) -> Turn:
    assert isinstance(held.job, Turn)
    return held.job


def _result(held: Holding, answer: Answer) -> Result:
    return Result(text=held.safe(answer.text), fault=answer.fault, retry_at=answer.retry_at, usage=answer.usage)
