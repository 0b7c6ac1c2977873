"""What readies a worktree and what judges it."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Protocol

from ..config import CheckSettings

ROOT = "."


class Given(Protocol):
    """What the settings say. None means that it is to be detected."""

    @property
    def setup(self) -> str | None: ...

    @property
    def check(self) -> str | None: ...

    @property
    def checks(self) -> Mapping[str, CheckSettings]: ...


@dataclass(frozen=True, kw_only=True)
class Step:
    """A shell command, and the folder that it runs in."""

    command: str
    folder: str = ROOT
    detected: bool = False
    programs: tuple[str, ...] = ()
    """What must be installed beforehand. Known only for a detected command."""
    rebuild: str | None = None
    """Redoes only what the step builds from the project's own source. None if it takes the whole step."""

    @property
    def line(self) -> str:
        """The command as one would type it at the repository's root."""
        if self.folder == ROOT:
            return self.command
        return f"(cd {shlex.quote(self.folder)} && {self.command})"


@dataclass(frozen=True, kw_only=True)
class Check(Step):
    name: str
    paths: tuple[str, ...] | None = None
    """None if every task meets it."""
    junit: str | None = None
    """A file or a pattern, from the check's folder."""
    final_only: bool = False

    def concerns(self, files: Iterable[str]) -> bool:
        """Whether a task that touches these files meets this check. The final tree meets every check."""
        if self.final_only:
            return False
        return self.paths is None or any(_matches(file, pattern) for file in files for pattern in self.paths)


@dataclass(frozen=True)
class Recipe:
    steps: tuple[Step, ...] = ()
    """The set-up, in order."""
    checks: tuple[Check, ...] = ()

    @property
    def setup(self) -> str:
        """The whole set-up as one command, or "" if there is none."""
        return " && ".join(step.line for step in self.steps)

    @property
    def check(self) -> str:
        """All the checks as one command, or "" if there are none."""
        return " && ".join(check.line for check in self.checks)


def _matches(file: str, pattern: str) -> bool:
    """As in a git pathspec, `*` crosses folders, and a folder stands for all that it holds."""
    forms = (pattern, pattern.replace("**/", ""))
    return pattern == ROOT or any(fnmatchcase(file, form) or fnmatchcase(file, f"{form}/*") for form in forms)
