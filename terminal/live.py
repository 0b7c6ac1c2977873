"""The live view: the story of the run scrolls by, above a board of its agents and any open question."""

import os
import time
from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from ..bus import events as e
from ..rules.run.task import DONE
from .board import Board, Seat
from .output import WIDEST, Line, paragraph, parts
from .progress import LEAD_STEPS
from .questions import Question
from .screens import Screen
from .wording import clock, count, spent, who

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
FRAME_SECONDS = 0.08
NARROW = 76
"""Below this width, an agent's latest line gets a row of its own."""
BAR = 16
STATE = 10
DETAIL = 6
"""A question's details, if they take more rows than this, go into the story, where all of them can be read."""
_PHASES = {"create": "Planning", "design": "Plan ready", "execute": "Building", "complete": "Landing"}
_MARKS = {"done": ("✓", "green"), "failed": ("✗", "red"), "error": ("✗", "red")}


def _text(line: Line) -> Text:
    return Text.assemble(*map(parts, line))


def _fitted(line: Line, width: int) -> Text:
    text = _text(line)
    text.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return text


class LiveScreen(Screen):
    redraws = True

    def __init__(self, plans: bool = True) -> None:
        super().__init__(plans)
        self._board = Board()
        self._console = Console(markup=False, emoji=False, highlight=False, no_color=bool(os.environ.get("NO_COLOR")))
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._waiting: list[Line] = []
        self._drawn: tuple[float, Question | None, str] = (0.0, None, "")
        self._live.start()

    def recall(self, earlier: Iterable[e.Event]) -> None:
        for event in earlier:
            self._board.take(event)
        self._narrator.phase = self._board.phase

    def event(self, event: e.Event) -> None:
        self._board.take(event)
        # The board shows these while they matter.
        if not (isinstance(event, e.AgentStatus) and event.step in LEAD_STEPS):
            super().event(event)

    def print(self, lines: list[Line]) -> None:
        if self._live.is_started:
            self._waiting += lines
        else:
            super().print(lines)

    def draw(self, question: Question | None, typed: str) -> None:
        then, asked, shown = self._drawn
        if question and question != asked and len(self._rows(question.detail)) > DETAIL:
            self._waiting += [[], *paragraph(question.detail)]
        if self._board.live and time.monotonic() - then < FRAME_SECONDS and (asked, shown) == (question, typed):
            return
        self._drawn = time.monotonic(), question, typed
        asking = self._question(question, typed) if question else []
        room = self._console.height - 4 - len(self._console.render_lines(Group(*asking)))
        self._live.update(Group(*(self._agents(room) if self._board.live else ()), *asking))
        self._flush()

    def close(self) -> None:
        self._live.update(Group())
        self._flush()
        self._live.stop()

    def reopen(self) -> None:
        self._live.start()

    def _flush(self) -> None:
        lines = self._waiting
        self._waiting = []
        if lines:
            self._console.print(Text("\n").join(map(_text, lines)), soft_wrap=True)
        self._live.refresh()

    def _rows(self, text: str, style: str = "") -> list[Text]:
        rows = _text([(text, style)]).wrap(self._console, self._console.width - 3) if text else ()
        return [Text("  ") + row for row in rows]

    def _question(self, question: Question, typed: str) -> list[RenderableType]:
        title: Line = [("? ", "bold yellow"), (question.title, "bold")]
        if len(detail := self._rows(question.detail)) > DETAIL:
            detail = [*detail[: DETAIL - 1], *self._rows("… and more: all of it is printed above.", "yellow")]
        tail = typed.replace("\n", " ")[-2 * self._console.width :]
        entry: Line = [("> ", "bold yellow"), tail, (" ", "reverse")]
        return [Text(), _text(title), *detail, *self._rows(question.hint(), "dim"), _text(entry)]

    def _agents(self, room: int) -> list[RenderableType]:
        board = self._board
        now = time.time()
        width = min(self._console.width, WIDEST + 30)
        narrow = width < NARROW
        seats = list(board.seats.values())
        most = max(room // (2 if narrow else 1) - 1, 1)
        if len(seats) > most:
            busiest = sorted(seats, key=lambda seat: (not seat.turns, board.doing(seat) == "done"))[:most]
            seats = [seat for seat in seats if seat in busiest]
        rows: list[RenderableType] = [Text(), self._header(now, width)]
        names = min(max((len(seat.agent) for seat in seats), default=0), 24 if not narrow else width // 3)
        tasks = min(max((len(seat.task) for seat in seats), default=0), 18)
        costs = max((len(spent(seat.spend)) for seat in seats if seat.spend.turns), default=0)
        for seat in seats:
            rows.append(self._row(seat, now, width, (names, tasks, costs)))
            if narrow and seat.turns:
                rows.append(_fitted([(f"    {seat.latest}", "dim")], width - 1))
        if hidden := len(board.seats) - len(seats):
            rows.append(Text(f"    and {hidden} more", "dim"))
        return rows

    def _header(self, now: float, width: int) -> Text:
        board = self._board
        line: Line = [(_PHASES[board.phase], "bold")]
        if total := len(board.states):
            done = sum(state in DONE for state in board.states.values())
            filled = BAR * done // total
            line += ["  ", ("━" * filled, "green"), ("─" * (BAR - filled), "dim")] if width >= NARROW else []
            line.append(f"  {done}/{count(total, 'task')}")
        line.append((f"  {clock(board.seconds(now))}", "dim"))
        if board.spend.turns:
            line.append((f"  spend {spent(board.spend)}", "dim"))
        if width >= NARROW + 10:
            line.append(("  Ctrl-C stops and keeps the work", "dim"))
        return _fitted(line, width - 1)

    def _row(self, seat: Seat, now: float, width: int, sizes: tuple[int, int, int]) -> Text:
        doing = self._board.doing(seat)
        (names, tasks, costs) = sizes
        spinning = SPINNER[int(now * 10) % len(SPINNER)], who(seat.agent)[1]
        mark = spinning if seat.turns else _MARKS.get(doing, ("·", "dim"))
        resting = doing == "done"
        style = "dim" if resting else ""
        left = _fitted(["  ", mark, " ", who(seat.agent)], names + 4)
        cost = f"  {spent(seat.spend) if seat.spend.turns else '':>{costs}}" if costs else ""
        right = Text(f"{clock(seat.seconds(now)):>5}{cost}", "dim")
        room = width - 1 - left.cell_len - right.cell_len - 4
        task: Line = [(seat.task, "dim" if resting else "bold")]
        if width < NARROW:
            return Text("  ").join([left, _fitted([(f"{doing} ", style), *task], room), right])
        middle = [_fitted([(doing, style)], STATE)]
        if tasks:
            middle.append(_fitted(task, tasks))
        latest = _fitted([("" if resting else seat.latest, "dim")], room - sum(cell.cell_len + 2 for cell in middle))
        return Text("  ").join([left, *middle, latest, right])
