"""What follows once nothing is under way: the final check, validation, and the way to the user's branch."""

from ...bus import events
from ...bus.causes import Cause
from ...bus.messages import Completed, Land, Landed, Undone
from ...bus.pull_requests import News
from ...bus.work import Delivery
from ..routing.roster import merges_itself
from ..state import QUEUE, RECORDER
from . import checking, revising, standing
from .briefs import consult, lead_brief
from .causes import FINISHED, outcome_of
from .ending import restate, revive
from .merging import rebuild, record_landing
from .pull_request import describe, title
from .scheduling import schedule
from .state import Run

IN_A_CYCLE = Cause(kind="tasks_failed", detail="The tasks that are left need each other in a cycle.")


def conclude(run: Run) -> None:
    unfinished = standing.unfinished(run)
    if unfinished and not (run.permits.leaves_unfinished and run.branch.has_work):
        run.end(standing.for_the_tasks(run) or (IN_A_CYCLE if run.permits.turns else Cause(kind="stopped")))
    elif run.branch.has_work and not _passes_final_check(run):
        # Work that has met checks all along is likely to pass this one too, so the lead need not wait for it.
        if run.final.job and _is_to_be_validated(run) and not checking.has_been_red(run):
            _validate(run)
    elif _is_to_be_validated(run):
        _validate(run)
    else:
        if run.mode == "solo":
            run.summary = _said_by_authors(run)
        elif run.validation != "done":
            run.summary = ""  # the lead wrote it of earlier work
        if not unfinished:
            _complete(run)
        _deliver(run)


def _said_by_authors(run: Run) -> str:
    """Of what came before the user last spoke, only the work that has yet to land is told again."""
    tasks = [task for task in run.tasks.values() if task.state != "dispensed"]
    latest = max((task.number for task in tasks if task.from_user), default=0)
    return "\n".join(task.attempt.answer or task.summary for task in tasks if task.number >= latest or task.unlanded)


def _is_to_be_validated(run: Run) -> bool:
    return run.permits.validates and run.mode != "solo" and run.validation == "due"


def _validate(run: Run) -> None:
    run.validation = "asked"
    run.emit(events.TaskResultReturned(to=run.lead, summary=f"All {len(run.tasks)} tasks are finished."))
    consult(run, "validate", "leader-result", lead_brief(run).but(checked=run.final.result))


def _passes_final_check(run: Run) -> bool:
    """If not, this sets going whatever is to follow."""
    checking.check_the_tip(run)
    check = run.final.result
    if check is None:
        return False
    if check.passed:
        checking.hold_if_altered(run, check)
    if checking.tip_may_land(run):
        return True
    if check.passed:
        run.end(final_change_cause(run))
    elif run.final.action:
        checking.give_up_final(run, "")
    elif revising.mends(run, check):
        schedule(run)
    else:
        checking.repair(run, check)
    return False


def final_change_cause(run: Run) -> Cause:
    action = run.actions[run.final.action]
    if action.state == "denied":
        return Cause(kind="final_check_failed", detail=f"{action.summary}, which you have denied.")
    return Cause(kind="protected_change", detail=action.summary)


def _complete(run: Run) -> None:
    run.enter("complete")
    if run.branch.has_work:
        run.send(RECORDER, Completed(key=run.id, request=run.request, tech=run.plan.tech))


def delivery_now(run: Run) -> Delivery:
    """A merge or a revert holds for that order alone. The run's own delivery holds until a flag changes it."""
    if run.goal == "revert":
        return "hold"
    if run.goal in ("merge", "merge_part"):
        return "pull_request" if run.delivery == "pull_request" else "land"
    if run.delivery != "as_set":
        return run.delivery
    hires = run.config.hires
    authors = (task for task in run.unlanded if not task.by_hand)
    roles = ((task.author, hires[task.role].role if task.role in hires else task.role) for task in authors)
    return "land" if all(merges_itself(run.config, agent, role) for agent, role in roles) else "hold"


def _deliver(run: Run) -> None:
    branch = run.branch
    delivery = delivery_now(run)
    if not branch.has_work:
        run.end(standing.when_delivered(run))
    elif delivery == "hold":
        run.end(Cause(kind="held"))
    else:
        run.happen("deliver")
        text = (title(run), describe(run)) if delivery == "pull_request" else None
        known = tuple(task.id.removeprefix("commit-") for task in run.tasks.values() if task.by_hand)
        land = Land(run=run.id, branch=branch.target, base=branch.base, tip=branch.tip, pull_request=text, known=known)
        run.send(QUEUE, land)


def landed(run: Run, message: Landed) -> None:
    if message.url:
        revising.published(run, message)
        return
    if run.life == "delivering":
        run.happen("delivered")
    branch = run.branch
    if message.found:
        return  # those commits have come as tasks, and are judged first
    if message.head:
        run.say(f"{branch.target} has moved, so the work is replayed onto it and checked again.")
        rebuild(run, message.head)
    elif message.blocked:
        run.stand_still(
            Cause(kind="git_blocked", detail=f"{message.blocked}\nThe work is kept, and needs no new turn.")
        )
    elif branch.has_work:
        record_landing(run, run.unlanded, branch.tip)
        run.branch = branch.but(base=branch.tip)
        run.stand_still(standing.when_delivered(run))


def overtaken(run: Run, news: News) -> None:
    """The pull request has moved on, so nothing was pushed. If the run was stopped meanwhile, it hears again later."""
    if run.life == "delivering" and news.seen == (run.pull_request and run.pull_request.tip):
        run.happen("delivered")
        revising.take_in(run, news)


def after_finding(run: Run) -> None:
    """A run that was taken for finished has more to land."""
    if run.resting and run.resting.cause.kind == "landed":
        run.resting = run.resting.but(cause=standing.when_delivered(run))
    if run.ending and run.ending.cause.kind in FINISHED and standing.unfinished(run):
        if run.life == "ended" or run.goal == "chat":
            restate(run, standing.when_delivered(run))
        else:
            revive(run, run.goal)


def undone(run: Run, message: Undone) -> None:
    landing = next((each for each in run.landings if each.tip == message.landing and not each.undone), None)
    if landing is None:
        return
    run.landings = tuple(each.but(undone=True) if each is landing else each for each in run.landings)
    for id in landing.commits:
        run.move(run.tasks[id].but(reason="Its landing was undone."), "undo")
    last = run.resting or run.ending
    if not last or outcome_of(last.cause) != "landed":
        return
    cause = standing.when_delivered(run)
    if cause.kind == "undone":
        run.withdraw(*(each.id for each in run.actions.values() if each.state == "pending" and each.type != "plan"))
    if run.resting:
        run.resting = run.resting.but(cause=cause)
    if run.ending and outcome_of(run.ending.cause) == "landed":
        restate(run, cause)
