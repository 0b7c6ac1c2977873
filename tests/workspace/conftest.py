"""A scratch repository with a user, a pool and a history."""

import os
import subprocess
from dataclasses import replace
from itertools import count

import pytest

from callboard.workspace.git import Git
from callboard.workspace.history import History
from callboard.workspace.pool import Pool
from callboard.workspace.run_branch import RunBranch
from callboard.workspace.stacking import Entry, Stacker
from callboard.workspace.tooling import Tooling
from callboard.workspace.undoing import Undoing
from support.checking import run_check


class Repo:
    def __init__(self, folder, *init):
        self.folder, self.root, self.state = folder, folder / "my répo", folder / "état dir"
        self.root.mkdir(parents=True)
        (folder / "home").mkdir()
        (folder / "home/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "GIT_CONFIG_NOSYSTEM": "1"}
        self.env["CALLBOARD_HOME"] = str(folder / "home/state")
        self.env["CALLBOARD_SANDBOX_WRITE"] = str(folder)  # commands leave their marks beside the repository
        self.git("init", "-q", "-b", "main", *init)
        self.pool = self.new_pool()
        self.history = History(self.root, self.env, self.state / "scratch")
        self.undoing = Undoing(self.root, self.env, lambda run: None, list)
        self.run_branch = RunBranch(Git(self.root, self.env, "quiet"), "r1", "callboard/r1")
        self.stacker = Stacker(self.root, self.env, self.state / "scratch", self.state / "processes")
        self._jobs = count()

    def new_pool(self):
        return Pool(self.root, self.state / "worktrees", self.state / "processes")

    def sh(self, command, cwd=None, check=True):
        done = subprocess.run(
            command, shell=isinstance(command, str), cwd=cwd or self.root, env=self.env, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout.rstrip("\n")

    def git(self, *args, cwd=None):
        return self.sh(["git", "-c", "core.quotePath=false", *args], cwd)

    def write(self, files, folder=None):
        for name, content in files.items():
            path = (folder or self.root) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "--no-verify", "-m", "The user's own commit")
        return self.head()

    def hook(self, name, script, folder=".git/hooks"):
        self.write({f"{folder}/{name}": f"#!/bin/sh\n{script}\n"})
        (self.root / folder / name).chmod(0o755)

    def head(self, branch="HEAD"):
        return self.git("rev-parse", branch)

    def tree(self, commit="main"):
        return set(self.git("ls-tree", "-rz", "--name-only", commit).split("\0")) - {""}

    def text(self, name):
        return (self.root / name).read_text()

    def tooling(self, **changes):
        return replace(Tooling(setup="", check="", copies={}, env=self.env, timeout=120), **changes)

    def start(self, base=None, seat="r1/dev", tooling=None, job=None):
        """A worktree that is ready for a writing turn."""
        base = base or self.head()
        worktree = self.pool.claim(seat, seat.partition("/")[2], base, self.env)
        worktree.begin(job or f"job{next(self._jobs)}", base, self.env, writes=True)
        ready = worktree.set_up(tooling or self.tooling())
        assert ready.passed, ready.output
        worktree.show_branch(self.env)
        return worktree

    def change(self, edits, base=None, tooling=None):
        """The snapshot of a turn that wrote these files, or ran this shell command."""
        base = base or self.head()
        worktree = self.start(base, tooling=tooling)
        self.sh(edits, worktree.path) if isinstance(edits, str) else self.write(edits, worktree.path)
        return worktree.snapshot(base, f"r1/task{next(self._jobs)}", tooling or self.tooling())

    def judge(self, edits, tooling):
        """A turn's snapshot, and the check on it."""
        change = self.change(edits, tooling=tooling)
        worktree = self.pool.claim("r1/dev", "dev", change.commit, self.env)
        worktree.begin("check", change.commit, self.env, writes=False)
        return change, run_check(worktree, tooling)

    def stack(self, *changes, onto=None, run="r1", tooling=None, **options):
        entries = [Entry(c.base, c.commit, f"Task {n}\n\nCallboard-Run: {run}") for n, c in enumerate(changes)]
        return self.stacker.stack(onto or self.head(), entries, tooling or self.tooling(), **options)

    def ready(self, *edits, run="r1"):
        """The base and the tip of a stack that could land."""
        stack = self.stack(*map(self.change, edits), run=run)
        assert stack.problem is None
        return self.head(), stack.commits[-1].commit

    def land(self, *edits, run="r1"):
        assert self.history.land("main", *self.ready(*edits, run=run)).landed
        return self.head()


@pytest.fixture
def make_repo(tmp_path):
    return lambda name, *init: Repo(tmp_path / name, *init)


@pytest.fixture
def repo(make_repo):
    repo = make_repo("one")
    repo.commit({"notes.txt": "one\ntwo\nthree\n", ".gitignore": "*.local\n"})
    return repo
