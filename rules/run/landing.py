"""The check on the base and on the final tree, validation, and the way to the user's branch."""

from ...bus import events
from ...bus.checks import CheckResult
from ...bus.messages import Close, Completed, Land, Landed, Rebuild
from ...text import headline
from ..queue import check_event, check_job
from ..routing.roster import TEAM, merges_itself
from ..state import QUEUE, RECORDER, SUPERVISOR
from .admission import blockers
from .briefs import consult
from .judging import after_check
from .state import Run
from .task import DONE

SHOWN_FAILURES = 5


def check_the_base(run: Run) -> None:
    if run.settings.check == "":
        run.baseline = CheckResult(passed=True)
    else:
        run.baseline_job, tree = run.next_id(), run.tree if run.tip == run.base else ""
        run.send(
            SUPERVISOR, check_job(run.baseline_job, run.id, run.address, run.base, tree, "base", run.base, run.base)
        )


def base_checked(run: Run, check: CheckResult) -> None:
    run.baseline_job = ""
    run.emit(check_event("base", check))
    if not check.passed and check.cause in ("setup", "missing"):
        what = "The set-up failed" if check.cause == "setup" else f"The check `{check.command}` needs a missing program"
        if run.live:
            step = f"Mend that, or set `{'setup' if check.cause == 'setup' else 'check'}` in callboard.toml"
            reason = f"{what}:\n{check.output.strip()}\n{step}, then run `callboard resume`."
            run.end("waiting", reason, drain=check.cause == "setup")
        return
    run.baseline = check
    if run.check != run.settings.check and run.live:
        run.open()
    for task in [each for each in run.tasks.values() if each.state == "checking" and each.check]:
        after_check(run, task)


def rebuild(run: Run, base: str, tree: str = "") -> None:
    """Starts the run branch again from `base`. What had been merged keeps its verdicts, and queues again."""
    if base != run.base:
        run.baseline, run.baseline_job = None, ""
        for task in [each for each in run.tasks.values() if each.state == "failed" and each.commit != each.base]:
            run.edit(task, behind=True)  # the user's commits may mend what it failed on
    run.base, run.tip, run.tree, run.final_job, run.checked = base, base, tree, "", ""
    run.send(QUEUE, Rebuild(run=run.id, base=base, branch=run.target))
    for task in [each for each in run.tasks.values() if each.unlanded]:
        run.move(task, "passed")


def conclude(run: Run) -> None:
    """Nothing is under way, and nothing can start."""
    unfinished = [task for task in run.tasks.values() if task.state not in DONE]
    if unfinished and not run.partial:
        return _stop_short(run)
    if run.tip != run.base and run.checked != run.tip:
        if run.check != "":
            run.final_job, run.final_tip = run.next_id(), run.tip
            return run.send(
                SUPERVISOR,
                check_job(run.final_job, run.id, run.address, run.tip, run.tree, "final", run.base, run.base),
            )
        run.checked, run.unchecked = run.tip, True
    if not (run.validated or run.forced or run.mode == "solo"):
        lead = run.settings.area(TEAM).lead
        run.emit(events.TaskResultReturned(to=lead, summary=f"All {len(run.tasks)} tasks are finished."))
        return consult(run, "validate", "leader-result")
    if run.mode == "solo" and not run.summary:
        run.summary = "\n".join(task.report.summary for task in run.tasks.values())
    if not run.partial:
        run.enter("complete")
        if run.tip != run.base:
            run.send(RECORDER, Completed(key=run.id, request=run.request, tech=run.tech))
    return _land(run)


def _stop_short(run: Run) -> None:
    tasks = run.tasks.values()
    if held := [task for task in tasks if task.state == "held"]:
        asks = (f'"{t.id}" changes {", ".join(t.change.protected if t.change else ())} ({t.action})' for t in held)
        return run.end("waiting", f"{'; '.join(asks)}. Approve or deny that, then run `callboard resume`.")
    failed = [task for task in tasks if task.state == "failed"]
    lines = [f'"{task.id}" failed ({task.origin}). {task.reason}' for task in failed[:SHOWN_FAILURES]]
    if len(failed) > SHOWN_FAILURES:
        lines.append(f"{len(failed) - SHOWN_FAILURES} more failed: see `callboard status`.")
    if blocked := blockers(run):
        lines.append(f"These need them, and are blocked: {headline(', '.join(blocked), 300)}.")
    if not failed:
        lines.append("The tasks that are left need each other in a cycle.")
    for task in [each for each in failed if each.action][:SHOWN_FAILURES]:
        lines.append(f'To let "{task.id}" land as it is, first run `callboard approve {task.action}`.')
    merge = "; `callboard merge` lands what passed" if run.tip != run.base else ""
    lines.append(f"{run.target} is untouched. `callboard resume` tries again{merge}.")
    return run.end("failed", "\n".join(lines))


def final_checked(run: Run, check: CheckResult) -> None:
    run.final_job = ""
    if check.seconds and check.command:
        run.emit(check_event("final", check))
    if check.passed:
        run.checked, run.unchecked = run.final_tip, not check.command
        return
    run.repairs += 1
    output = f"$ {check.command}\n{check.output}"
    if run.mode == "solo" or run.partial or run.repairs > run.limits.max_retries + 1:
        if run.live:
            reason = f"The check fails on the finished work, so {run.target} is untouched.\n{output.strip()}"
            run.end("failed", f'{reason}\nSay what to mend with `callboard say "…"`.')
    else:
        consult(run, "decide", "leader-decide", cause="check", feedback=output)


def _land(run: Run) -> None:
    if run.tip == run.base:
        return _finish(run)
    pull_request = run.config.flags.pr
    if not pull_request and _held(run):
        return run.end("ready", "See the work with `callboard diff`, and land it with `callboard merge`.")
    run.landing = True
    text = (headline(run.request), describe(run)) if pull_request else None
    return run.send(QUEUE, Land(run=run.id, branch=run.target, base=run.base, tip=run.tip, pull_request=text))


def _held(run: Run) -> bool:
    authors = (task for task in run.tasks.values() if task.unlanded)
    itself = all(merges_itself(run.config, task.agent, _role(run, task.role)) for task in authors)
    return not run.forced and (run.config.flags.no_merge or not itself)


def _role(run: Run, name: str) -> str:
    return run.config.hires[name].role if name in run.config.hires else name


def landed(run: Run, message: Landed) -> None:
    run.landing = False
    if message.head:
        run.say(f"{run.target} has moved, so the work is replayed onto it and checked again.")
        rebuild(run, message.head)
    elif message.blocked:
        if run.live:
            run.end("waiting", f"{message.blocked}\nThe work is kept. `callboard resume` lands it, with no new turn.")
    elif message.url:
        run.url = message.url
        run.end("ready", f"The pull request is at {message.url}")
    else:
        run.landed, run.base = (run.base, run.tip), run.tip
        for task in [each for each in run.tasks.values() if each.state == "merged"]:
            run.edit(task, landed=True)
        _finish(run)


def _finish(run: Run) -> None:
    if run.partial:
        left = [task.id for task in run.tasks.values() if task.state not in DONE]
        reason = f"Left out, and kept for `callboard resume`: {headline(', '.join(left), 300)}."
    else:
        reason = "It met no check, since the project has none." if run.unchecked and run.landed else ""
        run.send(QUEUE, Close(run=run.id))
    run.end("landed" if run.landed else "answered", reason)


def describe(run: Run) -> str:
    """The text of a pull request."""
    parts = [run.summary, f"## Plan\n{run.plan or run.request}", "## Tasks"]
    for task in run.tasks.values():
        verdicts = ", ".join(f"{gate} {'passed' if v.passed else 'FAILED'}" for gate, v in task.verdicts.items())
        parts.append(f"- {task.title} ({task.agent or task.role}, {task.state}): {verdicts or 'no review'}")
    spend = run.spent()
    cost = "unknown" if spend.cost_usd is None else f"{'at least ' * bool(spend.unpriced_turns)}${spend.usd:.2f}"
    check = "No check was run." if run.unchecked else f"`{run.check or 'The check'}` passed on this tree."
    parts.append(f"## Check and spend\n{check} {spend.turns} turns, {spend.tokens:,} tokens, cost {cost}.")
    return "\n\n".join(part for part in parts if part)
