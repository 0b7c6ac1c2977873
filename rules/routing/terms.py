"""Finds a vocabulary's terms in a task, whatever their endings and despite slips of the keyboard."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

MAX_GAP = 5
SLIP = 0.8
"""What a term is worth when one of its words had to be corrected."""
ASIDE = 0.4
"""Its worth when it is quoted, lies within a stronger term, or only describes another ("the *security* page")."""
LATE = 0.8
"""Its worth when it only names the topic ("a guide about *backups*")."""

_WORD = re.compile(r"\d+(?=(?:ms|s|sec|secs|min|mins|[kmgt]b?|p?x)\b)|[^\W_]+(?:\+\+|\+1)?")
_CLAUSE = re.compile(
    r"""("[^"\n]{1,40}"|“[^”\n]{1,40}”|\B'[^'\n]{1,40}'\B)|[,;:!?()\n]|\.(?:\s|$)|\s[-\u2013\u2014]+\s"""
)
_POLITE = re.compile(
    r"please|pls|plz|can|could|would|you|u|we|i|need|want|to|just|hey|lets|someone|help|me|us|tell|know|so|and|but"
    r"|also|now|should|show|id|like"
)
_NUMBER = re.compile(r"\d+|two|three|four|five|six|seven|eight|nine|ten|twelve|fifteen|twenty|thirty|several|few")
_LINK = re.compile(
    r"to|for|of|in|on|at|from|with|about|that|which|so|when|whenever|while|where|after|before|because|into|under|by|if"
    r"|is|are|was|were|but"
)
_TOPIC = re.compile(r"for|about|covering|explaining|around|showing|listing|called|named|titled|labell?ed|saying")
# What a task rules out says nothing of who should do it.
_RULED_OUT = re.compile(
    r"\b(?:(?:dont|do not|without|no need to) (?:touch|chang|modify|worry|rewrit)\w*|(?:its|this is) not an?|isnt an?"
    r"|nothing to do with|no need for|never mind|^(?:not (?:an?|the)|ignore|forget))\b(?: \w+){1,4}"
    r"|\b(?:\w+ ){1,3}(?:(?:is|are|looks?|works?|seems?) (?:fine|ok|okay|done|ready)|already exists?|pass but)\b"
    r"|\bno \w+ changes?\b"
)
_ENDINGS = [
    (re.compile(f"(?<=..){ending}$"), base)
    for ending, base in (
        ("(?<=[^su])s", ""),
        ("(?<=[sxho])es", ""),
        ("ie[sd]", "y"),
        ("(?<=.)(?:ing|ed)", ""),
        ("(?:ing|ed)", "e"),
        (r"([bglmnprt])\1(?:ing|ed)", r"\1"),
    )
]


class Term(NamedTuple):
    words: tuple[frozenset[str], ...]
    """The words that may stand at each place."""
    gaps: tuple[str, ...]
    """What may come before each place: nothing, `..` or `~`."""
    opens: bool
    role: str
    weight: float


class Hit(NamedTuple):
    role: str
    weight: float
    places: tuple[int, ...]
    text: str
    opens: bool


class _Word(NamedTuple):
    text: str
    forms: frozenset[str]
    clause: int
    opens: bool
    worth: float


def _forms(word: str) -> set[str]:
    """The word, and each word that it might be a form of."""
    return {"NUM", word} if _NUMBER.fullmatch(word) else {word, *(ending.sub(base, word) for ending, base in _ENDINGS)}


def _split(text: str) -> list[str]:
    return _WORD.findall(re.sub("['\u2019]", "", text.casefold()))


class Index:
    """Terms by their first word. The syntax of a term is described in prompts/roles/vocabulary.toml."""

    def __init__(self, terms: Iterable[tuple[str, str, float]]) -> None:
        self._terms: defaultdict[str, list[Term]] = defaultdict(list)
        self._known: set[str] = set()
        self._places: dict[str, list[frozenset[str]]] = {"NUM": [frozenset({"NUM"})]}
        for role, text, weight in terms:
            if (term := self._parse(role, text, weight)).words and weight:
                for first in term.words[0]:
                    self._terms[first].append(term)
        self._by_letter: defaultdict[str, list[str]] = defaultdict(list)
        for word in sorted(self._known):
            self._by_letter[word[0]].append(word)

    def _parse(self, role: str, text: str, weight: float) -> Term:
        words: list[frozenset[str]] = []
        gaps: list[str] = []
        gap = ""
        for chunk in text.split():
            if chunk not in self._places:
                parts = _split(chunk)
                self._known.update(parts)
                self._places[chunk] = [frozenset(parts)] if "|" in chunk else [frozenset({part}) for part in parts]
            for place in self._places[chunk]:
                words.append(place)
                gaps.append(gap)
                gap = ""
            gap = chunk if chunk in ("..", "~") else ""
        return Term(tuple(words), tuple(gaps), text.startswith("^"), role, weight)

    def find(self, task: str) -> list[Hit]:
        """Each term in the task, weighed by where it stands. A phrase hides the terms inside it."""
        words = self._words(task)
        hits: list[Hit] = []
        for start, word in enumerate(words):
            for term in (term for form in sorted(word.forms) for term in self._terms.get(form, ())):
                if (word.opens or not term.opens) and (places := _match(term, words, start, 1)):
                    weight = term.weight * min(words[place].worth for place in places)
                    text = " ".join(each.text for each in words[start : places[-1] + 1])
                    hits.append(Hit(term.role, weight, places, text, term.opens))
        at: defaultdict[int, list[Hit]] = defaultdict(list)
        for hit in hits:
            for place in range(hit.places[0], hit.places[-1] + 1):
                at[place].append(hit)
        return [hit._replace(weight=hit.weight * worth) for hit in hits if (worth := _standing(hit, at, words))]

    def _words(self, task: str) -> list[_Word]:
        words: list[_Word] = []
        for number, clause in enumerate(_CLAUSE.split(task)):
            opens = True
            worth = ASIDE if number % 2 else 1.0  # the split gives quotations at the odd places
            for text in _RULED_OUT.sub("", " ".join(_split(clause or ""))).split():
                meant = text if _forms(text) & self._known else self._correct(text)
                words.append(
                    _Word(text, frozenset(_forms(meant)), number, opens, worth * (SLIP if meant != text else 1))
                )
                opens = opens and bool(_POLITE.fullmatch(text))
                worth = min(worth, LATE) if _TOPIC.fullmatch(text) else worth
        return words

    def _correct(self, word: str) -> str:
        """The known word that is one slip away. In a short word, a changed letter more often makes another word."""
        if not 3 < len(word) < 30 or not word.isalpha():
            return word
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        choices = self._by_letter.get(word[0], [])
        for form in sorted(_forms(word), key=lambda form: (-len(form), form)):
            for near, _, _ in process.extract(form, choices, scorer=OSA.distance, score_cutoff=1 + (len(form) > 10)):
                dropped = len(near) > len(form) > 4 and near[-1] == form[-1]
                if len(form) > 3 and (set(near) == set(form) or dropped or len(near) > 7):
                    return near
        return word


def _match(term: Term, words: list[_Word], at: int, matched: int) -> tuple[int, ...]:
    """The places of the term's words from `at` on, or none."""
    if matched == len(term.words):
        return (at,)
    gap = term.gaps[matched]
    for place in range(at + 1, min(len(words), at + 2 + MAX_GAP * bool(gap))):
        if words[place].forms & term.words[matched] and (rest := _match(term, words, place, matched + 1)):
            return (at, *rest)
        if gap == "~" and (_LINK.fullmatch(words[place].text) or words[place].clause != words[at].clause):
            break
    return ()


def _standing(hit: Hit, at: dict[int, list[Hit]], words: list[_Word]) -> float:
    last = hit.places[-1]
    around = [other for other in at[last] if other.places[0] <= hit.places[0] and other.places != hit.places]
    if any(_is_phrase(other) and (other.role != hit.role or other.weight >= hit.weight) for other in around):
        return 0
    if any(other.role != hit.role and other.weight > hit.weight for other in around):
        return ASIDE
    # In a run of nouns, the last one is the thing itself.
    following = [other for other in at.get(last + 1, ()) if other.places[0] > last and _is_phrase(other)]
    if not following or words[last + 1].clause != words[last].clause or words[last + 1].text.endswith(("ing", "ed")):
        return 1
    rivals = all(other.role != hit.role for other in following) and max(other.weight for other in following) > 1
    return ASIDE if rivals and not hit.opens else 1


def _is_phrase(hit: Hit) -> bool:
    return hit.places[-1] - hit.places[0] < len(hit.places)
