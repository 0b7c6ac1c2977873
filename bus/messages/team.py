"""What a run says to its leads, its gates and the router, and their answers."""

from ...config import Limits
from ..jobs import Turn
from ..model import Message, Value
from ..work import Brief, Change, Delegation, Module, ModuleMap, Step, Verdict


class Directory(Value):
    """Whom one lead can address."""

    names: tuple[str, ...]
    leads: dict[str, str] = {}
    """The lead of each member of another area."""
    outside: tuple[str, ...] = ()
    """For an area's lead, the other leads and the agents of no area. Only its own members match by nearness."""


class Consult(Message):
    """A question for a lead. `turn` is the first turn that it takes."""

    turn: Turn
    directory: Directory
    known: tuple[str, ...]
    """The ids of the run's tasks, which new ones may need."""
    limits: Limits


class Consulted(Message):
    step: Step
    task: str
    agent: str
    text: str = ""
    plan: str | None = None
    tech: str = ""
    answer: str | None = None
    """The request was a question, and this is the answer."""
    question: str = ""
    """What the lead must ask the user before it can decide."""
    remarks: str = ""
    """What the lead says beside its plan, answer, question, notes and assignments."""
    notes: tuple[str, ...] = ()
    delegation: Delegation | None = None
    modules: tuple[Module, ...] = ()
    problem: str = ""
    """Why the reply could not be used."""
    failed: bool = False
    """There was no reply."""


class Wake(Message):
    """The run has resumed. `afresh` gives the team lead a new count of rounds."""

    limits: Limits
    afresh: bool
    forget: bool = False
    """The questions that wait are no longer asked."""


class ReviewComing(Message):
    """A gate is about to be asked for a verdict, so its first member can get ready."""

    task: str
    members: tuple[str, ...]
    cap: int | None
    area: str
    brief: Brief
    base: str
    change: Change
    limits: Limits
    rank: int = 0


class Hear(ReviewComing):
    """Asks a gate for its verdict."""


class Heard(Message):
    task: str
    gate: str
    commit: str
    verdict: Verdict | None
    problem: str = ""


class Route(Message):
    reply_to: str
    delegation: Delegation
    directory: Directory
    known: tuple[str, ...]


class Routed(Message):
    delegation: Delegation | None
    problem: str = ""


class Revise(Message):
    run: str
    task: str
    modules: tuple[Module, ...]


class Revised(Message):
    task: str
    modules: ModuleMap


class Claim(Message):
    run: str
    task: str
    agent: str


class Claimed(Message):
    task: str
    waited: bool = False
    head: str = ""
    """Where the user's branch is now, once the repository has looked."""


class Look(Message):
    """A task has waited for its named agent, whose earlier work may have landed meanwhile."""

    run: str
    task: str
    branch: str


class Unclaim(Message):
    """Frees the named agents of one task, or with no `task` of the whole run."""

    run: str
    task: str = ""
