"""How a cap gets wider: a `parallelize` that is proposed, or that --parallel has approved in advance."""

from ...bus import events
from ...bus.work import Action
from .state import Run


def log_flag(run: Run, area: str, at_once: int) -> None:
    """--parallel is an approved `parallelize` for each lead that goes past its own cap with it."""
    width, logged = run.config.flags.parallel, run.widenings.get(area)
    allowed = max(run.settings.area(area).max_parallel, run.caps.get(area, 0))
    if width and at_once > allowed and not (logged and logged.state == "approved" and logged.amount >= width):
        if logged:
            run.expire(logged.id)
        run.widenings[area] = _propose(run, area, width, "", "--parallel").but(state="approved")


def may_ask(run: Run, area: str) -> bool:
    """Each lead asks once, and only while it has tasks to start. A wish that no task waits for expires."""
    action = run.widenings.get(area)
    pending = any(task.state == "pending" and task.area == area for task in run.tasks.values())
    if action and action.state == "pending" and not pending:
        run.widenings[area] = action.but(state="expired")
        run.expire(action.id)
    return pending and not action and not run.config.flags.parallel


def ask(run: Run, area: str, running_or_ready: int) -> None:
    width, lead = run.wants.get(area) or running_or_ready, run.settings.area(area).lead
    if width > run.cap(area):
        why = f"{lead} asks for {width}" if area in run.wants else f"{width} tasks are running or ready"
        run.emit(events.LimitReached(limit="max_parallel", agent=lead, detail=f"{why}; the cap is {run.cap(area)}."))
        run.widenings[area] = _propose(run, area, width, f"{why}. Work goes on at {run.cap(area)} meanwhile.")


def decided(run: Run, action: Action) -> None:
    if action.area in run.widenings and run.widenings[action.area].id == action.id:
        run.widenings[action.area] = action
    if action.state == "approved" and action.evidence:  # --parallel acts through the flags, which a resume may lower
        run.caps[action.area] = max(int(action.amount), run.caps.get(action.area, 0))


def _propose(run: Run, area: str, width: int, evidence: str, flag: str = "") -> Action:
    summary = f"Let {run.settings.area(area).lead} run {width} agents at once in this run"
    return run.propose("parallelize", summary, area, flag, amount=width, setting="max_parallel", evidence=evidence)
