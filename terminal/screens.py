"""Where a followed run is shown, when not in the live view: as JSON, or as plain lines."""

from collections.abc import Iterable

from ..bus.events import Event, TeamPhase
from .output import Line, emit, paragraph, show
from .progress import Narrator
from .questions import Question


class Screen:
    """Plain progress lines, for a pipe, a file, or a terminal that cannot redraw."""

    redraws = False

    def __init__(self, plans: bool = True) -> None:
        self._narrator = Narrator(plans)
        self._asked: Question | None = None

    def recall(self, earlier: Iterable[Event]) -> None:
        """Takes in what happened before the run was followed."""
        for event in earlier:
            if isinstance(event, TeamPhase):
                self._narrator.phase = event.phase

    def event(self, event: Event) -> None:
        self.print(self._narrator.lines(event))

    def print(self, lines: list[Line]) -> None:
        show(lines)

    def draw(self, question: Question | None, typed: str) -> None:
        if question and question is not self._asked:
            detail = paragraph(question.detail) if question.detail else []
            self.print([*detail, [(question.title, "bold"), f" {question.hint()}"]])
        self._asked = question

    def close(self) -> None:
        """Leaves the terminal as it was."""

    def reopen(self) -> None:
        """Goes on after `close`."""


class JsonScreen(Screen):
    def event(self, event: Event) -> None:
        emit(event)

    def print(self, lines: list[Line]) -> None:
        """Standard output holds events and nothing else."""
