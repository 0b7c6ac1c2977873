"""The `[notify]` table: how the user is called when a run ends or needs them."""

from typing import Literal, get_args

from pydantic import Field

from .tables import Table

Occasion = Literal["landed", "ready", "answered", "failed", "waiting", "stopped", "undone", "permission", "backlog"]


class NotifySettings(Table):
    command: tuple[str, ...] = Field(default=(), description="A command that gets the event as JSON on standard input.")
    uses: tuple[str, ...] = Field(default=(), description="Committed files that `command` needs and does not name.")
    desktop: bool = Field(default=False, description="true shows a notice on this machine's desktop.")
    urls: tuple[str, ...] = Field(default=(), description="Apprise addresses. `${NAME}` stands for that variable.")
    on: tuple[Occasion, ...] = Field(
        default=get_args(Occasion), description='The outcomes to tell of, "permission", and "backlog" for its end.'
    )
