"""A backend whose program stays alive between turns: starting, interrupting and ending it are the same for all."""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from ..errors import CallboardError
from ..processes import Child, Process, Spawn
from ..sandbox import occupants
from ..sandbox.blocked import explain
from ..sandbox.wrappers import Wrappers
from ..text import clip
from . import faults
from .catalogue import program_of
from .faults import Failure
from .images import Image
from .project import Json
from .protocol import Answer, Launch, Listener, Prompt
from .turn import Turn

INTERRUPT_SECONDS = 1.0
"""How long an interrupted program has to save its conversation and to report what it spent."""
IN_THE_SANDBOX = (
    "\n\nYour commands run in a sandbox, and need no permission. They can use the network, and change this worktree "
    "and $TMPDIR. Any other write fails with 'Permission denied', and so does reading the user's credentials. Do not "
    "work around that: say which path you needed, since the user can open it under [sandbox] in callboard.toml. "
    "Commands that push, publish, deploy or use a container engine need the user's approval."
)
WITHOUT_A_SANDBOX = (
    "\n\nWithout asking you may run read-only git, and these commands, where * stands for any arguments: {}. "
    "Others may be denied, and so may redirections and substitutions."
)

Result = TypeVar("Result")


class Program(ABC):
    """One process of an agent program. A subclass speaks its protocol, and reports to `self.turn`."""

    wraps_commands: ClassVar[bool] = True
    """Whether it can be made to start commands through `self.wrappers`. If not, it is confined like a command."""
    locks_home: ClassVar[bool] = False
    """Whether it keeps files directly in the home folder, and renews them as it runs."""
    takes_limit: ClassVar[bool] = False
    """Whether the process is given its share of the budget when it starts."""

    def __init__(self, launch: Launch, budget_usd: float | None) -> None:
        self.launch = launch
        self.budget_usd = budget_usd
        self.model = launch.model or launch.settings.model
        self.memo = launch.memo
        self.turn = Turn(launch, None)
        self._connected: Future[Answer | None] = Future()
        self._last_words: Future[Answer] = Future()
        launch.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.env = dict(launch.env)
        """What the program's environment starts from."""
        self.wrappers: Wrappers | None = None
        self._confinement = launch.confinement and replace(launch.confinement)
        if self._confinement and self.wraps_commands:
            self.wrappers = Wrappers(self._confinement, launch.scratch, launch.project, launch.env)
            self.env = dict(self.wrappers.program_environment)
        elif self._confinement:
            self.env = self._confinement.environment(launch.env)
        arguments, self.env = self.command()
        if self.wrappers:
            self.wrappers.write(self.env, self.secrets())
        argv = [program_of(launch.name, launch.settings), *arguments]
        self.child = Child(argv, cwd=self.start_folder(), env=self.env, records=launch.records, start=self._confined)

    def _confined(self, argv: Sequence[str], spawn: Spawn) -> Process:
        if self.wrappers:
            return self.wrappers.start(self.own_folders(), argv, spawn, locks_home=self.locks_home)
        return self._confinement.start(argv, spawn) if self._confinement else spawn(argv)

    def start_folder(self) -> Path:
        return self.launch.cwd

    def own_folders(self) -> list[Path]:
        """Where the program keeps its login and its conversations. Its commands cannot write there."""
        return []

    def secrets(self) -> list[str]:
        """The variables to keep from commands, beside those whose names or values give them away."""
        return []

    def notes(self) -> str:
        """The project's instructions that the program does not load by itself. They go with the first prompt."""
        return ""

    def outdated(self) -> bool:
        """Whether it ended because it lacks an option, which the next process will go without."""
        return False

    @abstractmethod
    def command(self) -> tuple[list[str], dict[str, str]]:
        """The program's arguments and its environment."""

    @abstractmethod
    def hear(self, line: str) -> None:
        """Takes one line of standard output."""

    @abstractmethod
    def prompt(self, text: str, images: tuple[Image, ...]) -> None:
        """Begins `self.turn`. It may block, or raise Failure."""

    @abstractmethod
    def interrupt(self) -> None:
        """Asks the program to give up `self.turn`, without blocking."""

    def connect(self) -> None:  # noqa: B027
        """Opens or resumes the conversation, without calling a model. It may block, or raise Failure."""

    def gone(self) -> None:  # noqa: B027
        """The process has exited, and all of its output has been heard."""

    def suits(self, budget_usd: float | None) -> bool:
        """Whether this process can take the next turn, which has this share of the budget."""
        return True

    def send(self, message: Json) -> None:
        self.child.send(json.dumps(message) + "\n")

    def remember(self, memo: str) -> None:
        self.memo = memo
        self.turn.remember(memo)

    def death(self) -> Answer:
        """Waits for the process to end, and says why it did."""
        return self._last_words.result()

    def await_(self, response: Future[Result]) -> Result:
        """Waits for a response, or fails when the process ends without giving it."""
        awaited: list[Future[Any]] = [response, self._last_words]
        wait(awaited, return_when=FIRST_COMPLETED)
        if not response.done() or response.cancelled():
            raise Failure(self.death())
        return response.result()

    def start(self) -> None:
        self.spawn(self._read)
        self.spawn(lambda: self._connected.set_result(self._attempt(self.connect)))

    def begin(self, turn: Turn, prompt: Prompt) -> None:
        self.turn = turn
        occupants.note(self.launch.cwd, self.child)

        def work() -> None:
            failure = self._connected.result()
            if failure or turn.decided.is_set() or self._last_words.done():
                turn.finish(failure or (faults.CANCELLED if turn.decided.is_set() else self.death()))
            else:
                text = prompt.text if self.memo else prompt.text + self._about_commands() + self.notes()
                self.prompt(text, prompt.images)

        self.spawn(work)

    def _about_commands(self) -> str:
        launch = self.launch
        if launch.confinement:
            return IN_THE_SANDBOX
        if launch.access == "all" or not launch.allow:
            return ""
        return WITHOUT_A_SANDBOX.format(", ".join(f"`{entry}`" for entry in launch.allow))

    def spawn(self, job: Callable[[], object]) -> None:
        """Runs `job` on a thread of its own. If it fails, so does the turn."""

        def run() -> None:
            if failure := self._attempt(job):
                self.turn.finish(failure)

        threading.Thread(target=run, name=f"{self.launch.name}-{self.child.pid}", daemon=True).start()

    def _attempt(self, job: Callable[[], object]) -> Answer | None:
        try:
            job()
        except Failure as failure:
            return failure.answer
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            cause = f"{self.launch.name} sent a message that Callboard cannot read ({clip(repr(error), 300)})"
            return Answer(f"{cause}. Compare its version with those in docs/backends.md.", fault="error")
        return None

    def _read(self) -> None:
        try:
            for line in self.child.lines():
                if failure := self._attempt(lambda line=line: self.hear(line)):
                    self.turn.abandon(failure)
        finally:
            self.child.end()
            answer = faults.exited(self.launch, self.child.wait() or 0, self.child.errors)
            if confinement := self.launch.confinement:
                answer = replace(answer, text="\n".join([answer.text, *explain(self.child.errors, confinement)]))
            self._last_words.set_result(answer)
            self.gone()
            self.turn.finish(self._connected.result() or answer)


def decode(line: str) -> Json:
    """A line of a JSON stream. Programs also print banners and warnings there, which count as empty."""
    with suppress(ValueError, RecursionError):
        if line.lstrip().startswith("{"):
            return json.loads(line)
    return {}


class Warm:
    """The `Backend` of one conversation. It starts a new process whenever the last has gone or will not do."""

    def __init__(self, launch: Launch, kind: type[Program]) -> None:
        self._launch = launch if kind.wraps_commands else launch.with_its_commands()
        self._kind = kind
        self._lock = threading.Lock()
        self._closed = False
        self._program: Program | None = None
        self._turn: Turn | None = None

    def warm(self) -> None:
        # A program that cannot start fails again in the turn, which can report it.
        with self._lock, suppress(OSError, ValueError, CallboardError):
            budget_usd = self._launch.budget_usd
            if not self._closed and not self._program and not (self._kind.takes_limit and budget_usd is None):
                self._running(budget_usd)

    def turn(self, prompt: Prompt, listener: Listener) -> Answer:
        with self._lock:
            if self._closed:
                return faults.CANCELLED
            try:
                program = self._running(prompt.budget_usd)
            except (OSError, ValueError) as error:
                return faults.not_started(self._launch, error)
            self._turn = turn = Turn(self._launch, listener, program.wrappers)
            program.begin(turn, prompt)
        turn.decided.wait()
        if not turn.finished.is_set():
            program.interrupt()
            turn.finished.wait(INTERRUPT_SECONDS)
        answer = turn.close()
        if answer.fault:
            program.child.end()
            if program.outdated():
                return self.turn(prompt, listener)
        return answer

    def close(self) -> None:
        with self._lock:
            self._closed = True
            program = self._program
            turn = self._turn
        if program:
            if turn:
                turn.abandon(faults.CANCELLED)
                turn.finished.wait(INTERRUPT_SECONDS)
            program.child.end()

    def _running(self, budget_usd: float | None) -> Program:
        if old := self._program:
            if old.child.wait(0) is None and old.suits(budget_usd):
                return old
            old.child.end()
            self._launch = replace(self._launch, memo=old.memo)
        self._program = self._kind(self._launch, budget_usd)
        self._program.start()
        return self._program
