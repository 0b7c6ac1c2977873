"""A look through a few files takes no process, and one through many can be stopped."""

import threading

import pytest

from callboard.workspace import waiting
from callboard.workspace.disk import MANY_FILES, survey
from callboard.workspace.git import Blocked


@pytest.fixture
def packages(tmp_path):
    for name in ("few/.cache", "many"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("few/é", "few/.cache/entry", *(f"many/{number}" for number in range(MANY_FILES))):
        (tmp_path / name).touch()
    return tmp_path


def test_few_files_are_seen_as_they_are_among_many(packages):
    few = survey(packages, ["few"], [".cache"])
    whole = survey(packages, ["few", "many"], [".cache"])
    assert few.keys() == {"few", "few/é", "few/.cache"}
    assert few.items() <= whole.items() and len(whole) == len(few) + MANY_FILES + 1


def test_a_stop_ends_a_long_look_only(packages, monkeypatch):
    monkeypatch.setattr(waiting, "GRACE_SECONDS", 0)
    stop = threading.Event()
    stop.set()
    with waiting.bounded(stop):
        assert survey(packages, ["few"])
        with pytest.raises(Blocked, match="was stopped"):
            survey(packages, ["many"])
