"""Notices a cap that the user keeps widening, and proposes to raise it. It never raises one itself."""

from collections.abc import Iterable

from ..bus.events import ApprovalDecided
from ..bus.work import Action
from ..config import SETTINGS_FILE, Area

APPROVALS_NEEDED = 3
WINDOW_DAYS = 30


def notice(decisions: Iterable[ApprovalDecided], area: Area, now: float) -> Action | None:
    """`decisions` are oldest first. Those before the last answer to such a proposal don't count again."""
    since: list[ApprovalDecided] = []
    for decision in decisions:
        if decision.area == area.key and decision.time >= now - WINDOW_DAYS * 86400:
            if decision.action == "raise_max_parallel":
                since = [each for each in since if not each.approved]
            elif decision.action == "parallelize":
                since.append(decision)
    wider = [each for each in since if each.amount > area.max_parallel]
    if len(wider) < APPROVALS_NEEDED or not all(each.approved for each in since):
        return None
    width = int(min(each.amount for each in wider))
    last = wider[-1]
    return Action(
        id=f"{last.run}-m{last.seq}",
        type="raise_max_parallel",
        run=last.run,
        lead=area.lead,
        area=area.key,
        setting="max_parallel",
        amount=width,
        summary=f"Raise max_parallel of {area.lead} from {area.max_parallel} to {width} in {SETTINGS_FILE}",
        evidence=f"You approved {len(wider)} wider runs in {WINDOW_DAYS} days, and denied none: events "
        + ", ".join(str(each.seq) for each in wider),
    )
