"""Reads what a worker reports of its turn, and what a lead says of the whole."""

import re
from itertools import islice

from ...bus.work import Report
from ...text import clip
from . import labels, markup

MAX_SUMMARY = 2000
MAX_ANSWER = 20_000
MAX_EXPORTS = 50
MAX_HTML_PATHS = 20

_HTML_PATH = re.compile(r"(?<![\w./~:@%+-])(?:file://)?([\w./~@%+-]{1,300}\.html?)(?![\w/-]|\.\w)", re.IGNORECASE)
_COMMIT_ID = re.compile(r"^`?(?=[a-f]*\d)[0-9a-f]{7,64}`?(?:$|[ :\u2013\u2014-]+)")
_NO_COMMIT = re.compile(r"\W*(?:none|n/a|unchanged|not needed|same as before|no changes?)\s*(?:$|[.,;()\u2014-])", re.I)


def read_report(text: str) -> Report:
    lines = markup.own_lines(text)
    passages = labels.passages(lines)
    found = labels.last_of_each(passages)
    summary = clip("\n".join(found.get("summary", [])) or _last_paragraph(labels.without(lines, passages)), MAX_SUMMARY)

    def value(label: str) -> str:
        return labels.value(found.get(label, [""])[0])

    port = re.match(r"\D{0,20}(\d{1,5})(?!\d)", value("previewport"))
    exports = found.get("exports", [])
    exports = markup.split_list(exports[0]) if len(exports) == 1 else labels.unbulleted(exports)
    paths = (match[1] for line in lines if ".htm" in line.text.lower() for match in _HTML_PATH.finditer(line.text))
    return Report(
        summary=summary,
        subject=_subject(value("commit")),
        blocked=labels.question(passages, summary),
        notes=labels.notes(passages),
        exports=tuple(islice(filter(None, map(labels.value, exports)), MAX_EXPORTS)),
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
    subject = labels.value(_COMMIT_ID.sub("", text))
    return "" if _NO_COMMIT.match(subject) else subject


def _last_paragraph(lines: list[markup.Line]) -> str:
    paragraph: list[str] = []
    for line in reversed(lines):
        if line.fence is None and line.text.strip():
            paragraph.append(line.text.strip())
        elif paragraph:
            break
    return "\n".join(reversed(paragraph))
