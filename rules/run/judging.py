"""A task's way from its author's turn through the check and the gates to the run branch, and back."""

from ...bus import events
from ...bus.checks import CheckResult
from ...bus.jobs import Check, Result
from ...bus.messages import Candidate, Flagged, Hear, Heard, Merged, Returned, Submit
from ...bus.work import Action, Change, Delegation, Origin, Step, Verdict
from ...text import clip, headline
from ..commits import commit_message
from ..gate import REVIEW, REVIEWER, gate_address
from ..queue import check_event
from ..replies.assignments import read_handoffs
from ..replies.reports import read_report
from ..routing.roster import TEAM, directory
from ..state import QUEUE, RECORDER, SUPERVISOR
from .admission import admit, complete, fail, reopen_handoff
from .briefs import common, consult, conversation, leaves, may_hand_off, seat, take_turn
from .state import Run
from .task import DONE, HOLDS_A_SLOT, Counts, Task
from .widening import log_flag

ORIGINS: dict[str, Origin] = {"error": "infrastructure", "reply": "model", "secret": "policy", "protected": "policy"}
"""By the cause of an escalation. Any other is a fault of the code."""


def worked(run: Run, task: Task, result: Result) -> None:
    if result.unbegun:
        run.move(task, "pending", job="", base="", commit="")
        return None
    change = result.change
    task = run.edit(task, job="", change=change or task.change, commit=change.commit if change else task.commit)
    if result.fault or not change:
        asked = f"\n\nThe turn was to deal with this:\n{clip(task.feedback, 20_000)}" if task.feedback else ""
        return escalate(run, task, "error", result.text + asked)
    report = read_report(result.text)
    subject = headline(report.summary) if task.cause == "hook" else task.subject
    task = run.edit(task, report=report.but(exports=report.exports or task.report.exports), subject=subject)
    if may_hand_off(run, task) and task.step == "work":
        _hand_on(run, task, result.text)
    if task.notes:
        return send_back(run, task, "fix", "user", "")
    if change.markers:
        return retry(run, task, "resolve", "conflict", f"Conflict markers are still in: {', '.join(change.markers)}")
    if change.secrets:
        return retry(run, task, "fix", "secret", "\n".join(change.secrets))
    if change.protected and change.tree == task.denied:
        return retry(run, task, "fix", "protected", f"The user has denied the change to {', '.join(change.protected)}.")
    if not change.files and task.conflicts:
        return escalate(run, task, "conflict", "The conflict was resolved by dropping all of this task's own work.")
    if not change.files:
        complete(run, task, "unchanged")
        return None
    return _check(run, task, change)


def _hand_on(run: Run, task: Task, reply: str) -> None:
    known = directory(run.config, run.modules, TEAM)
    handoffs = read_handoffs(reply, [name for name in (*known.names, *known.leads) if name != task.role])
    link = {"needs": (task.id,), "why": f"a handoff from {task.agent}"}
    tasks = tuple(
        each.but(id=f"{each.agent}-{len(run.tasks) + number}", agent=known.leads.get(each.agent, each.agent), **link)
        for number, each in enumerate(handoffs)
    )
    if tasks:
        admit(run, Delegation(tasks=tasks), depth=task.depth + 1)


def judges_tasks(run: Run) -> bool:
    """A check that fails on the base commit judges only the final tree, which is that of a solo run's one task."""
    alone = run.mode == "solo" and sum(not task.landed for task in run.tasks.values()) == 1
    return run.check != "" and (run.baseline is None or run.baseline.passed or alone)


def _check(run: Run, task: Task, change: Change) -> None:
    if not judges_tasks(run):
        return next_gate(run, task)
    task = run.move(task, "checking", job=run.next_id())
    where = {"agent": task.agent, "seat": seat(run, task), "conversation": conversation(run, task), "task": task.id}
    job = Check(
        id=task.job,
        run=run.id,
        reply_to=run.address,
        commit=change.commit,
        tree=change.tree,
        kind="check",
        scope="task",
        base=run.base,
        since=task.base,
        **where,
    )
    run.send(SUPERVISOR, job)
    if run.settings.gates:
        _hear(run, task, run.settings.gates[0], None)
    return None


def checked(run: Run, task: Task, check: CheckResult) -> None:
    task = run.edit(task, job="", check=check)
    if check.command or not check.passed:
        run.tell(task, check_event("task", check))
    after_check(run, task)


def after_check(run: Run, task: Task) -> None:
    """A failure waits for the baseline, which says whose fault it is."""
    assert task.check
    if task.check.passed or not judges_tasks(run):
        next_gate(run, task)
    elif run.baseline:
        retry(run, task, "fix", "check", f"$ {task.check.command}\n{task.check.output}")


def _gate_of(run: Run, task: Task) -> str | None:
    return next((gate for gate in run.settings.gates if gate not in task.verdicts), None)


def next_gate(run: Run, task: Task) -> None:
    if gate := _gate_of(run, task):
        _hear(run, run.move(task, "reviewing"), gate, task.change)
    elif task.notes:
        send_back(run, task, "fix", "user", "")
    else:
        release(run, task)


def _hear(run: Run, task: Task, gate: str, change: Change | None) -> None:
    area = None if gate == REVIEW else run.settings.area(gate)
    if area and change:
        heard = sum(each.state == "reviewing" and _gate_of(run, each) == gate for each in run.tasks.values())
        log_flag(run, gate, min(heard * len(area.members), run.cap(gate)))
    brief = common(
        run,
        task=task.assignment(),
        summary=task.report.summary,
        warnings=change.warnings if change else (),
        conflicts=task.conflicts,
        feedback=task.review,
        checked=task.check,
    )
    hear = Hear(
        task=task.id,
        members=area.members if area else (REVIEWER,),
        cap=run.cap(gate) if area else None,
        area=area.key if area else task.area,
        brief=brief,
        base=task.base,
        change=change,
        limits=run.limits,
    )
    run.send(gate_address(run.id, gate), hear)


def heard(run: Run, task: Task, message: Heard) -> None:
    verdict = message.verdict
    if verdict is None:
        return escalate(run, task, "reply", message.problem)
    task = run.edit(
        task, verdicts={**task.verdicts, message.gate: verdict}, review="" if verdict.passed else verdict.text
    )
    run.tell(
        task, events.GateVerdict(gate=message.gate, passed=verdict.passed, issues=verdict.issues, commit=task.commit)
    )
    if verdict.passed:
        return next_gate(run, task)
    run.send(RECORDER, Flagged(key=run.next_id(), issues=verdict.issues, run=run.id))
    return after_failed_review(run, task, verdict)


def after_failed_review(run: Run, task: Task, verdict: Verdict) -> None:
    counts, limits = task.counts.but(review_rounds=task.counts.review_rounds + 1), run.limits
    task = run.edit(task, counts=counts, step="fix", cause="review", feedback=verdict.text)
    if counts.review_rounds >= limits.max_review_rounds:
        reason = f"It failed review {counts.review_rounds} times: {'; '.join(verdict.issues)}"
        return fail(run, task, reason, "code", "max_review_rounds")
    if counts.direct_fixes < limits.max_direct_fixes:
        task = run.edit(task, counts=counts.but(direct_fixes=counts.direct_fixes + 1))
        return send_back(run, task, "fix", "review", verdict.text)
    run.tell(task, events.LimitReached(limit="max_direct_fixes", detail="The review has failed again."))
    return escalate(run, task, "review", verdict.text)


def release(run: Run, task: Task) -> None:
    """Work that has passed, or was accepted, goes on unless it touches what only the user may change."""
    assert task.change
    if not task.change.protected:
        run.move(task, "passed", action="")
        return
    summary = f"{task.agent} changes {', '.join(task.change.protected)}"
    evidence = f"{task.report.summary}\nSee it with: git diff {task.base[:12]} {task.commit[:12]}"
    payload = {"task": task.id, "agent": task.agent, "commit": task.commit, "evidence": evidence, "risk": "high"}
    run.move(task, "held", action=run.propose("protected_change", summary, task.area, "", **payload).id)


def decided(run: Run, task: Task, action: Action) -> None:
    """The user's answer to `accept` or `protected_change`."""
    task = run.edit(task, action="")
    if action.type == "accept":
        if action.state == "approved":
            reopen_handoff(run, task)
            release(run, run.edit(task, reason="", origin=None, counts=Counts()))
    elif action.state == "approved":
        run.move(task, "passed")
    else:
        task = run.edit(task, denied=task.change.tree if task.change else "")
        retry(run, task, "fix", "protected", f"The user has denied this: {action.summary}.")


def retry(run: Run, task: Task, step: Step, cause: str, feedback: str) -> None:
    if task.counts.retries >= run.limits.max_retries:
        run.tell(task, events.LimitReached(limit="max_retries", detail=f"The {cause} still fails."))
        return escalate(run, run.edit(task, step=step), cause, feedback)
    return send_back(
        run, run.edit(task, counts=task.counts.but(retries=task.counts.retries + 1)), step, cause, feedback
    )


def send_back(run: Run, task: Task, step: Step, cause: str, feedback: str) -> None:
    task = run.edit(task, step=step, cause=cause, feedback=feedback)
    run.tell(task, events.TaskRetrying(cause=cause, reason=clip(feedback, 2000)))
    if task.state in HOLDS_A_SLOT:
        take_turn(run, task)
    else:
        run.move(task, "pending", queued=False)


def escalate(run: Run, task: Task, cause: str, feedback: str) -> None:
    """To the task's lead, at once. A solo run has none, and no lead is asked about one task without end."""
    decisions = task.counts.decisions + (cause != "review")  # max_review_rounds bounds those
    task = run.edit(task, cause=cause, feedback=feedback, counts=task.counts.but(decisions=decisions))
    if (run.mode == "solo" and task.area == TEAM) or decisions > run.limits.max_retries + 1:
        return give_up(run, task)
    task = run.move(task, "deciding", job=run.next_id())
    run.tell(task, events.TaskResultReturned(to=run.settings.area(task.area).lead, summary=clip(feedback, 2000)))
    return consult(
        run, "decide", "leader-decide", task.area, task, cause=cause, feedback=feedback, summary=task.report.summary
    )


def give_up(run: Run, task: Task, words: str = "") -> None:
    what = {"error": "Its turns failed", "reply": "It got no verdict", "conflict": "Its conflict is not resolved"}
    reason = f"{what.get(task.cause, f'It did not pass the {task.cause} step')}: {clip(task.feedback.strip(), 1500)}"
    fail(run, task, f"{reason}\n{words}".strip(), ORIGINS.get(task.cause, "code"))


def submit(run: Run) -> None:
    """Sends the queue what has passed, in the order that `needs` and any earlier merge give."""
    candidates: list[Candidate] = []
    passed = [task for task in run.tasks.values() if task.state == "passed"] if run.baseline else []
    for task in sorted(passed, key=lambda task: task.merged_at):
        needs = leaves(run, task.needs)
        if all(need.state in DONE or need.state == "merging" for need in needs):
            run.move(task, "merging")
            candidate = Candidate(
                task=task.id,
                base=task.base,
                commit=task.commit,
                message=commit_message(run.id, task.id, task.agent, task.subject or task.title, task.report),
            )
            seconds = task.check.seconds if task.check else 0.0
            candidates.append(candidate.but(needs=tuple(n.id for n in needs), check=judges_tasks(run), seconds=seconds))
    if candidates:
        run.send(QUEUE, Submit(run=run.id, candidates=tuple(candidates), settings=run.settings))


def merged(run: Run, task: Task, message: Merged) -> None:
    run.tip, run.tree = message.commit, message.tree
    if message.commit == message.parent:
        complete(run, task, "unchanged")
        return
    run.serial += 1
    run.tell(task, events.WorktreeMerged(commit=message.commit))
    place = {"base": message.parent, "commit": message.commit, "merged_at": run.serial}
    if task.merged_at:
        run.move(task, "merged", **place)
    else:
        complete(run, task, "merged", **place)


def returned(run: Run, task: Task, message: Returned) -> None:
    if message.cause == "later":
        run.move(task, "passed")
        return
    task = run.edit(task, base=message.base, commit=message.commit, merged_at=0)
    if run.partial and run.live:
        run.end("waiting", f'"{task.id}" no longer fits {run.target}, and needs its author. Run `callboard resume`.')
    if message.cause == "conflict":
        send_back(run, run.edit(task, conflicts=message.files), "resolve", "conflict", message.output)
    elif message.cause == "hook":
        hint = f'The commit\'s subject was "{task.subject or task.title}". Your SUMMARY line will be the next one.'
        retry(run, task, "fix", "hook", f"{message.output}\n{hint}")
    else:
        retry(run, task, "fix", "check", message.output)
