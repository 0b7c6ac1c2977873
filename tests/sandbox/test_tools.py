"""Real tools fetch from the registry that the user's own settings name, into the project's cache. All is on disk."""

import json
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
from install_runners import FOLDER

from callboard.config import SandboxSettings
from callboard.sandbox.confinement import confine
from callboard.sandbox.running import run_confined
from support.network import loopback_only


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def cargo(home, registry, work):
    put(
        home / ".cargo/config.toml", f'[source.crates-io]\nreplace-with = "own"\n[source.own]\ndirectory = "{registry}"'
    )
    put(registry / "dep/Cargo.toml", '[package]\nname = "dep"\nversion = "1.0.0"')
    put(registry / "dep/src/lib.rs", "")
    put(registry / "dep/.cargo-checksum.json", '{"files": {}}')
    put(work / "Cargo.toml", '[package]\nname = "a"\nversion = "1.0.0"\n[dependencies]\ndep = "1"')
    put(work / "src/lib.rs", "extern crate dep;")
    return "cargo check", "cargo/.package-cache"


def go(home, registry, work):
    put(home / ".config/go/env", f"GOPROXY=file://{registry}\nGOSUMDB=off\n")
    put(home / ".config/go/telemetry/mode", "off")
    put(registry / "example.com/dep/@v/v1.0.0.mod", "module example.com/dep\n")
    put(registry / "example.com/dep/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
    with zipfile.ZipFile(registry / "example.com/dep/@v/v1.0.0.zip", "w") as archive:
        archive.writestr("example.com/dep@v1.0.0/dep.go", "package dep\n")
    put(work / "a.go", 'package a\nimport _ "example.com/dep"\n')
    return "go mod init a && go get -modcacherw example.com/dep@v1.0.0 && go build", "go/pkg/mod/example.com"


def npm(home, registry, work):
    put(home / ".npmrc", "offline=true\naudit=false\nupdate-notifier=false\nsave-dev=true\n")
    put(registry / "package/package.json", json.dumps({"name": "dep", "version": "1.0.0"}))
    with tarfile.open(registry / "dep.tgz", "w:gz") as archive:
        archive.add(registry / "package", "package")
    put(work / "package.json", "{}")
    return f"npm install {registry}/dep.tgz && grep devDependencies package.json", "npm/_cacache"


@pytest.mark.parametrize("tool", [cargo, go, npm], ids=lambda tool: tool.__name__)
def test_a_tool_obeys_the_users_settings_and_fills_the_projects_cache(tool, tmp_path):
    home = tmp_path / "home"
    work = tmp_path / "work"
    command, cached = tool(home, tmp_path / "registry", work)
    path = os.pathsep.join([str(FOLDER / "conda/bin"), os.environ["PATH"]])
    if not shutil.which(tool.__name__, path=path):
        pytest.skip(f"{tool.__name__} is not installed: run `python tests/install_runners.py`")
    env = {"HOME": str(home), "CALLBOARD_HOME": str(tmp_path / "the state"), "PATH": path}
    env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    confinement = confine(SandboxSettings(), env, tmp_path / "repo", work)
    done = run_confined(confinement, command, cwd=work, env=env, records=tmp_path / "records", timeout=150)
    assert done.code == 0, done.output
    assert (confinement.cache / cached).exists()


def test_a_headless_browser_starts_without_being_given_a_profile(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed: run `python tests/install_system.py`")
    put(tmp_path / "work/page.html", "<script>document.write(6 * 7)</script>")
    env = {"HOME": str(tmp_path), "CALLBOARD_HOME": str(tmp_path / "state"), "PATH": os.environ["PATH"]}
    confinement = confine(SandboxSettings(), env, tmp_path / "repo", tmp_path / "work")
    command = "chromium --headless --no-sandbox --disable-background-networking --dump-dom page.html"
    with loopback_only():
        done = run_confined(confinement, command, cwd=tmp_path / "work", env=env, records=tmp_path, timeout=150)
    assert "<body>42" in done.output
