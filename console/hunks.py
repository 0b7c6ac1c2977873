"""Turns one file's patch into numbered lines of highlighted pieces, which the page shows as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.token import Token

MOST_LINES = 5000
LONGEST_LINE = 5000
MOST_HIGHLIGHTED_CHARACTERS = 300_000
KINDS = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.String: "string",
    Token.Number: "number",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Tag: "keyword",
    Token.Name.Builtin: "name",
    Token.Generic.Heading: "name",
}
_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
"""These can make code read other than it runs, so a reviewer sees their numbers."""

Piece = tuple[str, str]
"""A kind of token, and its text."""


@dataclass
class Line:
    sign: str
    old: int | None
    new: int | None
    pieces: list[Piece]


def highlighted(path: str, patch: str) -> dict[str, object]:
    rows = _rows(patch)
    shown = rows[:MOST_LINES]
    lexer = _lexer(path, sum(map(len, shown)))
    starts = [place for place, row in enumerate(shown) if row.startswith("@@")]
    hunks = (shown[start:end] for start, end in zip(starts, [*starts[1:], len(shown)], strict=False))
    return {"lines": [line for hunk in hunks for line in _lines(hunk, lexer)], "more": len(rows) - len(shown)}


def _rows(patch: str) -> list[str]:
    """The rows of the hunks. A file that has become a link has two patches, each with a head of its own."""
    rows: list[str] = []
    in_hunks = False
    for row in patch.split("\n"):
        in_hunks = row.startswith("@@") or (in_hunks and not row.startswith("diff --git "))
        if in_hunks:
            text = _INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", row.removesuffix("\r"))
            left_out = len(text) - LONGEST_LINE
            rows.append(f"{text[:LONGEST_LINE]} … and {left_out:,} more characters" if left_out > 0 else text)
    return rows


def _lexer(path: str, characters: int) -> Lexer:
    kind = find_lexer_class_for_filename(PurePath(path).name) if characters <= MOST_HIGHLIGHTED_CHARACTERS else None
    return (kind or find_lexer_class_by_name("text"))(stripnl=False)


def _lines(hunk: list[str], lexer: Lexer) -> Iterator[Line]:
    header, *rows = hunk
    found = _HEADER.match(header)
    assert found
    olds = enumerate(_pieces([row[1:] for row in rows if row[:1] in " -"], lexer), int(found[1]))
    news = enumerate(_pieces([row[1:] for row in rows if row[:1] in " +"], lexer), int(found[2]))
    yield Line("@", None, None, [("", header)])
    for row in rows:
        line = Line(row[:1], None, None, [("comment", row)])
        if line.sign in " -":
            line.old, line.pieces = next(olds)
        if line.sign in " +":
            line.new, line.pieces = next(news)
        yield line


def _pieces(texts: list[str], lexer: Lexer) -> list[list[Piece]]:
    """One side of a hunk is read as a whole, since a string or a comment may span lines."""
    lines: list[list[Piece]] = [[]]
    for token, text in lexer.get_tokens("".join(f"{text}\n" for text in texts)):
        kind = next((name for parent, name in KINDS.items() if token in parent), "")
        first, *others = text.split("\n")
        lines[-1].append((kind, first))
        lines += [[(kind, other)] for other in others]
    # What is reviewed must be the file's own text, whatever a lexer makes of it.
    faithful = ["".join(text for _, text in line) for line in lines[: len(texts)]] == texts
    return lines if faithful else [[("", text)] for text in texts]
