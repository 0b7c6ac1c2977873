"""An agent: one conversation, its warm process, and its current turn."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import pykka

from ...backends.catalogue import kind_of, open_backend, resolve
from ...backends.protocol import Answer, Backend, Launch, Prompt
from ...bus.jobs import HEARTBEAT_SECONDS, Cancel, Permitted, Result, Turn
from ...config import BUILT_IN_BACKENDS
from ...places import file_name, log_path
from ...rules.permissions import runner_entries
from ...rules.routing.roster import backend_name
from ...workspace.agent_setup import copy_agent_setup
from ...workspace.worktree import Worktree
from .base import NodeActor
from .lending import lend
from .prompting import attachments_at_hand, choose_model, compose, pictures
from .running import CANCELLED, RunningJob
from .store import NodeStore
from .watch import Watch
from .worktrees import Prepare, Snapshot

IDLE_SECONDS = 120
"""A warm process that has had no turn for this long is ended."""


class Placed(NamedTuple):
    running: RunningJob
    worktree: Worktree


class Ready(Placed):
    pass


class Answered(NamedTuple):
    running: RunningJob
    worktree: Worktree
    answer: Answer | None
    """None when the turn broke off, and has been reported so."""


class Rest(NamedTuple):
    """Another heartbeat has passed; or, with `now`, the run has halted."""

    now: bool = False


class Agent(NodeActor):
    def __init__(self, manager: pykka.ActorRef[Any], store: NodeStore) -> None:
        super().__init__()
        self._manager = manager
        self._store = store
        self._backend: Backend | None = None
        self._opened_for: tuple[str, Launch] | None = None
        self._running: RunningJob | None = None
        self._watch: Watch | None = None
        self._always: dict[str, list[str]] = {}
        """What the user has allowed for always in this run. Later runs read it from the settings, where it may go."""
        self._idle = 0.0

    def on_receive(self, message: RunningJob | Placed | Answered | Cancel | Permitted | Rest) -> None:
        match message:
            case RunningJob():
                if self._running and not self._running.over.is_set() and message.lease.ahead:
                    return
                self._running = message
                self._idle = 0.0
                placed = self._teller(Placed, message)
                ready = self._teller(Ready, message)
                self._manager.tell(Prepare(message, placed, ready, self._store.begun(message.lease)))
            case Ready():
                message.running.guarded(lambda: self._begin(*message))
            case Placed():
                # A writer's process must see the environment that its set-up makes.
                if message.running is self._running and message.running.lease.ahead:
                    message.running.guarded(lambda: self._open(*message).warm())
            case Answered():
                self._answered(*message)
            case Cancel():
                if self._watch and self._running and self._running.lease.id == message.lease:
                    self._watch.release()
                    self._close()
            case Permitted():
                if self._watch:
                    self._watch.answer(message)
            case Rest():
                self._idle += HEARTBEAT_SECONDS
                if not self._watch and (message.now or self._idle > IDLE_SECONDS):
                    self._close()

    def _teller(self, kind: type[Placed], running: RunningJob) -> Callable[[Worktree], None]:
        return lambda worktree: self._tell_self(kind(running, worktree))

    def _tell_self(self, message: Placed | Answered) -> None:
        """From a job's thread, which may outlast the agent when its run ends or the node closes."""
        with suppress(pykka.ActorDeadError):
            self.actor_ref.tell(message)

    def on_stop(self) -> None:
        if self._backend:
            self._backend.close()

    def _close(self) -> None:
        backend = self._backend
        self._backend = None
        self._opened_for = None
        if backend:
            threading.Thread(target=backend.close, name="close", daemon=True).start()

    def _launch(self, running: RunningJob, turn: Turn, worktree: Worktree) -> Launch:
        config = running.lease.config
        name, backend = resolve(config.settings, backend_name(config, turn.agent, turn.role), running.env)
        scratch = self._store.folder / "scratch" / file_name(worktree.path.name)
        confinement = worktree.shell.confinement(running.tooling)
        # In the sandbox only what acts on the outside world needs allowing, and the project's check does not do that.
        setup, check = ("", "") if confinement else worktree.commands(running.tooling)
        repo = worktree.repo
        env = worktree.shell.environment(running.tooling)
        return Launch(
            name=name,
            settings=backend,
            cwd=worktree.path,
            env=env | {"CALLBOARD_AGENT": turn.agent, "CALLBOARD_ROLE": turn.role},
            access="read" if not turn.writes else "all" if config.flags.skip_permissions else "edit",
            scratch=scratch,
            records=self._store.folder / "processes",
            model=choose_model(config, turn, backend),
            allow=tuple(each for each in (*config.settings.allow, setup, check, *runner_entries(check)) if each),
            confinement=confinement,
            project=scratch / "project" if kind_of(name, backend) in BUILT_IN_BACKENDS else None,
            checkout=repo if (repo / ".git").exists() else None,
        )

    def _open(self, running: RunningJob, worktree: Worktree) -> Backend:
        turn = _turn(running)
        launch = self._launch(running, turn, worktree)
        if not self._backend or self._opened_for != (turn.conversation, launch):
            self._close()
            if launch.project:
                commit = turn.brief.run_base or turn.base or turn.commit
                copy_agent_setup(worktree.repo, commit, running.env, launch.project)
            memo = self._store.conversation(turn, launch.name, launch.cwd).memo
            self._backend = open_backend(replace(launch, memo=memo, budget_usd=running.lease.budget_usd))
            self._opened_for = turn.conversation, launch
        return self._backend

    def _begin(self, running: RunningJob, worktree: Worktree) -> None:
        turn = _turn(running)
        if turn.by_hand:
            self._close()
            running.in_background(lambda: self._deliver(running, worktree, lend(running, worktree, self._store)))
            return
        if turn.writes and worktree.fresh:  # `clean` has taken the files that an earlier answer spoke of
            self._store.drop_answer(running.lease)
        if kept := self._store.answer(running.lease):
            self._deliver(running, worktree, kept)
            return
        if running.cancel.is_set():
            running.finish(CANCELLED)
            return
        backend = self._open(running, worktree)
        assert self._opened_for
        launch = self._opened_for[1]
        conversation = self._store.conversation(turn, launch.name, launch.cwd)
        watch = Watch(running, turn, self._store, conversation, log_path(self._store.folder, turn.run, turn.agent))
        watch.allow = [*launch.allow, *self._always.get(turn.run, ())]
        self._watch = watch
        running.in_background(lambda: self._converse(running, worktree, backend, watch))

    def _converse(self, running: RunningJob, worktree: Worktree, backend: Backend, watch: Watch) -> None:
        """On its own thread, so it touches nothing of the actor's."""
        turn = _turn(running)
        answer = None

        @cache
        def keep(answer: Answer) -> None:
            self._store.keep_answer(running.lease, _result(running, answer))

        try:
            self._store.make_room(running.lease)
            text = compose(running, turn, worktree, watch.conversation)
            heading = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {turn.step} {turn.task}".strip()
            watch.note(f"\n=== {heading}: prompt ===\n{running.safe(text)}\n=== output ===\n")
            watch.start(backend.close)
            variables = {"CALLBOARD_STEP": turn.step, "CALLBOARD_TASK": turn.task}
            prompt = Prompt(text, variables, running.lease.budget_usd, keep, running.lease.id)
            with attachments_at_hand(running, worktree), running.stopwatch.timing("model"):
                answer = backend.turn(replace(prompt, images=pictures(running, worktree, text)), watch)
            if answer.fault and watch.timeout:
                answer = replace(answer, fault=watch.timeout[0], text=watch.timeout[1])
            for sentence in answer.blocked:
                watch.text(f"\n{sentence}\n")
            if not answer.fault:
                keep(answer)
                watch.heard()
            elif answer.fault in ("conversation", "full") or _unheard(watch, answer):
                watch.forget()
        finally:
            watch.close()
            self._tell_self(Answered(running, worktree, answer))

    def _answered(self, running: RunningJob, worktree: Worktree, answer: Answer | None) -> None:
        watch = self._watch
        self._watch = None
        self._idle = 0.0
        run = running.job.run
        self._always = {run: [*self._always.get(run, ()), *(watch.granted if watch else ())]}
        if not answer or answer.fault:
            self._close()
        if answer and answer.fault == "conversation" and watch and watch.resumes:
            running.guarded(lambda: self._begin(running, worktree))
        elif answer:
            self._deliver(running, worktree, _result(running, answer))

    def _deliver(self, running: RunningJob, worktree: Worktree, result: Result) -> None:
        if _turn(running).writes:
            self._manager.tell(Snapshot(running, worktree, result))
        else:
            running.finish(result)


def _turn(running: RunningJob) -> Turn:
    assert isinstance(running.job, Turn)
    return running.job


def _unheard(watch: Watch, answer: Answer) -> bool:
    """A provider has refused a conversation's first prompt. Resuming it would add a copy of that with each try."""
    return answer.fault in ("server", "rate_limit") and not watch.conversation.heard


def _result(running: RunningJob, answer: Answer) -> Result:
    text = answer.text
    if answer.fault:
        text = "\n".join([text, *answer.blocked])
    elif answer.blocked and _turn(running).writes:
        # A note reaches the lead and the user.
        text = "\n\n".join([text.rstrip(), *(f"NOTE: {sentence}" for sentence in answer.blocked)])
    return Result(text=running.safe(text), fault=answer.fault, retry_at=answer.retry_at, usage=answer.usage)
