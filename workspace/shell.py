"""Runs commands in a worktree: in its sandbox, with its variables and its port."""

import logging
import os
import re
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..bus.checks import CheckResult
from ..config import SandboxSettings
from ..config.forge import FORGE_TOKENS
from ..detection import Step
from ..processes import Cancel, free_port
from ..sandbox import temporary
from ..sandbox.confinement import Confinement, confine
from ..sandbox.logins import Logins, kept_for_set_up
from ..sandbox.running import run_confined
from ..sandbox.variables import used_in
from ..text import clip, printable, redact
from .disk import remove
from .environment import own_venv, worktree_env
from .findings import secrets_of
from .folder import WorktreeFolder
from .hanging import Listener
from .origin import open_origin
from .tooling import Tooling

log = logging.getLogger("callboard.worktree")

MOST_OUTPUT = 16_000
TEARDOWN_SECONDS = 120

_KILLED = (-9, 128 + 9)
"""A command that something else has killed, as for want of memory, has not judged the work. It gets one more try."""

_ports: set[int] = set()
_handing_out_ports = threading.Lock()


class Shell:
    def __init__(self, folder: WorktreeFolder, records: Path) -> None:
        """`records` is the folder in which running processes are noted."""
        self._folder = folder
        self.records = records
        self._own_port: int | None = None
        self._temp_of_setup: set[str] = set()
        """The names of what set-ups have left in `temp`, such as a server's socket."""

    @property
    def temp(self) -> Path:
        """A private folder for temporary files, which commands can write."""
        return temporary.folder_for(self._folder.path)

    def new_temp(self) -> Path:
        """A folder that shows only what set-ups have left in `temp`. The rest may be in use by an agent's program."""
        temp = self.temp
        folder = temp / "_"  # short, for the sake of sockets
        remove(folder)
        folder.mkdir()
        for name in self._temp_of_setup.intersection(os.listdir(temp)):
            (folder / name).symlink_to(temp / name)
        return folder

    @property
    def _port(self) -> int:
        with _handing_out_ports:
            while self._own_port is None:
                if (port := free_port()) not in _ports:
                    _ports.add(port)
                    self._own_port = port
            return self._own_port

    def confinement(self, tooling: Tooling) -> Confinement | None:
        """The sandbox for whatever runs here, if there is one."""
        confinement = confine(tooling.sandbox, tooling.env, self._folder.layout.repo, self._folder.path)
        if confinement is None:
            return None
        origin = open_origin(self._folder.layout.repo, tooling.env)
        # A mirror's settings hold its address, and with it any token.
        objects = self._folder.layout.mirrors.glob("*/objects") if self._folder.contents.submodules else ()
        return replace(
            confinement,
            read=(*confinement.read, *objects),
            local_logins=origin.local_logins(),
            personal_logins=origin.personal_logins(),
        )

    def _confinement_for(self, tooling: Tooling, *, setup: bool, with_logins: bool = False) -> Confinement | None:
        if (confinement := self.confinement(tooling)) is None:
            return None
        asked_for = tuple(used_in(tooling.given_commands(setup=setup)))
        return replace(confinement, use="setup" if with_logins else "command", asked_for=asked_for)

    def logins(self, tooling: Tooling) -> Logins | None:
        """The user's registry logins, if they have any that the sandbox keeps from an agent's code."""
        confinement = self._confinement_for(tooling, setup=True)
        return confinement and kept_for_set_up(confinement)

    def environment(self, tooling: Tooling, folder: str = ".") -> dict[str, str]:
        return self._environment(tooling, borrow=not own_venv(self._folder.path), folder=folder)

    def _environment(self, tooling: Tooling, *, borrow: bool, folder: str = ".") -> dict[str, str]:
        root = self._folder.path
        env = worktree_env(tooling.env, root, self._folder.layout.repo, borrow=borrow)
        env |= {"PORT": str(self._port), "TMPDIR": str(self.temp)}
        # A forge's token is left out even where there is no sandbox, unless the settings name it.
        named = tooling.sandbox.env if tooling.sandbox else ()
        env |= {name: tooling.env[name] for name in FORGE_TOKENS if name in named and name in tooling.env}
        if folder != ".":
            env["PATH"] = f"{root}/{folder}/.venv/bin:{root}/{folder}/node_modules/.bin:{env['PATH']}"
        return env

    def run(
        self,
        command: str,
        tooling: Tooling,
        cancel: Cancel | None,
        env: Mapping[str, str],
        hear: Callable[[str], None] | None = None,
        *,
        setup: bool = False,
        with_logins: bool = False,
    ) -> CheckResult:
        started = time.monotonic()
        shell = partial(
            run_confined,
            self._confinement_for(tooling, setup=setup, with_logins=with_logins),
            cwd=self._folder.path,
            env=env,
            records=self.records,
            timeout=tooling.timeout,
            cancel=cancel,
            hear=hear,
        )
        done = shell(command)
        if done.code in _KILLED and not (done.timed_out or done.cancelled):
            done = shell(command)
        output = clip(redact(printable(done.output), secrets_of(tooling)), MOST_OUTPUT)
        result = CheckResult(passed=not done.code, command=command, output=output, seconds=time.monotonic() - started)
        if done.timed_out:
            return result.but(cause="overtime", output=f"{output}\nEnded after {tooling.timeout:g} seconds.".lstrip())
        # A script or a dependency that is missing may be the agent's to add. A program that the command names is not.
        unknown = re.findall(r"^\S*sh: (?:(?:line )?\d+: )?([^\s/]+): (?:command )?not found", output, re.M)
        if done.code == 127 and set(unknown) & set(re.split(r"[\s;&|()]+", command)):
            return result.but(cause="missing")
        return result

    def run_step(
        self, tooling: Tooling, cancel: Cancel | None, step: Step, *, with_logins: bool = False
    ) -> CheckResult:
        """Runs one step of the set-up."""
        # Our own commands build on the user's Python. Theirs must not install into it.
        env = self._environment(tooling, borrow=step.detected, folder=step.folder)
        if step.detected:
            # The project may be a library that its own installer uses, which must not import it from here.
            paths = env.pop("PYTHONPATH", "").split(os.pathsep)
            if others := [path for path in paths if path and not Path(path).is_relative_to(self._folder.path)]:
                env["PYTHONPATH"] = os.pathsep.join(others)
        env = {"CI": "true", "GIT_TERMINAL_PROMPT": "0", **env}
        listener = Listener(tooling, f"The set-up `{step.line}`", "mend it or set `setup` in callboard.toml")
        before = set(os.listdir(self.temp))
        with listener.listening():
            result = self.run(step.line, tooling, cancel, env, listener.hear, setup=True, with_logins=with_logins)
        self._temp_of_setup |= set(os.listdir(self.temp)) - before
        return result

    def note_teardown(self, tooling: Tooling) -> None:
        """Records how to undo the set-up that is about to run, since another process may have to."""
        contents = self._folder.contents
        if tooling.teardown and (contents.teardown, contents.port) != (tooling.teardown, self._port):
            contents.teardown = tooling.teardown
            contents.port = self._port
            contents.sandbox = tooling.sandbox and tooling.sandbox.model_dump_json()

    def tear_down(self, env: Mapping[str, str]) -> None:
        """Undoes the set-up. A failure is logged, and keeps nothing from being removed."""
        contents = self._folder.contents
        if contents.teardown and self._folder.exists():
            sandbox = SandboxSettings.model_validate_json(contents.sandbox) if contents.sandbox else None
            tooling = Tooling("", "", {}, env, TEARDOWN_SECONDS, teardown=contents.teardown, sandbox=sandbox)
            variables = {"CI": "true", **self.environment(tooling), "PORT": str(contents.port)}
            if not (result := self.run(contents.teardown, tooling, None, variables, setup=True)).passed:
                log.warning("The teardown `%s` failed in %s:\n%s", result.command, self._folder.path, result.output)
            contents.teardown = ""
