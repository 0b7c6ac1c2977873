"""A run's caps, and how they get wider: by a `parallelize` that is proposed, or that --parallel has approved."""

from ...bus import events
from ...bus.work import Action
from .state import Run


def cap(run: Run, area: str) -> int:
    return max(run.config.flags.parallel or run.settings.area(area).max_parallel, _approved(run, area))


def slots(run: Run, area: str) -> int:
    """A lead may want fewer agents at once than its cap allows."""
    most = cap(run, area)
    return min(most, run.wants.get(area) or most)


def width(run: Run) -> int:
    """Caps don't add up."""
    return max(cap(run, area) for area in run.areas)


def _widenings(run: Run, area: str) -> list[Action]:
    return [action for action in run.actions_of("parallelize") if action.area == area]


def _approved(run: Run, area: str) -> int:
    """--parallel acts through the flags instead, which a resume may lower."""
    approved = (each for each in _widenings(run, area) if each.state == "approved" and not each.flag)
    return max((int(each.amount) for each in approved), default=0)


def log_flag(run: Run, area: str, at_once: int) -> None:
    """--parallel is an approved `parallelize` for each lead that goes past its own cap with it."""
    flagged = run.config.flags.parallel
    if not flagged or at_once <= max(run.settings.area(area).max_parallel, _approved(run, area)):
        return
    earlier = _widenings(run, area)
    if not any(each.flag and each.amount >= flagged for each in earlier):
        run.withdraw(*(each.id for each in earlier if each.state == "pending" and not each.flag))
        run.propose(_action(run, area, flagged).but(flag="--parallel"))


def may_ask(run: Run, area: str) -> bool:
    """Each lead asks once, and only while it has tasks to start. A wish that no task waits for expires."""
    earlier = _widenings(run, area)
    waits = any(task.state == "pending" and task.area == area for task in run.tasks.values())
    for action in earlier:
        if action.state == "pending" and not action.flag and not waits:
            run.withdraw(action.id)
            run.actions[action.id] = action.but(state="expired")
    return waits and not earlier and not run.config.flags.parallel


def ask(run: Run, area: str, running_or_ready: int) -> None:
    wanted = run.wants.get(area) or running_or_ready
    now = cap(run, area)
    if wanted > now:
        lead = run.settings.area(area).lead
        why = f"{lead} asks for {wanted}" if area in run.wants else f"{wanted} tasks are running or ready"
        run.emit(events.LimitReached(limit="max_parallel", agent=lead, detail=f"{why}; the cap is {now}."))
        run.propose(_action(run, area, wanted).but(evidence=f"{why}. Work goes on at {now} meanwhile."))


def _action(run: Run, area: str, at_once: int) -> Action:
    summary = f"Let {run.settings.area(area).lead} run {at_once} agents at once in this run"
    return run.new_action("parallelize", summary, area).but(amount=at_once, setting="max_parallel")
