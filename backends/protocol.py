"""What the runtime asks of an agent program."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from ..bus.work import Fault, Usage
from ..config import BackendSettings

if TYPE_CHECKING:
    from ..sandbox.confinement import Confinement
from .images import Image

Access = Literal["read", "edit", "all"]
"""Leads and reviewers read and run commands, workers edit too, and only --skip-permissions gives all."""


@dataclass(frozen=True)
class Launch:
    """What holds for a whole conversation."""

    name: str
    settings: BackendSettings
    cwd: Path
    env: Mapping[str, str]
    access: Access
    scratch: Path
    """A private folder outside the worktree, for the backend's own files."""
    records: Path
    """The folder in which the process runner notes what it has started."""
    model: str = ""
    allow: tuple[str, ...] = ()
    """Shell commands that need no permission; `*` matches anything."""
    memo: str = ""
    """What `Listener.remember` was last given. Empty starts a new conversation."""
    budget_usd: float | None = None
    """At most the first turn's share. Without it, `warm` cannot start a program that takes its limit at start-up."""
    confinement: "Confinement | None" = None
    """The worktree's sandbox. Without one, a command that `allow` does not name needs permission."""
    project: Path | None = None
    """A private copy of the project's set-up for agent programs, which the backend may edit."""
    checkout: Path | None = None
    """The user's own files, if they are on this machine."""

    def with_its_commands(self) -> "Launch":
        """For a program that shares one sandbox with its commands, so that its model's key must be in there."""
        return replace(self, confinement=self.confinement and replace(self.confinement, use="backend"))


@dataclass(frozen=True)
class Prompt:
    text: str
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    """CALLBOARD_STEP and the other variables of this turn. Only a `command`, which starts anew each turn, gets them."""
    budget_usd: float | None = None
    keep: Callable[["Answer"], None] = lambda _: None
    """A backend that has more to do once it knows a good answer passes it here first, so that a kill cannot lose it."""
    lease: str = ""
    """Names this try of the turn, in what a backend leaves on disk."""
    images: tuple[Image, ...] = ()
    """Attached pictures. `text` names their files too, for a program that takes none."""


@dataclass(frozen=True)
class Answer:
    """The reply, or with `fault` a sentence on what went wrong. `usage` is that of this turn alone."""

    text: str
    usage: Usage = field(default_factory=Usage)
    fault: Fault | None = None
    retry_at: float | None = None
    """For a rate limit: the Unix time at which it lifts, if the program says."""
    blocked: tuple[str, ...] = ()
    """A sentence for each thing that the sandbox stopped."""


class Listener(Protocol):
    """Hears a turn as it goes. Any call is a sign of life, and may come from any thread."""

    def text(self, chunk: str) -> None:
        """Output to show. An empty chunk is only a sign of life."""

    def tool(self, call: str, intent: str, done: bool) -> None:
        """A tool call, known by the id `call`, has started or ended."""

    def usage(self, so_far: Usage) -> None:
        """This turn's running total."""

    def remember(self, memo: str) -> None:
        """Stores what the backend needs to resume this conversation in a new process."""

    def allows(self, command: str) -> bool:
        """Whether the settings allow this shell command. It asks nobody."""
        ...

    def permit(self, tool: str, detail: str, command: str | None) -> bool:
        """Blocks until the user has answered. `command` is set when the tool is a shell."""
        ...


class Backend(Protocol):
    """One conversation with one program, whose process may stay warm between turns."""

    def warm(self) -> None:
        """Starts the process ahead of a turn, without waiting for it and without calling a model."""

    def turn(self, prompt: Prompt, listener: Listener) -> Answer:
        """Blocks until the turn ends. A failure is an answer with a fault, not an exception."""
        ...

    def close(self) -> None:
        """Ends the whole process tree. From another thread, it makes `turn` return "cancelled" at once."""
