"""A task's way from its author's turn through the check and the gates."""

from ...bus import events
from ...bus.checks import CheckResult
from ...bus.jobs import Check, Result
from ...bus.messages import Flagged, Hear, Heard, ReviewComing
from ...bus.work import Action, Brief, Change, Delegation, LeftOut, Report, Verdict
from ...text import clip, headline
from ..gate import REVIEW, REVIEWER, gate_address
from ..replies.assignments import read_handoffs
from ..replies.reports import read_answer, read_report
from ..routing.roster import TEAM, directory
from ..state import RECORDER, SUPERVISOR
from .admission import admit, complete, fail, reopen_handoff
from .briefs import board, common, conversation, has_lead, may_hand_off, seat
from .returning import ask_user, escalate, retry, send_back
from .state import Run
from .task import EDITED_BY_HAND, FOR_THE_USER, USER, Counts, Instruction, Task
from .widening import cap, log_flag


def worked(run: Run, task: Task, result: Result) -> None:
    attempt = task.attempt.but(job="")
    if result.unbegun:
        run.move(task.but(attempt=attempt.unbegun()), "wait")
        return
    change = result.change and _with_notify_files(run, _with_earlier_omissions(result.change, attempt.change))
    task = run.put(task.but(attempt=attempt.but(change=change, commit=change.commit) if change else attempt))
    if result.fault or not change:
        before = task.instruction.feedback
        asked = f"\n\nThe turn was to deal with this:\n{clip(before, 20_000)}" if before else ""
        escalate(run, task, "error", result.text + asked)
        return
    if result.by_hand:
        _handed_back(run, task, change, finished=result.by_hand == "finished")
        return
    if task.instruction.why == "user" and change.files and change.tree == attempt.version:
        run.say(read_answer(result.text), task.author, to=USER)
    task = task.but(attempt=task.attempt.but(answer=None if change.files else read_answer(result.text)))
    task = _take_report(run, task, read_report(result.text), change)
    if may_hand_off(run, task) and task.instruction.step == "work" and not task.attempt.report.blocked:
        _hand_on(run, task, result.text)
    _judge(run, task, change)


def _with_notify_files(run: Run, change: Change) -> Change:
    named = (path for path in change.files if path in run.config.notify_files)
    return change.but(protected=(*change.protected, *named))


def _with_earlier_omissions(change: Change, earlier: Change | None) -> Change:
    """What an earlier turn left out has been moved away since, and is still to be named.

    What its author was asked about has been given back, so that the new change alone says what became of it.
    """
    named = {*change.files, *(each.path for each in change.left_out)}
    moved = [each for each in (earlier.left_out if earlier else ()) if not each.may_be_work and each.path not in named]
    return change.but(left_out=(*change.left_out, *moved))


def _handed_back(run: Run, task: Task, change: Change, finished: bool) -> None:
    """Work that the user has left half done is not judged, and an empty task is not taken for done."""
    report = Report(summary=EDITED_BY_HAND, exports=task.attempt.report.exports)
    task = run.put(task.but(taken_over=False, counts=Counts(), attempt=task.attempt.but(report=report, answer=None)))
    if finished and (change.files or task.continues):
        _judge(run, task, change)
    else:
        how = "left no change" if finished else "was cut short, and its files are kept"
        ask_user(run, task, task.author, f"The takeover {how}. Say how to go on, or take it over again.")


def _take_report(run: Run, task: Task, report: Report, change: Change) -> Task:
    run.take_notes(task.author, task.id, report.notes)
    description = task.attempt.description if report.blocked else _description(task, report, change)
    exports = () if report.blocked else report.exports or task.attempt.report.exports
    return run.put(task.but(attempt=task.attempt.but(report=report.but(exports=exports), description=description)))


def _description(task: Task, report: Report, change: Change) -> Report | None:
    """The first reply that changed files describes the commit, unless a hook has refused its message.

    New instructions may change what the commit is, and their reply may then describe it anew.
    """
    if task.instruction.why == "hook":
        return report.but(subject=report.subject or headline(report.summary))
    if task.instruction.why in ("lead", "user") and report.subject and report.summary and change.files:
        return report
    if earlier := task.attempt.description:
        return earlier.but(subject=report.subject or earlier.subject)
    return report if change.files else None


def _judge(run: Run, task: Task, change: Change) -> None:
    attempt = task.attempt
    doubtful = [each for each in change.left_out if each.may_be_work]
    if task.unheard or task.taken_over:
        send_back(run, task, FOR_THE_USER)
    elif attempt.stands_on and not attempt.is_written:
        run.move(task, "outrun")
    elif attempt.report.blocked and has_lead(run, task):
        escalate(run, task, "blocked", attempt.report.blocked)
    elif attempt.report.blocked:
        ask_user(run, task, task.author, attempt.report.blocked)
    elif change.markers:
        feedback = f"Conflict markers are still in: {', '.join(change.markers)}"
        retry(run, task, Instruction(step="resolve", why="conflict", feedback=feedback))
    elif change.secrets:
        retry(run, task, Instruction(step="fix", why="secret", feedback="\n".join(change.secrets)))
    elif change.tree == attempt.denied_tree:
        feedback = "The user has denied this change, and it is still as it was."
        retry(run, task, Instruction(step="fix", why="protected", feedback=feedback))
    elif doubtful and not attempt.asked_about:
        task = task.but(attempt=attempt.but(asked_about=tuple(each.path for each in doubtful)))
        send_back(run, task, Instruction(step="fix", why="left-out", feedback="\n".join(map(_left_out, doubtful))))
    elif change.files:
        _check(run, task)
    elif doubtful:
        escalate(run, task, "left-out", "\n".join(map(_left_out, doubtful)))
    elif attempt.conflicts:
        escalate(run, task, "conflict", "The conflict was resolved by dropping all of this task's own work.")
    else:
        complete(run, task.but(reason=attempt.report.summary), "empty")
        if task.from_user and attempt.answer and run.mode != "solo":  # a solo run's summary holds it
            run.say(attempt.answer, task.author, to=USER)


def judge_again(run: Run, task: Task) -> None:
    """The task was ahead, and what it started from has been merged as it was."""
    assert task.attempt.change
    if task.attempt.check:
        after_check(run, run.move(task, "check"), task.attempt.check)
    else:
        _judge(run, task, task.attempt.change)


def _left_out(left: LeftOut) -> str:
    return f"{left.path} is left out: {left.why}"


def _hand_on(run: Run, task: Task, reply: str) -> None:
    known = directory(run.config, run.modules, TEAM)
    handoffs = read_handoffs(reply, [name for name in (*known.names, *known.leads) if name != task.role])
    tasks = tuple(
        each.but(
            id=f"{each.agent}-{len(run.tasks) + number}",
            agent=known.leads.get(each.agent, each.agent),
            needs=(task.id,),
            why=f"a handoff from {task.author}",
        )
        for number, each in enumerate(handoffs)
    )
    if tasks:
        admit(run, Delegation(tasks=tasks), depth=task.depth + 1)


def judges_tasks(run: Run) -> bool:
    """A check that fails on the base, and does not say in which tests, judges only the final tree."""
    baseline = run.baseline.result
    return not run.settings.checks_nothing and (baseline is None or baseline.gates_tasks)


def _is_final(run: Run) -> bool:
    """The tree of a solo run's one task is the one that lands."""
    return run.mode == "solo" and sum(not task.landed for task in run.tasks.values()) == 1


def _meets_a_check(run: Run) -> bool:
    return not run.settings.checks_nothing and (judges_tasks(run) or _is_final(run))


def _check(run: Run, task: Task) -> None:
    """The task joins the next batch."""
    if not _meets_a_check(run):
        next_gate(run, task)
        return
    task = run.move(task, "check")
    if run.settings.gates and not task.attempt.stands_on:
        gate = run.settings.gates[0]
        run.send(gate_address(run.id, gate), _review(run, task, gate, common(run).but(task=task.as_assigned())))


def check_alone(run: Run, task: Task) -> None:
    if not _meets_a_check(run):
        next_gate(run, task)
        return
    job = task_check(run, task)
    run.put(task.but(attempt=task.attempt.but(job=job.id)))
    run.send(SUPERVISOR, job)


def task_check(run: Run, task: Task) -> Check:
    change = task.attempt.change
    assert change
    return Check(
        id=run.next_id(),
        run=run.id,
        reply_to=run.address,
        agent=task.author,
        seat=seat(run, task),
        conversation=conversation(run, task),
        task=task.id,
        commit=change.commit,
        tree=change.tree,
        scope="task",
        base=run.branch.base,
        since=task.attempt.base,
    )


def after_check(run: Run, task: Task, check: CheckResult) -> None:
    """A failure waits for the baseline, which says whose fault it is."""
    if task.waits_for_needs:
        run.move(task, "outrun")
        return
    if not check.passed and run.baseline.result is None:
        return
    # Where the check was red before, a solo author gets one try. More would be paid for in vain.
    one_try = _is_final(run) and not task.counts.retries and run.limits.max_retries
    if not check.passed and (judges_tasks(run) or one_try):
        retry(run, task, Instruction(step="fix", why="check", feedback=f"$ {check.command}\n{check.output}"))
    else:
        next_gate(run, task)


def _gate_of(run: Run, task: Task) -> str | None:
    return next((gate for gate in run.settings.gates if gate not in task.attempt.verdicts), None)


def next_gate(run: Run, task: Task) -> None:
    if task.taken_over:
        send_back(run, task, FOR_THE_USER)
    elif task.waits_for_needs:
        run.move(task, "outrun")
    elif task.unheard:
        send_back(run, task, FOR_THE_USER)
    elif gate := _gate_of(run, task):
        _hear(run, run.move(task, "review"), gate)
    else:
        _release(run, task)


def _review(run: Run, task: Task, gate: str, brief: Brief) -> ReviewComing:
    area = None if gate == REVIEW else run.settings.area(gate)
    assert task.attempt.change
    return ReviewComing(
        task=task.id,
        members=area.members if area else (REVIEWER,),
        cap=cap(run, gate) if area else None,
        area=area.key if area else task.area,
        brief=brief,
        base=task.attempt.base,
        change=task.attempt.change,
        limits=run.limits,
        rank=task.rank,
    )


def _hear(run: Run, task: Task, gate: str) -> None:
    attempt = task.attempt
    change = attempt.change
    assert change
    said = ((attempt.description or attempt.report).summary, attempt.report.summary)
    brief = common(run).but(
        task=task.as_assigned(),
        team=board(run, task),
        summary="\n\nAfter its latest turn: ".join(dict.fromkeys(filter(None, said))),
        warnings=(*change.warnings, *map(_left_out, change.left_out)),
        conflicts=attempt.conflicts,
        feedback=attempt.failed_review,
        checked=attempt.check,
        notes=tuple(note for note in run.notes if note.task == task.id),
    )
    review = _review(run, task, gate, brief)
    if review.cap:
        heard = sum(each.state == "reviewing" and _gate_of(run, each) == gate for each in run.tasks.values())
        log_flag(run, gate, min(heard * len(review.members), review.cap))
    run.send(gate_address(run.id, gate), Hear(**dict(review)))


def heard(run: Run, task: Task, message: Heard) -> None:
    if task.state != "reviewing" or task.attempt.commit != message.commit:
        return
    verdict = message.verdict
    if verdict is None:
        escalate(run, task, "reply", message.problem)
        return
    verdicts = {**task.attempt.verdicts, message.gate: verdict}
    attempt = task.attempt.but(verdicts=verdicts, failed_review="" if verdict.passed else verdict.text)
    task = run.put(task.but(attempt=attempt))
    told = events.GateVerdict(gate=message.gate, passed=verdict.passed, issues=verdict.issues, commit=attempt.commit)
    run.tell(task, told)
    run.take_notes(REVIEWER if message.gate == REVIEW else message.gate, task.id, verdict.notes)
    if verdict.passed:
        next_gate(run, task)
    else:
        run.send(RECORDER, Flagged(key=run.next_id(), issues=verdict.issues, run=run.id))
        _after_failed_review(run, task, verdict)


def _after_failed_review(run: Run, task: Task, verdict: Verdict) -> None:
    counts = task.counts.but(review_rounds=task.counts.review_rounds + 1)
    fix = Instruction(step="fix", why="review", feedback=verdict.text)
    task = task.but(counts=counts, instruction=fix)
    if counts.review_rounds >= run.limits.max_review_rounds:
        times = f" {counts.review_rounds} times" if counts.review_rounds > 1 else ""
        reason = f"It failed review{times}: {'; '.join(verdict.issues)}"
        fail(run, task, reason, "code", "max_review_rounds")
    elif counts.direct_fixes < run.limits.max_direct_fixes:
        send_back(run, task.but(counts=counts.but(direct_fixes=counts.direct_fixes + 1)), fix)
    else:
        run.tell(task, events.LimitReached(limit="max_direct_fixes", detail="The review has failed again."))
        escalate(run, task, "review", verdict.text)


def _release(run: Run, task: Task) -> None:
    """Work that has passed, or was accepted, goes on unless it touches what only the user may change."""
    attempt = task.attempt
    if not attempt.protected:
        run.move(task, "pass")
        return
    evidence = f"{task.summary}\n{attempt.check.why_approval if attempt.check else ''}".strip()
    action = run.new_action("protected_change", f"{task.author} changes {', '.join(attempt.protected)}", task.area)
    action = action.but(task=task.id, agent=task.author, commit=attempt.commit, evidence=evidence, risk="high")
    run.move(task.but(action=run.propose(action)), "hold")


def ask_again(run: Run) -> None:
    """About the protected changes whose actions were withdrawn when the run was undone."""
    for task in [each for each in run.tasks.values() if each.state == "held" and each.action not in run.actions]:
        _release(run, task)


def accept_decided(run: Run, task: Task, action: Action) -> None:
    if action.state == "approved":
        reopen_handoff(run, task)
        _release(run, task.but(reason="", origin=None, counts=Counts()))


def protected_change_decided(run: Run, task: Task, action: Action) -> None:
    if action.state == "approved":
        run.move(task, "pass")
        return
    assert task.attempt.change
    task = task.but(attempt=task.attempt.but(denied_tree=task.attempt.change.tree))
    retry(run, task, Instruction(step="fix", why="protected", feedback=f"The user has denied this: {action.summary}."))
