"""A real Gitea on loopback, with the people and the repository that the stand-ins have."""

import base64
import contextlib
import json
import sqlite3
import subprocess
import time
import urllib.error
import urllib.request

from install_servers import FORGES

from ..project import until
from ..servers import free_port, running, server

PEOPLE = ("team", "me", "colleague", "former", "stranger")
SETTINGS = """\
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[api]
MAX_RESPONSE_ITEMS = 3
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


@contextlib.contextmanager
def gitea(folder):
    """Yields its address, and each person's token. Call it inside a private network."""
    port = free_port()
    (folder / "custom/conf").mkdir(parents=True)
    user = subprocess.run(["id", "-un"], capture_output=True, text=True).stdout.strip()
    (folder / "custom/conf/app.ini").write_text(SETTINGS.format(port=port, user=user))
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "USER": user, "GITEA_WORK_DIR": str(folder)}
    program = server("gitea", FORGES)

    def manage(*args):
        done = subprocess.run([program, *args], env=env, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    manage("migrate")
    tokens = {}
    for name in PEOPLE:
        options = (f"--username={name}", f"--email={name}@example.com", "--random-password")
        said = manage("admin", "user", "create", *options, "--must-change-password=false", "--access-token")
        tokens[name] = said.partition("Access token was successfully created...")[2].split()[0]
    with running([program, "web"], env, folder / "gitea.log"):
        stage = RealGitea(f"http://127.0.0.1:{port}", tokens, folder)
        until(stage.answers, 120)
        yield stage


class RealGitea:
    """`team` owns the repository, so `me` can write to it and is not its admin."""

    has_logs = False
    """Logs need a runner, which these tests do not have."""
    settings = 'forge = "gitea"\n'

    def __init__(self, address, tokens, folder):
        self.address = address
        self.tokens = tokens
        self.folder = folder
        self.env = {"GITEA_TOKEN": tokens["me"]}
        self.count = 0
        self.owner = "team"

    def answers(self):
        with contextlib.suppress(OSError):
            return self.call("me", "GET", "/version")

    def call(self, by, method, path, **body):
        """A `path` without a leading slash lies in the repository."""
        place = path if path.startswith("/") else f"/repos/{self.owner}/{self.name}/{path}"
        headers = {"Authorization": f"token {self.tokens[by]}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if method != "GET" else None
        request = urllib.request.Request(f"{self.address}/api/v1{place}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
            return json.loads(reply.read() or "null")

    def new_repository(self, empty=False):
        self.count += 1
        self.name = f"app{self.count}"
        self.owner = "team"
        self.labels = {}
        self.call("team", "POST", "/user/repos", name=self.name, auto_init=not empty, default_branch="main")
        for name in ("me", "colleague", "former"):
            self.call("team", "PUT", f"collaborators/{name}", permission="write")
        return self

    def move_to_organisation(self):
        self.call("team", "POST", "/orgs", username=f"org{self.count}")
        self.call("team", "POST", "transfer", new_owner=f"org{self.count}")
        self.owner = f"org{self.count}"
        return f"{self.address}/{self.owner}/{self.name}.git"

    def add_team(self, access, *members):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), access)
        made = self.call("team", "POST", f"/orgs/{self.owner}/teams", name=access, permission=access, units_map=units)
        self.call("team", "PUT", f"teams/{access}")
        for name in members:
            self.call("team", "PUT", f"/teams/{made['id']}/members/{name}")

    def url(self, owner):
        if owner != "team":
            self.call(owner, "POST", "forks")
        return f"{self.address}/{owner}/{self.name}.git"

    def add_issue(self, title, body="", by="stranger"):
        return self.call(by, "POST", "issues", title=title, body=body)["number"]

    def comment(self, number, by, text):
        self.call(by, "POST", f"issues/{number}/comments", body=text)

    def label(self, number, label, by):
        if label not in self.labels:
            self.labels[label] = self.call("team", "POST", "labels", name=label, color="#336699")["id"]
        self.call(by, "POST", f"issues/{number}/labels", labels=[self.labels[label]])

    def unlabel(self, number, label):
        self.call("team", "DELETE", f"issues/{number}/labels/{self.labels[label]}")

    def rewrite(self, number, by, **parts):
        self.call(by, "PATCH", f"issues/{number}", **parts)

    def let_time_pass(self):
        """Gitea's times are in whole seconds, and two that are one apart count as the same."""
        time.sleep(2)

    def revoke(self, user):
        self.call("team", "DELETE", f"collaborators/{user}")

    def push(self, branch, owner="team"):
        content = base64.b64encode(b"one\ntwo\nthree\nfour\n").decode()
        path = f"/repos/{owner}/{self.name}/contents/new.txt"
        return self.call("me", "POST", path, content=content, new_branch=branch)["commit"]["sha"]

    def comment_on_line(self, number, by, line, text, path="new.txt"):
        comments = [{"path": path, "new_position": line, "body": text}]
        self.call(by, "POST", f"pulls/{number}/reviews", event="COMMENT", comments=comments)

    def resolve(self, number, line):
        """Only Gitea's web pages can do this, so it is written to its database as they write it."""
        id = self.call("me", "GET", f"issues/{number}")["id"]
        with contextlib.closing(sqlite3.connect(self.folder / "data/gitea.db", timeout=30)) as db, db:
            db.execute("UPDATE comment SET resolve_doer_id = 1 WHERE issue_id = ? AND line = ?", (id, line))

    def review(self, number, by, text):
        self.call(by, "POST", f"pulls/{number}/reviews", event="REQUEST_CHANGES", body=text)

    def set_status(self, commit, name, passed, text):
        state = "success" if passed else "failure"
        self.call("colleague", "POST", f"statuses/{commit}", context=name, state=state, description=text)

    def merge(self, number, how="squash"):
        def merged():
            try:
                self.call("colleague", "POST", f"pulls/{number}/merge", Do=how)
            except urllib.error.HTTPError as error:
                assert error.code == 405, error.read()  # it is still looking for conflicts
                return False
            return True

        until(merged)

    def edit(self, number, body):
        self.call("team", "PATCH", f"pulls/{number}", body=body)

    def close(self, number):
        self.call("team", "PATCH", f"issues/{number}", state="closed")

    def pull(self, number):
        found = self.call("me", "GET", f"pulls/{number}")
        head = f"{found['head']['repo']['owner']['login']}:{found['head']['ref']}"
        return {"title": found["title"], "body": found["body"], "head": head, "base": found["base"]["ref"]}
