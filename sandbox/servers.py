"""An MCP server may run an agent's code, so it gets only the secret variables that its own declaration names."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..config.forge import FORGE_TOKENS
from ..text import headline
from .blocked import MAX_SEARCHED, blocked_paths, kept_variables, missed_variables
from .confinement import Confinement


def names_in(declaration: object) -> frozenset[str]:
    """Each program has its own ways to pass a variable on or to refer to it, so any word counts."""
    return frozenset(re.findall(r"\w+", json.dumps(declaration), re.A))


@dataclass(frozen=True)
class Server:
    name: str
    named: frozenset[str]
    script: Path
    """Runs its arguments as this server."""
    errors: Path
    """Takes its error output, which no program passes on."""

    @property
    def kept(self) -> frozenset[str]:
        """A declaration is not enough for what not even the agent program gets."""
        return self.named.difference(FORGE_TOKENS, ["SSH_AUTH_SOCK"])

    def explain(self, confinement: Confinement) -> list[str]:
        """Sentences on what it names or has complained of, and was not given."""
        withheld = replace(confinement, asked_for=tuple(self.kept)).withheld
        whom = f'the MCP server "{headline(self.name, 60)}"'
        if names := sorted(self.named.intersection(withheld())):
            return [kept_variables(names, whom)]
        errors = self._last_errors()
        # Codex and Gemini CLI pass a server no secret that it does not declare, whatever [sandbox] names.
        missed = missed_variables(errors, withheld, whom, "that server's declaration")
        return [*blocked_paths(errors, confinement), *missed]

    def _last_errors(self) -> str:
        with suppress(OSError), self.errors.open("rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - MAX_SEARCHED, 0))
            return file.read(MAX_SEARCHED).decode(errors="replace")
        return ""
