"""A repository, and a node that checks its commits with the real test runners."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from callboard.bus.jobs import Part
from callboard.checks.judging import judge
from callboard.checks.memory import Memory
from callboard.processes import Cancel
from callboard.workspace.pool import Pool
from callboard.workspace.tooling import Tooling
from support.checking import check_job

RUNNERS = Path(__file__).parents[2] / ".tools" / "runners"
MANAGERS = RUNNERS.with_name("managers") / "bin"


class Node:
    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "repo"
        self.root.mkdir()
        modules = Path(os.environ.get("CALLBOARD_TEST_NODE_MODULES", RUNNERS / "node_modules"))
        programs = (Path(sys.executable).parent, modules / ".bin", RUNNERS / "conda/bin", MANAGERS, os.environ["PATH"])
        self.env = {
            "PATH": os.pathsep.join(map(str, programs)),
            "HOME": str(folder),
            "NODE_PATH": str(modules),
            "PYTHONPATH": str(RUNNERS / "python"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "GOCACHE": str(RUNNERS / "go-cache"),
            "GOPROXY": "off",
            "GOTELEMETRY": "off",
            "npm_config_update_notifier": "false",
            "npm_config_offline": "true",
            "CALLBOARD_SANDBOX_WRITE": os.pathsep.join([str(folder), str(RUNNERS / "go-cache")]),
            "RUNS": str(folder / "runs"),
        }
        self.tooling = Tooling(setup="", check=None, copies={}, env=self.env, timeout=150)
        self.git("init", "-q")
        self.pool = Pool(self.root, folder / "worktrees", folder / "processes")
        self.restart()

    def restart(self):
        self.memory = Memory(self.folder / "checks")

    def needs(self, program):
        if not shutil.which(program, path=self.env["PATH"]):
            pytest.skip(f"{program} is not installed; tests/install_runners.py installs it")

    def git(self, *args):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        return subprocess.check_output(["git", *identity, *args], cwd=self.root, env=self.env, text=True).strip()

    def commit(self, files, on=None):
        if on:
            self.git("checkout", "-q", "--detach", on)
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink()
            else:
                path.write_text(text)
                path.chmod(0o755 if text.startswith("#!") else 0o644)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")
        return self.git("rev-parse", "HEAD")

    def begin(self, files, **settings):
        """Makes the base commit, and checks it."""
        self.tooling = replace(self.tooling, **settings)
        self.base = self.commit(files)
        return self.judge(self.base, "base")

    def work(self, files, scope="task"):
        """The check of a change to the base."""
        return self.judge(self.commit(files, on=self.base), scope)

    def together(self, **changes):
        """The check that these tasks share, each with its change on top of the one before."""
        parts = []
        for name, files in changes.items():
            parent = parts[-1].commit if parts else self.base
            parts.append(Part(task=name, base=parent, commit=self.commit(files, on=parent)))
        return self.judge(parts[-1].commit, "task", parts=tuple(parts))

    def judge(self, commit, scope, seat="one", run="r1", since=None, parts=()):
        worktree = self.pool.claim(f"{run}/{seat}", "", commit, self.env)
        worktree.begin("check", commit, self.env, writes=False)
        job = check_job(commit, run, scope=scope, base=self.base, since=since or self.base, parts=parts)
        return judge(job, worktree, self.tooling, self.memory, Cancel())

    def runs(self):
        """The lines that checks have added to the file $RUNS since the last call."""
        file = Path(self.env["RUNS"])
        lines = file.read_text().split() if file.exists() else []
        file.unlink(missing_ok=True)
        return lines


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)
