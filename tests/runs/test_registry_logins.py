"""Whole runs with real npm and a private registry on loopback. The login is a stand-in, and the agents are scripted."""

import base64
import hashlib
import io
import json
import os
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.network import loopback_only
from support.project import task

LOGIN = "stand-in-4f9c2e7b"
USES_IT = "test -f node_modules/@own/dep/package.json"
ALWAYS_ASKS = 'setup = "npm view @own/dep && npm install --no-package-lock"\nteardown = "sh down.sh"\n'
"""Like pip, it needs the registry whatever the cache holds. With a teardown, each worktree runs it."""


def archive(name):
    text = json.dumps({"name": name, "version": "1.0.0"}).encode()
    entry = tarfile.TarInfo("package/package.json")
    entry.size = len(text)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        tar.addfile(entry, io.BytesIO(text))
    return packed.getvalue()


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:].replace("%2f", "/").removesuffix("/-/1.tgz")
        body = archive(name)
        if not self.path.endswith(".tgz"):
            integrity = f"sha512-{base64.b64encode(hashlib.sha512(body).digest()).decode()}"
            dist = {"tarball": f"http://{self.headers['Host']}/{name}/-/1.tgz", "integrity": integrity}
            versions = {"1.0.0": {"name": name, "version": "1.0.0", "dist": dist}}
            body = json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}).encode()
        known = LOGIN in self.headers.get("Authorization", "")
        self.send_response(200 if known else 401)
        self.end_headers()
        self.wfile.write(body if known else b"{}")

    def log_message(self, *_):
        pass


def package(*names, **scripts):
    return json.dumps({"name": "a", "dependencies": dict.fromkeys(names, "1.0.0"), "scripts": scripts})


@pytest.fixture(autouse=True)
def private_registry(project):
    if not (npm := shutil.which("npm")):
        pytest.skip("npm is not installed")
    with loopback_only(), ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        host = f"//127.0.0.1:{server.server_port}/"
        # The usual home lies in a folder that the sandbox opens.
        home = project.root / "home"
        Path(project.env["HOME"]).rename(home)
        quiet = "audit=false\nfund=false\nupdate-notifier=false\nfetch-retries=0\n"
        (home / ".npmrc").write_text(f"registry=http:{host}\n{host}:_authToken={LOGIN}\n{quiet}")
        path = os.pathsep.join([project.env["PATH"], os.path.dirname(npm)])
        project.env |= {"HOME": str(home), "PATH": path, "NPM_TOKEN": LOGIN}
        project.write({"package.json": package("@own/dep"), ".gitignore": "node_modules\n", "down.sh": ""})
        yield
        server.shutdown()


def looks(project):
    return f"{{ echo ran; cat ~/.npmrc; printenv NPM_TOKEN; }} >> {project.stage}/seen; true"


def seen(project):
    return set((project.stage / "seen").read_text().split())


def test_an_agents_install_script_gets_no_login_and_the_private_package_comes_from_the_cache(project):
    project.configure('setup = "npm install --no-package-lock --prefer-offline"', check=USES_IT)
    project.script({"work": {"write": {"package.json": package("@own/dep", postinstall=looks(project))}}})
    project.run_plan([task("a")]).exits(0)
    assert "postinstall" in project.text("package.json") and seen(project) == {"ran"}


def test_a_set_up_that_always_needs_the_login_serves_work_that_leaves_it_alone(project):
    project.configure(ALWAYS_ASKS, check=f"{USES_IT} && ! grep -s BROKEN *.txt")
    work = {"write": {"a.txt": "BROKEN", "down.sh": looks(project)}, "sh": "touch node_modules/@own/dep/package.json"}
    project.script({"work:a": work, "fix": {"sh": f"{USES_IT} && sed -i s/BROKEN/mended/ a.txt"}})
    project.run_plan([task("a"), task("b", needs=["a"])]).exits(0)
    assert project.text("a.txt") == "mended" and "b.txt" in project.landed()
    project.call("clean").exits(0)
    assert seen(project) == {"ran"}


def test_a_new_private_package_costs_no_turn_and_the_user_is_told_the_setting(project):
    setup = 'setup = "npm install --no-package-lock --prefer-offline"\n'
    project.configure(setup, check=USES_IT)
    project.script({"work": {"write": {"package.json": package("@own/dep", "@own/new")}}})
    project.run_plan([task("a")]).exits(3)
    reason = project.client().status().reason
    assert '`read = ["~/.npmrc"]` and `env = ["NPM_TOKEN"]` under [sandbox]' in reason
    assert 'the task "a" of backend-dev' in reason
    project.configure(f'{setup}[sandbox]\nread = ["~/.npmrc"]', check=USES_IT)
    project.call("resume").exits(0)
    assert "@own/new" in project.text("package.json") and project.steps("a") == ["work", "review"]


def test_a_user_who_keeps_the_login_can_have_the_author_do_without_the_package(project):
    project.configure('setup = "npm install --no-package-lock --prefer-offline"', check=USES_IT)
    adds = {"write": {"package.json": package("@own/dep", "@own/new")}}
    project.script({"work:a": adds, "fix:a": {"write": {"package.json": package("@own/dep"), "a.txt": "by hand"}}})
    project.run_plan([task("a"), task("b", "frontend-dev", needs=["a"])]).exits(3)
    project.call("say", "--to", "backend-dev", "Do without it").exits(0)
    assert "Do without it" in project.turns("fix", "a")[0]["prompt"]
    assert project.steps("a") == ["work", "fix", "review"]
    assert "@own/new" not in project.text("package.json") and {"a.txt", "b.txt"} <= project.landed()


def test_a_set_up_that_the_author_has_broken_is_still_theirs_to_mend(project):
    project.configure('setup = "npm install --no-package-lock --prefer-offline"', check=USES_IT)
    mend = {"write": {"package.json": package("@own/dep", postinstall="true")}}
    project.script({"work": {"write": {"package.json": package("@own/dep", postinstall="false")}}, "fix": mend})
    project.run_plan([task("a")]).exits(0)
    assert project.steps("a") == ["work", "fix", "review"]
