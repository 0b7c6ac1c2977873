"""Runs the project's own commands in the sandbox: set-up, checks, teardown and hooks."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from ..processes import Cancel, Finished, run_shell
from .blocked import explain
from .confinement import Confinement


def run_confined(
    confinement: Confinement | None,
    command: str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    records: Path,
    timeout: float,
    cancel: Cancel | None = None,
    hear: Callable[[str], None] | None = None,
) -> Finished:
    """As `run_shell`. The output ends by saying what the sandbox blocked."""
    if confinement is None:
        return run_shell(command, cwd=cwd, env=env, records=records, timeout=timeout, cancel=cancel, hear=hear)
    env = confinement.environment(env)
    done = run_shell(
        command, cwd=cwd, env=env, records=records, timeout=timeout, cancel=cancel, start=confinement.start, hear=hear
    )
    # A test runner under our hooks exits with 0 when tests have failed.
    if blocked := explain(done.output, confinement):
        return replace(done, output="\n".join([done.output.rstrip("\n"), *blocked]))
    return done
