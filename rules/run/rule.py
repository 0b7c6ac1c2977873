"""The run's answer to each message, and what it then sets going."""

from typing import assert_never

from ...bus import messages as m
from ...bus.jobs import Done
from ...bus.model import Message
from ...bus.pull_requests import News
from ...bus.requests import Await
from ..state import Unexpected
from . import (
    ahead,
    batching,
    budgets,
    checking,
    concluding,
    decisions,
    ending,
    judging,
    leading,
    merging,
    orders,
    planning,
    scheduling,
    timing,
)
from .admission import settle_handoffs
from .standing import for_a_stopped_agent, for_the_plan
from .state import Run
from .task import BUSY

Record = m.Charged | m.Timed | m.Downtime | m.Taught | m.Rate | m.Flaked | m.Inherited | Await
Order = m.Begin | m.Resume | m.Stop | m.Interrupted | m.Decided | m.Superseded | m.Undone
AboutATask = m.Heard | m.Merged | m.Returned | m.CaughtUp | m.Claimed | m.Revised
AboutBatches = m.Combined | m.Reminder
AboutTheWhole = Done | m.Consulted | m.Found | m.Landed | News | m.BudgetSpent | m.Stuck | m.Halted | m.Settled


def rule(run: Run, message: Message) -> None:
    if isinstance(message, Record):
        _record(run, message)
        return
    if isinstance(message, m.Reminder) and not run.batches and run.holding_since is None:
        return
    if isinstance(message, Order):
        _obey(run, message)
    elif isinstance(message, AboutATask):
        _hear_of_task(run, message)
    elif isinstance(message, AboutTheWhole | AboutBatches):
        _hear(run, message)
    else:
        raise Unexpected(message)
    if run.deferred and run.life != "delivering":
        deferred = run.deferred
        run.deferred = ()
        for order in deferred:
            _obey(run, order)
    if run.live:
        _advance(run)


def _record(run: Run, message: Record) -> None:
    match message:
        case m.Charged():
            for scope in ("", f"area:{message.area}", f"agent:{message.agent}", f"task:{message.task}"):
                run.spend[scope] = run.spent(scope).plus(message.usage)
            task = run.tasks.get(message.task)
            if task and task.state == "working" and task.instruction.why == "needs":
                run.spend[f"carried:{task.id}"] = run.spent(f"carried:{task.id}").plus(message.usage)
        case m.Timed():
            timing.timed(run, message)
        case m.Downtime():
            timing.leave_out(run, message)
        case m.Taught():
            preferences = run.config.preferences if message.preferences is None else message.preferences
            run.config = run.config.but(lessons=message.lessons, preferences=preferences)
        case m.Rate():
            run.rating = run.rating if message.rating is None else message.rating
            run.note = run.note if message.note is None else message.note
        case m.Flaked():
            checking.note_flakes(run, message.tests)
        case m.Inherited():
            checking.note_inherited(run, message.task, message.commands)
        case Await():
            pass
        case _:
            assert_never(message)


def _obey(run: Run, message: Order) -> None:
    match message:
        case m.Begin():
            orders.begin(run, message)
        case m.Stop() if run.life == "delivering" and run.delivery == "pull_request":
            orders.stop(run, message)  # a forge may take an hour, and what it then answers is still recorded
        case m.Resume() | m.Stop() if run.life == "delivering":
            run.deferred = (*run.deferred, message)
        case m.Resume():
            orders.resume(run, message)
        case m.Stop():
            orders.stop(run, message)
        case m.Interrupted():
            run.stopped |= dict.fromkeys(message.tasks, message.agent)
        case m.Decided():
            decisions.decided(run, message)
        case m.Superseded():
            orders.superseded(run, message)
        case m.Undone():
            concluding.undone(run, message)
        case _:
            assert_never(message)


def _hear_of_task(run: Run, message: AboutATask) -> None:
    task = run.tasks[message.task]
    match message:
        case m.Heard():
            judging.heard(run, task, message)
        case m.Merged():
            merging.merged(run, task, message)
        case m.Returned():
            merging.returned(run, task, message)
        case m.CaughtUp():
            scheduling.caught_up(run, task, message)
        case m.Claimed():
            scheduling.claimed(run, task, message)
        case m.Revised():
            leading.revised(run, task, message)
        case _:
            assert_never(message)


def _hear(run: Run, message: AboutTheWhole | AboutBatches) -> None:
    match message:
        case Done():
            _done(run, message)
        case m.Combined() if message.task:
            ahead.combined(run, run.tasks[message.task], message)
        case m.Combined():
            batching.combined(run, message)
        case m.Reminder():
            pass  # the batches and the held work read the time as the run advances
        case m.Consulted():
            leading.consulted(run, message)
        case m.Found():
            merging.found(run, message)
            concluding.after_finding(run)
        case m.Landed():
            concluding.landed(run, message)
        case News():
            concluding.overtaken(run, message)
        case m.BudgetSpent():
            budgets.spent(run, message)
        case m.Stuck():
            if run.live or (run.life == "delivering" and message.cause.kind == "crashing"):
                run.end(message.cause, message.drain)
        case m.Halted():
            ending.halted(run, message)
        case m.Settled():
            ending.settled(run, message)
        case _:
            assert_never(message)


def _done(run: Run, done: Done) -> None:
    """A job that the run no longer waits for is dropped."""
    task = run.tasks.get(done.task)
    if done.job == run.baseline.job:
        checking.checked(run, "base", done)
    elif done.job == run.final.job:
        checking.checked(run, "final", done)
    elif batch := batching.batch_of(run, done.job):
        batching.checked(run, batch, done)
    elif task and done.job == task.attempt.job and task.state == "working":
        judging.worked(run, task, done.result)
    elif task and done.job == task.attempt.job:
        checking.checked(run, "task", done)


def _advance(run: Run) -> None:
    if run.config.base_first:
        checking.check_the_base(run)
        if run.baseline.job:
            return
    plans = run.goal in ("build", "chat")
    if plans and run.plan.state == "drafting" and not run.plan.unanswered:
        planning.ask(run)
    if plans and run.plan.state == "approved" and not run.chats:
        planning.execute(run)
    if run.plan.state == "none" and not run.tasks:
        planning.end_answered(run)
        return
    if run.goal == "chat" and run.plan.state == "none":
        _rest_again(run)
        return
    if run.permits.turns:
        scheduling.schedule(run)
    elif run.goal != "chat":
        settle_handoffs(run)
    checking.check_the_base(run)
    if run.goal != "chat":
        merging.submit(run)
    if cause := for_a_stopped_agent(run):
        run.end(cause)
        return
    if _awaits_something(run):
        return
    if plans and (cause := for_the_plan(run)):
        run.end(cause, for_the_plan=cause.kind != "plan_denied")
    else:
        concluding.conclude(run)


def _rest_again(run: Run) -> None:
    assert run.resting
    if not run.chats:
        run.enter(run.resting.phase)
        run.end(run.resting.cause)
        run.resting = None


def _awaits_something(run: Run) -> bool:
    """Whether something is under way whose result will move the run on."""
    if run.baseline.result is None or run.chats:
        return True
    if run.plan.state == "proposed" and run.actions[run.plan.action].flag:
        return True
    if run.goal == "chat":
        return False
    if not run.permits.turns:
        return any(task.state == "merging" for task in run.tasks.values())
    if run.plan.state == "drafting" or run.validation in ("asked", "repairing"):
        return True
    hires = run.config.hires
    return any(task.state in BUSY or (task.queued and task.role in hires) for task in run.tasks.values())
