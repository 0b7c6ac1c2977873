"""What each cause means for a run."""

from ...bus.causes import Cause, CauseKind
from ...bus.work import Outcome

CAUSES: dict[CauseKind, tuple[Outcome, str]] = {
    "agent_cannot_work": ("waiting", "{agent} cannot work: {detail}\nOnce that is mended, run `callboard resume`."),
    "agent_stopped": ("stopped", "{agent} was stopped. `callboard resume` goes on."),
    "crashing": ("waiting", "Callboard's {agent} keeps crashing: {detail}. All work is kept. Try `callboard resume`."),
    "git_blocked": ("waiting", "{detail}"),
    "interrupted": ("stopped", "The run was interrupted. `callboard resume` goes on."),
    "lead_ceiling": ("waiting", "{detail} Land what passed with `callboard merge`, or direct it with `callboard say`."),
    "merge_needs_turn": ("waiting", "A merge starts no turn, and {agent} needs one. Run `callboard resume`."),
}


def meaning(cause: Cause) -> tuple[Outcome, str]:
    outcome, sentence = CAUSES[cause.kind]
    return outcome, sentence.format_map(dict(cause))
