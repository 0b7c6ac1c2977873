"""What a forge says of issues and pull requests, in the same words whichever forge it is."""

from typing import Literal

from .model import Value


class Comment(Value):
    id: str
    author: str
    body: str
    trusted: bool
    """Its author has write access."""
    changed: float = 0.0
    """For a comment on an issue, the Unix time at which it was written or last edited."""


class Thread(Value):
    """An unresolved conversation on a pull request. A comment that stands alone is a thread of one."""

    comments: tuple[Comment, ...]
    reply_to: str = ""
    """Where the forge takes a reply. A thread without that is answered below the pull request."""
    path: str = ""
    line: int | None = None


class Issue(Value):
    number: int
    url: str
    title: str
    body: str
    author: str
    open: bool
    comments: tuple[Comment, ...]


class PullRequest(Value):
    state: Literal["open", "merged", "closed"]
    base: str
    """The branch that it asks to be merged into."""
    author: str


class Failure(Value):
    """A CI job or a commit status that has failed."""

    name: str
    log: str
