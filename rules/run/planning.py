"""The plan: asking the team lead for one, putting it before the user, and starting it."""

from ...bus import events
from ...bus.causes import Cause
from ...bus.messages import Consulted, Propose, Wake
from ...bus.work import Assignment, Delegation
from ...text import clip
from ..lead import lead_address
from ..routing.roster import TEAM
from ..state import APPROVALS
from .admission import admit, announce
from .briefs import consult, lead_brief
from .checking import forget_baseline
from .ending import revive
from .parts import CommitCheck, Plan
from .state import Run
from .task import USER, Task

FALLBACK = {"backend-dev": "the logic, data and services", "frontend-dev": "the interface"}
MAX_WORDS = 20_000
MOST_TALK = 10


def said(answer: Consulted) -> str:
    """A lead's prose."""
    return clip(f"{answer.answer or ''}\n\n{answer.remarks}".strip(), MAX_WORDS)


def note_talk(run: Run, words: str) -> None:
    run.talk = (*run.talk, words)[-MOST_TALK:]


def adopt_talk(run: Run) -> None:
    """The talk has led to tasks, whose authors, reviewers and lead must know what the user asked for."""
    run.added = (*run.added, *run.talk)
    run.talk = ()


def request(run: Run, plan: Plan) -> None:
    run.withdraw(plan.action)
    run.move_plan(plan.but(action="", question=""), "request")
    if not run.config.base_first:  # else the lead is asked once the base is checked
        ask(run)


def ask(run: Run) -> None:
    plan = run.plan
    run.plan = plan.but(unanswered=plan.unanswered + 1)
    brief = lead_brief(run).but(feedback=plan.feedback, cause="user")
    if plan.proposal and run.mode != "solo":
        brief = brief.but(plan=_with_assignments(plan.text, plan.proposal))
    consult(run, "assign" if run.mode == "solo" else "plan", plan.template, brief)


def _with_assignments(text: str, proposal: Delegation) -> str:
    return "\n".join((text, *(f"- {each.id} ({each.agent}): {each.task}" for each in proposal.tasks))).strip()


def revise(run: Run, words: str) -> None:
    """The user has answered the lead's question, or has given feedback on its plan or its answer."""
    plan = run.plan
    if plan.proposal:
        template = "leader-design-continue" if plan.revisions else "leader-design"
        plan = plan.but(template=template, revisions=plan.revisions + 1)
    else:
        plan = plan.but(template="leader-create-continue")
    asked = f"The lead asked: {plan.question}\n" if plan.question else ""
    run.request = f"{run.request}\n\n{asked}The user added: {words}"
    run.summary = ""
    request(run, plan.but(feedback=words))


def answered(run: Run, answer: Consulted) -> None:
    run.plan = run.plan.but(unanswered=run.plan.unanswered - 1)
    if run.plan.unanswered:
        return  # the user has said more meanwhile, so a newer plan is on its way
    if run.mode == "solo":
        _picked(run, answer)
    elif answer.failed:
        run.stand_still(Cause(kind="planning_failed", agent=answer.agent, detail=answer.problem))
    elif answer.plan is not None or answer.delegation or answer.problem:
        run.plan = run.plan.but(tech=answer.tech)
        design(run, answer, answer.delegation or _fallback(run, answer.problem))
    elif run.plan.proposal:
        stands(run, answer)
    elif answer.answer is not None:
        run.summary = said(answer)
        run.emit(events.TeamChat(kind="result", agent=answer.agent, to=USER, text=run.summary))
        run.move_plan(run.plan, "close")
    else:
        question = said(answer) or "What exactly should be done?"
        run.move_plan(run.plan.but(question=question), "question")
        run.say(question, answer.agent, to=USER)


def end_answered(run: Run) -> None:
    """The request was a question, so nobody waits for the check."""
    forget_baseline(run)
    run.enter("complete")
    run.end(Cause(kind="answered"))


def stands(run: Run, answer: Consulted) -> None:
    """Feedback has brought words and no new plan. The old one stands, and an earlier --yes was not meant for it."""
    words = said(answer)
    run.say(words, answer.agent, to=USER)
    run.config = run.config.but(flags=run.config.flags.but(yes=False))
    run.plan = run.plan.but(remarks=f"{answer.agent}, on your feedback: {words}")
    run.enter("design")
    propose(run)


def _fallback(run: Run, problem: str) -> Delegation:
    run.say(f"The lead's assignments could not be used, so the fallback is {' and '.join(FALLBACK)}. {problem}")
    text = "Do your part of this request: {}. If it has no such part, change nothing.\n\n{}"
    tasks = (
        Assignment(agent=role, id=role, why="the fallback", task=text.format(part, run.request))
        for role, part in FALLBACK.items()
    )
    return Delegation(tasks=tuple(tasks))


def design(run: Run, answer: Consulted, delegation: Delegation) -> None:
    """Puts a lead's assignments before the user."""
    text = clip(answer.plan or "", MAX_WORDS)
    remarks = clip(answer.remarks, MAX_WORDS)
    run.plan = run.plan.but(text=text, remarks=remarks, proposal=delegation)
    run.enter("design")
    if words := f"{text}\n\n{remarks}".strip():
        run.say(words, answer.agent, to=USER)
    announce(run, delegation)
    propose(run)


def propose(run: Run) -> None:
    plan = run.plan
    assert plan.proposal
    run.withdraw(plan.action)
    count = len(plan.proposal.tasks)
    action = run.new_action("plan", f"Build the plan: {count} {'task' if count == 1 else 'tasks'}").but(
        risk="low",
        evidence=clip(_with_assignments(f"{plan.text}\n{plan.remarks}".strip(), plan.proposal), MAX_WORDS),
        flag="--yes" if run.config.flags.yes else "",
    )
    run.move_plan(plan.but(action=run.propose(action)), "propose")


def approve_by_flag(run: Run) -> None:
    action = run.actions[run.plan.action].but(flag="--yes")
    run.actions[action.id] = action
    run.send(APPROVALS, Propose(action=action))


def close(run: Run) -> None:
    run.withdraw(run.plan.action)
    run.move_plan(run.plan.but(proposal=None, action="", text="", remarks=""), "close")


def execute(run: Run) -> None:
    plan = run.plan
    assert plan.proposal
    run.plan = plan.but(approved_text=f"{plan.approved_text}\n\n{plan.text}".strip())
    close(run)
    adopt_talk(run)
    if run.tasks:  # a follow-up plan
        run.send(lead_address(run.id, TEAM), Wake(limits=run.limits, afresh=True))
    start(run, plan.proposal)


def start(run: Run, delegation: Delegation) -> None:
    take_up_work(run)
    admit(run, delegation)


def follow_up(run: Run, earlier: Task, more: Assignment) -> Task:
    """A new task for the author of work that has passed, which builds on that work."""
    take_up_work(run)
    (id,) = admit(run, Delegation(tasks=(more,)), earlier.area, depth=earlier.depth)
    new = run.tasks[id]
    return new.but(
        assignment=new.assignment.but(needs=(earlier.id,)), attempt=new.attempt.but(agent=earlier.attempt.agent)
    )


def take_up_work(run: Run) -> None:
    """There are new tasks, so a run that was only being spoken to builds again."""
    run.resting = None
    run.repairs = 0
    base = run.baseline.result
    if base and run.baseline.commit != run.branch.base and not base.is_clean:
        run.baseline = CommitCheck()  # what has landed since may have mended it
    run.enter("execute")
    if run.goal != "build":
        run.goal = "build"
        if run.live:
            revive(run, "build", afresh=True)


def _picked(run: Run, answer: Consulted) -> None:
    """The lead's pick for a solo task, or else the router's guess."""
    assert run.plan.proposal
    pick = run.plan.proposal.tasks[0]
    if answer.delegation:
        chosen = answer.delegation.tasks[0]
        pick = pick.but(agent=chosen.agent, why=chosen.why or f"picked by {answer.agent}")
    close(run)
    announce(run, Delegation(tasks=(pick,)))
    start(run, Delegation(tasks=(pick,)))
