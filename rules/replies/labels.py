"""Finds a reply's labelled lines, such as `SUMMARY:` and `NOTE:`, and the text that belongs to each."""

import re
from dataclasses import dataclass

from ...text import clip
from . import markup
from .markup import BULLET, Line

MAX_NOTE = 2000
MAX_NOTES = 20
MAX_QUESTION = 4000
MAX_VALUE = 500

_LABEL = re.compile(
    rf"(?P<indent>[ \t]*+)(?P<bullet>{BULLET})?(?P<heading>\#{{1,6}} )?"
    r"(?:[⚠⛔🚫❌❗📝]\ufe0f? ?)?(?P<open>[*_`]{0,3})"
    r"(?P<label>summary|exports|entry\\?[_ ]file|preview(?:\\?[_ ](?:cmd|command|port|url))?|tech(?: stack)?"
    r"|notes?|blocked|commit(?: subject| message)?)"
    r"(?: \([^()]{1,40}\)| (?:to|for) (?:the )?(?:lead|user)(?: and (?:the )?user)?)?"
    r"(?P<close>[*_`]{0,3})(?P<colon> ?[:\uff1a]| [-\u2013\u2014] |\s*+$)",
    re.IGNORECASE,
)
_SAME_LABEL = {
    "previewcommand": "previewcmd",
    "previewurl": "preview",
    "techstack": "tech",
    "notes": "note",
    "commitsubject": "commit",
    "commitmessage": "commit",
}
_FOR_A_READER = {
    "summary": "",
    "tech": "Tech stack:",
    "entryfile": "Open:",
    "previewcmd": "Start it with:",
    "previewport": "Port:",
}
_EVERYDAY_WORDS = ("note", "blocked", "commit")
_SOMETHING_ELSE = re.compile(r"""@[\w -]{1,60}:|\#{1,6} |\W{0,6}verdict\b|\[/?(?:plan|answer)\]|\[?\s*\{|\[$""", re.I)
_HEADING_OR_RULE = re.compile(r"[-*_=]{3,}|\*\*[^*]+\*\*:?")
_DENIAL = re.compile(
    r"[\W_]*+(?:(?:none|no|nope|false|0|n/?a|null|nothing|not (?:blocked|applicable|at all|any ?more)|no longer"
    r"|no (?:blockers?|notes?|issues?)|nothing (?:is )?(?:blocking|blocks|blocked|to (?:note|report|add)|needed))"
    r"(?: (?:me|now|here|so far|at this time|blocked))?[*_`]*+(?:\s*+$|[.,;:!)](?!\w)| [-\u2013(]| ?\u2014)|$)",
    re.IGNORECASE,
)


@dataclass
class Passage:
    """A label with its text, which stands on the lines from `start` up to `end`."""

    label: str
    lines: list[str]
    start: int
    end: int

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def passages(lines: list[Line]) -> list[Passage]:
    """In the order of the reply. One that only echoes the prompt's `<blank to fill in>` has no lines."""
    found: list[Passage] = []
    current: Passage | None = None
    gap = False
    for index, line in enumerate(lines):
        text = line.text.strip()
        if opened := _opened(line, index):
            if found and found[-1].label == "summary":
                _take_paragraphs(found[-1], lines[found[-1].end : index])
            found.append(opened)
            current = opened
            if markup.is_placeholder(opened.text):
                opened.lines.clear()
                current = None
        elif current and text and not _goes_on(current, line, gap):
            current = None
        elif current and text:
            current.end = index + 1
            if not line.marker:
                current.lines.append(text)
        gap = not text or line.marker
    return found


def _take_paragraphs(summary: Passage, between: list[Line]) -> None:
    """Plain paragraphs between a summary and the next label are part of it. After the last label they are chatter."""
    texts = [line.text.strip() for line in between]
    if not summary.lines or any(line.fence is not None for line in between):
        return
    if any(_SOMETHING_ELSE.match(text) or _HEADING_OR_RULE.fullmatch(text) for text in texts):
        return
    if more := markup.paragraphs(texts):
        summary.lines += ["", *more.split("\n")]
        summary.end += len(between)


def _opened(line: Line, index: int) -> Passage | None:
    label = _LABEL.match(line.text) if markup.is_prose(line) else None
    if not label:
        return None
    name = re.sub(r"[^a-z]", "", label["label"].lower())
    name = _SAME_LABEL.get(name, name)
    if not label["label"].isupper() and not _is_meant(name, label, line):
        return None
    text = line.text[label.end() :].strip()
    if (mark := label["open"]) and not label["close"]:
        text = (text.removeprefix(mark) if text.startswith(mark) else text.removesuffix(mark)).strip()
    return Passage(name, [text] if text else [], index, index + 1)


def _is_meant(name: str, label: re.Match[str], line: Line) -> bool:
    """Without capitals, "blocked" or "note" may be a field or a state of the program that the reply describes."""
    punctuation = label["colon"].strip()
    if punctuation not in ("", ":", "\uff1a"):
        return False
    if name not in _EVERYDAY_WORDS:
        return True
    like_code = label["indent"] or line.fence is not None or "`" in label["open"]
    listed = label["bullet"] and (name != "note" or label["label"].islower())
    return not like_code and not listed and bool(punctuation or label["heading"] or label["open"])


def _goes_on(passage: Passage, line: Line, gap: bool) -> bool:
    """A passage is a paragraph, with any list that it announces. A question runs on, since all of it is needed."""
    text = line.text.strip()
    if line.fence == "json" or (markup.is_prose(line) and _SOMETHING_ELSE.match(text)):
        return False
    if not passage.lines or (passage.label == "blocked" and not _DENIAL.match(passage.lines[0])):
        return True
    if passage.label == "note" and line.fence is not None:
        return any(each.endswith(":") for each in passage.lines[:5])
    if line.marker:
        return False
    listed = re.match(BULLET, text) and (passage.lines[-1].endswith(":") or re.match(BULLET, passage.lines[-1]))
    return not gap or bool(listed)


def last_of_each(found: list[Passage]) -> dict[str, list[str]]:
    return {passage.label: passage.lines for passage in found if passage.lines}


def without(lines: list[Line], found: list[Passage]) -> list[Line]:
    """The same lines, with those of these passages made blank."""
    kept = list(lines)
    for passage in found:
        kept[passage.start : passage.end] = [Line("", None)] * (passage.end - passage.start)
    return kept


def for_a_reader(text: str) -> str:
    """The text with plain words for its labels in capitals, and without the labelled lines that only say "none"."""
    reworded = (_reworded(line) for line in markup.lines(text))
    return "\n".join(line for line in reworded if line is not None).strip()


def _reworded(line: Line) -> str | None:
    label = _LABEL.match(line.text) if line.fence is None else None
    if not (label and label["label"].isupper() and (passage := _opened(line, 0))):
        return line.text
    if passage.text and (markup.is_nothing(passage.text) or markup.is_placeholder(passage.text)):
        return None
    words = _FOR_A_READER.get(passage.label, f"{passage.label.capitalize()}:")
    return f"{label['indent']}{label['bullet'] or ''}{f'{words} {passage.text}'.strip()}"


def labelled(found: list[Passage], *labels: str) -> list[Passage]:
    return [passage for passage in found if passage.label in labels]


def notes(found: list[Passage]) -> tuple[str, ...]:
    said: list[str] = []
    for passage in labelled(found, "note", "blocked"):
        if passage.label == "blocked":
            # "BLOCKED: no, but ..." holds nothing up, and still says something.
            if (denial := _DENIAL.match(passage.text)) and re.search(r"(?i)\b(but|however|though)\b", passage.text):
                said.append(passage.text[denial.end() :])
        elif re.match(BULLET, passage.text):
            said += re.split(rf"(?m)^{BULLET}", passage.text)
        else:
            said.append(passage.text)
    return bounded([note for note in said if not _DENIAL.fullmatch(note.strip())])


def bounded(said: list[str]) -> tuple[str, ...]:
    """Each note on one line, once. Those past the limit are joined, so that a flood of them stays small."""
    unique = list(dict.fromkeys(" ".join(note.split()) for note in said if note.strip()))
    kept = [*unique[: MAX_NOTES - 1], " ".join(unique[MAX_NOTES - 1 :])]
    return tuple(clip(note, MAX_NOTE) for note in kept if note)


def question(found: list[Passage], explanation: str) -> str:
    """What the `BLOCKED:` lines ask for. `explanation` stands in where they only say that it is so."""
    asked: list[str] = []
    for passage in labelled(found, "blocked"):
        if re.fullmatch(r"(?i)\W*(yes|true|see above)\W*", passage.text):
            asked.append(explanation or "It gave no reason.")
        elif not _DENIAL.match(passage.text):
            asked.append(passage.text)
    return clip("\n".join(dict.fromkeys(asked)), MAX_QUESTION)


def unbulleted(lines: list[str]) -> list[str]:
    """The first line, and the list that follows it."""
    marks = ((line, re.match(BULLET, line)) for line in lines)
    return [line[mark.end() :] if mark else line for index, (line, mark) in enumerate(marks) if mark or not index]


def value(text: str) -> str:
    """What a one-line label says, without the marks around it. Empty if it only says "none"."""
    for mark in ("**", "`", '"'):
        if text.count(mark) == 2 and text.startswith(mark) and text.rstrip(".").endswith(mark):
            text = text.rstrip(".")[len(mark) : -len(mark)]
    return "" if markup.is_nothing(text) else clip(text, MAX_VALUE)
