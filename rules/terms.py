"""Finds a vocabulary's terms in a task, whatever their endings and despite slips of the keyboard."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

MAX_GAP = 5
SLIP = 0.8
"""What a term is worth when one of its words had to be corrected."""

_WORD = re.compile(r"\d+(?=(?:ms|s|sec|secs|min|mins|[kmg]b?|x)\b)|[^\W_]+(?:\+\+|\+1)?")
_CLAUSE = re.compile(r"[,;:!?()\n]|\.(?:\s|$)|\s[-\u2013\u2014]+\s|\s(?=but\s)")
_POLITE = {
    *("please", "pls", "plz", "can", "could", "would", "you", "u", "we", "i", "need", "want", "to", "just", "hey"),
    *("lets", "someone", "help", "me", "us", "tell", "know", "so", "and", "but", "also", "now", "should", "show"),
}
# What a task rules out says nothing of who should do it.
_RULED_OUT = re.compile(
    r"\b(?:(?:dont|do not|without|no need to) (?:touch|chang|modify|worry|rewrit)\w*|(?:its|this is) not an?|isnt an?"
    r"|nothing to do with|no need for|never mind|^ ?not (?:an?|the))\b(?: \w+){1,4}"
    r"|(?:\w+ ){1,3}(?:is|are|looks?|works?|seems?) (?:fine|ok|okay|done|ready)\b|\bno \w+ changes?\b"
)
# These are not forms of the shorter word that they contain.
_WHOLE = {
    "ios",
    "aws",
    "dns",
    "news",
    "rails",
    "sales",
    "windows",
    "docs",
    "https",
    "cors",
    "redis",
    "paged",
    "express",
}
_WHOLE |= {
    "logging",
    "training",
    "profiling",
    "embedding",
    "booking",
    "rating",
    "padding",
    "marketing",
    "numbers",
    "ages",
}
_WHOLE |= {
    "alerting",
    "caching",
    "spacing",
    "billing",
    "landing",
    "staging",
    "committed",
    "exposed",
    "hosting",
    "stats",
}
_WHOLE |= {
    "packaging",
    "networking",
    "tracing",
    "wording",
    "timing",
    "tooling",
    "seconds",
    "pandas",
    "typing",
    "locale",
}


class Term(NamedTuple):
    words: tuple[frozenset[str], ...]
    """The stems that may stand at each place."""
    gaps: tuple[bool, ...]
    """Whether other words may come before each place."""
    opens: bool
    role: str
    weight: float


class Hit(NamedTuple):
    role: str
    weight: float
    places: frozenset[int]
    text: str


class _Word(NamedTuple):
    text: str
    stems: frozenset[str]
    opens: bool
    corrected: bool


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return word[:-3] + "y"
    if word not in _WHOLE and len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "sis")):
        word = word[:-1]
    if word in _WHOLE:
        return word
    if ending := re.fullmatch(r"(.*[aeiouy].*?)(?<=...)(?:ing|(?<!e)ed)", word):
        return re.sub(r"([bgmnprt])\1$", r"\1", ending[1])
    return word.removesuffix("e") if len(word) > 3 else word


def _plain(text: str) -> str:
    return re.sub("['\u2019]", "", text.casefold())


class Index:
    """Terms by their first word. The syntax of a term is described in prompts/roles/vocabulary.toml."""

    def __init__(self, terms: Iterable[tuple[str, str, float]]) -> None:
        self._terms: defaultdict[str, list[Term]] = defaultdict(list)
        self._spellings: set[str] = set()
        self._places: dict[str, list[frozenset[str]]] = {"NUM": [frozenset({"NUM"})]}
        for role, text, weight in terms:
            if (term := self._parse(role, text, weight)).words:
                for first in term.words[0]:
                    self._terms[first].append(term)
        self._stems = set(map(stem, self._spellings))
        self._by_letter: defaultdict[str, list[str]] = defaultdict(list)
        for spelling in sorted(self._spellings):
            self._by_letter[spelling[0]].append(spelling)

    def _parse(self, role: str, text: str, weight: float) -> Term:
        words: list[frozenset[str]] = []
        gaps: list[bool] = []
        gap = False
        for chunk in text.split():
            if chunk not in self._places:
                spellings = _WORD.findall(_plain(chunk))
                self._spellings.update(spellings)
                stems = list(map(stem, spellings))
                self._places[chunk] = [frozenset(stems)] if "|" in chunk else [frozenset({one}) for one in stems]
            for place in self._places[chunk]:
                words.append(place)
                gaps.append(gap)
                gap = False
            gap = chunk == ".."
        return Term(tuple(words), tuple(gaps), text.startswith("^"), role, weight)

    def find(self, task: str) -> list[Hit]:
        """Each term in the task, except those that lie inside a longer phrase that is at least as telling."""
        words = self._words(task)
        hits: list[Hit] = []
        for start, word in enumerate(words):
            for term in (term for first in sorted(word.stems) for term in self._terms.get(first, ())):
                if (word.opens or not term.opens) and (places := _match(term, words, start, 1)):
                    weight = term.weight * (SLIP if any(words[place].corrected for place in places) else 1)
                    text = " ".join(each.text for each in words[start : places[-1] + 1])
                    hits.append(Hit(term.role, weight, frozenset(places), text))
        phrases = {hit.places for hit in hits if max(hit.places) - min(hit.places) + 1 == len(hit.places) > 1}
        return [hit for hit in hits if not any(hit.places < phrase for phrase in phrases)]

    def _words(self, task: str) -> list[_Word]:
        words: list[_Word] = []
        for clause in _CLAUSE.split(_plain(task)):
            opens = True
            for text in _RULED_OUT.sub("", " ".join(_WORD.findall(clause))).split():
                meant = text if stem(text) in self._stems else self._correct(text)
                stems = {stem(meant), "NUM"} if text.isdigit() else {stem(meant)}
                words.append(_Word(text, frozenset(stems), opens, meant != text))
                opens = opens and text in _POLITE
        return words

    def _correct(self, word: str) -> str:
        """The known word that is one slip away. In a short word, a changed letter is more often another word."""
        if not 3 < len(word) < 30 or not word.isalpha():
            return word
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        for form in dict.fromkeys((word, word.removesuffix("s"), word.removesuffix("ed"), word.removesuffix("ing"))):
            choices = self._by_letter.get(word[0], [])
            for near, _, _ in process.extract(form, choices, scorer=OSA.distance, score_cutoff=1 + (len(form) > 9)):
                swapped = sorted(near) == sorted(form)
                if swapped or len(form) > 7 or (len(form) > 4 and len(near) != len(form) and near[-1] == form[-1]):
                    return near
        return word


def _match(term: Term, words: list[_Word], at: int, matched: int) -> list[int]:
    """The places of the term's words from `at` on, or none."""
    if matched == len(term.words):
        return [at]
    for place in range(at + 1, min(len(words), at + 2 + MAX_GAP * term.gaps[matched])):
        if words[place].stems & term.words[matched] and (rest := _match(term, words, place, matched + 1)):
            return [at, *rest]
    return []
