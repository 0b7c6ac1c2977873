"""What the backlog knows."""

from dataclasses import dataclass, field

from ...bus.backlog import Item, Shift, Staffing
from ..state import TRANSIENT, State


@dataclass
class Backlog(State):
    items: dict[str, Item] = field(default_factory=dict[str, Item])
    issues: dict[str, str] = field(default_factory=dict[str, str])
    """The item that each issue became, by its number. It outlasts the item, so that a label takes an issue once."""
    labels: dict[str, Staffing] = field(default_factory=dict[str, Staffing])
    shift: Shift | None = None
    env: dict[str, str] | None = field(default=None, metadata=TRANSIENT)
    """Of whoever ordered the shift. After a crash nothing starts until they have given it again."""
    unattended: int = field(default=0, metadata=TRANSIENT)
    """Ticks without that environment."""
    next_poll: float | None = field(default=0.0, metadata=TRANSIENT)
    """None while the forge is being asked."""
    problem: str | None = field(default=None, metadata=TRANSIENT)
    """What went wrong with the last poll."""

    def running(self) -> list[Item]:
        return [item for item in self.items.values() if item.state == "running"]

    def queued(self) -> list[Item]:
        return [item for item in self.items.values() if item.state == "queued"]
