"""Four tasks on real projects, with their real installs and tests: where the time goes, the first time and the next."""

import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple

from .figures import cells, heading, number
from .lone import PACE
from .peers import FOLDER
from .stage import Stage, independent

KEPT = FOLDER.with_name("projects")
"""The projects and all that they install, fetched beforehand, since the runs have no network."""


class Project(NamedTuple):
    name: str
    folder: str
    test_file: str
    test_text: str


PROJECTS = (
    Project("click 8.1.8 (pip, pytest)", "click", "tests/test_%s.py", "def test_it():\n    assert 1\n"),
    Project(
        "find-my-way 9.3.0 (npm; standard, borp and tsd)",
        "find-my-way",
        "test/%s.test.js",
        "require('node:test').test(require('node:path').basename(__filename), () => {})\n",
    ),
)


def fetch():
    """Does nothing if they are there."""
    if (KEPT / "fetched").exists():
        return
    shutil.rmtree(KEPT, ignore_errors=True)
    KEPT.mkdir(parents=True)
    download = (sys.executable, "-m", "pip", "download", "-qq", "-d")
    subprocess.run([*download, KEPT, "--no-deps", "--no-binary", "click", "click==8.1.8"], check=True)
    _unpack("click-8.1.8.tar.gz", "click-8.1.8", "click")
    needs = ("-r", KEPT / "click/requirements/tests.txt", "flit_core<4")
    subprocess.run([*download, KEPT / "wheels", *needs], check=True)
    subprocess.run(["npm", "pack", "--silent", "find-my-way@9.3.0"], cwd=KEPT, check=True, stdout=subprocess.DEVNULL)
    _unpack("find-my-way-9.3.0.tgz", "package", "find-my-way")
    for verb in ("install", "ci"):  # the first writes a lock file, and the second asks for all that a set-up will
        install = ("npm", verb, "--silent", "--ignore-scripts", "--no-audit", "--cache", KEPT / "npm")
        subprocess.run(install, cwd=KEPT / "find-my-way", check=True)
    shutil.rmtree(KEPT / "find-my-way/node_modules")
    (KEPT / "fetched").touch()


def _unpack(archive, top, folder):
    with tarfile.open(KEPT / archive) as packed:
        packed.extractall(KEPT, filter="data")
    (KEPT / top).rename(KEPT / folder)


def measure(plan):
    yield heading("Project", "Run", "In all", "Model", "Set-up", "Check", "Callboard")
    for project in PROJECTS[: 1 if plan.quick else None]:
        with Stage(source=KEPT / project.folder, check=None, **PACE) as stage:
            _equip(stage, project)
            for run in ("first", "second"):
                seconds = stage.run(independent(4, run))
                with stage.client() as client:
                    time = client.status().time
                ours = seconds - time.model - time.setup - time.check
                parts = (seconds, time.model, time.setup, time.check, ours)
                yield cells(project.name, run, *(f"{number(part)} s" for part in parts))


def _equip(stage, project):
    """Each task adds a test. Installs come from the fetched files, as from a registry that answers at once."""
    (stage.folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
    for name in ("node", "mv", "ln", "find"):
        (stage.folder / "bin" / name).symlink_to(shutil.which(name))
    shutil.copytree(KEPT / "npm", stage.folder / "npm")
    npm = stage.folder / "bin/npm"
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()  # the cache's key
    offline = ("--offline", "--no-update-notifier", f"--registry={registry}", f"--cache={stage.folder}/npm")
    npm.write_text(f'#!/bin/sh\nexec {shlex.join([shutil.which("npm"), *offline])} "$@"\n')
    npm.chmod(0o755)
    stage.env |= {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(KEPT / "wheels"),
        "TEST_FILE": project.test_file,
        "TEST_TEXT": project.test_text,
    }
