"""The message with which a task lands."""

import re
import textwrap

from ..bus.work import Report
from ..text import headline
from .replies.markup import BULLET

WIDTH = 72
LONGEST_LINE = 100
"""What commitlint's usual rules allow, in the subject and in the body."""

_ITEM = re.compile(BULLET)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?](?: |$)|。")
_CLAUSE_END = re.compile(r",? (?:so that|so|that|which|because|and|with|when|by) |[,;:] | \(")


def commit_message(run: str, task: str, agent: str, title: str, report: Report) -> str:
    """`report` describes the whole change."""
    subject = headline(report.subject, LONGEST_LINE).rstrip(".") or _subject(title, report.summary)
    paragraphs = report.summary.split("\n\n")
    body = "\n\n".join(_wrapped(each) for each in paragraphs if each.rstrip(".") != subject)
    trailers = f"Callboard-Run: {run}\nCallboard-Task: {task}\nCallboard-Agent: {agent}\n"
    return "\n\n".join(part for part in (subject, body, trailers) if part)


def _subject(title: str, summary: str) -> str:
    """A title that is only the start of a long instruction gives way to something whole."""
    if not title.endswith("…"):
        return title.rstrip(".:") or title
    for text in (title, headline(summary, 1000)):
        sentence = _SENTENCE_END.split(text)[0]
        if WIDTH // 6 <= len(sentence) <= WIDTH and not sentence.endswith("…"):
            return sentence.rstrip(":")
    ends = [end.start() for end in _CLAUSE_END.finditer(title) if end.start() >= WIDTH // 4]
    return title[: ends[-1]].rstrip(",;:") if ends else title


def _wrapped(summary: str) -> str:
    """Prose is filled, and each item of a list keeps a line of its own."""
    blocks: list[str] = []
    for line in summary.split("\n"):
        words = " ".join(line.split())
        if blocks and not _ITEM.match(words):
            blocks[-1] += f" {words}"
        else:
            blocks.append(words)
    return "\n".join(map(_filled, blocks))


def _filled(block: str) -> str:
    item = _ITEM.match(block)
    # A path or an address is of no use in two pieces. A script that has no spaces must be broken somewhere.
    unbroken = all((word.isascii() and len(word) < LONGEST_LINE - 5) or "://" in word for word in block.split())
    indent = " " * item.end() if item else ""
    return textwrap.fill(block, WIDTH, subsequent_indent=indent, break_long_words=not unbroken, break_on_hyphens=False)
