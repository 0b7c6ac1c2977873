"""What a run makes of the news from its pull request.

What has been pushed is never rewritten. Commits that others push become the ground on which further work is stacked.
A conflict with the base turns the whole pull request into one task on the new base, and is pushed as a merge.
"""

from ...bus import events
from ...bus.causes import Cause
from ...bus.checks import CheckResult
from ...bus.messages import Found, Landed, Rebuild
from ...bus.pull_requests import Conflict, News, Pushed, Remark
from ...bus.work import Assignment, Delegation
from ...text import headline
from ..quoting import DATA_ONLY, quoted, quoted_comment
from ..state import QUEUE
from . import checking
from .admission import admit, complete
from .merging import found, rebuild, record_landing
from .parts import Owed, PullRequest
from .state import Run
from .task import Attempt, Instruction, Task

HOW_TO_ANSWER = (
    "Deal with each point below. Where you think that no change is right, make none and say why. For each comment, "
    "add a line such as `NOTE: Comment 1: what you did, or why not`. It is posted as your answer."
)


def awaits_review(run: Run) -> bool:
    """Its work is all in an open pull request, so that more can be asked of it."""
    return run.cause is not None and run.cause.kind in ("pull_request", "revision_ceiling")


def is_current(run: Run, news: News) -> bool:
    pull = run.pull_request
    if not pull or pull.merged or pull.tip != news.seen or not run.cause:
        return False
    taken = {*(id for remark in news.remarks for id in remark.new), *news.failures} & set(pull.handled)
    return news.state == "merged" or (awaits_review(run) and news.matters and not taken)


def ceiling(run: Run, news: News) -> Cause | None:
    most = run.limits.max_revisions
    if not news.needs_author or not run.pull_request or run.pull_request.rounds < most:
        return None
    detail = f"The pull request has had {most} rounds of revision (max_revisions), and more is asked of it."
    run.emit(events.LimitReached(limit="max_revisions", detail=detail))
    return Cause(kind="revision_ceiling", detail=detail)


def take_in(run: Run, news: News) -> None:
    if news.merged_into:
        _merged(run, news.merged_into, news.unpushed)
        return
    if news.pushed:
        _build_on(run, news.pushed, news.unpushed)
    if news.needs_author:
        assert run.pull_request
        run.pull_request = run.pull_request.but(rounds=run.pull_request.rounds + 1)
        if news.conflict:  # the rest follows in the next round, so that the merge holds nothing else
            _resolve(run, news.conflict)
        else:
            _answer(run, news)
    run.repairs = 0
    run.emit(
        events.PullRequestRevised(
            commits=len(news.pushed.commits) if news.pushed else 0,
            comments=0 if news.conflict else sum(len(remark.new) for remark in news.remarks),
            failures=() if news.conflict else tuple(failure.name for failure in news.failures.values()),
            conflicts=news.conflict.files if news.conflict else (),
        )
    )


def published(run: Run, message: Landed) -> None:
    """It is recorded even if the run has been stopped meanwhile, and has gone on to other work."""
    tip = message.tip or run.branch.tip
    head = message.pushed or tip
    before = run.pull_request or PullRequest(tip=head)
    owed = tuple(each for each in before.owed if each.comment not in message.answered)
    run.pull_request = before.but(url=message.url, tip=head, merged=False, owed=owed)
    run.emit(events.PullRequestPushed(url=message.url, commit=head, answers=len(message.answered)))
    if run.life != "delivering" or tip != run.branch.tip:
        return
    run.happen("delivered")
    if head != tip:  # they have the same tree, so the check stands
        run.final = run.final.but(commit=head)
        _move_tip(run, head, run.branch.tree)
    run.stand_still(Cause(kind="pull_request", detail=message.url))


def _move_tip(run: Run, tip: str, tree: str) -> None:
    run.branch = run.branch.but(tip=tip, tree=tree)
    run.send(QUEUE, Rebuild(run=run.id, base=run.branch.base, branch=run.destination, tip=tip))


def _merged(run: Run, base: str, unpushed: tuple[str, ...]) -> None:
    assert run.pull_request
    pull = run.pull_request
    record_landing(run, [task for task in run.unlanded if task.attempt.commit not in unpushed], pull.tip)
    run.pull_request = pull.but(merged=True, owed=(), rounds=0)
    run.emit(events.PullRequestMerged(url=pull.url or ""))
    rebuild(run, base)


def _build_on(run: Run, pushed: Pushed, unpushed: tuple[str, ...]) -> None:
    run.pull_request = (run.pull_request or PullRequest(tip=pushed.head)).but(tip=pushed.head)
    earlier = set(run.tasks)
    found(run, Found(commits=pushed.commits))
    if not pushed.continues:
        return  # they queue on top of the rebuilt branch
    for task in list(run.tasks.values()):
        if task.id not in earlier:  # it is in place already, and is a task so that a later replay keeps it
            run.put(
                task.but(state="merged", assignment=task.assignment.but(needs=(), why="pushed to the pull request"))
            )
        elif task.unlanded and task.attempt.commit in unpushed:
            run.move(task, "requeue")
    if pushed.base != run.branch.base:
        checking.forget_baseline(run)
    run.branch = run.branch.but(base=pushed.base)
    _move_tip(run, pushed.head, "")


def _author_of(run: Run, *paths: str) -> Task:
    """The task that last changed one of these files, or else the last one."""

    def nearness(task: Task) -> tuple[bool, int]:
        files = task.attempt.change.files if task.attempt.change else ()
        return any(path in files for path in paths), task.merged_at

    return max((task for task in run.tasks.values() if not task.by_hand), key=nearness)


def _assign(run: Run, author: Task, title: str, text: str) -> Task:
    """It counts against max_revisions and not max_delegations, and the lead has nothing new to validate."""
    assert run.pull_request
    validation = run.validation
    about = f"{text}\n\n(The pull request holds: {author.title})"
    id = f"revise-{run.pull_request.rounds}"
    assignment = Assignment(id=id, agent=author.role, title=title, task=about, why="it wrote this work")
    (id,) = admit(run, Delegation(tasks=(assignment,)), author.area, depth=author.depth)
    run.validation = validation
    run.enter("execute")
    return run.put(run.tasks[id].but(number=0, attempt=Attempt(agent=author.attempt.agent)))


def _resolve(run: Run, conflict: Conflict) -> None:
    target = run.branch.target
    text = f"Bring this work onto the newest {target}, and keep what both sides mean to do.\n\n{run.request}"
    earlier = run.unlanded
    task = _assign(run, _author_of(run, *conflict.files), f"Merge {target} into the pull request", text)
    for each in earlier:
        complete(run, each.but(reason=f'Its work goes on in "{task.id}".'), "dispense")
    rebuild(run, conflict.base)
    attempt = task.attempt.but(base=conflict.base, commit=conflict.commit, conflicts=conflict.files)
    run.put(
        task.but(attempt=attempt, instruction=Instruction(step="resolve", why="conflict", feedback=conflict.output))
    )


def _answer(run: Run, news: News) -> None:
    """Each author gets one task, with the comments on the files that they wrote."""
    assert run.pull_request
    remarks: dict[str, list[Remark]] = {_author_of(run).id: []} if news.failures else {}
    for remark in news.remarks:
        remarks.setdefault(_author_of(run, remark.thread.path).id, []).append(remark)
    failures = [f"This has failed in CI: {headline(e.name, 200)}\n{quoted(e.log)}" for e in news.failures.values()]
    owed: list[Owed] = []
    for id, theirs in remarks.items():
        points = [*(_point(number, remark) for number, remark in enumerate(theirs, 1)), *failures]
        title = "Address the review" if theirs else "Mend what failed in CI"
        text = "\n\n".join([f"{title}.", HOW_TO_ANSWER, DATA_ONLY.format(source="the pull request"), *points])
        task = _assign(run, run.tasks[id], title, text)
        owed += [_owed(task, number, remark) for number, remark in enumerate(theirs, 1)]
        failures = []
    handled = (*(id for remark in news.remarks for id in remark.new), *news.failures)
    pull = run.pull_request
    run.pull_request = pull.but(handled=(*pull.handled, *handled), owed=(*pull.owed, *owed))


def _point(number: int, remark: Remark) -> str:
    thread = remark.thread
    line = f", line {thread.line}" if thread.line else ""
    place = f", on {headline(thread.path, 500)}{line}" if thread.path else ""
    return "\n".join([f"Comment {number}{place}:", *map(quoted_comment, thread.comments)])


def _owed(task: Task, number: int, remark: Remark) -> Owed:
    last = next(each for each in remark.thread.comments if each.id == remark.new[-1])
    reply_to = remark.thread.reply_to
    return Owed(task=task.id, number=number, comment=last.id, reply_to=reply_to, excerpt=headline(last.body))


def mends(run: Run, check: CheckResult) -> bool:
    """Sends a failure that came with a colleague's commit to the author, where no lead would hear of it."""
    led = run.mode != "solo" and run.permits.validates
    if led or not run.pull_request or not run.permits.mends or check.as_before or run.repairs > run.limits.max_retries:
        return False
    if not any(task.by_hand for task in run.unlanded):
        return False
    run.repairs += 1
    output = quoted(f"$ {check.command}\n{check.output}")
    text = f"With the commits that others have pushed, the check fails. Mend that, and keep what they meant.\n{output}"
    _assign(run, _author_of(run), "Mend the check", text)
    return True
