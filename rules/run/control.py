"""What the user does to a run: begin, resume, speak, merge, revert, decide and stop; and how it ends."""

from ...bus import events
from ...bus.jobs import Stock
from ...bus.messages import (
    Begin,
    Budget,
    BudgetSpent,
    Claim,
    Claimed,
    Close,
    Decided,
    Expire,
    Look,
    Propose,
    Resume,
    Retry,
    Unclaim,
    Wake,
)
from ...bus.work import Assignment, Delegation, Flags, Report
from ..lead import lead_address
from ..routing.roster import TEAM, handoff_area
from ..state import APPROVALS, QUEUE, REPOSITORY, ROUTER, SUPERVISOR
from . import judging, leading, widening
from .admission import admit, complete, reopen
from .briefs import consult
from .landing import rebuild
from .state import Ending, Errand, Run
from .task import DONE, HOLDS_A_SLOT, OVER, Task


def begin(run: Run, message: Begin) -> None:
    run.config, run.request, run.mode, run.modules = message.config, message.request, message.mode, message.modules
    run.target, run.started, run.since = message.branch, run.now, run.now
    about = {"ticket": message.ticket, "request": run.request, "branch": run.target}
    run.emit(events.RunStarted.model_validate(about | {"uncommitted": message.uncommitted[:100]}))
    if (budget := run.config.flags.budget) and budget > run.limits.budget_usd:
        _set_budget(run, budget)
    run.open(resumed=True)
    rebuild(run, message.base, message.tree)
    for carried in message.carried:
        task = Task(id=carried.assignment.id, role=carried.assignment.agent, text=carried.assignment.task, area=TEAM)
        work = {"base": carried.change.base, "commit": carried.change.commit, "change": carried.change}
        report = Report(summary=carried.summary)
        run.tasks[task.id] = task.but(
            agent=task.role, needs=carried.assignment.needs, state="passed", report=report, **work
        )
    # An author keeps its worktree until its work is merged, so the next wave needs its own.
    authors = min(2 * run.width(), len(message.delegation.tasks)) if message.delegation else 2 * run.width()
    spares = authors + min(authors, run.width()) * bool(run.settings.gates) + (run.mode == "file")
    run.send(SUPERVISOR, Stock(run=run.id, commit=run.base, count=spares))
    if message.delegation and message.sure:
        leading.selected(run, message.delegation)
        leading.execute(run, message.delegation)
    else:
        run.proposal, run.errand = (
            message.delegation,
            Errand(template="leader-pick" if message.delegation else "leader-create"),
        )
        run.emit(events.TeamPhase(phase="create"))


def resume(run: Run, message: Resume) -> None:
    run.emit(events.RunResumed(ticket=message.ticket))
    before, failed, was_live = run.config, run.outcome == "failed", run.live
    before_budgets, run.config = run.budgets(), message.config.but(flags=_flags(run, message))
    if (run.settings.check, run.settings.setup) != (before.settings.check, before.settings.setup):
        run.baseline, run.baseline_job, run.checked, run.final_job = None, "", "", ""
    if run.config.flags.budget and run.config.flags.budget != before.flags.budget:
        _set_budget(run, run.config.flags.budget)
    _expire_raises(run, before_budgets)
    finished = all(task.state in DONE for task in run.tasks.values())
    if message.intent != "resume" or run.partial:
        run.forced = message.intent == "merge"
    judged = all(task.state in DONE | {"passed", "merging", "delegated"} for task in run.tasks.values())
    run.partial = message.intent == "merge" and not (judged or was_live)
    forget = run.forced and judged and not was_live
    if forget:
        run.consults, run.proposal, run.errand = 0, None, None
        leading.withdraw_plan(run)
    if _unbegun(run) and not was_live:
        moved = message.intent in ("resume", "say") and message.head not in ("", run.base)
        if (message.intent == "say" and finished) or (moved and not (finished and run.tasks)):
            rebuild(run, message.head or run.base)
    revive(run, afresh=failed or message.intent == "say", forget=forget)
    match message.intent:
        case "say":
            _say(run, message.text, message.target)
        case "revert":
            _revert(run, run.tasks[message.target])
        case "resume" if not was_live and (failed or run.landed):
            run.repairs = 0
            for task in [each for each in run.tasks.values() if each.state == "failed"]:
                if run.tasks[task.id].state == "failed":
                    reopen(run, task)
        case _:
            pass
    if run.plan_action and run.plan_action.state == "denied":
        leading.propose_plan(run)
    elif run.plan_action and run.config.flags.yes:
        run.send(APPROVALS, Propose(action=run.plan_action, flag="--yes"))


def _unbegun(run: Run) -> bool:
    """Nothing rests on its base, so it can start from the user's branch as that is now."""
    return run.tip == run.base and not any(task.under_way for task in run.tasks.values())


def _flags(run: Run, message: Resume) -> Flags:
    """Flags stay with a run, except that each start must ask anew to skip permissions."""
    old, new = run.config.flags, message.config.flags
    new_request = message.intent == "say" and run.phase == "complete"
    return Flags(
        yes=new.yes or (old.yes and not new_request),
        parallel=new.parallel or old.parallel,
        budget=new.budget or old.budget,
        no_merge=new.no_merge or old.no_merge or message.intent == "revert",
        pr=new.pr or (old.pr and message.intent in ("resume", "say")),
        skip_permissions=new.skip_permissions or (old.skip_permissions and run.live),
        no_sandbox=new.no_sandbox or (old.no_sandbox and run.live),
    )


def _expire_raises(run: Run, before: tuple[Budget, ...]) -> None:
    """A budget that a flag or the settings have changed is no longer the one that was to be raised."""
    for budget in set(before) - set(run.budgets()):
        if action := run.raises.pop(f"{budget.area}:{budget.setting}", None):
            run.expire(action.id)


def _set_budget(run: Run, amount: float) -> None:
    run.raised.pop(":budget_usd", None)
    run.propose(
        "raise_budget", f"Set this run's budget to ${amount:g}", "", "--budget", setting="budget_usd", amount=amount
    )


def revive(run: Run, afresh: bool = False, forget: bool = False) -> None:
    """Whatever had stopped the run says so again if it still holds."""
    if run.outcome:
        run.since = run.now
        for task in run.tasks.values():
            if task.role in run.config.hires and task.state in HOLDS_A_SLOT:
                run.send(ROUTER, Claim(run=run.id, task=task.id, agent=task.role))
    run.outcome, run.ending, run.reason = None, None, ""
    for area in run.areas if not run.partial else ():
        run.send(lead_address(run.id, area), Wake(limits=run.limits, afresh=afresh, forget=forget))
    run.open(resumed=True)
    run.send(QUEUE, Retry(run=run.id, settings=run.settings))


def _say(run: Run, text: str, to: str) -> None:
    lead = run.settings.area(TEAM).lead
    run.say(text, "user", to or (lead if run.mode != "solo" else ""))
    if area := handoff_area(run.settings, to):
        consult(run, "chat", "leader-complete", area, feedback=text)
    elif run.tasks and (to not in ("", lead) or run.mode == "solo"):
        theirs = [task for task in run.tasks.values() if to in ("", lead, task.agent or task.role)]
        _tell_author(run, next((task for task in theirs if task.state not in OVER), theirs[-1]), text)
    elif run.mode == "solo":
        assert run.proposal
        run.request = f"{run.request}\n\n{text}"
        run.proposal = Delegation(tasks=(run.proposal.tasks[0].but(task=run.request),))
    elif run.tasks:
        leading.withdraw_plan(run)
        run.proposal, run.revisions = None, run.revisions + 1
        consult(run, "chat", "leader-complete-continue" if run.revisions > 1 else "leader-complete", feedback=text)
    else:
        _replan(run, text)


def _replan(run: Run, text: str) -> None:
    standing = (run.plan, run.proposal) if run.proposal else run.errand and run.errand.standing
    if run.proposal:
        template, run.revisions = "leader-design-continue" if run.revisions else "leader-design", run.revisions + 1
        lines = (f"- {each.id} ({each.agent}): {each.task}" for each in run.proposal.tasks)
        run.plan = "\n".join((run.plan, *lines))
    else:
        template = "leader-create-continue"
    leading.withdraw_plan(run)
    asked = f"The lead asked: {run.question}\n" if run.question else ""
    run.request = f"{run.request}\n\n{asked}The user added: {text}"
    run.question, run.proposal, run.errand = "", None, Errand(template=template, feedback=text, standing=standing)
    leading.ask_about_the_plan(run)


def _tell_author(run: Run, task: Task, text: str) -> None:
    """Words for work that has passed already become a task of their own."""
    if task.state == "failed":
        task = reopen(run, task)
    if task.state in ("pending", "working", "checking", "reviewing", "deciding"):
        run.edit(task, notes=f"{task.notes}\n{text}".strip())
        return
    more = Assignment(id=task.id, agent=task.role, task=f"{text}\n\n(This follows: {task.title})", why="the user asked")
    run.enter("execute")
    run.summary = ""
    (id,) = admit(run, Delegation(tasks=(more,)), task.area, depth=task.depth)
    run.edit(run.tasks[id], needs=(task.id,), agent=task.agent)


def _revert(run: Run, task: Task) -> None:
    busy = any(each.state == "merging" for each in run.tasks.values())
    if not task.unlanded or busy:
        return run.say(f'"{task.id}" was not reverted, since the run has moved on.')
    complete(run, task, "dispensed", reason=f"The user reverted it. Its commit was {task.commit[:12]}.")
    return rebuild(run, run.base)


def claimed(run: Run, task: Task, message: Claimed) -> None:
    if run.outcome:
        return
    unbegun = _unbegun(run)
    if unbegun and message.waited:
        run.send(REPOSITORY, Look(run=run.id, task=task.id, branch=run.target))
        return
    if unbegun and message.head not in ("", run.base):
        rebuild(run, message.head)
    run.edit(task, claimed=True, queued=False)


def superseded(run: Run, by: str) -> None:
    """A named agent's next run has taken this one's unlanded work with it."""
    if run.outcome == "ready":
        for task in [each for each in run.tasks.values() if each.unlanded]:
            run.move(task, "dispensed", reason=f"Carried over to run {by}.")
        run.tip, run.outcome, run.reason = run.base, "answered", f"Its work was carried over to run {by}."


def budget_spent(run: Run, message: BudgetSpent) -> None:
    budget, key = message.budget, f"{message.budget.area}:{message.budget.setting}"
    if budget not in run.budgets():
        return  # it has been raised meanwhile
    show = "${:,.2f}".format if budget.setting == "budget_usd" else "{:,.0f} tokens".format
    whose = f"The area {budget.area}" if budget.area else "The run"
    detail = f"{whose} has spent {show(message.spent)} of its {show(budget.amount)} ({budget.setting})."
    action = run.raises.get(key)
    if not action or (action.state != "pending" and not message.stalled):
        run.emit(events.LimitReached(limit=budget.setting, detail=detail))
        amount = round(message.spent + budget.amount, 2)
        summary = f"Raise {f'the budget of {budget.area}' if budget.area else 'the budget'} to {show(amount)}"
        action = run.propose(
            "raise_budget", summary, budget.area, setting=budget.setting, amount=amount, evidence=detail
        )
        run.raises[key] = action
    if run.live and (message.stalled or not budget.area):
        first = f"Run `callboard approve {action.id}`" if action.state == "pending" else "Raise it in the settings"
        flag = ", or resume with --budget" if key == ":budget_usd" else ""
        run.end("waiting", f"{detail} {first}, and then `callboard resume`{flag}.", drain=True)


def decided(run: Run, message: Decided) -> None:
    action = message.action
    approved = action.state == "approved"
    match action.type:
        case "plan":
            if run.plan_action and run.plan_action.id == action.id:
                run.plan_action = action
        case "parallelize":
            widening.decided(run, action)
        case "raise_budget":
            key = f"{action.area}:{action.setting}"
            if key in run.raises and run.raises[key].id == action.id:
                run.raises[key] = action
                if approved:
                    run.raised[key] = action.amount
        case _:
            if (task := run.tasks[action.task]).action == action.id:
                judging.decided(run, task, action)
    if run.ending and run.ending.outcome == "waiting" and approved and action.type != "parallelize":
        revive(run)
    elif run.live and approved and action.type in ("parallelize", "raise_budget"):
        run.open()


def halted(run: Run, ending: Ending) -> None:
    everything = ("plan", "parallelize", "raise_budget", "accept", "protected_change")
    resumable = ending.outcome in ("waiting", "stopped") or run.partial
    keep = everything if resumable else ("accept", "protected_change") if ending.outcome == "failed" else ()
    run.send(APPROVALS, Expire(run=run.id, keep=keep, token=ending.token))


def finish(run: Run, ending: Ending) -> None:
    run.outcome, run.reason, run.ending = ending.outcome, ending.reason, None
    run.seconds += run.now - run.since
    if run.config.hires:
        run.send(ROUTER, Unclaim(run=run.id))
        for task in [each for each in run.tasks.values() if each.role in run.config.hires]:
            run.edit(task, claimed=False, queued=False)
    if run.outcome not in ("waiting", "stopped"):
        run.send(SUPERVISOR, Close(run=run.id))
    unchecked = run.unchecked and run.outcome in ("landed", "ready")
    cost = run.spent().total_usd
    run.emit(
        events.RunFinished(
            outcome=run.outcome, reason=run.reason, summary=run.summary, cost_usd=cost, unchecked=unchecked
        )
    )
