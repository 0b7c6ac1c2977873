"""A token in a remote's address reaches the server, and is in no process's arguments."""

import base64
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from callboard.workspace.pull_request import RemoteBranch

TOKEN = "ghp_0123456789abcdefghijklmnopq"


@pytest.fixture
def host(repo):
    """Serves the repositories beside the user's to whoever has the token."""

    class Server(BaseHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode()
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if login not in (f"me@work:{TOKEN}", f"{TOKEN}:"):
                self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
                return
            path, _, query = self.path.partition("?")
            env = {"PATH": repo.env["PATH"], "GIT_PROJECT_ROOT": str(repo.folder), "GIT_HTTP_EXPORT_ALL": "1"}
            env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command, "REMOTE_USER": "me"}
            env["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
            answer = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True).stdout
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

        do_POST = do_GET

    repo.git("clone", "-q", "--bare", ".", "../remote.git")
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def trace_arguments(repo):
    """Each git, and each program that git starts, notes its arguments in this file."""
    repo.env["GIT_TRACE"] = str(repo.folder / "trace")
    return repo.folder / "trace"


@pytest.mark.parametrize("login", [f"me%40work:{TOKEN}", TOKEN])
@pytest.mark.parametrize("place", ["url", "pushurl", "insteadOf"])
def test_a_push_and_a_fetch_show_no_token(repo, host, login, place):
    url = f"http://{login}@{host}/remote.git"
    repo.git("remote", "add", "origin", f"http://{host}/remote.git" if place == "insteadOf" else url)
    if place == "pushurl":
        repo.git("config", "remote.origin.pushurl", f"{url}/")
    if place == "insteadOf":
        repo.git("config", f"url.http://{login}@{host}/.insteadOf", f"http://{host}/")
    repo.git("config", "credential.helper", "!echo username=other; echo password=other #")
    trace = trace_arguments(repo)
    branch = RemoteBranch(repo.root, repo.env, "r1", "callboard/r1", "origin")
    assert branch.push(repo.head()) is None
    assert branch.fetch() == branch.fetch_base("origin", "main") == repo.head()
    assert "remote-http" in trace.read_text() and TOKEN not in trace.read_text()


def test_the_fetch_of_a_submodule_shows_no_token(repo, host):
    pointer = repo.head()
    repo.git("remote", "add", "origin", f"http://{TOKEN}@{host}/top.git")
    (repo.root / "lib").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{pointer},lib")
    repo.commit({".gitmodules": '[submodule "lib"]\npath = lib\nurl = ../remote.git\n'})
    trace = trace_arguments(repo)
    assert (repo.start().path / "lib/notes.txt").exists()
    assert "remote-http" in trace.read_text() and TOKEN not in trace.read_text()
