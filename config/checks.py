"""The `[checks.NAME]` tables of the settings file."""

import posixpath
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from .tables import Table


def _inside(path: str) -> str:
    tidy = posixpath.normpath(path.strip())
    if posixpath.isabs(tidy) or tidy.split("/")[0] == "..":
        raise ValueError(f'"{path}"{{where}} lies outside the repository. Give a path from its root, such as "web".')
    return tidy


Command = Annotated[str, StringConstraints(strip_whitespace=True)]
Inside = Annotated[str, AfterValidator(_inside)]


class CheckSettings(Table):
    command: Command = Field(default="", description="Shell command that must pass on what lands.")
    folder: Inside = Field(default=".", description="Where the command and its set-up run.")
    setup: str | None = Field(default=None, description="Shell command that readies the folder; default: detected.")
    paths: tuple[Inside, ...] | None = Field(
        default=None, description="Folders or patterns, from the root. Only a task that touches one meets this check."
    )
    junit: str | None = Field(
        default=None, description="The JUnit XML that the command writes: a file or a pattern, from the folder."
    )
    final_only: bool = Field(default=False, description="true runs it only on the tree that is about to land.")

    @model_validator(mode="after")
    def _has_a_command(self) -> Self:
        if not self.command:
            raise ValueError('there is no command{where}. Add one, such as command = "npm test".')
        return self
