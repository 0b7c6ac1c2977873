"""The `[sandbox]` table: what a project opens to the commands that run in its sandbox."""

from typing import Annotated

from pydantic import Field, StringConstraints

from .tables import Table

Place = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00\n]+$")]
Variable = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\s*[A-Za-z_][A-Za-z0-9_]*\s*$")]


class SandboxSettings(Table):
    write: tuple[Place, ...] = Field(default=(), description="More files and folders that commands may change.")
    read: tuple[Place, ...] = Field(default=(), description="Credentials that commands may read, such as `~/.aws`.")
    env: tuple[Variable, ...] = Field(default=(), description="Secret variables that commands and checks may see.")
