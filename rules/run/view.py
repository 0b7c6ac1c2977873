"""A run as every front end sees it."""

from ...bus.causes import Cause, Offer
from ...bus.views import AreaView, RunLine, RunView, TaskView
from ..routing.roster import TEAM
from .admission import blockers
from .ahead import waste
from .budgets import budgets
from .causes import FINISHED, describe, outcome_of
from .offers import offers, queued
from .standing import first_blocked, is_unchecked
from .state import Run
from .talking import listeners
from .task import BUSY, Task
from .timing import split
from .widening import cap

LINE_FIELDS = ("request", "phase", "life", "ending", "started", "since", "seconds", "rating", "note", "spend")
"""All that `line` reads."""


def _cause(run: Run, hub_alive: bool) -> Cause | None:
    return run.cause or (None if hub_alive else Cause(kind="interrupted"))


def line(run: Run, hub_alive: bool, now: float) -> RunLine:
    cause = _cause(run, hub_alive)
    return RunLine(
        run=run.id,
        request=run.request,
        phase=run.phase,
        outcome=cause and outcome_of(cause),
        cause=cause,
        finished=cause is not None and cause.kind in FINISHED,
        started=run.started,
        seconds=run.seconds + (0 if cause else now - run.since),
        cost_usd=run.spent().total_usd,
        spend=run.spent(),
        rating=run.rating,
        note=run.note,
    )


def view(run: Run, hub_alive: bool, now: float) -> RunView:
    cause = _cause(run, hub_alive)
    blocked = blockers(run)
    dollars = {each.area: each.amount for each in budgets(run) if each.setting == "budget_usd"}
    plan = run.plan
    proposal = plan.proposal.tasks if plan.proposal and plan.state in ("proposed", "approved", "denied") else ()
    per_task = run.config.usd_per_task
    count = len(proposal or run.tasks)
    asks = first_blocked(run)
    areas = dict.fromkeys((*run.areas, *_scopes(run, "area:")))
    last = run.landings[-1] if run.landings else None
    return RunView(
        **dict(line(run, hub_alive, now)),
        reason=describe(cause) if cause else "",
        offers=offers(run, cause),
        queued=tuple(task.id for task in queued(run)),
        listeners=listeners(run),
        mode=run.mode,
        delivery=run.delivery,
        branch=run.branch.name,
        target=run.branch.target,
        base=run.branch.base,
        tip=run.branch.tip,
        landings=run.landings,
        landed=last and (last.base, last.tip),
        question=plan.question or (asks.reason if asks else ""),
        plan=plan.text if proposal else plan.approved_text,
        remarks=plan.remarks,
        proposal=proposal,
        estimate_usd=per_task * count if per_task is not None and count else None,
        summary=run.summary,
        report=run.report,
        notes=run.notes,
        denied=tuple(run.actions_of("permission")),
        url=url(run),
        poll_seconds=run.limits.poll_seconds,
        baseline=run.baseline.result,
        final=run.final.result,
        flaky=run.flaky,
        without_sandbox="it was lifted by flag" if run.config.flags.no_sandbox else run.config.sandbox_missing or None,
        unchecked=is_unchecked(run),
        cap=cap(run, TEAM),
        budget_usd=dollars[""],
        tasks=tuple(_task(run, task, blocked.get(task.id, ()), at_rest=bool(cause)) for task in run.tasks.values()),
        areas=tuple(_area(run, key, dollars.get(key)) for key in areas),
        time=split(run.spans.values(), run.seconds) if run.cause and run.spans else None,
        wasted_ahead=waste(run),
        agents={name: run.spent(f"agent:{name}") for name in _scopes(run, "agent:")},
    )


def with_stopped(live: RunView, stopped: dict[str, str]) -> RunView:
    """`stopped` gives the task of each agent whose turn the user has stopped while others work."""
    if not stopped:
        return live
    resume = Offer(order="resume", purpose=f"let {', '.join(stopped)} go on", run=live.run)
    tasks = tuple(task.but(state="stopped") if task.id in stopped.values() else task for task in live.tasks)
    return live.but(tasks=tasks, offers=(resume, *live.offers))


def url(run: Run) -> str:
    return (run.pull_request and run.pull_request.url) or ""


def _scopes(run: Run, prefix: str) -> list[str]:
    return [scope.removeprefix(prefix) for scope in run.spend if scope.startswith(prefix)]


def _area(run: Run, key: str, budget_usd: float | None) -> AreaView:
    lead = run.settings.area(key).lead
    return AreaView(key=key, lead=lead, cap=cap(run, key), budget_usd=budget_usd, spend=run.spent(f"area:{key}"))


def _task(run: Run, task: Task, blocked_by: tuple[str, ...], at_rest: bool) -> TaskView:
    attempt = task.attempt
    idle = task.state in BUSY and (at_rest or (not run.permits.turns and task.state != "merging"))
    return TaskView(
        id=task.id,
        agent=task.author,
        state="stopped" if idle else task.state,
        why=task.assignment.why,
        role=task.role,
        title=task.title,
        text=task.assignment.task,
        area=task.area,
        parent=task.parent,
        needs=task.needs,
        blocked_by=blocked_by,
        files=attempt.change.files if attempt.change else (),
        left_out=attempt.change.left_out if attempt.change else (),
        commit=attempt.commit,
        landed=task.landed and task.state == "merged",
        report=attempt.report,
        check=attempt.check,
        verdicts=attempt.verdicts,
        reason=task.reason,
        origin=task.origin,
        spend=run.spent(f"task:{task.id}"),
    )
