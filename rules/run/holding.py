"""Which of the work that has passed goes to the merge queue now, and which waits for company.

The queue checks each tree that has not passed yet. So work goes at once if it makes a tree that has passed, and
otherwise waits a while for the work that is being judged with it. This only saves checks, and judges nothing.
"""

from .ahead import stands
from .briefs import leaves
from .parts import Batch
from .state import Run
from .task import Task

PATIENCE = 4
"""For how many checks' time work may wait, if no task is waiting for it."""


def release(run: Run, passed: list[Task]) -> list[Task]:
    trees = _passed_trees(run)
    ids = {task.id for task in passed}
    going = max((tree for tree in trees if tree <= ids), key=len, default=set[str]())
    if not going and not (ids and _waits(run, passed, trees)):
        going = ids
    if going or not ids:
        run.holding_since = None
    for batch in list(run.batches.values()):
        if not going <= batch.versions.keys():
            run.batches[batch.id] = batch.but(versions={})
    return [task for task in passed if task.id in going]


def _passed_trees(run: Run) -> list[set[str]]:
    """The sets of tasks that would take the run branch to a tree that has passed."""
    trees: list[set[str]] = []
    for batch in [batch for batch in run.batches.values() if batch.state == "passed"]:
        if tree := to_merge(run, batch):
            trees.append(tree)
        else:
            del run.batches[batch.id]
    return trees


def to_merge(run: Run, batch: Batch) -> set[str]:
    """The tasks that have yet to go to the queue for the run branch to have the batch's tree. Empty if it cannot."""
    tasks = [run.tasks[id] for id in batch.versions]
    if not all(stands(task) and task.attempt.version == batch.versions[task.id] for task in tasks):
        return set()
    left = {task.id for task in tasks if not task.has_queued}
    needs = (need for id in left for need in leaves(run, run.tasks[id].needs))
    return left if all(need.has_queued or need.id in left for need in needs) else set()


def _is_urgent(run: Run, passed: list[Task]) -> bool:
    """Some task may be waiting for the merge. Or work was checked alone, and only the queue will show a conflict."""
    if any(task.state == "pending" or task.attempt.stands_on for task in run.tasks.values()):
        return True
    return any(task.attempt.check is None or task.attempt.check.checked_with is None for task in passed)


def _waits(run: Run, passed: list[Task], trees: list[set[str]]) -> bool:
    if run.stopped or not (run.permits.turns and run.check_seconds):
        return False
    tasks = run.tasks.values()
    if _is_urgent(run, passed):  # it waits only for the reviews that would spare it its check
        judged = {task.id for task in tasks if task.state in ("reviewing", "passed")}
        company_comes = any(tree <= judged and any(task.id in tree for task in passed) for tree in trees)
        seconds = run.check_seconds
    else:
        company_comes = any(task.state in ("checking", "reviewing") for task in tasks)
        seconds = PATIENCE * run.check_seconds
    if company_comes and run.holding_since is None:
        run.holding_since = run.now
        set_reminders(run)
    return company_comes and run.holding_since is not None and run.now - run.holding_since < seconds


def set_reminders(run: Run) -> None:
    """For when the wait may be over. That moves with the check's time, and a hub that was killed has forgotten it."""
    if run.holding_since is None or not run.check_seconds:
        return
    for checks in (1, PATIENCE):
        if (left := run.holding_since + checks * run.check_seconds - run.now) > 0:
            run.remind(left)
