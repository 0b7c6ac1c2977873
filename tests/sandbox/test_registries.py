"""Real package managers ask a registry on loopback. Only a set-up sends it the user's login, which is a stand-in."""

import base64
import os
import shutil
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from install_managers import FOLDER

from callboard.config import SandboxSettings
from callboard.sandbox.confinement import confine
from callboard.sandbox.logins import Logins, kept_for_set_up
from callboard.sandbox.registries import without_logins
from callboard.sandbox.running import run_confined
from support.network import loopback_only

LOGIN = "stand-in-4f9c2e7b"
NPMRC = {".npmrc": "registry=http://HOST/own/\n//HOST/own/:_authToken=LOGIN\nalways-auth=true\nfetch-retries=0\n"}
BUNFIG = '[install.scopes]\nown = { token = "LOGIN", url = "http://HOST/own/" }\n'
PACKAGE = {"package.json": '{"name": "a", "dependencies": {"@own/dep": "1"}}'}
PYPROJECT = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3"\ndependencies = ["dep"]\n'
POM = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>"
TOOLS = {
    "npm": ("npm install", NPMRC, PACKAGE),
    "pnpm": ("pnpm install", NPMRC, PACKAGE),
    "bun": ("bun install", NPMRC, PACKAGE),
    "bunfig": ("bun install", {".bunfig.toml": BUNFIG}, PACKAGE),
    "yarn": ("yarn install --non-interactive", NPMRC | {".yarnrc": 'registry "http://HOST/own/"\n'}, PACKAGE),
    "berry": (
        f"node {FOLDER}/node_modules/berry/bin/yarn.js install",
        {
            ".yarnrc.yml": "enableTelemetry: false\nunsafeHttpWhitelist: [127.0.0.1]\nnpmScopes:\n  own:\n"
            "    npmRegistryServer: http://HOST/own/\n    npmAuthToken: LOGIN\n"
        },
        PACKAGE,
    ),
    "pip": (
        f"{sys.executable} -m pip download --no-input --disable-pip-version-check dep",
        {".config/pip/pip.conf": "[global]\nindex-url = http://me:LOGIN@HOST/own/\n"},
        {},
    ),
    "uv": (
        f"uv pip install --target out --python {sys.executable} dep",
        {".config/uv/uv.toml": 'index-url = "http://me:LOGIN@HOST/own/"\n'},
        {},
    ),
    "poetry": (
        "poetry lock",
        {".config/pypoetry/auth.toml": '[http-basic.own]\nusername = "me"\npassword = "LOGIN"\n'},
        {"pyproject.toml": f'{PYPROJECT}[[tool.poetry.source]]\nname = "own"\nurl = "http://HOST/own/"\n'},
    ),
    "pdm": (
        "pdm lock",
        {".config/pdm/config.toml": 'check_update = false\n[pypi]\nurl = "http://me:LOGIN@HOST/own/"\n'},
        {"pyproject.toml": PYPROJECT},
    ),
    "mvn": (
        "mvn -B compile",
        {
            ".m2/settings.xml": "<settings><servers><server><id>own</id><username>me</username>"
            "<password>LOGIN</password></server></servers><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf>"
            "<url>http://HOST/own/</url></mirror></mirrors></settings>"
        },
        {"pom.xml": f"{POM}</project>"},
    ),
    "gradle": (
        "gradle --no-daemon help",
        {".gradle/gradle.properties": "ownUrl=http://HOST/own/\nownPassword=LOGIN\n"},
        {
            "settings.gradle": "buildscript { repositories { maven { url = ownUrl; allowInsecureProtocol = true\n"
            "credentials { username = 'me'; password = ownPassword } } }\ndependencies { classpath 'a:dep:1' } }"
        },
    ),
}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        kind, _, login = self.headers.get("Authorization", "").partition(" ")
        login = base64.b64decode(login).decode() if kind == "Basic" else login
        self.server.heard.append(f"{self.path} {login}")
        self.send_response(404 if LOGIN in login else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="own"')
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with loopback_only(), ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.heard = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def put(root, files, host=""):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text.replace("HOST", host).replace("LOGIN", LOGIN))


def sandboxed(home, **settings):
    path = os.pathsep.join([str(FOLDER / "bin"), os.environ["PATH"]])
    env = {"HOME": str(home), "PATH": path, "DO_NOT_TRACK": "1", "MAVEN_OPTS": f"-Duser.home={home}"}
    env["CALLBOARD_HOME"] = str(home / "state")
    (home / "work").mkdir(parents=True, exist_ok=True)
    return confine(SandboxSettings(**settings), env, home / "repo", home / "work")


def run(confinement, command):
    work = confinement.write[0]
    return run_confined(confinement, command, cwd=work, env=confinement.env, records=work.parent, timeout=150).output


@pytest.mark.parametrize("tool", TOOLS)
def test_a_command_knows_the_users_registry_and_only_the_set_up_its_login(tool, registry, tmp_path):
    command, settings, project = TOOLS[tool]
    put(tmp_path, settings, host := f"127.0.0.1:{registry.server_port}")
    put(tmp_path / "work", project, host)
    confinement = sandboxed(tmp_path)
    if not shutil.which(command.split()[0], path=confinement.env["PATH"]):
        pytest.skip(f"{tool} is not installed: run `python tests/install_managers.py`")

    output = run(confinement, f"{command}; cat ~/{next(iter(settings))} 2> /dev/null; env")
    assert registry.heard and all(request.startswith("/own/") for request in registry.heard), output
    assert LOGIN not in f"{registry.heard} {output}"
    assert f'`read = ["~/{next(iter(settings))}"]`' in output, output
    assert kept_for_set_up(confinement).explain(output), output

    output = run(replace(confinement, use="setup"), command)
    assert LOGIN in registry.heard[-1], output


@pytest.mark.parametrize(
    ("output", "wants_one"),
    [
        ("npm error 404 Not Found - GET http://own/@own%2fdep - Not found", True),
        ("npm error code E404\nnpm error 404 Not Found - GET http://own/left-pda - Not found", False),
        ("Looking in indexes: http://own/\nERROR: Could not find a version (from versions: none)", True),
        ("Looking in indexes: http://own/\nERROR: Could not find a version (from versions: 1.0)", False),
        ("ERROR: Could not find a version (from versions: none)\nERROR: No matching distribution found", False),
        ("error Failed to replace env in config: ${NPM_TOKEN}", True),
        (" WARN  Failed to replace env in config: ${NPM_TOKEN}\nSyntaxError in package.json", False),
        ("cat: /home/me/.netrc: Permission denied", True),
    ],
)
def test_a_mistake_of_the_authors_is_not_taken_for_the_want_of_a_login(output, wants_one):
    assert bool(Logins(["~/.netrc"], ["NPM_TOKEN"]).explain(output)) == wants_one


@pytest.mark.parametrize(
    ("files", "package", "wants_one"),
    [
        ({".npmrc": "registry=http://own/\n//other/:_authToken=stand-in"}, "@own%2fdep", False),
        ({".netrc": "machine other login me password stand-in"}, "@own%2fdep", False),
        ({".npmrc": "//own:81/:_authToken=stand-in"}, "@types%2fnodee", False),
        ({".npmrc": "//own:81/:_authToken=stand-in"}, "@own%2fdep", True),
        ({".npmrc": "_authToken=stand-in"}, "@own%2fdep", True),
        ({".netrc": "machine own login me password stand-in"}, "@own%2fdep", True),
        ({".yarnrc.yml": "npmAuthToken: stand-in"}, "@own%2fdep", True),
    ],
)
def test_a_package_that_is_not_found_needs_no_login_for_another_host(files, package, wants_one, tmp_path):
    put(tmp_path, files)
    output = f"npm error 404 Not Found - GET http://own:81/{package}\nnpm error 404  '{package}@1' could not be found"
    assert bool(kept_for_set_up(sandboxed(tmp_path)).explain(output)) == wants_one


@pytest.mark.parametrize(("error", "of_registry"), [("npm error code E401", True), ("Error: no API key", False)])
def test_a_registrys_refusal_and_a_missing_key_each_get_their_own_advice(error, of_registry, tmp_path):
    put(tmp_path, NPMRC)
    confinement = sandboxed(tmp_path)
    confinement = replace(confinement, env={**confinement.env, "SHOP_TOKEN": "stand-in-shop-token"})
    output = run(confinement, f"echo '{error}'; false")
    assert ("~/.npmrc" in output, "SHOP_TOKEN" in output) == (of_registry, not of_registry)


def test_a_file_that_the_settings_name_keeps_its_login(tmp_path):
    put(tmp_path, NPMRC)
    assert kept_for_set_up(sandboxed(tmp_path, read=["~/.npmrc"])) is None
    assert LOGIN in run(sandboxed(tmp_path, read=["~/.npmrc"]), 'cat "${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}"')


def test_the_users_other_settings_stay_in_reach_and_unchanged(tmp_path):
    files = {".config/uv/uv.toml": 'index-url = "http://me:LOGIN@own/"', ".config/uv/more": "more"}
    files |= {".config/pypoetry/auth.toml": 'password = "LOGIN"', ".config/git/ignore": "ignored"}
    put(tmp_path, files)
    output = run(sandboxed(tmp_path), 'cd "$XDG_CONFIG_HOME" && cat */*; echo x > git/ignore')
    assert output.startswith('ignoredpassword = ""moreindex-url = "http://own/"')
    assert all((tmp_path / name).read_text() == text.replace("LOGIN", LOGIN) for name, text in files.items())


@pytest.mark.parametrize(
    "text",
    ["//own/:_authToken=${NPM_TOKEN}", 'npmAuthToken: "${NPM_TOKEN}"', "<password>${env.KEY}</password>",
     "https-proxy=http://me:word@proxy:8080", "systemProp.http.proxyPassword=word", "org.gradle.caching=true",
     "<proxies><proxy>\n<password>word</password></proxy></proxies>", "@own:registry=https://own/@scope/",
     "keyring-provider = 'subprocess'", "keyfile=/etc/own.pem"],
)  # fmt: skip
def test_a_reference_a_proxy_and_a_plain_setting_are_no_login(text):
    assert without_logins(text) == text


def test_the_checkouts_variables_and_keys_are_hidden_from_every_command(tmp_path):
    hidden = (".env", ".env.local", "apps/web/.env", ".npmrc", ".claude/settings.local.json")
    put(tmp_path / "repo", dict.fromkeys(hidden, "KEY=LOGIN\n") | {".env.example": "KEY=example\n"})
    confinement = sandboxed(tmp_path)
    confinement.env["PIP_INDEX_URL"] = f"http://me:{LOGIN}@own/"
    look = "; ".join(f"cat ~/repo/{name}" for name in (".env.example", *hidden))
    output = run(confinement, f"{look}; printenv PIP_INDEX_URL")
    assert "KEY=example" in output and "http://own/" in output and LOGIN not in output
    assert '`read = ["~/repo/.env"]`' in output
    assert LOGIN not in run(replace(confinement, use="setup"), look)
