"""What a run, the merge queue and the repository say to each other."""

from typing import Literal

from ...config import Settings
from ..jobs import Part
from ..model import Message, Value
from ..work import FoundCommit


class Candidate(Value):
    task: str
    base: str
    commit: str
    message: str
    needs: tuple[str, ...] = ()
    check: bool = True
    seconds: float = 0.0
    """How long its own check took."""
    by_hand: bool = False
    """A person put this commit on the run branch. It keeps its author and its message."""
    refused_before: bool = False
    """Its author has had a turn on a hook's refusal already."""


class Rebuild(Message):
    """Starts the run branch again from `base`."""

    run: str
    base: str
    branch: str = ""
    """The user's branch, on which the work will land."""
    tip: str | None = None
    """Work on `base` that has been pushed, and so stays as it is."""


class Submit(Message):
    run: str
    candidates: tuple[Candidate, ...]
    settings: Settings


class Merged(Message):
    task: str
    parent: str
    commit: str
    tree: str
    """`commit` equals `parent` when the work was there already."""


class Returned(Message):
    """A candidate goes back. With the cause "later" it did nothing wrong: a task that it needs did."""

    task: str
    cause: Literal["conflict", "hook", "check", "later"]
    base: str = ""
    commit: str = ""
    files: tuple[str, ...] = ()
    output: str = ""


class Land(Message):
    run: str
    branch: str
    base: str
    tip: str
    pull_request: tuple[str, str] | None = None
    """The title and the text of a pull request to open instead."""
    known: tuple[str, ...] = ()
    """The starts of the ids of the commits by people that the run has taken in."""


class Landed(Message):
    run: str
    head: str = ""
    """Where the user's branch has moved to, if that kept the work from landing."""
    url: str = ""
    blocked: str = ""
    found: bool = False
    """Nothing has landed, since the run branch holds commits that the run did not know of."""
    tip: str | None = None
    """For a pull request, the commit that was to be pushed."""
    pushed: str | None = None
    """The commit that was. It has the same tree."""
    answered: tuple[str, ...] = ()
    """The comments that are owed no answer any more."""


class Found(Message):
    """Commits that people have put on the run branch, oldest first. The same ones may be reported again."""

    commits: tuple[FoundCommit, ...]


class Flaked(Message):
    tests: tuple[str, ...]


class Inherited(Message):
    """These commands fail in the merge queue just as they do without the task."""

    task: str
    commands: tuple[str, ...]


class TakeBack(Message):
    """Undoes a landing. Being journalled, it is finished by the next hub if this one is killed."""

    ticket: str
    run: str
    commits: tuple[str, ...]
    landing: str
    """The tip of the landing's record, or empty if the run has none."""


class CatchUp(Message):
    """A task that has work already has come to need newer work, so its own is replayed onto that."""

    run: str
    task: str
    base: str
    commit: str
    onto: str


class CaughtUp(Message):
    task: str
    base: str
    commit: str
    conflicts: tuple[str, ...] = ()
    news: str = ""
    """How the new base differs from the old one."""


class Combine(Message):
    """Puts unmerged changes on top of each other, in private commits."""

    run: str
    id: str
    onto: str
    parts: tuple[Part, ...]
    task: str = ""
    """The task that is to start from them. Without one, they are to share a check."""


class Combined(Message):
    id: str
    task: str = ""
    parts: tuple[Part, ...] = ()
    tree: str = ""
    left_out: tuple[str, ...] = ()
    """The tasks whose changes could not be put with the rest."""


class Stack(Message):
    run: str
    id: str
    onto: str
    branch: str = ""
    """The user's branch, on which the work will land."""
    candidates: tuple[Candidate, ...]
    settings: Settings


class Stacked(Message):
    run: str
    id: str
    merged: tuple[Merged, ...] = ()
    problem: Returned | None = None
    blocked: str = ""


class Advance(Message):
    run: str
    commit: str


class Advanced(Message):
    run: str
    commit: str
    blocked: str = ""


class Retry(Message):
    """The run has resumed, so what blocked its lane may be mended."""

    run: str
    settings: Settings
    base: str = ""
    tip: str = ""
    branch: str = ""
    """These three give a run that had finished its lane again."""


class Close(Message):
    """The run has ended, so what the receiver holds for it can go."""

    run: str
