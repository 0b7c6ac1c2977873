"""How a run readies a worktree and checks it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from ..config import CheckSettings, Limits, SandboxSettings, Settings

MOST_FILE_BYTES = Limits().max_file_bytes


@dataclass(frozen=True)
class Tooling:
    setup: str | None
    """None: detect it from the worktree's files. Empty: there is none."""
    check: str | None
    """As `setup`."""
    copies: Mapping[str, bytes] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    """The caller's environment as it came, with any active virtual environment still in it."""
    timeout: float
    secrets: tuple[str, ...] = field(default=(), repr=False)
    checks: Mapping[str, CheckSettings] = field(default_factory=dict[str, CheckSettings])
    teardown: str | None = None
    sandbox: SandboxSettings | None = field(default_factory=SandboxSettings)
    """None: the user has lifted the sandbox."""
    most_file_bytes: int = MOST_FILE_BYTES
    base: str = "HEAD"
    """The commit that holds no work of the run's agents. Only a set-up on it gets the user's registry logins."""
    warn: Callable[[str, str], bool] | None = field(default=None, repr=False, compare=False)
    """Takes a subject and a warning about it, and says whether the user could be told."""

    def given_commands(self, *, setup: bool) -> str:
        """What the user's settings give as the set-up and the teardown, or else as checks."""
        setups = (self.setup, self.teardown, *(each.setup for each in self.checks.values()))
        checks = (self.check, *(each.command for each in self.checks.values()))
        return "\n".join(filter(None, setups if setup else checks))

    @classmethod
    def of(
        cls,
        settings: Settings,
        copies: Mapping[str, bytes],
        env: Mapping[str, str],
        secrets: tuple[str, ...] = (),
        *,
        no_sandbox: bool = False,
        base: str = "HEAD",
    ) -> Self:
        timeout = settings.limits.turn_timeout
        return cls(
            settings.setup,
            settings.check,
            copies,
            env,
            timeout,
            secrets,
            settings.checks,
            settings.teardown,
            sandbox=None if no_sandbox else settings.sandbox,
            most_file_bytes=settings.limits.max_file_bytes,
            base=base,
        )
