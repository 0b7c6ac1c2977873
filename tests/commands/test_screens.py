"""How events, money and questions are put into words, without a hub."""

import time

import pytest

from callboard.bus import events as e
from callboard.bus.work import Action, Spend, Usage
from callboard.terminal.board import Board
from callboard.terminal.live import LiveScreen
from callboard.terminal.output import plain
from callboard.terminal.progress import Narrator
from callboard.terminal.questions import about_action
from callboard.terminal.wording import duration, spent
from callboard.text import printable

HOSTILE = "[bold]x[/nope] :smile: \x1b]0;title\x07\x1b[2Jend"


def spend(*costs):
    total = Spend()
    for cost in costs:
        total = total.plus(Usage(cost_usd=cost))
    return total


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        ((), "nothing"),
        ((None,), "unknown"),
        ((0, None), "unknown"),
        ((1.5, None), "at least $1.50"),
        ((0,), "$0.00"),
        ((0.001,), "<$0.01"),
    ],
)
def test_an_unknown_price_is_never_shown_as_zero(costs, words):
    assert spent(spend(*costs)) == words


def test_a_duration_rolls_over_cleanly():
    assert [duration(s) for s in (0.04, 59.96, 119.7, 3600)] == ["0.0s", "1m 00s", "2m 00s", "1h 00m"]


def test_uncommitted_settings_are_not_said_to_go_unseen():
    files = ("callboard.toml", ".callboard/prompts/worker-initial.j2", "notes.txt")
    started = e.RunStarted.model_construct(run="r", branch="main", request="", uncommitted=files)
    assert plain(Narrator().lines(started)).strip().endswith("uncommitted files: notes.txt")


def test_a_solo_tasks_id_is_not_mistaken_for_the_branch():
    failed = e.CheckFinished(scope="task", task="main", passed=False, command="npm test")
    assert plain(Narrator().lines(failed)).endswith("check failed on the task: npm test")


def test_a_failed_check_shows_what_failed_and_not_only_how_its_output_ends():
    passes, coverage = "ok 2 throws an error\n" * 9, "-----|-----\nindex.js | 95.1\n" * 9
    output = f"not ok 1 parses octal\n{passes}\x1b[31m# fail 1\x1b[0m\n{coverage}"
    told = plain(Narrator().lines(e.CheckFinished(scope="base", passed=False, command="npm test", output=output)))
    shown = [line.strip() for line in told.split("\n")[1:]]
    assert shown == ["not ok 1 parses octal", "# fail 1", *["index.js | 95.1"] * 4]


def test_an_agents_words_are_told_as_plain_text():
    verdict = e.GateVerdict(gate="review", passed=False, task="a", issues=(HOSTILE,))
    assert plain(Narrator().lines(verdict)).endswith("1. [bold]x[/nope] :smile: end")


def test_the_board_counts_only_the_time_of_turns():
    board = Board()
    for at, status, turn in [(10, "working", "1"), (13, "done", "1"), (100, "working", "2")]:
        board.take(e.AgentStatus(time=at, agent="devops", task="a", status=status, step="fix", turn=turn))
    seat = board.seats["devops"]
    assert (seat.seconds(now=102), board.doing(seat)) == (5, "fixing")


@pytest.mark.parametrize(("width", "height"), [(120, 40), (80, 24), (40, 12)])
def test_the_live_view_fits_the_terminal_however_many_agents_work(monkeypatch, capsys, width, height):
    for name, value in {"COLUMNS": width, "LINES": height, "TTY_COMPATIBLE": 1, "TERM": "xterm"}.items():
        monkeypatch.setenv(name, str(value))
    screen, now = LiveScreen(), time.time()
    events = [e.RunResumed(time=now, ticket="t")]
    for n in range(50):
        about = {"time": now, "agent": f"dev-{n}", "task": f"t{n}"}
        events += [
            e.AgentStatus(**about, status="working", step="work", turn=str(n)),
            e.LogAppend(**about, text=HOSTILE),
        ]
    screen.recall(events)
    screen.draw(None, "")
    raw = capsys.readouterr().out
    screen.close()
    rows = printable(raw).split("\n")
    assert len(rows) <= height and max(map(len, rows)) <= width
    assert "[bold]x[/nope] :smile: end" in printable(raw) and "\x1b[2J" not in raw and "more" in rows[-1]


@pytest.mark.parametrize(
    ("kind", "typed", "meaning"),
    [
        ("plan", "Yes", "approve"),
        ("plan", "Yes, please!", "approve"),
        ("plan", "no thanks", "leave"),
        ("plan", "", None),
        ("plan", "yy", None),
        ("plan", "n", "leave"),
        ("plan", "yes, but use SQLite", "say"),
        ("permission", "a", "always"),
        ("permission", "yarn test", None),
        ("parallelize", "a", None),
        ("raise_budget", "", None),
    ],
)
def test_only_a_clear_yes_approves(kind, typed, meaning):
    action = Action(id="1", type=kind, run="r", summary="Do it", command="make", always=("make",), amount=3)
    assert about_action(action).meaning(typed) == meaning


def test_a_denial_names_its_command():
    denied = e.ApprovalDecided(id="1", action="permission", approved=False, by="nobody attached", summary="git push")
    assert plain(Narrator().lines(denied)).endswith("permission denied (nobody attached): git push")
