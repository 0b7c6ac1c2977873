"""What the user's orders do to a run: begin, resume, say, merge, revert and stop. Each sets the run's goal."""

from ...bus import events
from ...bus.causes import Cause
from ...bus.messages import Begin, Carried, Resume, Stop, Superseded, Wake
from ...bus.pull_requests import News
from ...bus.work import Delivery, Flags, Report
from ..lead import lead_address
from ..routing.roster import TEAM
from . import batching, budgets, checking, judging, planning, revising, takeover, talking
from .admission import announce, complete, reopen
from .causes import FINISHED, outcome_of
from .ending import restate, revive
from .merging import rebuild
from .offers import accepted, builds_on
from .parts import Branch, Ending
from .standing import is_all_judged, unfinished, when_delivered
from .state import Run
from .stocking import stock_for_the_plan
from .tables import Goal
from .task import BUSY, Attempt, Task


def begin(run: Run, message: Begin) -> None:
    run.config = message.config
    run.request = message.request
    run.issue = message.issue
    run.mode = message.mode
    run.group = message.group
    run.from_backlog = message.group is not None
    run.modules = message.modules
    run.delivery = _delivery(message.config.flags, "as_set")
    run.branch = Branch(name=message.run_branch, target=message.branch)
    run.started = run.since = run.now
    uncommitted = message.uncommitted[:100]
    run.emit(
        events.RunStarted(ticket=message.ticket, request=run.request, branch=message.branch, uncommitted=uncommitted)
    )
    _tell_if_no_sandbox(run)
    if (budget := run.config.flags.budget) and budget > run.limits.budget_usd:
        budgets.set_by_flag(run, budget)
    budgets.open_account(run, resumed=True)
    rebuild(run, message.base, message.tree)
    for carried in message.carried:
        run.put(_carried_task(carried))
    if message.delegation and message.sure:
        announce(run, message.delegation)
        planning.start(run, message.delegation)
    else:
        stock_for_the_plan(run, message.delegation)
        run.emit(events.TeamPhase(phase="create"))
        template = "leader-pick" if message.delegation else "leader-create"
        planning.request(run, run.plan.but(template=template, proposal=message.delegation))


def _carried_task(carried: Carried) -> Task:
    change = carried.change
    attempt = Attempt(
        agent=carried.assignment.agent,
        base=change.base,
        commit=change.commit,
        change=change,
        report=Report(summary=carried.summary, subject=carried.subject),
        verdicts=carried.verdicts,
    )
    return Task(assignment=carried.assignment, area=TEAM, state="passed", attempt=attempt)


def _tell_if_no_sandbox(run: Run) -> None:
    if why := run.config.sandbox_missing:
        run.emit(events.SandboxMissing(why=why))


def _delivery(flags: Flags, otherwise: Delivery) -> Delivery:
    return "hold" if flags.no_merge else "pull_request" if flags.pr else otherwise


def resume(run: Run, order: Resume) -> None:
    run.emit(events.RunResumed(ticket=order.ticket))
    last = run.resting or run.ending
    _take_config(run, order)
    _tell_if_no_sandbox(run)
    if order.news and last and (standing := _take_news(run, order.news, last)):
        _repeat(run, standing)
        return
    goal = goal_of(run, order, last)
    run.resting = last if goal == "chat" else None
    if goal == "chat" and order.intent != "say" and not run.chats:
        _repeat(run, last)
        return
    if not run.live:
        _look_again(run, order, goal)
    failed = last is not None and outcome_of(last.cause) == "failed"
    match order.intent:
        case "say":
            talking.say(run, order.text, order.target)
        case "takeover":
            takeover.take_over(run, order.target)
        case "revert":
            _revert(run, run.tasks[order.target])
        case "merge" | "revise":
            _drop_validation(run)
        case "resume" | "go_on":
            if order.intent == "resume" and goal == "build" and last and (failed or run.landings):
                _try_again(run)
            _renew_plan(run)
    if goal != "chat":
        judging.ask_again(run)
    revive(run, goal, afresh=failed or order.intent in ("say", "takeover"))
    if goal == "build" and last and last.cause.kind == "cannot_check":
        batching.let_the_user_be_heard(run)


def _take_news(run: Run, news: News, last: Ending) -> Ending | None:
    """Returns how the run now stands, unless the news leaves something to do."""
    if not revising.is_current(run, news):
        return last
    if ceiling := revising.ceiling(run, news):
        return last.but(cause=ceiling)
    revising.take_in(run, news)
    queued = any(task.state == "passed" for task in run.tasks.values())
    return last.but(cause=when_delivered(run), phase="complete") if news.merged_into and not queued else None


def goal_of(run: Run, order: Resume, last: Ending | None) -> Goal:
    """`last` is how the run had ended, if it is not under way."""
    match order.intent:
        case "say" if talking.only_chats(run, order.target):
            return "chat" if last else run.goal
        case "say" | "takeover":
            return "build"
        case "revert":
            return "revert"
        case "revise":
            return "revise" if last else run.goal
        case "merge":
            return "merge" if is_all_judged(run) and not order.as_seen else "merge_part"
        case "resume" | "go_on":
            return _goal_of_resume(run, order, last) if last else run.goal


def _goal_of_resume(run: Run, order: Resume, last: Ending) -> Goal:
    flags = order.config.flags
    if run.plan.state != "none":
        return "build"
    finished = last.cause.kind in FINISHED or outcome_of(last.cause) == "ready"
    if finished and not unfinished(run) and not (flags.pr and run.branch.has_work):
        return "chat"
    failed = [task for task in run.tasks.values() if task.state == "failed"]
    denied = all(run.decision(task.action) == "denied" for task in failed)
    if failed and accepted(run) and (denied or order.intent == "go_on"):
        return "go_on"
    interrupted = outcome_of(last.cause) in ("waiting", "stopped") and last.cause.kind != "needs_author"
    goal_holds = run.goal in ("go_on", "revise", "merge") or (run.goal == "merge_part" and is_all_judged(run))
    return run.goal if goal_holds and interrupted and not flags.no_merge else "build"


def _repeat(run: Run, last: Ending | None) -> None:
    """There is nothing to do but to say again how the run has ended."""
    assert last
    if run.life == "ended":
        run.since = run.now
    run.resting = None
    run.enter(last.phase)
    run.end(last.cause)


def _take_config(run: Run, order: Resume) -> None:
    before = run.config
    budgets_before = budgets.budgets(run)
    given = order.config.flags
    run.config = order.config.but(flags=_flags(run, order))
    run.group = order.group or (run.group if run.live else None)
    # To merge work here ends its life as a pull request.
    merged_here = order.intent == "merge" and run.delivery == "pull_request"
    run.delivery = _delivery(given, "as_set" if merged_here else run.delivery)
    if run.settings.checking != before.settings.checking:
        checking.forget_baseline(run)
        checking.forget_final(run)
    if given.budget and given.budget != before.flags.budget:
        budgets.set_by_flag(run, given.budget)
    budgets.expire_raises(run, budgets_before)


def _flags(run: Run, order: Resume) -> Flags:
    """Each start must ask anew to skip permissions or the sandbox, and an old --yes approves no follow-up plan."""
    old = run.config.flags
    new = order.config.flags
    if order.intent == "say" and (run.phase == "complete" or (not run.live and talking.only_chats(run, order.target))):
        old = old.but(yes=False)
    return new.following(old).but(
        skip_permissions=new.skip_permissions or (old.skip_permissions and run.live),
        no_sandbox=new.no_sandbox or (old.no_sandbox and run.live),
    )


def _look_again(run: Run, order: Resume, goal: Goal) -> None:
    """The user may have committed meanwhile, or mended what a check failed on."""
    # A pull request's base comes from the remote, which the user's own branch may be behind.
    follows_remote = run.pull_request is not None and run.delivery == "pull_request"
    base_is_undone = goal == "build" and any(each.undone and each.tip == run.branch.base for each in run.landings)
    if base_is_undone:
        _tell_of_undone_needs(run)
    stands = run.final.action and (order.intent == "go_on" or run.decision(run.final.action) == "approved")
    starts_anew = run.unbegun or base_is_undone or (not stands and _tries_a_failure_again(run, goal))
    if starts_anew and not follows_remote and order.head not in ("", run.branch.base):
        rebuild(run, order.head)
    if goal == "chat":
        return
    baseline = run.baseline.result
    if goal == "build" and baseline and not baseline.is_clean:
        checking.forget_baseline(run)
    if not checking.tip_may_land(run) and not stands:
        checking.forget_final(run)


def _tries_a_failure_again(run: Run, goal: Goal) -> bool:
    if goal == "build" and any(task.state == "failed" for task in run.tasks.values()):
        return True
    return goal in ("build", "merge", "merge_part") and run.final.result is not None and not run.final.result.passed


def _tell_of_undone_needs(run: Run) -> None:
    for task in (*run.unlanded, *unfinished(run)):
        if undone := [id for id in task.needs if run.tasks[id].state == "undone"]:
            run.say(f'"{task.id}" goes on without work that it needs, since you have undone that: {", ".join(undone)}.')


def _try_again(run: Run) -> None:
    run.repairs = 0
    for id in [task.id for task in run.tasks.values() if task.state == "failed"]:
        if run.tasks[id].state == "failed":  # a handoff reopens with the first of its tasks
            reopen(run, run.tasks[id])


def _renew_plan(run: Run) -> None:
    if run.plan.state == "denied":
        planning.propose(run)
    elif run.plan.state == "proposed" and run.config.flags.yes:
        planning.approve_by_flag(run)


def _drop_validation(run: Run) -> None:
    if run.validation in ("asked", "repairing") and not any(task.state == "deciding" for task in run.tasks.values()):
        run.validation = "due"
        run.send(lead_address(run.id, TEAM), Wake(limits=run.limits, afresh=False, forget=True))


def _revert(run: Run, task: Task) -> None:
    if not task.unlanded or builds_on(run, task) or any(each.state in BUSY for each in run.tasks.values()):
        run.say(f'"{task.id}" was not reverted, since the run has moved on.')
        return
    complete(run, task.but(reason=f"The user reverted it. Its commit was {task.attempt.commit[:12]}."), "dispense")
    run.summary = ""  # it tells of the reverted work too
    _drop_validation(run)
    rebuild(run, run.branch.base)


def stop(run: Run, order: Stop) -> None:
    run.emit(events.RunResumed(ticket=order.ticket))
    if run.life == "ended":
        resting = run.resting
        _repeat(run, run.ending)
        run.resting = resting
    elif run.ending is None or outcome_of(run.ending.cause) == "waiting":
        run.end(Cause(kind="stopped"))


def superseded(run: Run, message: Superseded) -> None:
    """A named agent's next run has taken this one's unlanded work with it."""
    if run.cause and run.cause.kind == "held":
        for task in run.unlanded:
            run.move(task.but(reason=f"Carried over to run {message.by}.", merged_at=0), "dispense")
        run.branch = run.branch.but(tip=run.branch.base, tree="")
        carried = Cause(kind="carried_over", detail=message.by)
        landed = Cause(kind="landed", detail=f"Its later work went to run {message.by}.")
        restate(run, landed if run.standing_landings else carried)
