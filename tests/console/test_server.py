"""The console's server, from outside: who is let in, and how calls are refused."""

import json
import signal
import socket

import psutil
from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, Request, TextMessage

from support.console import Console
from support.project import until


def dial(console, path, token, origin=None):
    """The events of a WebSocket, from the answer to its handshake until it ends."""
    protocol = WSConnection(ConnectionType.CLIENT)
    headers = [(b"origin", (origin or console.origin).encode())]
    request = Request(f"127.0.0.1:{console.port}", path, subprotocols=["callboard", token], extra_headers=headers)
    with socket.create_connection(("127.0.0.1", console.port), timeout=60) as connection:
        connection.sendall(protocol.send(request))
        while data := connection.recv(1 << 16):
            protocol.receive_data(data)
            yield from protocol.events()


def test_a_stream_needs_the_token_and_the_consoles_own_origin(console):
    for path in ("/stream/events/0", "/stream/external"):
        assert next(dial(console, path, "wrong")).status_code == 401
        assert next(dial(console, path, console.token, "http://127.0.0.1:9100")).status_code == 403
        assert isinstance(next(dial(console, path, console.token)), AcceptConnection)


def test_nothing_of_the_project_is_served_without_the_token(console):
    assert console.request("GET", "/").status == 401
    assert console.request("GET", "/?token=wr%C3%B6ng").status == 401
    assert console.request("GET", f"/?token={console.token}").status == 200
    for path in ("/api/picture", "/api/session", "/other"):
        assert console.request("POST", path, "{}").status == 401
        assert console.request("POST", f"{path}?token={console.token}", "{}").status == 401
        assert console.post(path, Authorization="Bearer wrong").status == 401
    assert console.request("GET", "/static/../server.py").status == 404
    assert console.call("picture")[0] == 200


def test_a_foreign_host_or_origin_is_refused_even_with_the_token(console):
    for host in ("other.example", f"127.0.0.1.other.example:{console.port}", ""):
        assert console.post("/api/picture", Host=host).status == 421
    for origin in ("http://127.0.0.1:9100", "http://other.example", "null"):
        assert console.post("/api/picture", Origin=origin).status == 403
    assert console.post("/api/picture", Origin=console.origin).status == 200
    assert console.post("/api/picture", Host="localhost:8700", Origin="http://localhost:8700").status == 200


def test_it_listens_on_loopback_sets_no_cookie_and_always_sends_its_policy(console):
    sockets = psutil.Process(console.command.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    paths = ("/", f"/?token={console.token}", "/static/main.js")
    for response in (*(console.request("GET", path) for path in paths), console.post("/api/session")):
        assert response.getheader("Set-Cookie") is None
        assert "default-src 'none'" in response.getheader("Content-Security-Policy")


def test_the_browser_is_opened_with_a_token_that_works_once(project):
    opener, opened = project.stage / "browser", project.stage / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    opener.chmod(0o755)
    console = Console(project, "--port", 0, BROWSER=str(opener))
    once = until(lambda: opened.exists() and opened.read_text()).strip().partition("token=")[2]
    assert once != console.token
    assert json.load(console.post("/api/session", Authorization=f"Bearer {once}"))["token"] == console.token
    assert console.post("/api/session", Authorization=f"Bearer {once}").status == 401


def test_a_bad_call_is_refused_with_its_cause(console):
    def refusal(name, /, **fields):
        status, body = console.call(name, **fields)
        assert 400 <= status < 500
        return body["error"]

    assert "no such call" in refusal("__init__")
    assert "request" in refusal("start")
    assert "empty" in refusal("start", request=" ")
    assert "budget" in refusal("start", request="x", budget=-1)
    assert "skip_permissions" in refusal("start", request="x", skip_permissions=True)
    assert "too large" in refusal("start", request="x" * 1_000_001)
    assert "no run" in refusal("picture", run="nope")
    assert "max_parallel" in refusal("set_area", key="team", values={"max_parallel": 0})
    assert "callboard" not in refusal("picture", run="nope") + refusal("deny", id="nope") + refusal("fire", name="ada")
    assert "name" in refusal("start", request="x", files=[{"name": "../up", "content": ""}])
    assert "not a folder" in refusal("folders", path="no\0where")
    signed = {"Authorization": f"Bearer {console.token}"}
    assert console.request("POST", "/api/picture", "[not json", **signed).status == 400
    assert console.request("POST", "/api/start", **signed, **{"Content-Length": "99000000"}).status == 413


def test_bad_settings_are_named_and_the_rest_is_still_shown(project, console):
    project.write({"callboard.toml": "max_paralel = 3\n"})
    status, picture = console.call("picture")
    assert status == 200
    assert "max_paralel" in picture["problem"]


def test_a_port_that_cannot_be_had_is_a_wrong_call(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in project.call("console", "--no-open", "--port", taken.getsockname()[1]).exits(2).err
    assert "--port" in project.call("console", "--no-open", "--port", 70000).exits(2).err


def test_the_stream_goes_on_from_any_event_and_ends_with_ctrl_c(project, console):
    run = project.client().run("Serve orders", agent="backend-dev").wait().run
    stored = [event.seq for event in project.client().events(run)]
    stream = dial(console, f"/stream/events/{stored[2]}", console.token)
    heard = []
    text = ""
    while stored[-1] not in heard:
        if isinstance(piece := next(stream), TextMessage):
            text += piece.data
            if piece.message_finished:
                heard += [event["seq"] for event in json.loads(text) if event["run"] == run]
                text = ""
    assert heard == stored[3:]
    console.command.process.send_signal(signal.SIGINT)
    list(stream)
    console.command.wait().exits(130)


def test_a_long_run_is_opened_from_its_end(project, console):
    run = project.client().run("Serve orders", agent="backend-dev").wait().run
    stored = [event for event in project.client().events(run) if event.type != "log:append"]
    whole, end = (console.call("past", run=run, depth=depth)[1] for depth in (300, 1))
    assert (whole["more"], whole["events"][0]["type"]) == (False, "run:started")
    assert end["more"]
    assert [event["seq"] for event in end["events"]] == [event.seq for event in stored[-10:]]
