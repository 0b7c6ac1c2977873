"""The check on the run's base and on the tree that is to land, and what follows from any check's result."""

from typing import Literal

from ...bus.causes import Cause
from ...bus.checks import CheckResult, Scope
from ...bus.jobs import Done
from ...bus.messages import Withdraw
from ...text import clip
from ..queue import check_event, check_job, check_of
from ..state import SUPERVISOR
from ..uncopied import pointer_to_copy
from .briefs import consult, lead_brief
from .holding import set_reminders
from .judging import after_check
from .parts import CommitCheck
from .state import Run
from .task import Task

MOST_FLAKY = 200
MOST_OUTPUT = 8000


def _start(run: Run, scope: Literal["base", "final"], commit: str, *, afresh: bool = False) -> CommitCheck:
    """`afresh` asks a node, even if the hub remembers a pass."""
    if run.settings.checks_nothing:
        return CommitCheck(commit=commit, result=CheckResult(passed=True))
    branch = run.branch
    tree = branch.tree if commit == branch.tip and not afresh else ""
    job = check_job(run.next_id(), run.id, run.address, commit, tree, scope, branch.base, branch.base)
    run.send(SUPERVISOR, job)
    return CommitCheck(commit=commit, job=job.id, since=run.now)


def check_the_base(run: Run) -> None:
    if not run.baseline.result and not run.baseline.job:
        run.baseline = _start(run, "base", run.branch.base)


def check_the_tip(run: Run) -> None:
    if run.final.commit != run.branch.tip:
        forget_final(run)
        run.final = _start(run, "final", run.branch.tip)


def forget_final(run: Run) -> None:
    if run.final.job:
        run.send(SUPERVISOR, Withdraw(job=run.final.job))
    run.withdraw(run.final.action)
    run.final = CommitCheck()


def forget_baseline(run: Run) -> None:
    if run.baseline.job:
        run.send(SUPERVISOR, Withdraw(job=run.baseline.job))
    run.baseline = CommitCheck()


def red_before(run: Run) -> bool:
    return run.baseline.result is not None and not run.baseline.result.passed


def has_been_red(run: Run) -> bool:
    """A check has failed for which no task had to answer, so the final one may well fail too."""
    inherited = any(task.attempt.check and task.attempt.check.inherited for task in run.unlanded)
    return inherited or run.final_has_failed or red_before(run)


def tip_may_land(run: Run) -> bool:
    """The check has passed on it, or the user has approved it as it is."""
    final = run.final
    if final.commit != run.branch.tip or final.result is None:
        return False
    return run.decision(final.action) == "approved" if final.action else final.result.passed


def checked(run: Run, scope: Scope, done: Done) -> None:
    check = check_of(done.result)
    note_check(run, check)
    event = check_event(scope, check)
    match scope:
        case "base":
            run.emit(event)
            _base_checked(run, check)
        case "task":
            task_checked(run, run.tasks[done.task], check)
        case "final":
            if check.was_run:
                run.emit(event)
            run.final = run.final.but(job="", result=check)
            run.final_has_failed = not check.passed
        case "queue":
            raise ValueError("the merge queue hears of its own checks")


def task_checked(run: Run, task: Task, check: CheckResult) -> None:
    task = run.put(task.but(attempt=task.attempt.but(job="", check=check)))
    if check.command or not check.passed:
        run.tell(task, check_event("task", check))
    if not task.attempt.stands_on:  # else the work beneath it has yet to answer for the failure
        note_inherited(run, task.id, check.inherited)
    after_check(run, task, check)


def note_inherited(run: Run, task: str, commands: tuple[str, ...]) -> None:
    """The user hears once of each command."""
    for command in commands:
        if command not in run.inherited:
            run.inherited = (*run.inherited, command)
            run.say(
                f'`{command}` fails with "{task}" and without it, so that task is not blamed. Earlier work outside the '
                "check's `paths` seems to have broken it. The finished work must pass it before it lands."
            )


def note_check(run: Run, check: CheckResult) -> None:
    note_flakes(run, check.flaky)
    if check.passed and check.seconds:  # a failure is run twice, or ends early
        run.check_seconds = check.seconds
        set_reminders(run)
    if (baseline := run.baseline.result) and _is_outdated(baseline, check):
        run.baseline = _start(run, "base", run.branch.base, afresh=True)


def _is_outdated(baseline: CheckResult, check: CheckResult) -> bool:
    """The base's result was remembered, and a later check has found that more fails there now."""
    more_excused = not baseline.unlisted and not set(check.excused) <= set(baseline.excused)
    return baseline.gates_tasks and (more_excused or not set(check.unjudged) <= set(baseline.unjudged))


def note_flakes(run: Run, names: tuple[str, ...]) -> None:
    if names:
        run.flaky = tuple(dict.fromkeys((*run.flaky, *names)))[:MOST_FLAKY]


def _base_checked(run: Run, check: CheckResult) -> None:
    cause = _why_it_cannot_judge(run, check)
    if run.config.base_first:
        run.config = run.config.but(base_first=False, uncopied={})
    if cause:
        run.baseline = CommitCheck()
        run.stand_still(cause, drain=cause.kind == "setup_failed")
        return
    run.baseline = run.baseline.but(job="", result=check)
    for task in list(run.tasks.values()):
        if task.state == "checking" and task.attempt.check:
            after_check(run, task, task.attempt.check)


def _why_it_cannot_judge(run: Run, check: CheckResult) -> Cause | None:
    output = check.output.strip()
    if pointer := pointer_to_copy(run.config.uncopied, check):
        return Cause(kind="file_missing", detail=f"{clip(output, MOST_OUTPUT // 4)}\n{pointer}".strip())
    if not check.passed and check.cause == "setup":
        return Cause(kind="setup_failed", detail=output)
    if not check.passed and check.cause == "missing":
        detail = f"The check `{check.command}` needs something that is missing:\n{output}"
        return Cause(kind="program_missing", detail=detail)
    return None


def hold_if_altered(run: Run, check: CheckResult) -> None:
    """Where tasks met no check, only the final tree shows that the work has changed the check to pass it."""
    approved = {
        path
        for task in run.tasks.values()
        if task.by_hand or run.decision(task.action) == "approved"
        for path in (task.attempt.change.files if task.attempt.change else ())
    }
    if not run.final.action and (altered := [path for path in check.for_approval if path not in approved]):
        action = run.new_action("protected_change", f"The work changes {', '.join(altered)}")
        evidence = check.why_approval
        run.final = run.final.but(action=run.propose(action.but(commit=run.branch.tip, evidence=evidence, risk="high")))


def repair(run: Run, check: CheckResult) -> None:
    """A failed final check goes to the team lead, where there is one to ask, and then to the user."""
    run.repairs += 1
    if run.mode == "solo" or not run.permits.validates or run.repairs > run.limits.max_retries + 1:
        give_up_final(run, "")
        return
    run.validation = "repairing"
    feedback = f"$ {check.command}\n{check.output}"
    consult(run, "decide", "leader-decide", lead_brief(run).but(cause="check", feedback=feedback))


def give_up_final(run: Run, words: str) -> None:
    check = run.final.result
    baseline = run.baseline.result
    if check is None or check.passed or run.final.commit != run.branch.tip:
        return  # the work has moved on meanwhile, and is checked again
    if baseline and check.as_before and not run.final.action:
        action = run.new_action("accept", "Land the work although the check fails, as it did before the work").but(
            risk="high",
            commit=run.branch.tip,
            evidence=f"$ {check.command}",
            outputs=(clip(baseline.output.strip(), MOST_OUTPUT), clip(check.output.strip(), MOST_OUTPUT)),
        )
        run.final = run.final.but(action=run.propose(action))
    detail = f"$ {check.command}\n{check.output.strip()}\n{words}"
    run.stand_still(Cause(kind="final_check_failed", detail=detail.strip()))
