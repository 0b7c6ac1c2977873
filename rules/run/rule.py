"""The run's answer to each message, and what it then sets going."""

from ...bus import events, messages
from ...bus.jobs import Done
from ...bus.model import Message
from ..queue import check_of
from ..state import Unexpected
from . import control, judging, landing, leading
from .causes import meaning
from .scheduling import caught_up, schedule
from .state import Run
from .task import BUSY


def rule(run: Run, message: Message) -> None:
    match message:
        case messages.Charged():
            for scope in ("", f"area:{message.area}", f"agent:{message.agent}", f"task:{message.task}"):
                run.spend[scope] = run.spent(scope).plus(message.usage)
            return
        case messages.Taught():
            run.config = run.config.but(lessons=message.lessons)
            return
        case Done():
            _done(run, message)
        case messages.Heard():
            task = run.tasks[message.task]
            if task.state == "reviewing" and task.commit == message.commit:
                judging.heard(run, task, message)
        case messages.Merged():
            judging.merged(run, run.tasks[message.task], message)
        case messages.Returned():
            judging.returned(run, run.tasks[message.task], message)
        case messages.CaughtUp():
            caught_up(run, run.tasks[message.task], message)
        case messages.Landed():
            landing.landed(run, message)
            deferred, run.deferred = run.deferred, ()
            for resume in deferred:
                control.resume(run, resume)
        case messages.Consulted():
            leading.consulted(run, message)
        case messages.Revised():
            leading.revised(run, message)
        case messages.Claimed():
            control.claimed(run, run.tasks[message.task], message)
        case _:
            _steer(run, message)
    if run.landing:
        return
    if run.live:
        _advance(run)
    elif run.ending and run.ending.settled:
        control.finish(run, run.ending)


def _steer(run: Run, message: Message) -> None:
    match message:
        case messages.Begin():
            control.begin(run, message)
        case messages.Resume() if run.landing:
            run.deferred = (*run.deferred, message)
        case messages.Resume():
            control.resume(run, message)
        case messages.Decided():
            control.decided(run, message)
        case messages.BudgetSpent():
            control.budget_spent(run, message)
        case messages.Stuck():
            if run.live:
                run.end(*meaning(message.cause), message.drain)
        case messages.Stop():
            run.emit(events.RunResumed(ticket=message.ticket))
            if run.outcome:
                run.since = run.now
                run.end(run.outcome, run.reason)
            elif run.live or (run.ending and run.ending.outcome == "waiting"):
                run.end("stopped", "All work is kept. `callboard resume` goes on.")
        case messages.Halted():
            if run.ending and run.ending.token == message.token:
                control.halted(run, run.ending)
        case messages.Settled():
            if run.ending and run.ending.token == message.token:
                run.ending = run.ending.but(settled=True)
        case messages.Rate():
            run.rating, run.note = message.rating, message.note
        case messages.Superseded():
            control.superseded(run, message.by)
        case _:
            raise Unexpected(message)


def _done(run: Run, done: Done) -> None:
    task = run.tasks.get(done.task)
    if done.job == run.baseline_job:
        landing.base_checked(run, check_of(done.result))
    elif done.job == run.final_job:
        landing.final_checked(run, check_of(done.result))
    elif task and done.job == task.job and task.state == "working":
        judging.worked(run, task, done.result)
    elif task and done.job == task.job:
        judging.checked(run, task, check_of(done.result))


def _advance(run: Run) -> None:
    if run.errand and not run.consults and not run.partial:
        leading.ask_about_the_plan(run)
    if run.proposal and run.plan_action and run.plan_action.state == "approved" and not run.partial:
        leading.execute(run, run.proposal)
    if not run.partial:
        schedule(run)
    if not run.baseline and not run.baseline_job:
        landing.check_the_base(run)
    judging.submit(run)
    busy = {"merging"} if run.partial else BUSY
    if not run.baseline or run.final_job or (run.consults and not run.partial):
        return
    hires = run.config.hires if not run.partial else {}
    if any(task.state in busy or (task.queued and task.role in hires) for task in run.tasks.values()):
        return
    if run.partial or not (run.question or run.plan_action):
        landing.conclude(run)
    elif run.question:
        run.end("waiting", f'The lead asks: {run.question}\nAnswer with `callboard say "…"`.')
    elif run.plan_action and run.plan_action.state == "denied":
        run.end("waiting", 'The plan was denied. Say what should change with `callboard say "…"`.')
    elif run.plan_action and not run.config.flags.yes:
        steps = f"`callboard approve {run.plan_action.id}` and `callboard resume`"
        run.end("waiting", f'The plan needs your approval: run {steps}, or give feedback with `callboard say "…"`.')
