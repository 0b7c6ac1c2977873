"""A set-up that has the user's registry logins. It uses a cache that no agent can write, and then shares a copy."""

import os
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..bus.checks import CheckResult
from ..detection import Step
from ..launch import module_command
from ..processes import Cancel, run_shell
from ..sandbox.protocol import Policy
from . import cache_copy
from .shell import Shell
from .tooling import Tooling


class LoginSetup:
    def __init__(self, shell: Shell, tooling: Tooling, cancel: Cancel | None) -> None:
        self._shell = shell
        self._tooling = tooling
        self._cancel = cancel
        commands = shell.confinement(tooling)
        assert commands
        self._commands = commands
        self._own = replace(commands, use="setup")
        self.cache_names = cache_copy.names(self._own.cache, commands.cache)
        """What stands for its own cache in a path, and what for the shared one."""
        # The disk's clock lags behind the system's.
        self._own.temporary.touch()
        self._began_ns = self._own.temporary.stat().st_ctime_ns

    def run(self, step: Step) -> CheckResult:
        return self._shell.run_step(self._tooling, self._cancel, step, with_logins=True)

    def share_cache(self) -> CheckResult:
        commands = self._commands
        commands.prepare_cache()
        copying = module_command("workspace.cache_copy", self._own.cache, commands.cache, self._began_ns)
        done = run_shell(
            shlex.join(copying),
            cwd=Path("/"),
            env=os.environ,
            records=self._shell.records,
            timeout=self._tooling.timeout,
            cancel=self._cancel,
            start=partial(commands.sandbox.start, Policy(write=(str(commands.cache.resolve()),))),
        )
        return CheckResult(passed=not done.code, command="copy the package cache", output=done.output, cause="setup")
