"""Where work goes that cannot go on: back to its author, to its lead, to the user, or nowhere."""

from ...bus import events
from ...bus.work import Origin
from ...text import clip
from .admission import fail
from .briefs import consult, has_lead, lead_brief, take_turn
from .state import Run
from .task import AT_WORK, USER, Instruction, Task, Why

GIVEN_UP: dict[Why, tuple[str, Origin]] = {
    "blocked": ("It is blocked", "model"),
    "check": ("It did not pass the check", "code"),
    "conflict": ("Its conflict is not resolved", "code"),
    "error": ("Its turns failed", "infrastructure"),
    "left-out": ("All of its work was left out", "policy"),
    "protected": ("Its protected change was denied", "policy"),
    "reply": ("It got no verdict", "model"),
    "review": ("It did not pass review", "code"),
    "secret": ("It adds a secret", "policy"),
}
"""What is said of a task that is given up, and its origin. Any other cause is a fault of the code."""


def retry(run: Run, task: Task, instruction: Instruction) -> None:
    if task.counts.retries < run.limits.max_retries:
        send_back(run, task.but(counts=task.counts.but(retries=task.counts.retries + 1)), instruction)
        return
    run.tell(task, events.LimitReached(limit="max_retries", detail=f"The {instruction.why} still fails."))
    escalate(run, task.but(instruction=instruction), instruction.why, instruction.feedback)


def send_back(run: Run, task: Task, instruction: Instruction) -> None:
    task = task.but(instruction=instruction)
    if not (run.ending and run.ending.cause.kind == "needs_author"):  # else nobody is at work on it until `resume`
        run.tell(task, events.TaskRetrying(cause=instruction.why, reason=clip(instruction.feedback, 2000)))
    if task.state in (*AT_WORK, "ahead") and not task.waits_for_needs:
        take_turn(run, task)
    else:
        run.move(task.but(queued=False), "wait")


def escalate(run: Run, task: Task, why: Why, feedback: str) -> None:
    """To the task's lead, at once. A solo run has none, and no lead is asked about one task without end."""
    decisions = task.counts.decisions + (why != "review")  # max_review_rounds bounds those
    instruction = task.instruction.but(why=why, feedback=feedback)
    task = task.but(instruction=instruction, counts=task.counts.but(decisions=decisions))
    if has_lead(run, task) and decisions <= run.limits.max_retries + 1:
        task = run.move(task.but(attempt=task.attempt.but(job=run.next_id())), "escalate")
        run.tell(task, events.TaskResultReturned(to=run.settings.area(task.area).lead, summary=clip(feedback, 2000)))
        brief = lead_brief(run, task.area).but(cause=why, feedback=feedback, summary=task.attempt.report.summary)
        consult(run, "decide", "leader-decide", brief, task.area, task)
    elif why == "blocked":
        ask_user(run, task, task.author, feedback)
    else:
        give_up(run, task)


def ask_user(run: Run, task: Task, asker: str, question: str) -> None:
    """The task, and those that need it, wait for the user's answer. The others go on."""
    if task.taken_over:  # the user is waiting for it already
        run.move(task.but(queued=False), "wait")
        return
    task = run.move(task.but(reason=clip(question, 4000), queued=False), "ask_user")
    run.emit(events.TaskBlocked(agent=asker, task=task.id, question=task.reason))
    run.say(task.reason, asker, to=USER)


def give_up(run: Run, task: Task, words: str = "") -> None:
    why = task.instruction.why
    what, origin = GIVEN_UP.get(why, (f"It did not pass the {why} step", "code"))
    feedback = task.instruction.feedback.strip().removeprefix("VERDICT: FAIL\n").strip()
    fail(run, task, f"{what}: {clip(feedback, 1500)}\n{words}".strip(), origin)
