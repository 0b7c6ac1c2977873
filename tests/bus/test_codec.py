import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callboard.bus.codec import PROTOCOL, BadFrame, decode, dump, encode, load, pack, unpack
from callboard.bus.jobs import Check, Lease
from callboard.bus.requests import Ok, StartRun
from callboard.bus.work import Flags, RunConfig
from callboard.config import MAX_MESSAGE_BYTES, Settings

CHECK = Check(id="c", run="r", reply_to="queue", agent="a", seat="s", conversation="c", commit="abc")
LEASE = Lease(id="l", job=CHECK, config=RunConfig(settings=Settings(copy=[".env"])), copies={".env": b"\xff\0"})


def test_a_nested_message_comes_back_the_same_from_the_wire_and_from_the_journal():
    assert decode(encode("7", LEASE)) == ("7", LEASE)
    assert load(dump(LEASE)) == LEASE
    assert load(dump(LEASE)).config.settings.copy_files == (".env",)


def test_what_is_packed_is_what_pydantic_would_dump():
    assert unpack(pack(LEASE)) == unpack(pack(LEASE.model_dump()))


def test_an_environment_that_is_not_unicode_keeps_its_bytes():
    order = StartRun(flags=Flags(), env={"NAME": b"caf\xe9".decode(errors="surrogateescape")})
    assert decode(encode("", order)).message == order


@pytest.mark.parametrize(
    ("frame", "cause", "id"),
    [
        (b"\xc1", "not msgpack", ""),
        (pack({"id": 1}), "is not \\[protocol", ""),
        (pack((PROTOCOL, "two words", "Ok", {})), "is not \\[protocol", ""),
        (pack((PROTOCOL, "7", "Nonsense", {})), "no known message", "7"),
        (pack((PROTOCOL, "7", "Ok", {"text": 5})), "fields are wrong", "7"),
        (pack((PROTOCOL + 1, "7", "Ok", {})), "Install the same version", "7"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause_and_the_id_to_reply_to(frame, cause, id):
    with pytest.raises(BadFrame, match=cause) as refusal:
        decode(frame)
    assert refusal.value.id == id


def test_an_oversized_frame_is_refused():
    with pytest.raises(BadFrame, match="larger than the limit"):
        decode(encode("", Ok(text="x" * MAX_MESSAGE_BYTES)))


def test_a_refusal_never_quotes_the_fields():
    with pytest.raises(BadFrame) as refusal:
        decode(pack((PROTOCOL, "7", "StartRun", {"env": {"KEY": "hunter2"}})))
    assert "hunter2" not in str(refusal.value)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(min_value=0), st.binary(max_size=4))
def test_a_damaged_frame_is_a_message_or_a_bad_frame(place, noise):
    frame = encode("7", LEASE)
    place %= len(frame)
    try:
        assert isinstance(decode(frame[:place] + noise + frame[place + 1 :]).message, Lease)
    except BadFrame as refusal:
        assert str(refusal)
