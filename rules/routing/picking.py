"""Picks a role for a task, and a role for a name, without a model."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...bus.work import Role
from .terms import Hit, Index

WeightedTerms = tuple[tuple[str, float], ...]
Vocabulary = Mapping[str, WeightedTerms]
"""For each role, the terms that point to it, with their weights."""

MAX_NAME = 100
MAX_TASK = 4000
"""The router reads this many characters of a task."""
FADE = 0.7
"""Each further term counts for less, so that many words on the subject don't outweigh the kind of work."""
ENOUGH = 2.3
MARGIN = 1.5
"""A pick is sure if it scores `ENOUGH`, and this much more than the next."""

_SAME_WORD = {
    **dict.fromkeys(("developer", "development", "engineer", "engineering", "eng", "programmer", "coder"), "dev"),
    **dict.fromkeys(("specialist", "expert", "agent"), "dev"),
    "db": "database",
    "dba": "database",
    "tech": "technical",
    "perf": "performance",
    "sec": "security",
    "leader": "lead",
    "infrastructure": "infra",
    "fe": "frontend",
    "be": "backend",
}
_HARD = re.compile(
    r"\b(architect\w*|redesign\w*|rewrit\w+|refactor\w*|migrat\w+|concurren\w+|race|deadlock\w*|distributed|scal(?:e|ing)"
    r"|secur\w+|vulnerab\w+|auth[eo]n?\w*|oauth\w*|encrypt\w*|leak\w*|optimi[sz]\w+|intermittent\w*|flaky|investigat\w+"
    r"|algorithm\w*|protocol|compiler|parser|transaction\w*|payments?|shard\w*|across|entire|end.to.end|from scratch"
    r"|root cause|real.?time|multi.?tenant|zero.downtime)\b"
)
_EASY = re.compile(r"\b(typos?|spelling|renam\w+|comments?|readme|bump|wording|label|colou?r|whitespace|changelog)\b")
_CITED = re.compile(
    r"\b(?:as|the way|like|per|according to) (?:(?:\w+ed|shown|written|given) in )?(?:the|our|my) (?:\w+ ){0,2}"
    r"(?:guide|readme|docs|documentation|changelog|runbook|tutorial)\b(?: (?:says|wants|describes|explains))?",
    re.IGNORECASE,
)
"""A document that a task only cites, as in "do it as the style guide says", is not what is to be written."""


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
    if not (core := _core(unnumbered)):
        return None
    if related := [other for other in known if _overlap(core, _core(other))]:
        return related[0] if len(related) == 1 else None
    return _misspelt(unnumbered, known)


def spelled(name: str, known: Collection[str]) -> str | None:
    """The known name that has the same words as `name`."""
    return name if name in known else next((other for other in known if _words(other) == _words(name)), None)


def _overlap(one: list[str], other: list[str]) -> bool:
    return bool(other) and ("".join(one) == "".join(other) or set(one) <= set(other) or set(other) <= set(one))


def _core(name: str) -> list[str]:
    """The words that tell one role from another."""
    return [word for word in _meaning(name) if word != "dev"]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _meaning(name: str) -> list[str]:
    return [_SAME_WORD.get(word, word) for word in _words(name)]


def _misspelt(name: str, known: Collection[str]) -> str | None:
    from rapidfuzz.distance import OSA

    def distance(other: str) -> int:
        return min(OSA.distance("".join(spell(name)), "".join(spell(other))) for spell in (_words, _meaning))

    # One slip in a short word makes another word: "ml" is not "ai", and "dev-load" is not "dev-lead".
    def keeps_short_words(other: str) -> bool:
        return all(word in "".join(_meaning(name)) for word in _core(other) if len(word) < 5)

    ranked = sorted((distance(other), other) for other in known if keeps_short_words(other))
    if not ranked or ranked[0][0] > min(2, len(name) // 5) or (ranked[1:] and ranked[1][0] == ranked[0][0]):
        return None
    return ranked[0][1]


def pick(task: str, roles: Sequence[Role], vocabulary: Vocabulary) -> Pick:
    """The role whose terms fit the task best. It is sure only with enough evidence and a clear lead."""
    if len(roles) == 1:
        return Pick(roles[0].name, True, "it is the only role")
    hits = _index(tuple(vocabulary.items())).find(_CITED.sub("", task[:MAX_TASK]))
    evidence = {role.name: _evidence([hit for hit in hits if hit.role == role.name]) for role in roles}
    scores = {name: sum(hit.weight * FADE**n for n, hit in enumerate(found)) for name, found in evidence.items()}
    best, second = sorted(scores, key=lambda name: -scores[name])[:2]
    if not scores[best]:
        return Pick(best, False, "nothing in the task points to a role")
    why = "the task says " + ", ".join(f'"{hit.text}"' for hit in evidence[best][:3])
    if scores[best] < ENOUGH:
        return Pick(best, False, f"{why}, which is little to go on")
    if scores[best] - scores[second] < MARGIN:
        return Pick(best, False, f'{why}, but "{evidence[second][0].text}" points to {second}')
    return Pick(best, True, why)


@lru_cache(maxsize=4)
def _index(vocabulary: tuple[tuple[str, WeightedTerms], ...]) -> Index:
    return Index((role, text, weight) for role, terms in vocabulary for text, weight in terms)


def _evidence(hits: list[Hit]) -> list[Hit]:
    """One role's hits, strongest first, with each word of the task counted once."""
    kept: dict[str, Hit] = {}
    used: set[int] = set()
    for hit in sorted(hits, key=lambda hit: -hit.weight):
        if used.isdisjoint(hit.places):
            kept.setdefault(hit.text, hit)
            used.update(hit.places)
    return list(kept.values())


def is_hard(task: str) -> bool:
    """Whether a task is worth the strong model: it is long, has many parts, or names difficult work."""
    text = task[:MAX_TASK].lower()
    length = len(text.split())
    parts = len(re.findall(r"^[ \t]*(?:[-*]|\d+[.)]) |;|\b(?:and|then|also)\b", text, re.MULTILINE))
    signs = 2 * len(set(_HARD.findall(text))) + (length > 40) + (length > 100) + (parts > 1) + (parts > 3)
    return signs - 2 * bool(_EASY.search(text)) >= 2
