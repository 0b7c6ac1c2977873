import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from callboard.bus.codec import load, pack
from callboard.bus.events import LogAppend, TeamPhase
from callboard.bus.journal import FORMAT, PAGE_EVENTS, Journal, Reader
from callboard.bus.messages import Rate
from callboard.bus.requests import ReadEvents
from callboard.errors import CallboardError


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "journal.sqlite")) as opened:
        yield opened


def seqs(journal, **fields):
    found, read = [], ReadEvents(**fields)
    while (page := journal.events(read)).frames:
        found += [load(frame).seq for frame in page.frames]
        read = read.but(after=page.after, last=0)
    return found


def test_each_commit_is_synced_to_disk(journal):
    assert journal.db.execute("PRAGMA synchronous").fetchone() == (2,)


def test_a_killed_writer_leaves_what_it_committed_and_nothing_else(tmp_path):
    writer = """
import os, pathlib, sys
from callboard.bus.codec import pack
from callboard.bus.events import LogAppend
from callboard.bus.journal import Journal
from callboard.bus.messages import Rate
journal = Journal(pathlib.Path(sys.argv[1]))
for number in (1, 2):
    journal.commit()
    journal.save("run/a", [("rating", "", pack(number))])
    journal.post("run/a", Rate(rating=number, note=""))
    journal.publish(LogAppend(text="line"))
    journal.replied(f"id{number}", b"reply")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-P", "-c", writer, tmp_path / "journal"]).returncode == -9
    with closing(Journal(tmp_path / "journal")) as journal:
        assert journal.state("run/a") == {"rating": 1}
        assert journal.undelivered() == [(1, "run/a", Rate(rating=1, note=""))]
        assert (journal.seq, journal.reply_to("id1"), journal.reply_to("id2")) == (1, b"reply", None)


def test_a_dict_keeps_its_order_through_edits_and_removals(journal):
    journal.save("run/a", [("tasks", f".{key}", pack(0)) for key in "cab"])
    journal.save("run/a", [("tasks", ".c", pack(1)), ("tasks", ".a", None)])
    assert list(journal.state("run/a")["tasks"].items()) == [("c", 1), ("b", 0)]


def test_pages_hold_every_event_that_matches_once_and_in_order(journal):
    events = [
        (LogAppend(text="line") if number % 3 else TeamPhase(phase="create")).but(run="ab"[number % 5 == 0])
        for number in range(1, 3 * PAGE_EVENTS)
    ]
    for event in events:
        journal.publish(event)
    for run in ("", "a", "b", "none"):
        for types in ((), ("team:phase",), ("team:phase", "log:append")):
            numbered = enumerate(events, 1)
            wanted = [seq for seq, each in numbered if run in ("", each.run) and each.type in (types or each.type)]
            assert seqs(journal, run=run, types=types) == wanted
            assert seqs(journal, run=run, types=types, after=1500) == [seq for seq in wanted if seq > 1500]
            assert seqs(journal, run=run, types=types, last=7) == wanted[-7:]


def test_a_flood_of_output_costs_a_reader_of_other_types_nothing(journal):
    def work():
        steps = []
        journal.db.set_progress_handler(lambda: steps.append(1), 1)
        assert seqs(journal, run="a", types=("team:*",)) == [1]
        journal.db.set_progress_handler(None, 1)
        return len(steps)

    journal.publish(TeamPhase(run="a", phase="create"))
    quiet = work()
    for _ in range(5000):
        journal.publish(LogAppend(run="a", text="line"))
    assert work() < 2 * quiet


def test_a_forgotten_run_is_gone_and_its_numbers_are_not_used_again(journal):
    for run in ("kept", "gone"):
        journal.publish(LogAppend(run=run, text="line"))
        journal.save(f"gate/{run}/review", [("serial", "", pack(1))])
    journal.forget("gone")
    journal.commit()
    with closing(Journal(journal.path)) as later:
        later.publish(LogAppend(run="kept", text="line"))
        assert seqs(later) == [1, 3]
        assert (later.state("gate/kept/review"), later.state("gate/gone/review")) == ({"serial": 1}, {})


@pytest.mark.parametrize("kind", [Reader, Journal])
def test_a_newer_or_damaged_journal_is_refused_and_left_as_it_is(tmp_path, kind):
    with closing(sqlite3.connect(tmp_path / "newer")) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    (tmp_path / "damaged").write_bytes(b"not a database" * 100)
    for name in ("newer", "damaged"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(CallboardError, match=f"a {name} Callboard|is {name}"):
            kind(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
