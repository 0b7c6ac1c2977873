"""Reads assignments from a reply or a plan file, as JSON or as `@name: task` lines."""

import difflib
import re
from collections.abc import Callable, Collection
from typing import cast

from ...bus.work import Assignment, Delegation
from ...config import suggestion
from ...text import headline
from . import markup
from .markup import Line, Unreadable, array, field, phrase, phrases, table

_AGENT = (
    *("agent", "agentname", "assignee", "assignedto", "assignto"),
    *("role", "specialist", "worker", "owner", "who", "to"),
)
_TASK = ("task", "title", "taskdescription", "description", "instructions", "instruction", "prompt", "work", "details")
_ID = ("id", "taskid", "key", "name")
_WHY = ("why", "reason", "rationale")
_NEEDS = ("needs", "dependson", "dependencies", "depends", "deps", "after", "requires", "blockedby")
_FILES = ("files", "paths", "file")
_EXPORTS = ("exports", "provides", "outputs")
_LISTS = ("tasks", "assignments", "delegations", "subtasks", "plan", "steps")
_PARALLEL = ("parallel", "maxparallel", "parallelism")
_KNOWN = {*_AGENT, *_TASK, *_ID, *_WHY, *_NEEDS, *_FILES, *_EXPORTS}

_KEY = re.compile(r"""[{,\n"'][ \t]{0,40}["'“]?([A-Za-z_ -]{2,20})["'”]?[ \t]{0,4}:[ \t]{0,4}["'“]?([\w@ -]{0,60})""")
_ROLE_WORD = re.compile(
    r"(?<![a-z])(dev|devops|developer|engineer|analyst|architect|lead|writer|designer|scientist|specialist|manager"
    r"|reviewer|tester|backend|frontend|qa|infra|sre)(?![a-z])",
    re.IGNORECASE,
)
_MEANT = re.compile(rf"task|{_ROLE_WORD.pattern}", re.IGNORECASE)
_MENTION = re.compile(
    r"[ \t]*+(?:(?:[-*+•]|\d{1,4}[.)]|\#{1,6})[ \t]++){0,2}(?:\[[ x]\] )?(?P<open>[*_`]{0,3})@[*_]{0,2}"
    r"(?P<name>[^\W_][\w-]{0,63}?(?: [\w-]{1,30}?){0,3})(?P<close>[*_`]{0,3})(?: ?\((?P<note>[^()]{0,200})\))?"
    r"(?P<late>[*_`]{0,3}) ?[:\uff1a](?!:)"
)
# What follows an @ in comments, style sheets and decorators.
_TAGS = re.compile(
    r"(params?|args?|returns?|throws|raises?|type|typedef|template|see|since|author|version|example|deprecated|todo"
    r"|note|license|file|brief|default|media|import|keyframes|apply|override|property|staticmethod|classmethod"
    r"|dataclass|test|input|output|component|injectable|autowired|transactional|ts-[\w-]+|font-face)(?: |$)",
    re.IGNORECASE,
)
_LABEL = re.compile(r"[\s*_#]*+(SUMMARY|EXPORTS|ENTRY_FILE|PREVIEW(_CMD|_PORT)?|TECH|NOTE|BLOCKED|COMMIT)[*_]*:")
_GOES_ON = re.compile(rf"\s|{markup.BULLET}")
_BREAK = re.compile(r"\#{1,6} |[-*_]{3,}\s*$")


def read_delegation(text: str) -> Delegation | None:
    """The assignments in a reply, or None if it is prose. Raises Unreadable rather than drop one."""
    plan, outside = markup.split_block(markup.tidy(text), "plan")
    return _read(outside) or (_read(plan) if plan else None)


def refuse_slips(text: str, names: Collection[str]) -> None:
    """In the user's own plan, for what would lose a task or a dependency. `names` are those of the agents."""
    text = markup.tidy(text)
    if spans := [span for span in markup.json_spans(text) if _block(span, markup.JsonReader(), alone=False)]:
        for span in spans:
            head, entries = _entries(markup.JsonReader().read(span))
            _refuse_misspelt(head, "The plan", ["tasks", "parallel", "why"], {*_LISTS, *_PARALLEL, *_WHY})
            for number, entry in enumerate(entries, 1):
                _refuse_misspelt(table(entry), f"Assignment {number}", list(Assignment.model_fields), _KNOWN)
        return
    agents = {_spelling(name) for name in names}
    for line in markup.lines(text):
        start, colon, _ = line.text.partition(":")
        if colon and line.fence is None and "@" not in start and start[:1].strip() and _spelling(start) in agents:
            raise Unreadable(f'"{headline(line.text)}" has no @ before its agent. Add one, or indent the line.')


def _refuse_misspelt(fields: dict[str, object], what: str, usual: list[str], known: Collection[str]) -> None:
    for key in fields:
        if key not in known and difflib.get_close_matches(key, usual, cutoff=0.8):
            raise Unreadable(f'{what} has the unknown key "{headline(key)}".{suggestion(key, usual)}')


def read_handoffs(text: str, names: Collection[str]) -> tuple[Assignment, ...]:
    """The `@name: task` lines that address one of `names`, which is how each is then spelled."""
    known = {_spelling(name): name for name in names}
    found = _mentions(
        markup.lines(markup.tidy(text)),
        lambda line, mention: line.fence is None and _spelling(mention["name"]) in known,
    )
    return tuple(item.but(agent=known[_spelling(item.agent)]) for item in found if item.task)


def first_assignment(text: str) -> int:
    """The offset at which assignments begin, or the length of the text."""
    end = next((span.start for span in markup.json_spans(text) if _agents_named(span.source)), len(text))
    offset = 0
    for line in markup.lines(text[:end]):
        if (mention := _MENTION.match(line.text)) and _addresses_an_agent(line, mention):
            return offset
        offset += len(line.text) + 1
    return end


def without_assignments(text: str) -> str:
    """The prose of a reply, without the assignments and the fences that held them."""
    pieces: list[str] = []
    copied = 0
    for span in markup.json_spans(text):
        if _agents_named(span.source):
            pieces.append(text[copied : span.start])
            copied = span.end
    lines = markup.lines("".join([*pieces, text[copied:]]))
    for index, _, taken in reversed(_mention_lines(lines, _addresses_an_agent)):
        del lines[index : index + 1 + taken]
    return "\n".join(line.text for line in markup.without_empty_fences(lines))


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _read(text: str) -> Delegation | None:
    reader = markup.JsonReader()
    tasks: list[Assignment] = []
    seen: set[Assignment] = set()
    parallel = None
    why = ""
    prose: list[str] = []
    copied = 0
    for span in markup.json_spans(text):
        alone = not copied and len(text) - (span.end - span.start) < 200 and _is_all(text, span)
        if block := _block(span, reader, alone):
            # A model often repeats its assignments in a second block.
            tasks += [task for task in block.tasks if task not in seen]
            seen.update(block.tasks)
            parallel = block.parallel or parallel
            why = block.why or why
            prose.append(text[copied : span.start])
            copied = span.end
    assigned = {_spelling(task.agent) for task in tasks}
    for task in _mentions(markup.lines("".join([*prose, text[copied:]])), _addresses_an_agent):
        if _spelling(task.agent) in assigned or markup.is_placeholder(task.task):
            continue
        if not task.task:
            raise Unreadable(f'"@{task.agent}:" has no task after it.')
        tasks.append(task)
    return Delegation(tasks=tuple(tasks), parallel=parallel, why=why) if tasks else None


def _is_all(text: str, span: markup.Span) -> bool:
    return (text[: span.start] + text[span.end :]).strip("` \n").strip().lower() in ("", "json")


def _agents_named(source: str) -> int:
    """How many keys in this JSON, valid or not, name an agent."""
    pairs = ((_spelling(key), value) for key, value in _KEY.findall(source))
    return sum(key == "agent" or (key in _AGENT and bool(_ROLE_WORD.search(value))) for key, value in pairs)


def _block(span: markup.Span, reader: markup.JsonReader, alone: bool) -> Delegation | None:
    named = _agents_named(span.source)
    if not named and "task" not in span.source.lower():
        return None
    try:
        value = reader.read(span)
    except Unreadable:
        if alone or (named and _MEANT.search(span.source)):
            raise
        return None
    head, entries = _entries(value)
    if all(markup.is_placeholder(phrase(field(table(entry), _AGENT))) for entry in entries):
        return None
    if not any(_is_meant(table(entry), alone) for entry in entries):
        if alone and (head or named):
            raise Unreadable('Each assignment must be an object with "agent" and "task".')
        return None
    if span.source.count('"agent"') > _count_agents(value):
        raise Unreadable("The JSON is not valid: some assignments run into each other.")
    tasks = tuple(_assignment(entry, number) for number, entry in enumerate(entries, 1))
    width = re.match(r"[1-9]\d{0,5}\b", phrase(field(head, _PARALLEL)))
    return Delegation(tasks=tasks, parallel=int(width[0]) if width else None, why=phrase(field(head, _WHY)))


def _count_agents(value: object) -> int:
    """How often "agent" survived parsing. Mending can merge two entries, and so can a repeated key."""
    if isinstance(value, dict):
        return sum((key == "agent") + _count_agents(item) for key, item in cast(dict[str, object], value).items())
    if isinstance(value, list):
        return sum(map(_count_agents, cast(list[object], value)))
    return value.count("agent") if isinstance(value, str) else 0


def _entries(value: object) -> tuple[dict[str, object], list[object]]:
    """The object around the assignments, if there is one, and the assignments."""
    head: dict[str, object] = {}
    entries: list[object] = []
    for item in array(value):
        outer = table(item)
        inner = [outer[key] for key in _LISTS if isinstance(outer.get(key), list | dict)]
        if inner and field(outer, _AGENT) is None:
            inner_head, found = _entries(inner[0])
            head |= outer | inner_head
            entries += found
        elif isinstance(item, list):
            entries += _entries(cast(list[object], item))[1]
        else:
            entries.append(item)
    return head, entries


def _is_meant(entry: dict[str, object], alone: bool) -> bool:
    """Tells an assignment, even a faulty one, from other data that has a "task" or a "role"."""
    agent = field(entry, _AGENT)
    has_task = field(entry, _TASK) is not None
    is_role = agent is not None and bool(_ROLE_WORD.search(phrase(agent)))
    if "agent" in entry:
        return "task" in entry or is_role or entry.keys() <= _KNOWN
    if is_role and has_task:
        return "task" in entry or entry.keys() <= _KNOWN
    return "task" in entry and (alone or any(key in entry for key in ("needs", "why", "exports")))


def _assignment(value: object, number: int) -> Assignment:
    entry = table(value)
    if not entry:
        raise Unreadable(f'Assignment {number} is not an object with "agent" and "task".')
    agent = field(entry, _AGENT)
    if not isinstance(agent, str) or not agent.strip() or markup.is_placeholder(agent):
        raise Unreadable(f'Assignment {number} needs "agent": the name of one agent.')
    parts = [phrase(entry[key]) for key in _TASK if entry.get(key)]
    title = headline(phrase(entry.get("title")))
    # A title that had to be cut holds instructions, so it stays in the task.
    task = "\n\n".join(dict.fromkeys(part for part in parts if part != title)).strip() or title
    if not task:
        raise Unreadable(f'Assignment {number} needs "task": what to do.')
    return Assignment(
        agent=phrase(agent),
        task=task,
        id=phrase(field(entry, _ID)),
        title="" if markup.is_placeholder(title) else title,
        why=phrase(field(entry, _WHY)),
        needs=phrases(field(entry, _NEEDS)),
        files=phrases(field(entry, _FILES)),
        exports=phrases(field(entry, _EXPORTS)),
    )


def _addresses_an_agent(line: Line, mention: re.Match[str]) -> bool:
    name = mention["name"]
    if not markup.is_prose(line):
        return False
    if _ROLE_WORD.search(name):
        return " " not in name or not _TAGS.match(name) or name.lower().startswith("test ")
    like_code = line.fence is not None or "`" in mention["open"] or "_" in name or re.search("[a-z][A-Z]", name)
    return not like_code and not _TAGS.match(name) and (" " not in name or name.istitle())


def _mentions(lines: list[Line], addresses: Callable[[Line, re.Match[str]], bool]) -> list[Assignment]:
    found: list[Assignment] = []
    for index, mention, taken in _mention_lines(lines, addresses):
        rest = (line.text.rstrip() for line in lines[index + 1 : index + 1 + taken])
        task = "\n".join([_first_line(mention), *rest]).strip()
        note = f" ({mention['note']})" if mention["note"] and task else ""
        found.append(Assignment(agent=mention["name"], task=task + note))
    return found


def _mention_lines(
    lines: list[Line], addresses: Callable[[Line, re.Match[str]], bool]
) -> list[tuple[int, re.Match[str], int]]:
    """Where each mention is, and how many more lines its task takes."""
    starts = [
        (index, mention)
        for index, line in enumerate(lines)
        if "@" in line.text and (mention := _MENTION.match(line.text)) and addresses(line, mention)
    ]
    ends = [*(index for index, _ in starts[1:]), len(lines)]
    return [
        (index, mention, _length(_first_line(mention), lines[index].fence, lines[index + 1 : end], end == len(lines)))
        for (index, mention), end in zip(starts, ends, strict=False)
    ]


def _first_line(mention: re.Match[str]) -> str:
    first = mention.string[mention.end() :].strip()
    if (mark := mention["open"]) and not mention["close"] and not mention["late"]:
        first = first.removeprefix(mark) if first.startswith(mark) else first.removesuffix(mark)
    return first.strip()


def _length(first: str, fence: str | None, rest: list[Line], last: bool) -> int:
    """A task runs to the next mention. After the last one, a new paragraph of prose is a sign-off."""
    latest = first
    gap = False
    for taken, line in enumerate(rest):
        if fence is not None and line.marker:
            return taken
        if line.fence == fence and line.text.strip():
            invited = not latest or latest.endswith(":") or _GOES_ON.match(line.text)
            if _LABEL.match(line.text) or (latest and _BREAK.match(line.text)) or (last and gap and not invited):
                return taken
        gap = not line.text.strip()
        latest = line.text.strip() or latest
    return len(rest)
