"""Checking together: the tasks that finish together share one check, on the tree that is likely to be merged.

That tree is the run branch, the work that is ahead of them on its way there, and their own. If the reviews pass, the
merge queue and the final check meet a tree that has passed already. A shared check blames nobody: if it fails, or
cannot say what each task does to the tests, each task is checked alone.
"""

from ...bus.checks import CheckResult
from ...bus.jobs import Done
from ...bus.messages import Combine, Combined, Withdraw
from ..queue import check_job, check_of
from ..state import REPOSITORY, SUPERVISOR
from . import pace
from .ahead import is_firm
from .checking import note_check, task_checked
from .holding import to_merge
from .judging import check_alone, task_check
from .parts import Batch
from .returning import send_back
from .state import Run
from .tables import BATCH, UNANSWERED, BatchEvent, after
from .task import DONE, FOR_THE_USER, Task

MOST_COMBINED = 16
"""With more work than this on its way, putting it together costs more than is likely to be saved."""


def advance(run: Run) -> None:
    _gather(run)
    if not run.batches:
        return
    for id in [batch.id for batch in _in_order(run)]:
        if batch := run.batches.get(id):
            _go_on(run, batch)
    if _ungathered(run):  # their batch was dropped just now
        advance(run)


def set_aside(run: Run) -> None:
    """Work on top of what has come back will be carried onto the revision and checked there, so its check ends."""
    for task in [task for task in run.tasks.values() if task.state == "checking" and not is_firm(run, task)]:
        run.move(_unchecked(run, task), "outrun")


def _unchecked(run: Run, task: Task) -> Task:
    """Ends every check that is under way with this task's work in it."""
    for batch in _in_order(run):
        if batch.id in run.batches and batch.state in UNANSWERED and task.id in (*batch.tasks, *batch.beneath):
            _drop(run, batch)
    if task.attempt.job:
        run.send(SUPERVISOR, Withdraw(job=task.attempt.job))
    return task.but(attempt=task.attempt.but(job=""))


def _in_order(run: Run) -> list[Batch]:
    return sorted(run.batches.values(), key=lambda batch: batch.number)


def _move(run: Run, batch: Batch, event: BatchEvent) -> Batch:
    batch = batch.but(state=after(BATCH, batch.state, event), since=run.now)
    run.batches[batch.id] = batch
    return batch


def _ungathered(run: Run) -> tuple[str, ...]:
    taken = {id for batch in run.batches.values() if batch.state in UNANSWERED for id in batch.tasks}
    checking = (task for task in run.tasks.values() if task.state == "checking" and task.id not in taken)
    unchecked = (task for task in checking if not task.attempt.job and not task.attempt.check)
    return tuple(task.id for task in unchecked if not _stands_on_a_suspect(run, task))


def _stands_on_a_suspect(run: Run, task: Task) -> bool:
    """Work beneath it is being checked alone. If that is at fault, this would fail too, and hold up the answer."""
    return any(run.tasks[id].state == "checking" and run.tasks[id].attempt.job for id in task.attempt.stands_on)


def _gather(run: Run) -> None:
    for task in [run.tasks[id] for id in _ungathered(run)]:
        # Other work could hide its failure, or be held up by it.
        if task.instruction.why == "check":
            check_alone(run, task)
    new = _ungathered(run)
    if not new:
        return
    batch = next((each for each in run.batches.values() if each.state == "gathering"), None)
    if batch is None:
        awaited = {task.id: task.attempt.job for task in run.tasks.values() if task.state == "working"}
        batch = Batch(id=run.next_id(), number=run.serial, awaited=awaited, since=run.now)
        batch = batch.but(until=run.now + pace.gathering_seconds(run))
        if awaited:
            run.remind(batch.until - run.now)
    run.batches[batch.id] = batch.but(tasks=(*batch.tasks, *new))


def _go_on(run: Run, batch: Batch) -> None:
    match batch.state:
        case "gathering":
            awaits = any(job and run.tasks[id].attempt.job == job for id, job in batch.awaited.items())
            if not awaits or run.now >= batch.until:
                _combine(run, batch)
        case "combining" | "passed":
            pass
        case "checking":
            if not batch.own_tree and _is_overdue(run, batch):
                _split(run, batch)
        case "answered":
            earlier = _unanswered_beneath(run, batch)
            if not earlier:
                _apply(run, batch)
            elif any(_is_overdue(run, each) for each in earlier):
                _split(run, batch)


def _is_overdue(run: Run, batch: Batch) -> bool:
    seconds = pace.overdue_seconds(run)
    return batch.state == "checking" and seconds is not None and run.now - batch.since >= seconds


def _unanswered_beneath(run: Run, batch: Batch) -> list[Batch]:
    earlier = (each for each in run.batches.values() if each.number < batch.number and each.state in UNANSWERED)
    return [each for each in earlier if set(each.tasks) & set(batch.beneath)]


def _likely(run: Run, batch: Batch) -> list[Task]:
    """The work that is on its way to the run branch with nothing against it, each task after those that it needs."""
    others = (each for each in run.batches.values() if each.id != batch.id and each.state in UNANSWERED)
    in_batches = {id for each in others if not _is_overdue(run, each) for id in each.tasks}
    on_its_way = [
        task
        for task in run.tasks.values()
        if task.id in in_batches or (task.state in ("ahead", "reviewing", "passed", "merging") and _has_passed(task))
    ]
    likely = [task for task in on_its_way if not task.attempt.protected and is_firm(run, task)]
    return sorted(likely, key=lambda task: -task.rank) if len(likely) <= MOST_COMBINED else []


def _has_passed(task: Task) -> bool:
    return task.attempt.check is not None and task.attempt.check.passed


def _combine(run: Run, batch: Batch) -> None:
    works = _likely(run, batch)
    batch = batch.but(beneath=tuple(task.id for task in works))
    members: list[Task] = []
    for task in sorted((run.tasks[id] for id in batch.tasks), key=lambda task: -task.rank):
        present = {*batch.beneath, *(each.id for each in members)}
        if all(id in present or run.tasks[id].state in DONE for id in task.attempt.stands_on):
            members.append(task)
        else:
            check_alone(run, task)
    versions = {task.id: task.attempt.version for task in (*works, *members)}
    batch = batch.but(tasks=tuple(task.id for task in members), awaited={}, versions=versions)
    if not members:
        del run.batches[batch.id]
    elif len(members) == 1 and not works and members[0].attempt.base == run.branch.tip:
        _check(run, batch, None)
    else:
        parts = tuple(task.part() for task in (*works, *members))
        run.send(REPOSITORY, Combine(run=run.id, id=batch.id, onto=run.branch.tip, parts=parts))
        _move(run, batch, "combine")


def combined(run: Run, message: Combined) -> None:
    batch = run.batches.get(message.id)
    if batch is None:
        return
    for id in batch.tasks:
        if id in message.left_out:
            check_alone(run, run.tasks[id])
    batch = batch.but(tasks=tuple(id for id in batch.tasks if id not in message.left_out))
    if not batch.tasks:
        del run.batches[batch.id]
    elif len(batch.tasks) == 1 and message.tree == run.tasks[batch.tasks[0]].attempt.version:
        _check(run, batch, None)
    else:
        _check(run, batch, message)


def _check(run: Run, batch: Batch, together: Combined | None) -> None:
    """Unless the work is `together` with other work, it is one task on its own commit."""
    job = task_check(run, run.tasks[batch.tasks[0]])
    if together:
        parts = tuple(part for part in together.parts if part.task in batch.tasks)
        job = job.but(commit=parts[-1].commit, tree=together.tree, since=parts[0].base, parts=parts)
    run.send(SUPERVISOR, job)
    if together and _lacks_the_tree_beneath(run, batch):
        branch = run.branch
        beneath = check_job(run.next_id(), run.id, run.address, job.since, "", "queue", branch.base, branch.tip)
        run.send(SUPERVISOR, beneath)
        batch = batch.but(job_beneath=beneath.id)
    ids = [part.task for part in together.parts] if together else batch.tasks
    versions = {id: batch.versions[id] for id in ids if id in batch.versions}
    _move(run, batch.but(job=job.id, own_tree=together is None, versions=versions), "check")
    if not pace.is_slow(run) and any(run.tasks[id].rank for id in batch.tasks):
        run.remind(pace.SLOW_SECONDS)  # by then, the tasks that need these may start ahead
    if together and (seconds := pace.overdue_seconds(run)):
        run.remind(seconds)


def _lacks_the_tree_beneath(run: Run, batch: Batch) -> bool:
    """Evidence compares the tests with those beneath. Unless it is asked now, the node checks that tree afterwards."""
    if not (run.baseline.result and run.baseline.result.names_tests):
        return False
    beneath = {id for id in batch.beneath if not run.tasks[id].has_queued}
    return bool(beneath) and all(to_merge(run, other) != beneath for other in run.batches.values())


def batch_of(run: Run, job: str) -> Batch | None:
    return next((batch for batch in run.batches.values() if batch.job == job), None)


def checked(run: Run, batch: Batch, done: Done) -> None:
    """A result waits for those of the work beneath it, which may be to blame for it."""
    check = check_of(done.result)
    note_check(run, check)
    if batch.job_beneath:
        run.send(SUPERVISOR, Withdraw(job=batch.job_beneath))
    batch = _move(run, batch.but(job="", job_beneath="", result=check), "answer")
    if not _unanswered_beneath(run, batch):
        _apply(run, batch)


def _apply(run: Run, batch: Batch) -> None:
    check = batch.result
    assert check
    if not batch.own_tree and not (check.passed and set(batch.tasks) <= set(check.evidence_by_task)):
        if not check.passed:
            names = ", ".join(f'"{id}"' for id in (*batch.beneath, *batch.tasks))
            run.say(f"The check does not pass on the run branch with {names}, so each new task is checked alone.")
        _split(run, batch)
        return
    if check.passed and not check.for_approval:
        _move(run, batch.but(result=None), "pass")
    else:
        _drop(run, batch)
    for id in batch.tasks:
        task_checked(run, run.tasks[id], check if batch.own_tree else _share(batch, id, check))


def _share(batch: Batch, id: str, check: CheckResult) -> CheckResult:
    others = tuple(other for other in (*batch.beneath, *batch.tasks) if other != id)
    return check.but(evidence=check.evidence_by_task[id], evidence_by_task={}, checked_with=others)


def _split(run: Run, batch: Batch) -> None:
    _drop(run, batch)
    for task in [run.tasks[id] for id in batch.tasks]:
        if not _stands_on_a_suspect(run, task):
            check_alone(run, task)


def _drop(run: Run, batch: Batch) -> None:
    """The batches on top of it go too, and their tasks gather anew."""
    del run.batches[batch.id]
    for job in filter(None, (batch.job, batch.job_beneath)):
        run.send(SUPERVISOR, Withdraw(job=job))
    for later in _in_order(run):
        if later.id in run.batches and later.state in UNANSWERED and set(later.beneath) & set(batch.tasks):
            _drop(run, later)


def let_the_user_be_heard(run: Run) -> None:
    """What the user wants of an author cannot wait for a check that could not be run."""
    for task in [task for task in run.tasks.values() if task.state == "checking" and (task.unheard or task.taken_over)]:
        send_back(run, _unchecked(run, task), FOR_THE_USER)
