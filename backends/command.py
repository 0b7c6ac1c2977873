"""Any command as an agent: started once a turn, with the prompt on standard input and the reply on output."""

from collections import deque
from dataclasses import replace
from pathlib import Path

from ..config import MAX_REPLY_BYTES
from ..processes import Cancel, Child, Start, unconfined
from ..sandbox.blocked import explain
from . import faults, usage_files
from .catalogue import program_of
from .protocol import Answer, Backend, Launch, Listener, Prompt

KEPT_OF_LONG_OUTPUT = 200_000


class Command:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch.with_its_commands()
        self._cancel = Cancel()

    def warm(self) -> None:
        """A command's variables depend on its turn, so it cannot start early."""

    def turn(self, prompt: Prompt, listener: Listener) -> Answer:
        if self._cancel.is_set():
            return faults.CANCELLED
        launch = self._launch
        usage_file = usage_files.path_for(launch.scratch, prompt.lease)
        argv = [program_of(launch.name, launch.settings), *launch.settings.command[1:]]
        env = {**launch.env, **prompt.env, "CALLBOARD_USAGE_FILE": str(usage_file)}
        if model := launch.model or launch.settings.model:
            env["CALLBOARD_MODEL"] = model
        if prompt.budget_usd is not None:
            env["CALLBOARD_BUDGET_USD"] = str(prompt.budget_usd)
        try:
            usage_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            start: Start = unconfined
            if confinement := launch.confinement:
                confinement = replace(confinement, write=(*confinement.write, usage_file.parent))
                env = confinement.environment(env)
                start = confinement.start
            child = Child(argv, cwd=launch.cwd, env=env, records=launch.records, start=start)
        except (OSError, ValueError) as error:
            return faults.not_started(launch, error)
        answer = self._converse(child, prompt, listener, usage_file)
        if answer.fault != "cancelled":  # the node may be closing, and then the next one reports the file
            usage_files.remove(usage_file)
        return answer

    def close(self) -> None:
        self._cancel.set()

    def _converse(self, child: Child, prompt: Prompt, listener: Listener, usage_file: Path) -> Answer:
        output = _Output()
        answer = None

        def succeeded() -> None:
            nonlocal answer
            reply = output.reply()
            answer = Answer(reply, usage_files.read(usage_file), blocked=self._blocked(child, reply))
            prompt.keep(answer)

        with self._cancel.over(child):
            child.send(prompt.text)
            child.close_input()
            for stream, chunk in child.read(succeeded):
                listener.text(chunk)
                if stream == "out":
                    output.add(chunk)
        if answer:
            return answer
        reply = output.reply()
        failure = self._failure(child, reply)
        return replace(failure, usage=usage_files.read(usage_file), blocked=self._blocked(child, reply))

    def _blocked(self, child: Child, reply: str) -> tuple[str, ...]:
        confinement = self._launch.confinement
        return tuple(explain(f"{reply}\n{child.errors}", confinement)) if confinement else ()

    def _failure(self, child: Child, output: str) -> Answer:
        if self._cancel.is_set():
            return faults.CANCELLED
        return faults.exited(self._launch, child.wait() or 0, child.errors or output)


class _Output:
    """A command prints its whole transcript, with the reply last. Of one that is too long, the end is kept."""

    def __init__(self) -> None:
        self._chunks: deque[bytes] = deque()
        self._size = 0
        self._cut = False

    def add(self, chunk: str) -> None:
        self._chunks.append(chunk.encode())
        self._size += len(self._chunks[-1])
        while self._size > MAX_REPLY_BYTES:
            self._size -= len(self._chunks.popleft())
            self._cut = True

    def reply(self) -> str:
        text = b"".join(self._chunks).decode().removeprefix("\ufeff")
        return f"[The start of the output is only in the log.] …{text[-KEPT_OF_LONG_OUTPUT:]}" if self._cut else text


def open_backend(launch: Launch) -> Backend:
    return Command(launch)
