"""What clients ask of the hub, and its replies."""

from typing import Annotated, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, Field

from ..errors import BadInput, CallboardError
from .model import Message
from .work import Flags, Hire

KeyRole = Literal["operator", "node", "observer"]
M = TypeVar("M", bound=Message)


def _fits_a_process(env: dict[str, str]) -> dict[str, str]:
    if any("=" in name or "\0" in name + value for name, value in env.items()):
        raise ValueError("no process can have this environment")
    return env


Environment = Annotated[dict[str, str], AfterValidator(_fits_a_process)]


class Request(Message):
    """A message that a peer may send. Its class, not its sender, says where it goes and who may send it."""

    address: ClassVar[str] = "orders"
    roles: ClassVar[tuple[KeyRole, ...]] = ("operator",)

    def recipient(self) -> str:
        return self.address


class Ok(Message):
    text: str = ""


class Refused(Message):
    reason: str
    code: int = 1
    hint: str = ""
    """The next step in a terminal."""


class Ticket(Message):
    """The run's answer is the first `run:finished` after the event, past `after`, that carries `ticket`."""

    run: str
    ticket: str
    after: int


class Ping(Request):
    """Keeps an idle hub up. With `attends`, a person is there to answer permission requests."""

    address: ClassVar[str] = "hub"
    roles: ClassVar[tuple[KeyRole, ...]] = ("operator", "observer")
    durable: ClassVar[bool] = False
    attends: bool = False
    leaving: bool = False


class Query(Request):
    """Reads the journal and changes nothing."""

    address: ClassVar[str] = "archive"
    roles: ClassVar[tuple[KeyRole, ...]] = ("operator", "observer")
    durable: ClassVar[bool] = False


class ReadEvents(Query):
    """The next events past `after`. With `wait`, the reply comes once there is at least one."""

    after: int = 0
    run: str = ""
    types: tuple[str, ...] = ()
    """Whole types, or a prefix and a star, such as `task:*`."""
    last: int = 0
    """Skips all but this many of the stored events that match."""
    wait: bool = False


class EventPage(Message):
    frames: tuple[bytes, ...]
    """Each event, packed as `[tag, fields]`."""
    after: int
    """Where the next read starts."""


class ShowRun(Query):
    run: str = ""


class ShowRuns(Query):
    limit: int = 50


class ShowActions(Query):
    all: bool = False


class ShowTeam(Query):
    pass


class Order(Request):
    """Sets a run going. `env` is held in memory only, and is None from another machine."""

    flags: Flags
    env: Environment | None = None


class StartRun(Order):
    attachments: dict[str, bytes] = {}
    request: str = ""
    plan: str | None = None
    solo: bool = False
    agent: str = ""
    issue: int | None = None
    """The issue that the request quotes, and that its pull request closes."""


class ResumeRun(Order):
    run: str = ""
    retry: bool = True
    """Whether failed tasks are tried again."""


class MergeRun(Order):
    run: str = ""
    commit: str = ""
    """If given, it is refused unless the run branch is still there."""


class Say(Order):
    text: str
    attachments: dict[str, bytes] = {}
    run: str = ""
    to: str = ""


class TakeOver(Order):
    """The user takes the agent's turn, on the hub's machine."""

    run: str
    agent: str


class RevertAgent(Order):
    agent: str
    run: str = ""
    """Default: the latest run that holds work of the agent."""
    commit: str = ""
    """If given, it is refused unless this is the commit that would be dropped."""


class CheckForge(Request):
    """Fails unless the forge can be reached with the user's login."""

    address: ClassVar[str] = "tracker"
    durable: ClassVar[bool] = False
    env: Environment | None = None


class AttachRun(Request):
    """Gives a restarted hub the environment of a run that is being followed."""

    durable: ClassVar[bool] = False
    run: str
    env: Environment | None = None


class StopRun(Request):
    run: str = ""
    agent: str = ""


class RateRun(Request):
    """A field that is left out stays as it is."""

    run: str = ""
    rating: int | None = None
    note: str | None = None


class PruneRuns(Request):
    """Forgets the finished runs that hold no unlanded work and began before `before`. The reply lists them."""

    durable: ClassVar[bool] = False  # or its reply would keep their requests in the journal
    before: float


class SaveHire(Request):
    address: ClassVar[str] = "router"
    hire: Hire
    new: bool


class FireAgent(Request):
    address: ClassVar[str] = "router"
    name: str


class Decide(Request):
    address: ClassVar[str] = "approvals"
    id: str
    approved: bool
    always: bool = False
    """For a permission: allow this command in this project from now on."""
    amount: float | None = None
    """For a raise of a budget: the new budget, in place of the one that was proposed."""


class ApprovePlan(Request):
    """Approves a `plan` action with the assignments in `plan`, which takes the forms of a plan file."""

    id: str
    plan: str


class ForgetLessons(Request):
    """Memory has been cleared, so runs are to drop what they had recalled from it."""


class Await(Request):
    """Is answered once a run, or with no `run` the repository, has dealt with all that it was sent before."""

    durable: ClassVar[bool] = False
    run: str = Field(default="", pattern=r"^\w{0,40}$")

    def recipient(self) -> str:
        return f"run/{self.run}" if self.run else "repository"


class Undo(Request):
    """The reply is a ticket, and its `undo:finished` event follows."""

    commits: tuple[str, ...]
    env: Environment | None = None


def expect(reply: Message, kind: type[M]) -> M:
    if isinstance(reply, Refused):
        raise (BadInput if reply.code == BadInput.code else CallboardError)(reply.reason, reply.hint)
    if not isinstance(reply, kind):
        raise CallboardError(f"The hub replied {type(reply).__name__} where {kind.__name__} was due.")
    return reply


def refusal(error: CallboardError) -> Refused:
    return Refused(reason=error.reason, code=error.code, hint=error.hint)
