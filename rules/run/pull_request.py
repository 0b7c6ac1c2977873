"""What a run writes on its pull request. All that an agent or an issue has said is escaped."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...text import clip, headline
from ..quoting import escaped, escaped_line, inert
from .parts import Owed
from .standing import is_unchecked
from .state import Run
from .task import DONE, Task

MAX_TITLE_CHARACTERS = 200
MAX_PART_CHARACTERS = 10_000
"""Of each part of the text, so that however long they are, the whole fits a forge's limit."""

_MARK = re.compile(r"^<!-- callboard answers (\S+) -->\s*$", re.M)


class Reply(NamedTuple):
    owed: Owed
    mark: str
    """Hidden in the text, so that a reply is known as Callboard's and is never posted twice."""
    text: str


def title(run: Run) -> str:
    request = run.request.removeprefix(f"Issue #{run.issue}: ")
    return inert(headline(request, MAX_TITLE_CHARACTERS)) or run.branch.name


def describe(run: Run) -> str:
    plan = run.plan.approved_text or ("" if run.issue else run.request)
    notes = "\n".join(f"- {escaped_line(f'{note.agent}: {note.text}')}" for note in run.notes)
    spend = run.spent()
    bound = "at least " if spend.unpriced_turns else ""
    cost = "unknown" if spend.cost_usd is None else f"{bound}${spend.usd:.2f}"
    parts = {
        "": escaped(run.summary),
        "## Plan\n": escaped(plan),
        "## Tasks\n": "\n".join(map(_task_line, run.tasks.values())),
        "## Notes\n": notes,
        "## Check and spend\n": f"{_check(run)} {spend.turns} turns, {spend.tokens:,} tokens, cost {cost}.",
    }
    closes = [f"Closes #{run.issue}"] if run.issue else []
    return "\n\n".join([*closes, *(heading + _shortened(text) for heading, text in parts.items() if text.strip())])


def _shortened(markdown: str) -> str:
    """Only the end is cut. A cut at the start of a piece could part a character from its backslash."""
    return markdown if len(markdown) <= MAX_PART_CHARACTERS else f"{markdown[:MAX_PART_CHARACTERS]} …"


def _task_line(task: Task) -> str:
    verdicts = (f"{gate} {'passed' if each.passed else 'FAILED'}" for gate, each in task.attempt.verdicts.items())
    about = f"{task.author}, {task.state}"
    why = f". {task.reason}" if task.state == "dispensed" else ""
    return f"- {escaped_line(f'''{task.title} ({about}): {', '.join(verdicts) or 'no review'}{why}''')}"


def _check(run: Run) -> str:
    check = run.final.result
    if check is None or is_unchecked(run):
        return "No check was run."
    result = "passed on this tree" if check.passed else "FAILS on this tree, as it did before"
    return f"The check {result}: {escaped_line(clip(check.command, 500))}."


def marks(text: str) -> list[str]:
    return _MARK.findall(text)


def replies(run: Run, pushed: bool) -> Iterator[Reply]:
    """What is owed to those who commented. Work that was not `pushed` gets a first reply, and later the real one."""
    for owed in run.pull_request.owed if run.pull_request else ():
        task = run.tasks[owed.task]
        if pushed and task.state not in DONE:
            continue
        mark = owed.comment if pushed else f"{owed.comment}/unfinished"
        words = _answer(run, task, owed) if pushed else _apology(task)
        about = "" if owed.reply_to else f"> {escaped_line(owed.excerpt)}\n\n"
        yield Reply(owed, mark, f"{about}{words}\n\n<!-- callboard answers {mark} -->")


def _answer(run: Run, task: Task, owed: Owed) -> str:
    label = re.compile(rf"\W*comment\s*#?{owed.number}\b\W*(.+)", re.I | re.S)
    notes = (note.text for note in reversed(run.notes) if note.task == task.id)
    said = next((found[1] for text in notes if (found := label.match(text))), task.summary)
    outcome = f"The change is in {task.attempt.commit[:12]}." if task.state == "merged" else "Nothing was changed."
    return f"{escaped_line(task.author)}, an agent, answers: {_shortened(escaped(said))}\n\n{outcome}"


def _apology(task: Task) -> str:
    """The cause may quote a check's output, which is for the user and not for the public."""
    what = "needs a decision" if task.state in ("blocked", "held") else "has not passed"
    return f"An agent has worked on this, but the result {what}, so nothing was pushed. It waits for the run's owner."
