"""Events of approvals, limits, spend and the machinery."""

from ..work import ActionType, Step
from .base import Event


class ApprovalNeeded(Event):
    """An action has been proposed."""

    type: str = "approval:needed"
    id: str
    action: ActionType
    risk: str
    summary: str
    lead: str = ""
    flag: str = ""
    """The flag by which the user has approved it beforehand, if any."""


class ApprovalDecided(Event):
    """An action was approved or denied, by an operator, by a flag, or for want of anyone to ask."""

    type: str = "approval:decided"
    id: str
    action: ActionType
    approved: bool
    by: str
    lead: str = ""
    area: str = ""
    amount: float = 0
    summary: str = ""


class ApprovalExpired(Event):
    """An action no longer matters."""

    type: str = "approval:expired"
    id: str
    action: ActionType


class LimitReached(Event):
    """The limit whose setting is named in `limit` has been reached."""

    type: str = "limit:reached"
    limit: str
    detail: str = ""


class UsageReported(Event):
    """What one turn used. An unknown price is null."""

    type: str = "usage:reported"
    area: str
    step: Step
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cost_usd: float | None = None


class ActorRestarted(Event):
    """An actor, or the local node, crashed and was started again."""

    type: str = "actor:restarted"
    actor: str
    reason: str


class NodeJoined(Event):
    """A node offers its slots."""

    type: str = "node:joined"
    node: str
    slots: int | None = None


class NodeLost(Event):
    """A node has died, left or fallen silent. Its work moves elsewhere."""

    type: str = "node:lost"
    node: str
