"""The command with which a person goes on with a conversation, in the agent program's own interface."""

from ..config import BackendSettings
from .catalogue import kind_of, program_of
from .warm import decode


def resume_command(name: str, backend: BackendSettings, memo: str) -> tuple[str, ...] | None:
    """None for a program whose interface is not known, and for a conversation that has not begun."""
    program = program_of(name, backend)
    match kind_of(name, backend) if memo else None:
        case "claude":
            # The agent may have written hooks into the worktree's settings.
            return program, f"--resume={memo}", "--setting-sources", "user"
        case "codex":
            return program, "resume", decode(memo)["thread"]
        case "gemini":
            return program, "--resume", decode(memo)["session"]
        case "opencode":
            return program, "--session", memo
        case _:
            return None
