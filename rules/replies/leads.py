"""Reads what a lead says beside its assignments: a plan, an answer, a question, notes and remarks."""

from typing import NamedTuple

from ...text import clip
from . import labels, markup
from .assignments import without_assignments
from .reports import Plan, read_plan

MAX_REMARKS = 20_000


class Words(NamedTuple):
    plan: Plan | None
    answer: str | None
    question: str
    notes: tuple[str, ...]
    remarks: str
    """All that is none of the above, and no assignment."""
    outside_answer: str
    """Where assignments may be. An answer may well show JSON or an `@name:` line, and assigns nothing."""


def read_words(text: str, *, plans: bool, asks: bool) -> Words:
    """A [PLAN] counts only if the turn `plans`, and a `BLOCKED:` line if it `asks`. Otherwise they are remarks."""
    answer, rest = markup.split_block(markup.tidy(text), "answer")
    if answer is not None and (not answer.strip() or markup.is_placeholder(answer.strip())):
        answer = None
    plan = read_plan(rest) if plans else None
    lines = markup.lines(without_assignments(markup.split_block(rest, "plan")[1] if plan else rest))
    found = labels.passages(lines)
    spoken = labels.labelled(found, "note", "blocked") if asks else labels.labelled(found, "note")
    remarks = clip(markup.paragraphs(line.text.rstrip() for line in labels.without(lines, spoken)), MAX_REMARKS)
    in_plan = labels.passages(markup.lines(plan.text)) if plan else []
    return Words(
        plan=plan,
        answer=answer and answer.strip(),
        question=labels.question(found, remarks) if asks else "",
        notes=labels.notes([*in_plan, *found]),
        remarks=remarks,
        outside_answer=rest,
    )
