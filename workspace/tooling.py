"""How a run readies a worktree and checks it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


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
