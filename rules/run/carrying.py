"""A named agent's next run takes along the work that its last one still holds."""

from ...bus.messages import Carried
from ...bus.work import Assignment, Change, RunConfig
from .state import Run


def may_carry(earlier: Run, config: RunConfig, agent: str, branch: str) -> bool:
    """Whether a named agent's next run takes this one's work along: held work of its own, that goes the same way."""
    held = earlier.cause is not None and earlier.cause.kind == "held" and earlier.plan.state == "none"
    own = earlier.mode == "solo" and earlier.started >= config.hires[agent].since
    same_way = config.flags.no_merge or (earlier.delivery == "as_set" and not config.flags.pr)
    plain = not earlier.pull_request and not any(task.by_hand for task in earlier.tasks.values())
    return held and own and same_way and plain and earlier.branch.target == branch


def carried_work(run: Run) -> tuple[Carried, ...]:
    carried: list[Carried] = []
    for task in run.unlanded:
        attempt = task.attempt
        report = attempt.description or attempt.report
        assignment = Assignment(
            id=task.id if task.id.endswith(")") else f"{task.id} ({run.id})",
            agent=task.author,
            task=task.assignment.task,
            title=task.assignment.title,
            needs=tuple(each.assignment.id for each in carried[-1:]),
        )
        files = attempt.change.files if attempt.change else ()
        change = Change(base=attempt.base, commit=attempt.commit, tree="", files=files)
        carried.append(
            Carried(
                assignment=assignment,
                change=change,
                summary=report.summary,
                subject=report.subject,
                verdicts=attempt.verdicts,
            )
        )
    return tuple(carried)
