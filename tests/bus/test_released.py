"""What each released format stored still opens whole, and migrating it is safe."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import get_origin

import pytest

from callboard.actors.hub.process import ACTORS
from callboard.bus import migrations
from callboard.bus.codec import UnknownShape, load_stored, pack
from callboard.bus.journal import FORMAT, Journal, Reader, backup_path
from callboard.bus.keys import Keyring
from callboard.bus.migrations.contents import Entries, read
from callboard.errors import CallboardError
from callboard.rules.state import restore
from callboard.rules.supervisor.state import Supervisor
from callboard.workspace import records

RELEASED = Path(__file__).with_name("released")


def dumped(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copy(RELEASED / "1/every-kind.sqlite", tmp_path / "journal.sqlite"))


@pytest.fixture
def stored(project):
    project.places.make()
    shutil.copy(RELEASED / "1/journal.sqlite", project.places.journal)
    shutil.copy(RELEASED / "1/memory.json", project.places.home)
    return project


@pytest.mark.parametrize("sample", sorted(RELEASED.glob("*/*.sqlite")), ids=lambda path: path.name)
def test_every_state_message_and_event_opens_with_no_field_unknown(sample, tmp_path):
    with closing(Journal(Path(shutil.copy(sample, tmp_path)))) as journal:
        states = read(journal.db).states
        assert {address.partition("/")[0] for address in states} >= {"supervisor", "run", "lead", "gate", "queue"}
        for address, state in states.items():
            kind = ACTORS[address.partition("/")[0]].kind
            restore(kind, address, state)
            dicts = {field.name for field in fields(kind) if get_origin(field.type) is dict}
            assert {name for name in state if isinstance(state[name], Entries)} == dicts & state.keys()
        assert {address.partition("/")[0] for _, address, _ in journal.undelivered()} <= ACTORS.keys()
        for kind, data in journal.db.execute("SELECT type, message FROM events"):
            assert load_stored(data).type == kind


@pytest.mark.parametrize("sample", sorted(RELEASED.glob("*/keys.json")), ids=lambda path: path.parent.name)
def test_the_runs_keys_and_worktree_record_of_each_later_format_open(sample, project):
    project.places.make()
    shutil.copy(sample.with_name("journal.sqlite"), project.places.journal)
    outcomes = [run.outcome for run in project.client().history()]
    assert outcomes == ["waiting", "ready", "failed", "undone", "landed"]
    assert Keyring(Path(shutil.copy(sample, project.places.keys))).keys().popitem()[1].name == "node-1"
    assert records.load(sample.with_name("worktree.contents"), records.Contents).commit


def test_each_sentence_of_a_stuck_run_becomes_its_cause(old):
    with closing(Journal(old)) as journal:
        causes = {each.cause.kind: each.cause for _, _, each in journal.undelivered() if each.tag == "Stuck"}
    assert len(causes) == 6
    assert (causes["crashing"].agent, causes["crashing"].detail) == ("queue", "KeyError")
    assert causes["git_blocked"].detail == "git cannot sign the commit."


def test_history_events_actions_agents_and_memory_are_all_there(stored):
    client = stored.client()
    runs = client.history()
    assert [run.outcome for run in runs] == ["stopped", "waiting", "ready", "failed", "landed"]
    assert runs[-1].rating == 4 and client.status(runs[-1].run).cost_usd == 4.0
    assert {action.type for action in client.approvals()} == {"accept", "plan"}
    assert [hire.name for hire in client.team().hires] == ["ada"] and client.team().modules.version == 1
    (count,) = sqlite3.connect(stored.places.journal).execute("SELECT count(*) FROM events").fetchone()
    assert len(list(client.subscribe(after=0, wait=False))) == count > 200
    assert client.project.memory().patterns[0].text == "No tests for the handler"


def test_a_reader_leaves_the_file_to_the_old_hub(old):
    before = dumped(old)
    with closing(Reader(old)) as reader:
        assert "config" in reader.state("run/r1")
    assert dumped(old) == before and not backup_path(old, 1).exists()


def test_two_commands_at_once_migrate_once_and_keep_the_old_file(stored):
    before = dumped(stored.places.journal)
    commands = [stored.start("agents", "hire", name, "--role", "devops") for name in ("bo", "cy")]
    for command in commands:
        command.wait().exits(0)
    assert dumped(stored.places.journal)[0] == FORMAT and len(stored.client().team().hires) == 3
    assert dumped(backup_path(stored.places.journal, 1)) == before


def test_pruning_leaves_no_copy_of_a_run_in_the_backup(stored):
    assert "Forgot 1 run" in stored.call("history", "--prune", 0).exits(0).out
    assert not backup_path(stored.places.journal, 1).exists()


def test_a_kill_in_mid_migration_leaves_the_old_format_whole(old):
    killed = """
import os, pathlib, sys
from callboard.bus import journal, migrations
last_write = ("run:started", lambda _: os.kill(os.getpid(), 9))
migrations.STEPS[2] += (lambda contents: contents.event_edits.append(last_write),)
journal.Journal(pathlib.Path(sys.argv[1]))
"""
    before = dumped(old)
    assert subprocess.run([sys.executable, "-P", "-c", killed, old]).returncode == -9
    assert dumped(old) == before == dumped(backup_path(old, 1))
    Journal(old).close()
    assert dumped(old)[0] == FORMAT


def test_a_record_that_no_step_can_read_leaves_the_file_as_it_is(old):
    with closing(sqlite3.connect(old)) as db, db:
        db.execute("INSERT INTO inbox VALUES (NULL, 'run/r1', ?)", (pack(("Stuck", {})),))
    before = dumped(old)
    with pytest.raises(CallboardError, match="cannot be migrated"):
        Journal(old)
    assert dumped(old) == before


def test_a_step_can_edit_events(old, monkeypatch):
    def step(contents):
        contents.event_edits.append(("run:started", lambda event: event.update(request="Edited")))

    monkeypatch.setitem(migrations.STEPS, 2, (*migrations.STEPS[2], step))
    with closing(Reader(old)) as reader:
        assert reader.latest("run:started", 1)[0].request == "Edited"


def test_an_unknown_stored_field_is_an_error_that_names_it():
    with pytest.raises(UnknownShape, match=r"supervisor\.terms "):
        restore(Supervisor, "supervisor", {"terms": {}})
    with pytest.raises(UnknownShape, match=r"supervisor\.tries\.job\.asleep "):
        restore(Supervisor, "supervisor", {"tries": {"job": {"asleep": True}}})
    with pytest.raises(UnknownShape, match=r"Halted\.extra "):
        load_stored(pack(("Halted", {"token": "t", "extra": 1})))
