import tomllib
from pathlib import Path

import pytest

from callboard.bus.codec import RELEASE, dump, load, unpack
from callboard.bus.jobs import Result
from callboard.bus.model import Message
from callboard.bus.work import Usage


def test_but_takes_any_value_of_a_fields_type():
    changed = Result(text="a").but(fault="lost", retry_at=3, usage=Usage(), change=None)
    assert changed == Result(text="a", fault="lost", retry_at=3.0, usage=Usage())


@pytest.mark.parametrize("changes", [{"txet": ""}, {"text": None}, {"fault": "mislaid"}, {"usage": {}}])
def test_but_refuses_an_unknown_field_and_a_wrong_type(changes):
    with pytest.raises(TypeError, match=next(iter(changes))):
        Result().but(**changes)


def test_a_renamed_message_keeps_its_tag(monkeypatch):
    monkeypatch.setattr(Message, "kinds", dict(Message.kinds))

    class New(Message, tag="Old"):
        pass

    assert unpack(dump(New())) == ["Old", {}] and load(dump(New())) == New()


def test_the_release_is_the_packages_version():
    assert tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["version"] == RELEASE
