"""What is remembered between runs, and what of it a project's developers are told. No I/O."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..bus.model import Value
from ..text import headline

MAX_PATTERNS = 20
MAX_CANDIDATES = 100
MAX_PREFERENCES = 10
MAX_PROJECTS = 50
MAX_TEXT = 300
TOLD_PREFERENCES = 3
ALIKE = 0.7
"""The share of their words that two issues must have in common to count as one."""

_MEMBER = re.compile(r"^(?:[\w-]{1,64}: )+")
_PLACE = re.compile(r"\S*\w\.[a-z]{1,4}\b(?::\d+)?\S*|\blines? \d+|\d+")
_ENDING = re.compile(r"(?<=...)(?:ion|ing|ed|e|(?<!s))s?$")
_KIND = re.compile(r": |\. | [-\u2013\u2014] ")
_FILLER = {
    *("a", "an", "the", "in", "on", "of", "for", "to", "at", "is", "are", "there", "it", "this", "any", "and"),
    *("has", "have", "be", "does", "do", "still", "around", "with", "that"),
}
_ABSENT = {"no", "not", "missing", "lack", "lacks", "lacking", "without", "absent", "never"}


class Pattern(Value):
    """A review issue, with its near-duplicates."""

    text: str
    flagged: dict[str, int]
    """How many reviews raised it, by project."""

    @property
    def count(self) -> int:
        return sum(self.flagged.values())


class Project(Value):
    project: str
    request: str
    tech: str = ""


class Memories(Value):
    """Everything that is remembered. `patterns` has the most frequent first, and the others the newest."""

    patterns: tuple[Pattern, ...] = ()
    preferences: tuple[str, ...] = ()
    projects: tuple[Project, ...] = ()
    candidates: tuple[Pattern, ...] = ()
    """Issues that are not taught, but are kept so that they can be recognised when they recur."""


class Recall(NamedTuple):
    lessons: tuple[str, ...] = ()
    preferences: tuple[str, ...] = ()


def flag(memories: Memories, project: str, issues: Sequence[str]) -> Memories:
    """Counts the issues of one review. Near-duplicates within it count once."""
    known = [*memories.patterns, *memories.candidates]
    counted: list[Pattern] = []
    for issue in issues[:MAX_CANDIDATES]:
        text = _MEMBER.sub("", _short(issue))
        if not _gist(text) or any(alike(text, pattern.text) for pattern in counted):
            continue
        if earlier := next((pattern for pattern in known if alike(text, pattern.text)), None):
            known.remove(earlier)
        earlier = earlier or Pattern(text=text, flagged={})
        others = [(name, count) for name, count in earlier.flagged.items() if name != project]
        flagged = dict([*others[1 - MAX_PROJECTS :], (project, earlier.flagged.get(project, 0) + 1)])
        counted.append(Pattern(text=_wording(earlier.text, text, travels=len(flagged) > 1), flagged=flagged))
    newest_first = [*counted, *known]
    recurring = (pattern for pattern in newest_first if pattern.count > 1)
    top = sorted(recurring, key=lambda pattern: -pattern.count)[:MAX_PATTERNS]
    rest = [pattern for pattern in newest_first if pattern not in top]
    return memories.but(patterns=tuple(top), candidates=tuple(rest[:MAX_CANDIDATES]))


def completed(memories: Memories, project: str, request: str, tech: str) -> Memories:
    """Notes a finished run, and the stack of its approved plan if it named one."""
    tech = _short(tech)
    preferences = memories.preferences
    if tech:
        preferences = (tech, *(other for other in preferences if _stack(other) != _stack(tech)))
    return memories.but(
        preferences=preferences[:MAX_PREFERENCES],
        projects=(Project(project=project, request=_short(request), tech=tech), *memories.projects)[:MAX_PROJECTS],
    )


def forget_run(memories: Memories, project: str, request: str) -> Memories:
    """Drops the note of a finished run. What it taught stays."""
    others = (each for each in memories.projects if (each.project, each.request) != (project, _short(request)))
    return memories.but(projects=tuple(others))


def recall(memories: Memories, project: str) -> Recall:
    """A lesson stays in its own project until it has been flagged in another."""
    lessons = (pattern.text for pattern in memories.patterns if project in pattern.flagged or len(pattern.flagged) > 1)
    return Recall(tuple(lessons), memories.preferences[:TOLD_PREFERENCES])


def alike(one: str, other: str) -> bool:
    """Whether two issues say the same thing, wherever they were found."""
    first = _gist(one)
    second = _gist(other)
    shared = len(first & second)
    if shared >= ALIKE * len(first | second) or shared == min(len(first), len(second)) > 3:
        return True
    return bool(_shared_kind(one, other))


def _shared_kind(one: str, other: str) -> str:
    """The opening words of both, if they agree. Reviewers are asked to open an issue with the kind of fault."""
    kind, other_kind = (_KIND.split(text, maxsplit=1)[0] for text in (one, other))
    return kind if len(_gist(kind)) > 1 and _gist(kind) == _gist(other_kind) else ""


def _wording(one: str, other: str, travels: bool) -> str:
    """The most general wording, so that a lesson takes little of one project into another."""
    return (_shared_kind(one, other) if travels else "") or min(one, other, key=len)


def _gist(text: str) -> frozenset[str]:
    words = re.findall(r"[^\W_]+", _PLACE.sub(" ", text.casefold()).replace("n't", " not"))
    return frozenset("no" if word in _ABSENT else _ENDING.sub("", word) for word in words if word not in _FILLER)


def _stack(tech: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w[\w#+]*", tech.casefold())) - _FILLER


def _short(text: str) -> str:
    return headline(" ".join(text.split()), MAX_TEXT)
