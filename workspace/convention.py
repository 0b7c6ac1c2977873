"""How a repository writes the subjects of its commits."""

import re
from pathlib import Path

from ..text import headline
from .git import OWN_EMAIL, Git, is_stand_in

SHOWN = 8
LONGEST_SUBJECT = 100

_CONVENTIONAL = re.compile(r"(?P<head>[A-Za-z]+(?:\([^()]*\))?!?): +(?P<rest>\S.*)")
_ASKS_FOR_IT = re.compile(r"commitlint|conventional|commitizen|\[(?:type|subject)-[a-z]+\]", re.IGNORECASE)
_NO_EXAMPLE = re.compile(rf"[^\0]*(?:\[bot\]|{OWN_EMAIL})|[^\0]*\0(?:Revert \"|(?:fixup|squash)! |v?\d[\d.]*$)")
_TYPES = {
    "fix": r"(?:fix|mend|repair|correct|prevent|stop|handle)\w*",
    "docs": r"document\w*|.*\b(?:readme|docs|documentation)",
    "test": r"test\w*|(?:add|write)\w* (?:\w+ )?tests?",
    "refactor": r"(?:refactor|renam|mov|extract|simplif|split)\w*",
    "feat": r"(?:add|implement|support|creat|introduc|allow|let|build)\w*",
}


def recent_subjects(git: Git, commit: str) -> tuple[str, ...]:
    """The newest subjects that people wrote, up to `commit`."""
    if is_stand_in(commit):
        return ()
    listed = git.attempt("rev-list", "--no-merges", "-n", "50", "--no-commit-header", "--format=%ae%x00%s", commit)
    subjects = (line.partition("\0")[2] for line in listed.out.split("\n") if not _NO_EXAMPLE.match(line))
    return tuple(dict.fromkeys(headline(subject, LONGEST_SUBJECT) for subject in subjects if subject))[:SHOWN]


def rules_file(folder: Path) -> str | None:
    """The file in which a project states its rules for commit messages."""
    patterns = ("commitlint.config.*", ".commitlintrc*", ".gitlint", ".cz.*")
    return next((path.name for pattern in patterns for path in folder.glob(pattern)), None)


def wants_conventional(refusal: str, subjects: tuple[str, ...]) -> bool:
    """Whether a hook's words, or most of the history, call for Conventional Commits."""
    usual = sum(bool(_CONVENTIONAL.fullmatch(subject)) for subject in subjects) * 2 > len(subjects)
    return usual or bool(_ASKS_FOR_IT.search(refusal))


def conventional(message: str) -> str:
    """The same message, with its subject in the form `type: what it does`."""
    subject, newline, body = message.partition("\n")
    if typed := _CONVENTIONAL.fullmatch(subject):
        head = typed["head"][0].lower() + typed["head"][1:]
        subject = typed["rest"]
    else:
        head = next((name for name, words in _TYPES.items() if re.match(rf"(?i)(?:{words})\b", subject)), "chore")
    # A name such as JSON keeps its capitals.
    plain = subject if subject[1:2].isupper() else subject[:1].lower() + subject[1:]
    return headline(f"{head}: {plain.rstrip('.')}", LONGEST_SUBJECT) + newline + body
