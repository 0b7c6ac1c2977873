"""The orders that are open to the user, decided once for every front end."""

from collections.abc import Iterator

from ...bus.backlog import GOING_ON
from ...bus.causes import Cause, CauseKind, Offer
from ...bus.work import Budget
from .budgets import budgets, is_to_be_raised, named
from .causes import outcome_of
from .checking import red_before, tip_may_land
from .standing import first_blocked, is_all_judged, unfinished
from .state import Run
from .task import BUSY, Task

WOULD_WAIT_AGAIN: frozenset[CauseKind] = frozenset(
    ("question", "task_blocked", "plan_waits", "plan_denied", "protected_change", "lead_ceiling", "revision_ceiling")
)
TO_BE_MENDED: frozenset[CauseKind] = frozenset(
    ("setup_failed", "program_missing", "file_missing", "agent_cannot_work", "cannot_check", "git_blocked")
)


def offers(run: Run, cause: Cause | None) -> tuple[Offer, ...]:
    """`cause` is None while the run is live."""
    return (*_decisions(run), *_answers(run), *(_at_rest(run, cause) if cause else _while_live(run)))


def _decisions(run: Run) -> Iterator[Offer]:
    for action in run.actions.values():
        if action.state == "pending" and not action.flag:
            approve = Offer(order="approve", purpose=action.summary, run=run.id, action=action.id, commit=action.commit)
            if action.commit:
                yield approve.but(order="diff", purpose="see the change that waits for you")
            yield approve
            yield approve.but(order="deny")


def _answers(run: Run) -> Iterator[Offer]:
    if run.plan.state == "asking":
        yield Offer(order="answer", purpose="answer the question", run=run.id)
    elif blocked := first_blocked(run):
        yield Offer(order="answer", purpose="answer the question", run=run.id, agent=blocked.author)


def _while_live(run: Run) -> Iterator[Offer]:
    yield Offer(order="follow", purpose="follow it", run=run.id)
    yield Offer(order="stop", purpose="stop it, and keep the work", run=run.id)


def _at_rest(run: Run, cause: Cause) -> Iterator[Offer]:
    yield from _going_on(run, cause)
    if cause.kind in ("plan_waits", "plan_denied"):
        yield Offer(order="say", purpose="change the plan", run=run.id)
    elif cause.kind == "final_check_failed":
        yield Offer(order="say", purpose="say what to mend", run=run.id)
    elif cause.kind == "lead_ceiling":
        yield Offer(order="say", purpose="direct the lead", run=run.id)
    if run.life == "ended":  # else its processes have died, and it must be resumed or stopped first
        yield from _about_unlanded_work(run, cause)
    if cause.kind in ("pull_request", "revision_ceiling"):
        yield Offer(order="revise", purpose="take in reviews, failed CI and others' commits", run=run.id)
    if outcome_of(cause) in ("landed", "ready") and not first_blocked(run):
        yield Offer(order="say", purpose="ask for changes", run=run.id)
    if standing := run.standing_landings:
        yield Offer(order="undo", purpose="take its last landing back", run=run.id, commit=standing[-1].tip)


def _going_on(run: Run, cause: Cause) -> Iterator[Offer]:
    failed = any(task.state == "failed" for task in run.tasks.values())
    if failed and accepted(run):
        yield Offer(order="go_on", purpose="go on with what you accepted, and try nothing again", run=run.id)
    elif cause.kind == "budget_spent":
        yield from _past_the_budget(run, cause.budget or budgets(run)[0])  # format 1 did not say which
    elif cause.kind in ("tasks_failed", "partly_landed"):
        yield Offer(order="resume", purpose="try the failed tasks again" if failed else "do the rest", run=run.id)
    elif cause.kind == "git_blocked" and (
        run.goal == "revert" or (run.goal == "merge_part" and not is_all_judged(run))
    ):
        return  # to resume would pay for the tasks that the user meant to leave
    elif cause.kind in WOULD_WAIT_AGAIN:
        return
    elif outcome_of(cause) in ("waiting", "stopped") or cause.kind == "planning_failed":
        purpose = "go on, once that is mended" if cause.kind in TO_BE_MENDED else "go on"
        yield Offer(order="resume", purpose=purpose, run=run.id)


def _past_the_budget(run: Run, budget: Budget) -> Iterator[Offer]:
    """--budget sets the run's own dollars, and takes it out of a backlog. Any other budget needs an action."""
    if budget.group or (budget.area, budget.setting) == ("", "budget_usd"):
        yield Offer(order="set_budget", purpose=f"go on past {named(budget)}", run=run.id)
    elif not is_to_be_raised(run, budget):
        yield Offer(order="go_on", purpose=f"be asked again to raise {named(budget)}", run=run.id)


def accepted(run: Run) -> bool:
    """Whether work that the user has accepted is yet to reach the run branch."""
    ids = {action.task for action in run.actions_of("accept") if action.state == "approved" and action.task}
    return any(run.tasks[id].state in ("passed", "held") for id in ids)


def _about_unlanded_work(run: Run, cause: Cause) -> Iterator[Offer]:
    branch = run.branch
    if branch.has_work:
        yield Offer(order="diff", purpose="see what passed", run=run.id, commit=branch.tip)
    if (
        has_passed_work(run)
        and cause.kind not in ("pull_request", "revision_ceiling", "needs_author")
        and not _fails_to_land(run)
    ):
        purpose = "land what passed" if unfinished(run) else "land it"
        yield Offer(order="merge", purpose=purpose, run=run.id, commit=branch.tip)
    if not any(task.state in BUSY for task in run.tasks.values()):
        for agent, task in last_commits(run).items():
            if not builds_on(run, task):
                purpose = f'drop "{task.title}"'
                yield Offer(order="revert", purpose=purpose, run=run.id, agent=agent, commit=task.attempt.commit)


def has_passed_work(run: Run) -> bool:
    return run.branch.has_work or bool(queued(run))


def queued(run: Run) -> list[Task]:
    """The tasks that have passed, and are yet to reach the run branch."""
    waits = (task for task in run.tasks.values() if task.state in ("passed", "merging"))
    return [task for task in waits if all(run.tasks[need].state not in ("failed", "pending") for need in task.needs)]


def _fails_to_land(run: Run) -> bool:
    """The check is known to stand in the way, or was red before and has not passed since."""
    judged = run.final.commit == run.branch.tip and run.final.result is not None
    return (judged or red_before(run)) and not tip_may_land(run)


def last_commits(run: Run) -> dict[str, Task]:
    """Each author's last task on the run branch that has not landed."""
    return {task.author: task for task in run.unlanded}


def builds_on(run: Run, task: Task) -> Task | None:
    passed = (each for each in reversed(run.tasks.values()) if each.state in ("merged", "passed"))
    return next((each for each in passed if task.id in each.needs or task.parent in each.needs), None)


def goes_on_unasked(run: Run, approves_plans: bool) -> bool:
    """For a backlog. A failed run is not paid for again, and one that waits for an answer would only wait again."""
    if run.outcome not in ("waiting", "stopped"):
        return False
    resumable = any(offer.order in GOING_ON for offer in offers(run, run.cause))
    return resumable or (approves_plans and run.plan.state == "proposed")
