"""Reads plans, reports and module maps from what agents say."""

import graphlib
import re
import unicodedata
from itertools import islice
from typing import NamedTuple

from ...bus.work import Module, Report
from ...text import clip
from . import labels, markup
from .assignments import first_assignment
from .labels import BULLET
from .markup import Unreadable, array, field, phrase, phrases, table
from .verdicts import read_verdict

__all__ = ["Plan", "Unreadable", "read_answer", "read_modules", "read_plan", "read_report", "read_verdict"]

MAX_SUMMARY = 2000
MAX_ANSWER = 20_000
MAX_VALUE = 500
MAX_EXPORTS = 50
MAX_HTML_PATHS = 20
MAX_MODULE_NAME = 40

_HTML_PATH = re.compile(r"(?<![\w./~:@%+-])(?:file://)?([\w./~@%+-]{1,300}\.html?)(?![\w/-]|\.\w)", re.IGNORECASE)
_COMMIT_ID = re.compile(r"^`?(?=[a-f]*\d)[0-9a-f]{7,64}`?(?:$|[ :\u2013\u2014-]+)")
_NO_COMMIT = re.compile(r"\W*(?:none|n/a|unchanged|not needed|same as before|no changes?)\s*(?:$|[.,;()\u2014-])", re.I)
_RESPONSIBILITY = ("responsibility", "responsibilities", "description", "purpose")


class Plan(NamedTuple):
    text: str
    tech: str


def read_plan(text: str) -> Plan | None:
    """The [PLAN] block without any assignments at its end, or None if there is no block."""
    plan, outside = markup.split_block(markup.tidy(text), "plan")
    if plan is None:
        return None
    prose = plan[: first_assignment(plan)].strip()
    before, _, last = prose.rpartition("\n")
    if len(prose) < len(plan.strip()) and last.lower() in ("```json", "```"):
        prose = before.strip()
    tech = _tech(plan) or _tech(outside) or [""]
    stack = ", ".join(_unbulleted(tech)) if re.match(BULLET, tech[0]) else tech[0]
    return Plan(prose or plan.strip(), _value(stack))


def _tech(text: str) -> list[str] | None:
    return labels.last_of_each(labels.passages(markup.lines(text))).get("tech")


def read_report(text: str) -> Report:
    lines = markup.own_lines(text)
    passages = labels.passages(lines)
    found = labels.last_of_each(passages)
    summary = clip("\n".join(found.get("summary", [])) or _last_paragraph(labels.without(lines, passages)), MAX_SUMMARY)

    def value(label: str) -> str:
        return _value(found.get(label, [""])[0])

    port = re.match(r"\D{0,20}(\d{1,5})(?!\d)", value("previewport"))
    exports = found.get("exports", [])
    exports = markup.split_list(exports[0]) if len(exports) == 1 else _unbulleted(exports)
    paths = (match[1] for line in lines if ".htm" in line.text.lower() for match in _HTML_PATH.finditer(line.text))
    return Report(
        summary=summary,
        subject=_subject(value("commit")),
        blocked=labels.question(passages, summary),
        notes=labels.notes(passages),
        exports=tuple(islice(filter(None, map(_value, exports)), MAX_EXPORTS)),
        entry_file=value("entryfile"),
        preview_cmd=value("previewcmd"),
        preview_port=int(port[1]) if port and 0 < int(port[1]) < 65536 else None,
        preview=value("preview"),
        html_paths=tuple(dict.fromkeys(paths))[:MAX_HTML_PATHS],
    )


def read_answer(text: str) -> str:
    """All that a worker says, its summary included, without its other labelled lines."""
    lines = markup.own_lines(text)
    passages = labels.passages(lines)
    kept = [line.text for line in labels.without(lines, passages)]
    for summary in labels.labelled(passages, "summary"):
        kept[summary.start] = summary.text
    return clip(markup.paragraphs(kept), MAX_ANSWER)


def _subject(text: str) -> str:
    """An agent that has made a commit of its own gives that commit's id, which is no subject."""
    subject = _value(_COMMIT_ID.sub("", text))
    return "" if _NO_COMMIT.match(subject) else subject


def _unbulleted(lines: list[str]) -> list[str]:
    """The first line, and the list that follows it."""
    marks = ((line, re.match(BULLET, line)) for line in lines)
    return [line[mark.end() :] if mark else line for index, (line, mark) in enumerate(marks) if mark or not index]


def _value(text: str) -> str:
    for mark in ("**", "`", '"'):
        if text.count(mark) == 2 and text.startswith(mark) and text.rstrip(".").endswith(mark):
            text = text.rstrip(".")[len(mark) : -len(mark)]
    return "" if markup.is_nothing(text) else clip(text, MAX_VALUE)


def _last_paragraph(lines: list[markup.Line]) -> str:
    paragraph: list[str] = []
    for line in reversed(lines):
        if line.fence is None and line.text.strip():
            paragraph.append(line.text.strip())
        elif paragraph:
            break
    return "\n".join(reversed(paragraph))


def read_modules(text: str) -> tuple[Module, ...]:
    """The last module map in a reply. Raises Unreadable unless it is whole and has no cycle."""
    modules = [_module(table(entry), number) for number, entry in enumerate(_module_entries(text), 1)]
    graph: dict[str, tuple[str, ...]] = {}
    for module in modules:
        if module.name in graph:
            raise Unreadable(f'Two modules are called "{module.name}".')
        graph[module.name] = module.depends_on
    for module in modules:
        if unknown := [name for name in module.depends_on if name not in graph]:
            raise Unreadable(f'Module "{module.name}" depends on "{unknown[0]}", which is not in the map.')
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        raise Unreadable(f"The modules form a cycle: {clip(' -> '.join(error.args[1]), MAX_VALUE)}.") from None
    return tuple(modules)


def _module_entries(text: str) -> list[object]:
    reader = markup.JsonReader()
    for span in reversed(list(markup.json_spans(markup.tidy(text)))):
        if not re.search("modules|responsibilit", span.source, re.IGNORECASE):
            continue
        value = reader.read(span)
        entries = array(table(value).get("modules", value))
        names = [phrase(field(table(entry), ("name", "module"))) for entry in entries]
        meant = "modules" in table(value) or any(field(table(entry), _RESPONSIBILITY) for entry in entries)
        if meant and not all(map(markup.is_placeholder, names)):
            return entries
    raise Unreadable('The reply holds no module map: JSON with a list of "modules".')


def _module(entry: dict[str, object], number: int) -> Module:
    name = _slug(phrase(field(entry, ("name", "module"))))
    responsibility = phrase(field(entry, _RESPONSIBILITY))
    if not name or not responsibility:
        raise Unreadable(f'Module {number} needs a "name" in letters or digits, and a "responsibility".')
    if name == "lead":
        raise Unreadable('A module cannot be called "lead", because dev-lead is taken.')
    needs = phrases(field(entry, ("dependson", "dependencies", "depends", "deps", "needs")))
    return Module(
        name=name,
        responsibility=responsibility,
        stack=phrase(field(entry, ("stack", "tech"))).replace("\n", ", "),
        paths=phrases(field(entry, ("paths", "path", "files"))),
        depends_on=tuple(dict.fromkeys(map(_slug, needs))),
    )


def _slug(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name[:MAX_VALUE]).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters))[:MAX_MODULE_NAME].rstrip("-")
