"""The run branch: what goes to the merge queue, what comes back from it, and what people put there."""

from ...bus import events
from ...bus.causes import Cause
from ...bus.messages import Candidate, Found, Merged, Rebuild, Returned, Submit
from ...bus.work import Assignment, Change, FoundCommit, Landing, Report
from ...text import clip
from ..commits import commit_message
from ..routing.roster import TEAM
from ..state import QUEUE
from .admission import complete
from .briefs import leaves
from .checking import MOST_OUTPUT, forget_baseline
from .holding import release
from .judging import judges_tasks
from .returning import retry, send_back
from .state import Run
from .task import Attempt, Instruction, Task


def rebuild(run: Run, base: str, tree: str = "") -> None:
    """Starts the run branch again from `base`. What had been merged keeps its verdicts, and queues again."""
    if base != run.branch.base:
        forget_baseline(run)
    run.branch = run.branch.but(base=base, tip=base, tree=tree)
    run.send(QUEUE, Rebuild(run=run.id, base=base, branch=run.destination))
    for task in list(run.tasks.values()):
        if task.unlanded or task.state == "merging":
            run.move(task, "requeue")


def is_being_rebuilt(run: Run) -> bool:
    """Whether work that was on the run branch is on its way back there."""
    queueing = (task for task in run.tasks.values() if task.merged_at and task.state in ("passed", "merging"))
    return any(all(need.has_queued for need in leaves(run, task.needs)) for task in queueing)


def submit(run: Run) -> None:
    """Sends the queue what has passed, in the order that `needs` and any earlier merge give."""
    if run.baseline.result is None:
        return
    candidates: list[Candidate] = []
    passed = release(run, [task for task in run.tasks.values() if task.state == "passed"])
    for task in sorted(passed, key=lambda task: task.merged_at):
        needs = leaves(run, task.needs)
        if all(need.has_queued for need in needs):
            run.move(task, "submit")
            candidates.append(_candidate(run, task, needs))
    if candidates:
        run.send(QUEUE, Submit(run=run.id, candidates=tuple(candidates), settings=run.settings))


def _candidate(run: Run, task: Task, needs: list[Task]) -> Candidate:
    attempt = task.attempt
    described = attempt.description or (Report() if attempt.edited_by_hand else attempt.report)
    return Candidate(
        task=task.id,
        base=attempt.base,
        commit=attempt.commit,
        message=commit_message(run.id, task.id, task.author, task.title, described),
        needs=tuple(need.id for need in needs),
        check=judges_tasks(run),
        seconds=attempt.check.seconds if attempt.check else 0.0,
        by_hand=task.by_hand and not attempt.agent,
        refused_before=task.instruction.why == "hook",
    )


def merged(run: Run, task: Task, message: Merged) -> None:
    run.branch = run.branch.but(tip=message.commit, tree=message.tree)
    if message.commit == message.parent:
        complete(run, task.but(reason="Its change was there already."), "empty")
        return
    run.serial += 1
    run.tell(task, events.WorktreeMerged(commit=message.commit))
    placed = task.but(attempt=task.attempt.but(base=message.parent, commit=message.commit), merged_at=run.serial)
    if task.merged_at:
        run.move(placed, "merge")
    else:
        complete(run, placed, "merge")


def returned(run: Run, task: Task, message: Returned) -> None:
    if message.cause == "later":
        run.move(task, "requeue")
        return
    may_pay = run.permits.turns if message.cause == "conflict" else run.permits.mends
    if not may_pay and run.goal != "chat":
        conflict = f"It conflicts with newer work in {', '.join(message.files)}."
        detail = clip(conflict if message.cause == "conflict" else message.output, MOST_OUTPUT)
        run.stand_still(Cause(kind="needs_author", agent=task.author, task=task.id, detail=detail))
    attempt = task.attempt.but(base=message.base, commit=message.commit)
    task = task.but(attempt=attempt, merged_at=0)
    match message.cause:
        case "conflict":
            resolve = Instruction(step="resolve", why="conflict", feedback=message.output)
            send_back(run, task.but(attempt=attempt.but(conflicts=message.files)), resolve)
        case "hook" | "check":
            retry(run, task, Instruction(step="fix", why=message.cause, feedback=message.output))


def record_landing(run: Run, tasks: list[Task], tip: str) -> None:
    own = {task.id: task.attempt.commit for task in tasks if task.attempt.agent}
    run.landings = (*run.landings, Landing(base=run.branch.base, tip=tip, commits=own, time=run.now))
    for task in tasks:
        run.put(task.but(landed=True))


def task_id(commit: FoundCommit) -> str:
    return f"commit-{commit.id[:12]}"


def found(run: Run, message: Found) -> None:
    """Each commit that a person has put on the run branch queues as a task, after the work that it stood on."""
    for commit in message.commits:
        id = task_id(commit)
        if id in run.tasks:
            continue
        beneath = max(run.tasks.values(), key=lambda task: task.merged_at, default=None)
        assignment = Assignment(
            id=id,
            agent=beneath.role if beneath else run.config.roles[0].name,  # who resolves a conflict in it
            task=commit.subject,
            why="committed on the run branch",
            needs=(beneath.id,) if beneath and beneath.merged_at else (),
        )
        change = Change(base=commit.parent, commit=commit.id, tree="", files=commit.files)
        attempt = Attempt(base=commit.parent, commit=commit.id, change=change)
        run.serial += 1
        run.put(
            Task(assignment=assignment, area=TEAM, by_hand=True, state="passed", attempt=attempt, merged_at=run.serial)
        )
        run.say(f'{run.branch.name} has a commit from outside the run, which goes with the rest: "{commit.subject}"')
