"""The command with which a person goes on with a conversation, in the agent program's own interface."""

import json
from pathlib import Path

from ..config import BackendSettings
from .catalogue import kind_of, program_of
from .warm import decode


def resume_command(name: str, backend: BackendSettings, memo: str, worktree: Path) -> tuple[str, ...] | None:
    """None for a program whose interface is not known, and for a conversation that has not begun.

    It runs outside the sandbox, so it is told to ignore the worktree's settings, where the agent may have put a hook.
    """
    program = program_of(name, backend)
    match kind_of(name, backend) if memo else None:
        case "claude":
            return program, f"--resume={memo}", "--setting-sources", "user"
        case "codex":
            folder = json.dumps(str(worktree.resolve()), ensure_ascii=False)
            return program, "-c", f'projects={{{folder}={{trust_level="untrusted"}}}}', "resume", decode(memo)["thread"]
        case "gemini":
            return "env", "GEMINI_CLI_TRUST_WORKSPACE=false", program, "--resume", decode(memo)["session"]
        case "opencode":
            return "env", "OPENCODE_DISABLE_PROJECT_CONFIG=1", program, "--session", memo
        case _:
            return None
