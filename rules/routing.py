"""Picks a role for a task, and a role for a name, without a model."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..bus.work import Role

MAX_NAME = 100
MAX_TASK = 4000
"""The router reads this many characters of a task."""

_SAME_WORD = {
    **dict.fromkeys(("developer", "development", "engineer", "engineering", "eng", "programmer", "coder"), "dev"),
    **dict.fromkeys(("specialist", "expert", "agent"), "dev"),
    **{"db": "database", "dba": "database", "tech": "technical", "perf": "performance", "sec": "security"},
    **{"leader": "lead", "infrastructure": "infra", "fe": "frontend", "be": "backend"},
}
_HARD = re.compile(
    r"\b(architect\w*|redesign\w*|rewrit\w+|refactor\w*|migrat\w+|concurren\w+|race|deadlock\w*|distributed|scal(?:e|ing)"
    r"|secur\w+|vulnerab\w+|auth[eo]n?\w*|oauth\w*|encrypt\w*|leak\w*|optimi[sz]\w+|intermittent\w*|flaky|investigat\w+"
    r"|algorithm\w*|protocol|compiler|parser|transaction\w*|payments?|shard\w*|across|entire|end.to.end|from scratch"
    r"|root cause|real.?time|multi.?tenant|zero.downtime)\b"
)
_EASY = re.compile(r"\b(typos?|spelling|renam\w+|comments?|readme|bump|wording|label|colou?r|whitespace|changelog)\b")


class Pick(NamedTuple):
    agent: str
    sure: bool
    why: str


def closest(name: str, known: Collection[str]) -> str | None:
    """The known name that `name` is, or clearly means."""
    if name in known:
        return name
    if len(name) > MAX_NAME:
        return None
    unnumbered = re.sub(r"[\W_]*\d+\W*$", "", name)
    for spell in (_words, _meaning):
        for written in (name, unnumbered):
            wanted = "".join(spell(written))
            if same := [other for other in known if wanted and "".join(spell(other)) == wanted]:
                return same[0] if len(same) == 1 else None
    wanted = set(_meaning(unnumbered)) - {"dev"}
    if not wanted:
        return None
    cores = {other: set(_meaning(other)) - {"dev"} for other in known}
    for related in (
        [other for other, core in cores.items() if core == wanted],
        [other for other, core in cores.items() if core and (core < wanted or wanted < core)],
    ):
        if related:
            return related[0] if len(related) == 1 else None
    return _misspelt(unnumbered, known)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _meaning(name: str) -> list[str]:
    return [_SAME_WORD.get(word, word) for word in _words(name)]


def _misspelt(name: str, known: Collection[str]) -> str | None:
    from rapidfuzz.distance import OSA

    def distance(other: str) -> int:
        return min(OSA.distance("".join(spell(name)), "".join(spell(other))) for spell in (_words, _meaning))

    # One slip in a short word makes another word: "ml" is not "ai", and "dev-app" is not "dev-api".
    def keeps_short_words(other: str) -> bool:
        return all(word in "".join(_meaning(name)) for word in _meaning(other) if len(word) < 4 and word != "dev")

    ranked = sorted((distance(other), other) for other in known if keeps_short_words(other))
    if not ranked or ranked[0][0] > min(2, len(name) // 5) or (ranked[1:] and ranked[1][0] == ranked[0][0]):
        return None
    return ranked[0][1]


def pick(task: str, roles: Sequence[Role], vocabulary: Mapping[str, Mapping[str, float]]) -> Pick:
    words = set(_words(task[:MAX_TASK]))
    scores = sorted(
        (sum(vocabulary.get(role.name, {}).get(word, 0) for word in words), -index, role.name)
        for index, role in enumerate(roles)
    )
    sure = len(scores) == 1 or scores[-1][0] >= scores[-2][0] + 2
    return Pick(scores[-1][2], sure, "its description is the closest to the task")


def is_hard(task: str) -> bool:
    """Whether a task is worth the strong model: it is long, has many parts, or names difficult work."""
    text = task[:MAX_TASK].lower()
    length = len(text.split())
    parts = len(re.findall(r"^[ \t]*(?:[-*]|\d+[.)]) |;|\b(?:and|then|also)\b", text, re.MULTILINE))
    signs = 2 * len(set(_HARD.findall(text))) + (length > 40) + (length > 100) + (parts > 1) + (parts > 3)
    return signs - 2 * bool(_EASY.search(text)) >= 2
