import json
import time

import pytest

from callboard.bus.keys import Keyring, read_invite, split_address
from callboard.errors import BadInput, CallboardError

ADDRESS = "tcp://127.0.0.1:7420"


@pytest.fixture
def ring(tmp_path):
    return Keyring(tmp_path / "keys.json")


def test_an_invite_is_private_and_its_secret_is_not_kept_at_the_hub(ring, tmp_path):
    (out := tmp_path / "invite").write_text("an older file that anyone could read")
    out.chmod(0o644)
    invite = ring.invite("node", "", ADDRESS, out)
    assert out.stat().st_mode & 0o777 == ring.path.stat().st_mode & 0o777 == 0o600
    assert read_invite(out) == invite
    assert invite.secret_key not in ring.path.read_text() + repr(invite)


def test_an_invite_may_be_saved_with_a_byte_order_mark_and_crlf(ring, tmp_path):
    invite = ring.invite("observer", "", ADDRESS, out := tmp_path / "invite")
    out.write_bytes(b"\xef\xbb\xbf\r\n" + out.read_bytes().replace(b"\n", b"\r\n"))
    assert read_invite(out) == invite


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2}, "newer Callboard"),
        ({"address": "ipc:///tmp/socket"}, "not an invite"),
        ({"hub_key": ""}, "not an invite"),
        ({"secret_key": "#" * 40}, "not an invite"),
        ({"role": "root"}, "not an invite"),
    ],
)
def test_a_wrong_invite_is_refused_with_the_cause(ring, tmp_path, change, complaint):
    invite = ring.invite("node", "", ADDRESS, None)
    (out := tmp_path / "invite").write_text(json.dumps(invite.model_dump() | change))
    with pytest.raises(BadInput, match=complaint):
        read_invite(out)


@pytest.mark.parametrize("text", ["", "[]", "7", "[" * 9000, "x" * 20_000])
def test_a_file_that_is_no_invite_is_refused(tmp_path, text):
    (out := tmp_path / "invite").write_text(text)
    with pytest.raises(BadInput, match=r"not an invite|too large"):
        read_invite(out)


def test_a_name_is_never_given_twice(ring):
    assert [ring.invite("node", "", ADDRESS, None).name for _ in range(2)] == ["node-1", "node-2"]
    ring.revoke(" Node-1 ")
    assert ring.invite("node", "", ADDRESS, None).name == "node-3"
    for name in ("NODE-1", "node-1/x", "../x"):
        with pytest.raises(BadInput):
            ring.invite("node", name, ADDRESS, None)
    with pytest.raises(CallboardError, match="Did you mean"):
        ring.revoke("nod-2")


def test_no_key_is_added_if_its_invite_cannot_be_written(ring, tmp_path):
    with pytest.raises(BadInput, match="Cannot write"):
        ring.invite("operator", "", ADDRESS, tmp_path / "missing" / "invite")
    assert ring.keys() == {}


def test_a_newer_keyring_is_refused_and_left_alone(ring):
    ring.path.write_text(text := '{"format": 3}')
    with pytest.raises(BadInput, match="newer Callboard"):
        ring.hub_secret()
    assert ring.path.read_text() == text


@pytest.mark.parametrize("address", ["127.0.0.1:7420", "tcp://host", "tcp://host:70000", "ipc://x", "tcp://a;b:1"])
def test_only_a_tcp_address_can_be_listened_on(address):
    with pytest.raises(BadInput, match="tcp://HOST:PORT"):
        split_address(address)


def test_the_keys_of_format_1_stay_valid_and_their_days_count_from_the_upgrade(ring):
    secret = ring.hub_secret().decode()
    old = {"name": "node-1", "role": "node", "made": 1.0, "revoked": False}
    ring.path.write_text(json.dumps({"format": 1, "secret_key": secret, "keys": {"public": old}}))
    assert ring.keys()["public"].state == "valid"
    assert ring.hub_secret().decode() == secret
    assert ring.keys()["public"].expires == pytest.approx(time.time() + 90 * 86400, abs=600)


@pytest.mark.parametrize("days", [0, -1, float("nan"), float("inf")])
def test_an_invite_lasts_a_real_number_of_days(ring, tmp_path, days):
    with pytest.raises(BadInput, match="days"):
        ring.invite("node", "", ADDRESS, tmp_path / "invite", days)
    assert not ring.keys() and not (tmp_path / "invite").exists()
