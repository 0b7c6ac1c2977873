"""Finds the structure in a reply: code fences, tagged blocks and JSON among prose. Every scan is linear."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, cast

from ...text import printable

MAX_DEPTH = 12
MAX_MENDED = 12_000
"""Characters of broken JSON that are mended in one reply. Mending can take quadratic time."""

BULLET = r"(?:[-*+•]|\d{1,3}[.)])[ \t]++"
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})[ \t]*([\w+#-]*)")
_PROSE = {None, "", "text", "txt", "plain", "plaintext", "markdown", "md", "plan", "tasks", "assignments"}
_DATA = {"json", "jsonc", "json5", "jsonl", "js", "javascript"}
_TAG = re.compile(r"(?<!`)[*_]{0,3}\\?\[ ?(/?) ?(plan|answer) ?\\?\](?![(`])[*_]{0,3}:?", re.IGNORECASE)
_JSON_START = re.compile(
    r"(?P<quoted>(?<!`)`` [^\n]*+)|"
    r"""(?:\[\s*+(?:(?://|\#|/\*)[^\n\[]{0,200}+\s*+|"[^"\n\[]{0,200}+"\s*+,\s*+|(?:null|\d{1,9}),\s*+){0,5})?"""
    r"""\{\s*+(?:(?://|\#|/\*)[^\n{]{0,200}+\s*+){0,5}["'“]?[\w -]{1,40}+["'”]?\s*+:"""
)
_JSON_TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|(?<![\w'])'(?:[^'\\\n]|\\.|'(?=\w))*+'?|“[^”\n]*+"""
    r"|(?P<noise>,(?=\s*+[\]}])|(?<![:\w])//[^\n]*+|(?<=\s)\#\s[^\n]*+|(?<![\w/*])/\*.*?(?:\*/|\Z))"
    r"|(?P<open>[\[{])|(?P<close>[\]}])|(?P<fence>```)",
    re.DOTALL,
)


class Unreadable(ValueError):
    """A reply was meant to hold data that cannot be used. The message is a sentence for its author."""


class Line(NamedTuple):
    text: str
    fence: str | None
    """The language of the code fence that holds this line or that it marks; None outside."""
    marker: bool = False


class Span(NamedTuple):
    """What looks like a JSON array or object, without its comments and trailing commas."""

    start: int
    end: int
    source: str
    closed: bool
    depth: int


def tidy(text: str) -> str:
    """The text without colours, a byte-order mark or CRLF."""
    return printable(text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n"))


def lines(text: str) -> list[Line]:
    found: list[Line] = []
    opener = ""
    language = None
    for line in text.split("\n"):
        mark = _FENCE.match(line)
        if mark and not opener and "`" not in line[mark.end() :]:
            opener = mark[1]
            language = mark[2].lower()
            found.append(Line(line, language, marker=True))
        elif mark and opener and mark[1].startswith(opener) and not line[mark.end(1) :].strip():
            found.append(Line(line, language, marker=True))
            opener = ""
            language = None
        else:
            found.append(Line(line, language))
    return found


def own_lines(text: str) -> list[Line]:
    """The lines of a reply. One that is wrapped whole in a plain fence is read as if it were not."""
    found = lines(tidy(text).strip())
    wrapped = len(found) > 2 and found[0].marker and found[-1].marker and found[0].fence in _PROSE
    if wrapped and not any(line.marker for line in found[1:-1]):
        return lines("\n".join(line.text for line in found[1:-1]).strip())
    return found


def without_empty_fences(found: list[Line]) -> list[Line]:
    markers = [index for index, line in enumerate(found) if line.marker]
    empty: set[int] = set()
    for start, end in zip(markers[::2], markers[1::2], strict=False):
        if not any(line.text.strip() for line in found[start + 1 : end]):
            empty.update(range(start, end + 1))
    return [line for index, line in enumerate(found) if index not in empty]


def is_prose(line: Line) -> bool:
    return line.fence in _PROSE


def without_code(text: str) -> str:
    """Blanks the fences that hold code or a quotation, and keeps every offset."""
    kept = _PROSE | _DATA
    return "\n".join(line.text if line.fence in kept else " " * len(line.text) for line in lines(text))


def is_placeholder(text: str) -> bool:
    """Whether this is a `<blank to fill in>`, echoed from a prompt."""
    return re.fullmatch(r"<[^<>]+>", text) is not None


def split_block(text: str, name: Literal["plan", "answer"]) -> tuple[str | None, str]:
    """The last [PLAN] or [ANSWER] block, and the text outside all of them. A block with no close runs to the end."""
    block: str | None = None
    outside: list[str] = []
    opened: re.Match[str] | None = None
    unclosed: re.Match[str] | None = None
    done = 0
    for tag in _tags(text, name):
        if not tag[1]:
            before = text[max(0, tag.start() - 80) : tag.start()].rpartition("\n")[2].strip(" \t#*>")
            if not before or before.endswith(":"):
                opened = unclosed = tag
            opened = opened or tag
        elif opened:
            block = text[opened.end() : tag.start()]
            outside.append(text[done : opened.start()])
            done = tag.end()
            opened = unclosed = None
    if unclosed and block is None:
        return text[unclosed.end() :], text[: unclosed.start()]
    return block, "\n".join([*outside, text[done:]])


def _tags(text: str, name: str) -> Iterator[re.Match[str]]:
    """The tags that are not part of some JSON string."""
    spans = (span for span in json_spans(text) if span.closed)
    span = Span(0, 0, "", closed=True, depth=0)
    for tag in (tag for tag in _TAG.finditer(without_code(text)) if tag[2].lower() == name):
        while span and span.end <= tag.start():
            span = next(spans, None)
        if not span or tag.start() < span.start:
            yield tag


def json_spans(text: str) -> Iterator[Span]:
    visible = without_code(text)
    position = 0
    while start := _JSON_START.search(visible, position):
        position = start.end()
        if not start["quoted"]:
            span = _span(text, start.start())
            position = span.end
            yield span


def _span(text: str, start: int) -> Span:
    pieces: list[str] = []
    depth = deepest = 0
    copied = start
    end = len(text)
    for token in _JSON_TOKEN.finditer(text, start):
        kind = token.lastgroup
        if kind == "noise":
            pieces.append(text[copied : token.start()])
            copied = token.end()
        elif kind == "open":
            depth += 1
            deepest = max(deepest, depth)
        elif kind == "close":
            depth -= 1
        if kind == "fence" or not depth:
            end = token.start() if depth else token.end()
            break
    return Span(start, end, "".join([*pieces, text[copied:end]]), closed=not depth, depth=deepest)


class JsonReader:
    """Parses the spans of one reply, and mends a bounded amount of broken JSON."""

    def __init__(self) -> None:
        self._allowance = MAX_MENDED

    def read(self, span: Span) -> object:
        if not span.closed:
            raise Unreadable("The JSON is cut off, or a quote or a bracket in it is not closed.")
        if span.depth > MAX_DEPTH:
            raise Unreadable("The JSON is nested too deeply.")
        try:
            return json.loads(span.source, strict=False)
        except ValueError as error:
            fault = Unreadable(f"The JSON is not valid ({error}).")
        self._allowance -= len(span.source)
        if self._allowance < 0:
            raise fault
        import json_repair

        try:
            return json_repair.loads(span.source, skip_json_loads=True)
        except (ValueError, RecursionError):
            raise fault from None


def table(value: object) -> dict[str, object]:
    """An object's filled fields, by keys that ignore case and punctuation. Empty for anything else."""
    if not isinstance(value, dict):
        return {}
    items = cast(dict[Any, object], value).items()
    return {re.sub(r"[\W_]", "", str(key).lower()): item for key, item in items if item is not None}


def array(value: object) -> list[object]:
    """A list as it is, and anything else as a list of one."""
    return cast(list[object], value) if isinstance(value, list) else [value]


def field(entry: dict[str, object], keys: tuple[str, ...]) -> object:
    return next((entry[key] for key in keys if key in entry), None)


def phrase(value: object) -> str:
    """A JSON value as text, with a list's items on lines of their own."""
    parts = (
        json.dumps(item) if isinstance(item, dict | list) else str(item) for item in array(value) if item is not None
    )
    return "\n".join(parts).encode(errors="replace").decode().strip()


def phrases(value: object) -> tuple[str, ...]:
    """A JSON list, or a string of items with commas between them."""
    if isinstance(value, str):
        value = [item for item in split_list(value) if not is_nothing(item)]
    return tuple(dict.fromkeys(filter(None, map(phrase, array(value)))))


def split_list(text: str) -> list[str]:
    """Splits at commas and semicolons, except inside brackets: `f(a, b)` is one item."""
    items: list[str] = []
    depth = start = 0
    for mark in re.finditer(r"[,;\n(){}\[\]]", text):
        if mark[0] in "({[":
            depth += 1
        elif mark[0] in ")}]":
            depth = max(0, depth - 1)
        elif not depth:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:].strip()]


def is_nothing(text: str) -> bool:
    return text.strip(" .()[]-").lower() in ("", "none", "n/a", "null", "nothing")


def paragraphs(texts: Iterable[str]) -> str:
    """The lines as one text, with at most one empty line in a row."""
    return re.sub(r"\n{3,}", "\n\n", "\n".join(texts)).strip()
