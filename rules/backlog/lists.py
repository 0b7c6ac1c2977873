"""Reads a Markdown list of requests."""

import re
import textwrap

_BULLET = re.compile(r"( *)(?:[-*+]|\d{1,9}[.)])(?: +(?:\[([ xX~-]?)\](?: +|$))?(.*))?")
_NO_REQUEST = re.compile(r" {0,3}(#{1,6}( .*)?|([-*_=] *){3,})")
_FENCE = re.compile(r" *(```|~~~)")
_STRUCK_OUT = re.compile(r"~~.*~~\W*")
_UNSEEN = re.compile(r"(```.*?```|`[^`\n]*`)|^ *<!--.*?-->|<!--[^\n]*?-->|\A---\n[\w-]+:.*?\n---$", re.S | re.M)
"""Comments and front matter. The group is code, which stays."""


def read_list(text: str) -> list[str]:
    """Each outermost entry that is still to do, with what is indented below it. With no list, each line."""
    shown = _UNSEEN.sub(r"\1", "\n".join(text.splitlines()))
    lines = [line.rstrip() for line in shown.expandtabs(4).splitlines()]
    entries: list[tuple[bool, list[str]]] = []
    current: list[str] | None = None
    depth = 0
    fenced = False
    previous = ""
    for line in lines:
        indent = len(line) - len(line.lstrip())
        inside = current is not None and indent >= depth + 2
        if fenced or inside or not line:
            pass
        elif _NO_REQUEST.fullmatch(line):
            current = None
        elif bullet := _BULLET.fullmatch(line):
            depth = indent
            current = []
            line = bullet[3] or ""
            ticked = bullet[2] in ("x", "X", "-", "~") or bool(_STRUCK_OUT.fullmatch(line))
            entries.append((ticked, current))
        elif not previous and not _FENCE.match(line):
            current = None
        if current is not None:
            current.append(line)
        fenced ^= bool(_FENCE.match(line))
        previous = line
    if not entries:
        return [line.strip() for line in lines if line and not _NO_REQUEST.fullmatch(line)]
    requests = (_joined(*rows) for ticked, rows in entries if not ticked)
    return [request for request in requests if request]


def _joined(first: str, *rest: str) -> str:
    return "\n".join([first, textwrap.dedent("\n".join(rest))]).strip()
