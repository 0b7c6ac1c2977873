"""How money, time, counts, agents and states are written."""

import time
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .output import Span

if TYPE_CHECKING:
    from ..bus.work import Spend

AGENT_COLOURS = ("cyan", "magenta", "blue", "bright_cyan", "bright_magenta", "bright_blue")
_STATE_STYLES = {
    **dict.fromkeys(("landed", "ready", "answered", "merged", "completed", "passed", "approved"), "green"),
    **dict.fromkeys(("waiting", "stopped", "held", "deciding", "blocked", "undone"), "yellow"),
    **dict.fromkeys(("failed", "denied"), "red"),
    **dict.fromkeys(("unchanged", "dispensed", "expired", "idle"), "dim"),
}


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def spent(spend: "Spend") -> str:
    """An unknown price is never shown as zero."""
    if not spend.turns:
        return "nothing"
    if spend.cost_usd is None or (spend.unpriced_turns and spend.usd < 0.005):
        return "unknown"
    return f"at least {dollars(spend.usd)}" if spend.unpriced_turns else dollars(spend.usd)


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def clock(seconds: float) -> str:
    minutes, rest = divmod(max(int(seconds), 0), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def moment(when: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(when))


def time_of_day(when: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(when))


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], most: int = 5, unlisted: int = 0) -> str:
    more = len(names[most:]) + unlisted
    return ", ".join(names[:most]) + (f" and {more:,} more" if more else "")


def who(agent: str) -> tuple[str, str]:
    """An agent's name, in a colour that is the same in every command."""
    return agent, AGENT_COLOURS[zlib.crc32(agent.encode(errors="replace")) % len(AGENT_COLOURS)]


def state(name: str) -> Span:
    return name, _STATE_STYLES.get(name, "")
