"""What the run does with its leads' answers: plans, maps, assignments, decisions and summaries."""

from ...bus import events
from ...bus.messages import Consulted, Revise, Revised
from ...bus.work import Assignment, Delegation, Outcome
from ...text import clip
from ..replies.assignments import first_assignment
from ..replies.reports import read_report
from ..routing.roster import ARCHITECT, DEV, TEAM, handoff_area
from ..state import ROUTER
from .admission import admit, complete, fail
from .briefs import consult
from .judging import give_up
from .state import Run
from .task import DONE, OVER, Task

FALLBACK = {"backend-dev": "the logic, data and services", "frontend-dev": "the interface"}
MAX_WORDS = 20_000


def consulted(run: Run, answer: Consulted) -> None:
    if answer.task:
        task = run.tasks[answer.task]
        return _decided(run, task, answer) if task.state == "deciding" else _handed_off(run, task, answer)
    if not run.consults:
        return None  # the user has merged without waiting for it
    run.consults -= 1
    match answer.step:
        case "plan":
            return _planned(run, answer)
        case "assign":
            return _picked(run, answer)
        case "validate":
            return _validated(run, answer)
        case "decide":
            return _repaired(run, answer)
        case _:
            return _chatted(run, answer)


def ask_about_the_plan(run: Run) -> None:
    assert run.errand
    step = "assign" if run.mode == "solo" else "plan"
    consult(run, step, run.errand.template, feedback=run.errand.feedback, cause="user")


def _planned(run: Run, answer: Consulted) -> None:
    if run.consults:
        return None  # the user has said more meanwhile, so a newer plan is on its way
    if answer.failed:
        return _halt(run, "failed", f"{answer.agent} could not plan: {answer.problem}")
    standing, run.errand = run.errand and run.errand.standing, None
    if answer.plan is None and not answer.delegation and not answer.problem:
        if standing:
            return _remarked(run, answer, *standing)
        run.question = clip(answer.text.strip(), MAX_WORDS) or "What exactly should be done?"
        return run.say(run.question, answer.agent, to="user")
    run.plan, run.tech = clip(answer.plan or "", MAX_WORDS), answer.tech
    if run.plan:
        run.say(run.plan, answer.agent, to="user")
    return design(run, answer.delegation or _fallback(run, answer.problem))


def _remarked(run: Run, answer: Consulted, plan: str, delegation: Delegation) -> None:
    """Feedback has brought words and no new plan. The old one stands, and an earlier --yes was not meant for it."""
    words = clip(answer.text.strip(), MAX_WORDS)
    run.say(words, answer.agent, to="user")
    run.plan = f"{plan}\n\n{answer.agent}, on your feedback: {words}".strip()
    run.config = run.config.but(flags=run.config.flags.but(yes=False))
    design(run, delegation)


def _fallback(run: Run, problem: str) -> Delegation:
    why = "the fallback"
    run.say(f"The lead's assignments could not be used, so the fallback is {' and '.join(FALLBACK)}. {problem}")
    text = "Do your part of this request: {}. If it has no such part, change nothing.\n\n{}"
    tasks = (
        Assignment(agent=role, id=role, why=why, task=text.format(part, run.request)) for role, part in FALLBACK.items()
    )
    return Delegation(tasks=tuple(tasks))


def design(run: Run, delegation: Delegation) -> None:
    """Puts assignments before the user."""
    withdraw_plan(run)
    run.proposal = delegation
    run.enter("design")
    selected(run, delegation)
    propose_plan(run)


def selected(run: Run, delegation: Delegation, lead: str = "") -> None:
    picks = tuple(each.but(task=clip(each.task, 2000)) for each in delegation.tasks)
    why = f"{delegation.parallel} at once: {delegation.why}" if delegation.parallel else delegation.why
    run.emit(events.TeamSelected(agent=lead, picks=picks, why=why.rstrip(": ")))


def propose_plan(run: Run) -> None:
    assert run.proposal
    tasks = run.proposal.tasks
    lines = (f"{each.id} ({each.agent}): {each.task}" for each in tasks)
    summary = f"Build the plan: {len(tasks)} task{'s' * (len(tasks) != 1)}"
    evidence = clip("\n".join((run.plan, *lines)).strip(), MAX_WORDS)
    run.plan_action = run.propose("plan", summary, flag="--yes" * run.config.flags.yes, evidence=evidence, risk="low")


def withdraw_plan(run: Run) -> None:
    if run.plan_action:
        run.expire(run.plan_action.id)
    run.plan_action = None


def execute(run: Run, delegation: Delegation) -> None:
    run.proposal = run.plan_action = run.errand = None
    run.enter("execute")
    admit(run, delegation)


def _picked(run: Run, answer: Consulted) -> None:
    """The lead's pick for a solo task, or else the router's guess."""
    assert run.proposal
    pick = run.proposal.tasks[0]
    if answer.delegation:
        chosen = answer.delegation.tasks[0]
        pick = pick.but(agent=chosen.agent, why=chosen.why or f"picked by {answer.agent}")
    selected(run, Delegation(tasks=(pick,)))
    execute(run, Delegation(tasks=(pick,)))


def _handed_off(run: Run, task: Task, answer: Consulted) -> None:
    if answer.modules:
        run.send(ROUTER, Revise(run=run.id, task=task.id, modules=answer.modules))
    elif answer.delegation:
        selected(run, answer.delegation, answer.agent)
        run.move(task, "delegated")
        admit(run, answer.delegation, handoff_area(run.settings, task.role) or DEV, task.id, task.depth + 1)
    else:
        origin = "infrastructure" if answer.failed else "model"
        fail(run, task, f"{answer.agent} gave no usable answer: {answer.problem}", origin)


def revised(run: Run, message: Revised) -> None:
    run.modules, task = message.modules, run.tasks[message.task]
    names = ", ".join(module.name for module in run.modules.modules)
    run.say(f"Module map, version {run.modules.version}: {names}", ARCHITECT)
    run.move(task, "pending", role=run.settings.area(DEV).lead, depth=task.depth + (task.role == ARCHITECT))


def _decided(run: Run, task: Task, answer: Consulted) -> None:
    task = run.edit(task, job="")
    if not answer.delegation:
        words = answer.problem or clip(answer.text.strip(), 1000)
        run.say(words, answer.agent)
        return give_up(run, task, f"{answer.agent}: {words}")
    selected(run, answer.delegation, answer.agent)
    ids = admit(run, answer.delegation, task.area, task.parent, task.depth)
    if task.id not in ids:
        for other in [each for each in run.tasks.values() if task.id in each.needs and each.id not in ids]:
            run.edit(other, needs=tuple(dict.fromkeys((*other.needs, *ids))), behind=bool(other.base))
        complete(run, task, "dispensed", reason=f"{answer.agent} replaced it with {', '.join(ids)}.")
    return None


def _validated(run: Run, answer: Consulted) -> None:
    if answer.delegation:
        selected(run, answer.delegation, answer.agent)
        admit(run, answer.delegation)
    elif answer.problem:
        reason = f"{answer.agent} could not validate the work: {answer.problem}"
        _halt(run, "waiting", f"{reason}\n`callboard resume` asks again; `callboard merge` lands what passed.")
    else:
        # Tasks that were added while it looked have not been seen.
        run.validated = all(task.state in DONE for task in run.tasks.values())
        run.summary, run.report = clip(answer.text.strip(), MAX_WORDS), read_report(answer.text)
        run.emit(events.TeamChat(kind="result", agent=answer.agent, to="user", text=run.summary))


def _repaired(run: Run, answer: Consulted) -> None:
    if answer.delegation:
        selected(run, answer.delegation, answer.agent)
        admit(run, answer.delegation)
    else:
        words = answer.problem or clip(answer.text.strip(), 1000)
        _halt(run, "failed", f"The check `{run.check}` fails on the finished work.\n{answer.agent}: {words}")


def _chatted(run: Run, answer: Consulted) -> None:
    words = clip(answer.text.strip(), MAX_WORDS)
    if answer.failed:
        return run.say(f"{answer.agent} could not answer: {answer.problem}")
    # Assignments are shown as a plan, so the user is spared their JSON.
    end = first_assignment(words) if answer.delegation and words.endswith(("]", "}", "```")) else len(words)
    if prose := words[:end].rstrip().removesuffix("```json").rstrip():
        run.say(prose, answer.agent, to="user")
    if answer.problem:
        return run.say(f"Its assignments were not carried out: {answer.problem}")
    if not answer.delegation:
        run.summary = words
        return None
    area = handoff_area(run.settings, answer.agent)
    if area:
        selected(run, answer.delegation, answer.agent)
        run.enter("execute")
        admit(run, answer.delegation, area, depth=2)
    elif any(task.state not in OVER and task.base for task in run.tasks.values()):
        selected(run, answer.delegation, answer.agent)
        admit(run, answer.delegation, TEAM)
    else:
        design(run, answer.delegation)
    return None


def _halt(run: Run, outcome: Outcome, reason: str) -> None:
    if run.live:
        run.end(outcome, reason)
