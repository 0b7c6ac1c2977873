"""A run as clients see it."""

from ...bus.views import AreaView, RunLine, RunView, TaskView
from ..routing.roster import TEAM
from .admission import blockers
from .state import Run, run_branch
from .task import Task

LINE_FIELDS = ("request", "phase", "outcome", "started", "since", "seconds", "rating", "note", "spend")
"""All that `line` reads."""

INTERRUPTED = "Callboard's processes have ended. All work is kept, and `callboard resume` goes on."


def line(run: Run, hub_alive: bool, now: float) -> RunLine:
    live = run.outcome is None and hub_alive
    return RunLine(
        run=run.id,
        request=run.request,
        phase=run.phase,
        outcome=None if live else run.outcome or "stopped",
        started=run.started,
        seconds=run.seconds + (now - run.since if live else 0),
        cost_usd=run.spent().total_usd,
        spend=run.spent(),
        rating=run.rating,
        note=run.note,
    )


def view(run: Run, hub_alive: bool, now: float) -> RunView:
    blocked, budgets = blockers(run), {each.area: each.amount for each in run.budgets() if each.setting == "budget_usd"}
    proposal = run.proposal.tasks if run.proposal and run.plan_action else ()
    per_task, count = run.config.usd_per_task, len(proposal or run.tasks)
    areas = dict.fromkeys((*run.areas, *(scope[5:] for scope in run.spend if scope.startswith("area:"))))
    return RunView(
        **dict(line(run, hub_alive, now)),
        branch=run_branch(run.id),
        target=run.target,
        base=run.base,
        tip=run.tip,
        landed=run.landed,
        reason=run.reason if run.outcome or hub_alive else INTERRUPTED,
        question=run.question,
        plan=run.plan,
        proposal=proposal,
        estimate_usd=per_task * count if per_task is not None and count else None,
        summary=run.summary,
        report=run.report,
        url=run.url,
        baseline=run.baseline,
        unchecked=run.unchecked,
        cap=run.cap(TEAM),
        budget_usd=budgets[""],
        tasks=tuple(_task(run, task, blocked.get(task.id, ())) for task in run.tasks.values()),
        areas=tuple(
            AreaView(
                key=key,
                lead=run.settings.area(key).lead,
                cap=run.cap(key),
                budget_usd=budgets.get(key),
                spend=run.spent(f"area:{key}"),
            )
            for key in areas
        ),
        agents={scope[6:]: spend for scope, spend in run.spend.items() if scope.startswith("agent:")},
    )


def _task(run: Run, task: Task, blocked_by: tuple[str, ...]) -> TaskView:
    same = {name: getattr(task, name) for name in TaskView.model_fields.keys() & Task.model_fields.keys()}
    own = {
        "agent": task.agent or task.role,
        "title": task.title,
        "blocked_by": blocked_by,
        "files": task.change.files if task.change else (),
        "spend": run.spent(f"task:{task.id}"),
    }
    return TaskView.model_validate(same | own)
