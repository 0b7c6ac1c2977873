"""What each released format stored still opens whole. The samples are of scripted runs, and are never rewritten."""

import shutil
import sqlite3
from pathlib import Path

import pytest

from callboard.actors.hub.process import ACTORS
from callboard.bus.codec import pack, unpack
from callboard.bus.journal import FORMAT, Journal
from callboard.rules.state import restore

RELEASED = Path(__file__).with_name("released")


def within(old, new):
    """Whether all of `old` is still there. A later release may add fields."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


@pytest.fixture(params=range(1, FORMAT))
def stored(request, project):
    places = project.places
    places.make()
    shutil.copy(RELEASED / f"{request.param}/journal.sqlite", places.journal)
    shutil.copy(RELEASED / f"{request.param}/memory.json", places.home)
    Journal(places.journal).close()
    return project


def test_every_actor_gets_its_whole_state_back(stored):
    journal = Journal(stored.places.journal)
    addresses = [address for (address,) in journal.db.execute("SELECT DISTINCT actor FROM state")]
    assert {address.partition("/")[0] for address in addresses} >= {"supervisor", "run", "lead", "gate", "queue"}
    for address in addresses:
        fields = journal.state(address)
        state = restore(ACTORS[address.partition("/")[0]].kind, address, fields)
        assert within(fields, unpack(pack({name: getattr(state, name) for name in fields}))), address
    journal.close()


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
