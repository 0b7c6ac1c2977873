"""What clients ask of the hub, and its replies."""

from typing import Annotated, ClassVar, Literal, TypeVar

from pydantic import AfterValidator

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


class Ok(Message):
    text: str = ""


class Refused(Message):
    reason: str
    code: int = 1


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
    request: str = ""
    plan: str | None = None
    solo: bool = False
    agent: str = ""


class ResumeRun(Order):
    run: str = ""


class MergeRun(Order):
    run: str = ""


class Say(Order):
    text: str
    run: str = ""
    to: str = ""


class RevertAgent(Order):
    agent: str


class AttachRun(Request):
    """Gives a restarted hub the environment of a run that is being followed."""

    durable: ClassVar[bool] = False
    run: str
    env: Environment | None = None


class StopRun(Request):
    run: str = ""
    agent: str = ""


class RateRun(Request):
    run: str = ""
    rating: int
    note: str = ""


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


class Undo(Request):
    address: ClassVar[str] = "repository"
    commits: tuple[str, ...]
    env: Environment | None = None


def expect(reply: Message, kind: type[M]) -> M:
    if isinstance(reply, Refused):
        raise (BadInput if reply.code == BadInput.code else CallboardError)(reply.reason)
    if not isinstance(reply, kind):
        raise CallboardError(f"The hub replied {type(reply).__name__} where {kind.__name__} was due.")
    return reply


def refusal(error: CallboardError) -> Refused:
    return Refused(reason=str(error), code=error.code)
