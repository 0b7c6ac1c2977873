"""Reads a reviewer's verdict. Whatever is in doubt is not a pass."""

import re

from ...bus.work import Verdict
from ...text import clip
from . import labels, markup
from .markup import Line

MAX_ISSUES = 50
MAX_ISSUE = 2000
LONG_OUTPUT = 200
"""Lines."""

_PASS = r"pass(?:ed|es)?|approved?"
_FAIL = r"fail(?:ed|s|ure)?|reject(?:ed)?|not[ -]pass(?:ed)?|no[ -]pass|changes requested|needs (?:changes|work)"
_VERDICT = re.compile(
    rf"(?<![a-z0-9])verdict(?: is)?(?P<gap>[^\w\n\"'<|]{{1,12}}+)"
    rf"(?:(?P<fail>{_FAIL})(?![a-z0-9])|(?P<pass>{_PASS})\b)?",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\bverdict ?:", re.IGNORECASE)
_OPENING = re.compile(
    r"[^\w\"'`“>]*+(?:\d{1,3}[.)] )?(?:(?:my|the|final|overall|review|qa|revised|updated) ){0,3}", re.I
)
_HEADING = re.compile(_OPENING.pattern + r"verdict\W*+", re.IGNORECASE)
_CHOICE = re.compile(r"\W{0,6}(?:or|/|\|)\W{0,6}(?:verdict\W{0,4})?(?:pass|fail)", re.IGNORECASE)
_CONDITION = re.compile(
    r"^\W*+(?:or|when|once|after|only|means|is|would|should|requires|except|but|not|for)\b|^-\w|\?|\bfail\b"
    r"|\b(?:if|unless|provided|assuming|pending|until|otherwise|conditional(?:ly)?|subject to|as long as)\b",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(
    r"^\W*+or\W*+$|\b(?:example|e\.g\.|format|template|(?:reply|respond|answer|end) with|would (?:be|say|write|give)"
    r"|says|said|wrote|claims|contains|prints)\b[^.:]{0,40}:$",
    re.IGNORECASE,
)
# Some scripts put no space after a sentence, and some no mark either. Latin, Greek and Cyrillic end at U+052F.
_SENTENCE_END = re.compile(r"(?:[.!\u3002\uff01\uff0e\u0964\u06d4\u1362\u0589] ?|[^\W\0-\u052f][\u0e31-\u0e4e]*)$")
_WITHHELD = re.compile(
    r"(?:不能|无法|無法|不会|不會|不给|不是|不应|不可|如果|否则|才能|ไม่สามารถ|ไม่ให้|ถ้า)[^.!。\uff01]*$"
)
"""Chinese and Thai put "cannot" and "if" before the verdict, where other scripts without spaces put them after it."""
_PRAISE = re.compile(
    r"(?:\W*+(?:lgtm|ok(?:ay)?|fine|good|(?:it |this |the change |all |everything )?looks (?:good|fine|right|correct)"
    r"(?: to me)?|all good|no (?:issues|problems|concerns)(?: found)?|(?:issues: )?none|nice work|well done"
    r"|(?:both|all|the)(?: (?:the|\w+))?? (?:issues?|points?) (?:is|are|has been|have been|were|was)(?: now)?"
    r" (?:mended|fixed|addressed|resolved)))*+\W*+",
    re.IGNORECASE,
)
_ITEM = re.compile(r"(?P<indent>\s*+)(?:\#{1,6} )?[*_]{0,2}(?:(?P<number>\(?\d{1,3}[.)])[*_]{0,2}|[-*+•])\s++")
_SECTION = re.compile(
    r"\W*+(?:(?P<issues>(?:blocking )?(?:issues|problems|findings))|suggestions|notes|nits|summary)", re.I
)


def read_verdict(text: str) -> Verdict | None:
    """The last real verdict, or None if there is none."""
    lines = _closed(markup.own_lines(text))
    said = [(index, _plain(line.text)) for index, line in enumerate(lines) if line.text.strip()]
    passed: bool | None = None
    where = 0
    for place, (index, plain) in enumerate(said):
        line = lines[index]
        if line.fence is not None or "verdict" not in plain.lower() or line.text.lstrip().startswith(">"):
            continue
        if len(plain) < 60 and _HEADING.fullmatch(plain) and place + 1 < len(said):
            index, word = said[place + 1]
            plain = f"verdict: {word}"
        elif place in (0, len(said) - 1) and plain.count("`") == 2:
            plain = plain.removeprefix("`").removesuffix("`") if plain[0] == plain[-1] else plain
        quoted = _is_shown(line.text, said[place - 1][1] if place else "")
        for match in _VERDICT.finditer(plain):
            reading = _reading(plain, match)
            if reading == "fail":
                passed = False
                where = index
            elif not quoted and (reading == "pass" or (reading == "aside" and passed is not False)):
                passed = True
                where = index
            elif reading == "doubt" and passed:
                passed = None
    if passed is None:
        return None
    whole = "\n".join(line.text for line in lines)
    found = labels.labelled(labels.passages(lines), "note")
    # In a numbered list of issues, a note is an issue too.
    rest = labels.without(lines, [each for each in found if passed or not _is_numbered(lines[each.start])])
    rest[where] = lines[where]
    if not passed:
        return Verdict(passed=False, issues=_issues(rest, where), text=whole, notes=labels.notes(found))
    return Verdict(passed=True, text=whole, notes=labels.bounded([*labels.notes(found), _beside(rest, where)]))


def _closed(lines: list[Line]) -> list[Line]:
    """Long output may hold a stray fence, or be cut inside one. That does not hide the reply's last line."""
    if lines[-1].fence == "" and not lines[-1].marker and len(lines) > LONG_OUTPUT:
        return [*lines[:-1], Line(lines[-1].text, None)]
    return lines


def _is_numbered(line: Line) -> bool:
    item = _ITEM.match(line.text)
    return bool(item and item["number"])


def _beside(lines: list[Line], where: int) -> str:
    """What a reviewer says beside its pass, unless it is only praise."""
    own = _plain(lines[where].text)
    own = _VERDICT.sub("", own) if _VERDICT.search(own) else re.sub(rf"(?i){_PASS}", "", own, count=1)
    own = "" if _OPENING.fullmatch(own.rstrip(" .!✅")) else own.strip(" :,-\u2013\u2014")
    others = [*lines[:where], Line(own, None), *lines[where + 1 :]]
    said = _prose([line for line in others if not _HEADING.fullmatch(_plain(line.text[:80]))])
    return "" if _PRAISE.fullmatch(said) else said


def _is_shown(line: str, previous: str) -> bool:
    """Whether a line is shown rather than said: as code, from a diff, as an example or in a list of choices."""
    listed = _ITEM.match(line) and _VERDICT.search(previous[:80])
    return bool(re.match(r"    |\t|[+-]\w", line) or listed or _EXAMPLE.search(previous[-120:]))


def _plain(line: str) -> str:
    return " ".join(re.sub(r"[*_]", "", line).split())


def _reading(line: str, match: re.Match[str]) -> str:
    """Whether this mention of a verdict is a pass, a fail, a pass said as an aside, in doubt, or only talk."""
    before = line[max(0, match.start() - 80) : match.start()]
    after = line[match.end() : match.end() + 300]
    opens = match.start() < 80 and bool(_OPENING.fullmatch(before))
    if not match["fail"] and not match["pass"]:
        return "doubt" if opens and _LABEL.match(line, match.start()) and after[:1].isalpha() else "talk"
    if _CHOICE.match(after) or before.endswith(("`", '"', "'", "“")) or re.search(r"\bor $", before):
        return "talk"
    if match["fail"]:
        return "fail" if opens or not re.match(r"\W*+(if|when|otherwise|and)\b", after, re.IGNORECASE) else "talk"
    ends_a_paragraph = _SENTENCE_END.search(before) and not _WITHHELD.search(before) and not after.strip(" .!。✅")
    if not opens and not ends_a_paragraph:
        return "talk"
    if _CONDITION.search(after) or "~" in before + match["gap"] or "?" in match["gap"]:
        return "doubt"
    return "pass" if opens else "aside"


def _issues(lines: list[Line], where: int) -> tuple[str, ...]:
    """The list after the verdict, else the one before it, else the prose."""
    before = lines[:where]
    after = lines[where + 1 :]
    rest = re.split(rf"(?i)\b(?:{_FAIL})\b", lines[where].text, maxsplit=1)[-1].strip(" *_`.:,-\u2013\u2014❌")
    found = _items(after) or _items(before) or [" ".join([rest, _prose(after)]).strip() or _prose(before)]
    return tuple(clip(issue, MAX_ISSUE) for issue in found[:MAX_ISSUES] if issue)


def _prose(lines: list[Line]) -> str:
    return " ".join(word for line in lines if not line.marker and not _is_heading(line) for word in line.text.split())


def _is_heading(line: Line) -> bool:
    return bool(_is_section(line)) and not line.text.partition(":")[2].strip(" *_")


def _is_section(line: Line) -> re.Match[str] | None:
    section = _SECTION.match(line.text) if line.fence is None and not _ITEM.match(line.text) else None
    return section if section and len(line.text) < section.end() + 16 else None


def _items(lines: list[Line]) -> list[str]:
    sections = [(index, bool(section["issues"])) for index, line in enumerate(lines) if (section := _is_section(line))]
    if (start := next((index for index, issues in sections if issues), None)) is not None:
        lines = lines[start + 1 : next((index for index, issues in sections if index > start and not issues), None)]
    marks = [_ITEM.match(line.text) if line.fence is None else None for line in lines]
    numbered = any(mark and mark["number"] for mark in marks)
    indent = min((len(mark["indent"]) for mark in marks if mark and bool(mark["number"]) == numbered), default=0)
    items: list[list[str]] = []
    inside = gap = False
    for line, mark in zip(lines, marks, strict=True):
        if mark and bool(mark["number"]) == numbered and len(mark["indent"]) <= indent + 1:
            items.append([line.text[mark.end() :].strip()])
            inside = True
        elif line.text.strip() and line.fence is None:
            inside = inside and not _is_section(line) and (not gap or line.text[0].isspace())
            if inside:
                items[-1].append(line.text.strip())
        gap = not line.text.strip()
    return [" ".join(item).replace("**", "") for item in items]
