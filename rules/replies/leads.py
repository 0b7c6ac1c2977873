"""Reads what a lead says beside its assignments: a plan, an answer, a question, notes and remarks."""

import re
from typing import NamedTuple

from ...text import clip
from . import labels, markup
from .assignments import first_assignment, without_assignments

MAX_REMARKS = 20_000


class Plan(NamedTuple):
    text: str
    tech: str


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
    block, outside = markup.split_block(rest, "plan") if plans else (None, rest)
    plan = None if block is None else _plan(block, outside)
    lines = markup.lines(without_assignments(outside))
    found = labels.passages(lines)
    spoken = labels.labelled(found, "note", "blocked") if asks else labels.labelled(found, "note")
    remarks = clip(markup.paragraphs(line.text.rstrip() for line in labels.without(lines, spoken)), MAX_REMARKS)
    in_plan = labels.passages(markup.lines(plan.text)) if plan else []
    return Words(
        plan=plan,
        answer=answer and labels.for_a_reader(answer),
        question=labels.question(found, remarks) if asks else "",
        notes=labels.notes([*in_plan, *found]),
        remarks=labels.for_a_reader(remarks),
        outside_answer=rest,
    )


def _plan(block: str, outside: str) -> Plan:
    """Without any assignments at its end."""
    prose = block[: first_assignment(block)].strip()
    before, _, last = prose.rpartition("\n")
    if len(prose) < len(block.strip()) and last.lower() in ("```json", "```"):
        prose = before.strip()
    tech = _tech(block) or _tech(outside) or [""]
    stack = ", ".join(labels.unbulleted(tech)) if re.match(markup.BULLET, tech[0]) else tech[0]
    return Plan(labels.for_a_reader(prose or block), labels.value(stack))


def _tech(text: str) -> list[str] | None:
    return labels.last_of_each(labels.passages(markup.lines(text))).get("tech")
