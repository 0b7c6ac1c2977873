"""The text of a run's pull request."""

from .standing import is_unchecked
from .state import Run


def describe(run: Run) -> str:
    parts = [run.summary, f"## Plan\n{run.plan.approved_text or run.request}", "## Tasks"]
    for task in run.tasks.values():
        verdicts = (f"{gate} {'passed' if each.passed else 'FAILED'}" for gate, each in task.attempt.verdicts.items())
        parts.append(f"- {task.title} ({task.author}, {task.state}): {', '.join(verdicts) or 'no review'}")
    if run.notes:
        parts.append("## Notes\n" + "\n".join(f"- {note.agent}: {note.text}" for note in run.notes))
    spend = run.spent()
    bound = "at least " if spend.unpriced_turns else ""
    cost = "unknown" if spend.cost_usd is None else f"{bound}${spend.usd:.2f}"
    parts.append(f"## Check and spend\n{_check(run)} {spend.turns} turns, {spend.tokens:,} tokens, cost {cost}.")
    return "\n\n".join(part for part in parts if part)


def _check(run: Run) -> str:
    check = run.final.result
    if check is None or is_unchecked(run):
        return "No check was run."
    return f"`{check.command}` {'passed on this tree' if check.passed else 'FAILS on this tree, as it did before'}."
