"""What the stand-ins for GitHub and GitLab share: a scripted repository, served on loopback, in very small pages."""

import itertools
import json
import re
import threading
import traceback
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "scripted-forge-token"
PAGE = 2
FIRST_ID = 5_000_000_001


@dataclass
class Note:
    id: int
    by: str
    text: str

    @property
    def time(self):
        """Each comes a second after the one before."""
        return datetime.fromtimestamp(self.id - FIRST_ID, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Talk:
    """Comments on one line of a pull request."""

    path: str
    line: int
    notes: list
    resolved: bool = False


@dataclass
class Entry:
    """An issue, or with a `head` a pull request."""

    number: int
    title: str
    body: str
    by: str
    state: str = "open"
    head: str = ""
    base: str = ""
    commit: str = ""
    notes: list = field(default_factory=list)
    labels: list = field(default_factory=list)
    """Each is a Note whose text is the label."""
    edits: list = field(default_factory=list)
    """Each is a Note whose text is "title" or "body"."""
    talks: list = field(default_factory=list)
    reviews: list = field(default_factory=list)


class StandIn:
    """`me` is who logs in, `colleague` and `former` can write, and `stranger` cannot. The repository is team/app."""

    has_logs = True

    def __init__(self):
        self.entries = {}
        self.writers = {"me", "colleague", "former"}
        self.jobs = []
        self.commits = {}
        self.refusals = []
        """Replies, as status and headers, that come before any other."""
        self.problems = []
        self.ids = itertools.count(FIRST_ID)
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.address = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
        assert not self.problems, "\n".join(self.problems)

    def note(self, by, text):
        return Note(next(self.ids), by, text)

    def add_issue(self, title, body="", by="stranger", **fields):
        number = len(self.entries) + 1
        self.entries[number] = Entry(number, title, body, by, **fields)
        return number

    def open_pull(self, head, base, title, body):
        commit = self.commits[head]
        return self.entries[self.add_issue(title, body, "me", head=head, base=base, commit=commit)]

    def comment(self, number, by, text):
        self.entries[number].notes.append(self.note(by, text))

    def label(self, number, label, by):
        self.entries[number].labels.append(self.note(by, label))

    def unlabel(self, number, label):
        entry = self.entries[number]
        entry.labels = [mark for mark in entry.labels if mark.text != label]

    def rewrite(self, number, by, **parts):
        for part, text in parts.items():
            setattr(self.entries[number], part, text)
            self.entries[number].edits.append(self.note(by, part))

    def let_time_pass(self):
        """Its clock moves with each act."""

    def revoke(self, user):
        self.writers.remove(user)

    def push(self, branch, owner="team"):
        self.commits[f"{owner}:{branch}"] = f"{next(self.ids):040x}"
        return self.commits[f"{owner}:{branch}"]

    def comment_on_line(self, number, by, line, text):
        self.entries[number].talks.append(Talk("new.txt", line, [self.note(by, text)]))

    def resolve(self, number, line):
        next(talk for talk in self.entries[number].talks if talk.line == line).resolved = True

    def review(self, number, by, text):
        self.entries[number].reviews.append(self.note(by, text))

    def set_status(self, commit, name, passed, text):
        self.jobs.append({"id": next(self.ids), "commit": commit, "name": name, "passed": passed, "text": text})

    def add_job(self, commit, name, log):
        self.set_status(commit, name, False, "")
        self.jobs[-1]["log"] = log

    def edit(self, number, body):
        self.entries[number].body = body

    def merge(self, number):
        self.entries[number].state = "merged"

    def close(self, number):
        self.entries[number].state = "closed"

    def pull(self, number):
        entry = self.entries[number]
        return {"title": entry.title, "body": entry.body, "head": entry.head, "base": entry.base}

    def labelled(self, label):
        issues = (each for each in self.entries.values() if not each.head and each.state == "open")
        return [each for each in issues if label in (mark.text for mark in each.labels)]

    def page(self, rows, query, within=None, **beside):
        start = (int(query.get("page", 1)) - 1) * PAGE
        headers = {"Link": f'<{self.address}/next>; rel="next"'} if rows[start + PAGE :] else {}
        part = rows[start : start + PAGE]
        return 200, {within: part, **beside} if within else part, headers

    def answer(self, method, path, query, body):
        """Returns the status, the body and the headers."""
        raise NotImplementedError


def route(routes, method, path):
    """`routes` maps "GET /things/{id}" to anything. Returns the key, and what stood for its placeholders."""
    for key in routes:
        if found := re.fullmatch(re.sub(r"\{\w+\}", "([^/]+)", key), f"{method} {path}"):
            return key, found.groups()
    raise LookupError(f"the stand-in has no {method} {path}")


def _handler(stand_in):
    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            url = urlsplit(self.path)
            sent = self.body()
            try:
                if TOKEN not in f"{self.headers['Authorization']} {self.headers['Private-Token']}":
                    status, body, headers = 401, {"message": "Bad credentials"}, {}
                elif stand_in.refusals:
                    status, headers = stand_in.refusals.pop(0)
                    body = {"message": "Not now"}
                else:
                    query = dict(parse_qsl(url.query))
                    status, body, headers = stand_in.answer(self.command, url.path, query, json.loads(sent or "null"))
            except Exception:
                stand_in.problems.append(traceback.format_exc()[-2000:])
                status, body, headers = 400, {"message": "The stand-in failed"}, {}
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            kind = "text/plain" if isinstance(body, str) else "application/json"
            self.send_response(status)
            for name, value in {"Content-Type": kind, "Content-Length": len(data), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

        def body(self):
            if self.headers["Transfer-Encoding"] != "chunked":
                return self.rfile.read(int(self.headers["Content-Length"] or 0))
            chunks = []
            while size := int(self.rfile.readline(), 16):
                chunks.append(self.rfile.read(size + 2)[:-2])
            self.rfile.readline()
            return b"".join(chunks)

        do_GET = do_POST = do_PATCH = do_PUT = serve

        def log_message(self, *_):
            pass

    return Handler
