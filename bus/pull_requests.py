"""What happens on a run's pull request, and the orders that take it in."""

from typing import ClassVar, Literal

from pydantic import Field

from .forge import Failure, Thread
from .model import Message, Value
from .requests import Environment, Order, Request
from .work import FoundCommit


class Pushed(Value):
    """Someone else has moved the pull request's branch to `head`."""

    head: str
    base: str
    """Where `head` parts from the branch that it is to be merged into."""
    commits: tuple[FoundCommit, ...]
    continues: bool
    """The run branch still rests on what was pushed before. Otherwise it has been rebuilt since."""


class Conflict(Value):
    """`commit` is the whole pull request replayed on `base`, with conflict markers."""

    base: str
    commit: str
    files: tuple[str, ...]
    output: str


class Remark(Value):
    """A thread with comments that nobody has dealt with yet."""

    thread: Thread
    new: tuple[str, ...]
    """The ids of those comments."""


class News(Message):
    """What a run has not taken in yet."""

    seen: str | None
    """The commit that the run took to be pushed. If that has changed since, this is out of date."""
    state: Literal["open", "merged", "closed"] = "open"
    merged_into: str | None = None
    """Where the base branch is, after the merge."""
    unpushed: tuple[str, ...] = ()
    """The commits of the run branch that the pull request lacks."""
    pushed: Pushed | None = None
    conflict: Conflict | None = None
    remarks: tuple[Remark, ...] = ()
    failures: dict[str, Failure] = {}
    """By commit and name."""

    @property
    def needs_author(self) -> bool:
        return bool(self.conflict or self.remarks or self.failures)

    @property
    def matters(self) -> bool:
        return self.state == "merged" or bool(self.pushed) or self.needs_author


class ReadNews(Request):
    """Looks at a run's pull request. The reply is `News`, and the run does not change."""

    durable: ClassVar[bool] = False
    run: str = Field(pattern=r"^\w{1,40}$")
    env: Environment | None = None

    def recipient(self) -> str:
        return f"publisher/{self.run}"


class ReviseRun(Order):
    run: str
    news: News


class PostAnswers(Message):
    """The revision has come to rest unpushed, and the people who commented are to hear so."""

    run: str
