import socket
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from callboard.bus.work import Report
from callboard.errors import CallboardError
from callboard.processes import free_port
from callboard.workspace.previews import Preview, choose, serve


@pytest.fixture
def site(tmp_path, own_ports):
    folder = tmp_path / "site"
    for name in (
        "index.html",
        "web/my page.html",
        "dist/index.html",
        "app.py",
        ".env",
        ".hidden/x.html",
        "../out.html",
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"this is {name}")
    (folder / "escape.html").symlink_to("../out.html")
    (folder / "plain").symlink_to(".env")
    return folder


def get(url, path=None, **headers):
    address = urlsplit(url)
    connection = HTTPConnection(address.hostname, address.port, timeout=10)
    connection.request("GET", path or address.path, headers=headers)
    with connection.getresponse() as response:
        answer = response.status, response.read().decode()
    connection.close()
    return answer


def test_the_first_way_that_applies_wins(site):
    ways = [
        (Report(preview_cmd="npm start", preview_port=3000), ("server", "npm start")),
        (Report(entry_file="app.py"), ("command", "python3 app.py")),
        (Report(entry_file="/state/callboard-0123abcd/index.html"), ("static", "index.html")),
        (Report(preview="http://localhost:1/x"), ("address", "http://localhost:1/x")),
        (Report(html_paths=("nowhere.html", "./dist/index.html")), ("static", "dist/index.html")),
        (Report(), ("static", "web/my page.html")),
    ]
    for start, (_, expected) in enumerate(ways):
        found = choose([report for report, _ in reversed(ways[start:])], ["app.py", "web/my page.html"], site)
        assert (found.kind, found.command or found.entry or found.url) == expected
    assert choose([], [], site).entry == "dist/index.html" and choose([], [], site / ".hidden") is None


def test_a_worker_beats_the_lead(site):
    assert choose([Report(preview_cmd="worker"), Report(preview_cmd="lead")], [], site).command == "worker"


@pytest.mark.parametrize("path", ["../out.html", "escape.html", ".hidden/x.html", "a\0.html", "javascript:alert(1)"])
def test_a_path_that_is_not_a_visible_file_of_the_project_is_dropped(site, path):
    assert choose([Report(entry_file=path, preview=path, html_paths=(path,))], [path], site).why == "the build's output"


def test_pages_are_served_and_nothing_hidden_or_outside(site, tmp_path):
    preview = Preview("static", entry="web/my page.html")
    with serve(preview, site, {}, tmp_path) as first, serve(preview, site, {}, tmp_path) as second:
        assert get(first.url) == get(second.url) == (200, "this is web/my page.html")
        assert 9100 <= urlsplit(first.url).port < urlsplit(second.url).port
        for path in ("/.env", "/%2eenv", "/plain", "/.hidden/x.html", "/escape.html", "/../out.html", "/web/", "/%00"):
            assert get(first.url, path)[0] == 404, path
        assert get(first.url, Host="elsewhere.example")[0] == 400
    with pytest.raises(ConnectionRefusedError):
        get(first.url)


def test_a_built_site_is_served_from_its_own_folder(site, tmp_path):
    with serve(Preview("static", entry="dist/index.html"), site, {}, tmp_path) as serving:
        assert get(serving.url, "/") == (200, "this is dist/index.html")


def test_a_server_is_awaited_and_ended(site, tmp_path):
    preview = Preview("server", f"{sys.executable} -m http.server -b 127.0.0.1 $PORT", free_port())
    with serve(preview, site, {}, tmp_path) as serving:
        assert get(serving.url) == (200, "this is index.html")
    with pytest.raises(ConnectionRefusedError):
        get(serving.url)


def test_a_server_that_fails_or_finds_its_port_taken_says_so(site, tmp_path):
    with pytest.raises(CallboardError, match=r"(?s)exit 3.*oops 42"):
        serve(Preview("server", "echo oops $((6*7)); exit 3", free_port()), site, {}, tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(CallboardError, match="Another program"):
        serve(Preview("server", "true", other.getsockname()[1]), site, {}, tmp_path)
