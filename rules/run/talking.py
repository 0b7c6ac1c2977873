"""The user's words: whom they reach, and what comes of a lead's answer."""

from ...bus.messages import Consulted
from ...bus.work import Assignment, Delegation
from ...text import clip
from ..routing.roster import TEAM, handoff_area
from . import planning
from .admission import admit, announce, reopen
from .briefs import consult, lead_brief
from .standing import first_blocked
from .state import Run
from .task import AT_WORK, OVER, USER, Instruction, Task

HEARS_BEFORE_IT_PASSES = ("pending", "working", "checking", "ahead", "reviewing", "deciding")
MAX_ANSWER_KEPT = 2000


def listeners(run: Run) -> tuple[str, ...]:
    """Those whom the user can address: leads and authors."""
    leads = [run.settings.area(area).lead for area in run.settings.all_areas()]
    authors = [task.author for task in run.tasks.values() if not task.by_hand]
    return tuple(dict.fromkeys([*leads, *authors]))


def listener(run: Run, to: str) -> Task | None:
    """The task whose author hears words for `to`, unless they are for a lead."""
    if handoff_area(run.settings, to) or not run.tasks:
        return None
    if not to and (blocked := first_blocked(run)):
        return blocked
    anyone = to in ("", run.lead)
    if anyone and run.mode != "solo":
        return None
    theirs = [task for task in run.tasks.values() if (anyone or task.author == to) and not task.by_hand]
    open_ones = [task for task in theirs if task.state not in OVER and not task.merged_at]
    if not open_ones:
        return max(reversed(theirs), key=lambda task: task.state == "failed", default=None)
    # A task that has no agent yet bears its role's name, which is also that of the role's first agent.
    return max(open_ones, key=lambda task: (task.state == "blocked", task.state in AT_WORK, task.under_way))


def only_chats(run: Run, to: str) -> bool:
    """Whether words for `to` ask for a lead's answer, and for no work."""
    return bool(run.tasks) and listener(run, to) is None


def say(run: Run, text: str, to: str) -> None:
    task = listener(run, to)
    run.say(text, USER, task.author if task else to or run.lead)
    if task:
        _tell_author(run, task, text)
    elif run.tasks:
        _chat(run, text, handoff_area(run.settings, to) or TEAM)
    elif run.mode == "solo":
        assert run.plan.proposal
        run.request = f"{run.request}\n\n{text}"
        run.plan = run.plan.but(proposal=Delegation(tasks=(run.plan.proposal.tasks[0].but(task=run.request),)))
    else:
        planning.revise(run, text)


def _chat(run: Run, text: str, area: str) -> None:
    run.chats += 1
    template = "leader-complete"
    if area == TEAM:
        run.plan = run.plan.but(revisions=run.plan.revisions + 1)
        template = "leader-complete-continue" if run.plan.revisions > 1 else template
    brief = lead_brief(run, area)
    brief = brief.but(request="\n\n".join((brief.request, *run.talk)).strip(), feedback=text)
    planning.note_talk(run, f"The user added: {text}")
    consult(run, "chat", template, brief, area)


def _tell_author(run: Run, task: Task, text: str) -> None:
    """Words for work that has passed already become a task of their own."""
    if task.state == "failed":
        task = reopen(run, task)
    if task.state in ("blocked", *HEARS_BEFORE_IT_PASSES):  # reviewers must know what the user asked for
        asked = f"Its author asked: {task.reason}\n" if task.state == "blocked" else ""
        whole = f"{task.assignment.task}\n\n{asked}The user added: {text}"
        task = task.but(assignment=task.assignment.but(task=whole))
    if task.state == "blocked":
        feedback = f"The question was: {task.reason}\n\nThe user answers: {text}"
        instruction = Instruction(step="fix" if task.attempt.has_work else "work", why="user", feedback=feedback)
        run.move(task.but(instruction=instruction, reason="", counts=task.counts.but(decisions=0)), "wait")
    elif task.state in HEARS_BEFORE_IT_PASSES:
        run.put(task.but(unheard=f"{task.unheard}\n{text}".strip()))
        run.say(f"{task.author} will hear that at its next turn.")
    else:
        more = Assignment(id=task.id, agent=task.role, task=f"{text}\n\n(This follows: {task.title})")
        run.put(planning.follow_up(run, task, more.but(why="the user asked")).but(from_user=True))


def chatted(run: Run, answer: Consulted) -> None:
    run.chats -= 1
    area = handoff_area(run.settings, answer.agent) or TEAM
    at_work = not run.resting and any(task.under_way for task in run.tasks.values())
    if answer.failed:
        run.say(f"{answer.agent} could not answer: {answer.problem}")
    elif answer.delegation and area == TEAM and not at_work:
        planning.design(run, answer, answer.delegation)
    elif answer.delegation:
        if answer.remarks:
            run.say(answer.remarks, answer.agent, to=USER)
        announce(run, answer.delegation, answer.agent)
        planning.adopt_talk(run)
        planning.take_up_work(run)
        admit(run, answer.delegation, area, depth=1 if area == TEAM else 2)
    elif answer.problem:
        run.say(f"The assignments of {answer.agent} were not carried out: {answer.problem}")
    else:
        planning.note_talk(run, f"{answer.agent} answered: {clip(planning.said(answer), MAX_ANSWER_KEPT)}")
        if area == TEAM and run.plan.proposal:
            planning.stands(run, answer)
        else:
            run.say(planning.said(answer), answer.agent, to=USER)
