"""Holds a conversation with a backend the way the runtime does, and records what it hears."""

import subprocess
import threading
from dataclasses import replace

from callboard.backends.catalogue import open_backend
from callboard.backends.protocol import Launch, Prompt
from callboard.config import SandboxSettings
from callboard.rules.permissions import permitted
from callboard.sandbox.confinement import confine
from callboard.sandbox.probe import probe
from callboard.workspace.agent_setup import copy_agent_setup
from callboard.workspace.environment import worktree_env


class Recorder:
    """A Listener. `decide(command or detail)` stands for the user."""

    def __init__(self):
        self.said, self.tools, self.usages, self.asked = [], [], [], []
        self.memo = ""
        self.allow = ()
        self.decide = lambda request: False
        self.heard = threading.Event()

    def text(self, chunk):
        self.said.append(chunk)
        self.heard.set()

    def tool(self, call, intent, done):
        self.tools.append((intent, done))

    def usage(self, so_far):
        self.usages.append(so_far)

    def remember(self, memo):
        self.memo = memo

    def allows(self, command):
        return permitted(command, self.allow)

    def permit(self, tool, detail, command):
        self.asked.append(command or detail)
        return self.decide(command or detail)


class Conversation:
    """A backend in a worktree under `folder`. It is opened on first use, and again after `close`."""

    def __init__(self, folder, name, settings, env):
        self.worktree, self.records = folder / "work tree é", folder / "records"
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", folder / "repository"]
        (folder / "repository").mkdir()
        for step in (["init"], ["commit", "--allow-empty", "-m", "Start"], ["clone", "-s", ".", self.worktree]):
            subprocess.run([*git, *step], env=env, check=True, capture_output=True)
        self._users_env = env
        self.checkout = folder / "repository"
        scratch = folder / "the state/scratch"
        self.launch = Launch(name, settings, self.worktree, env, "edit", scratch, self.records)
        self.launch = replace(self.launch, project=scratch / "project", checkout=self.checkout)
        self.heard = Recorder()
        self.backend = None

    def open(self, **changes):
        self.close()
        self.launch = replace(self.launch, **changes)
        self.heard.allow = self.launch.allow
        copy_agent_setup(self.checkout, "HEAD", self._users_env, self.launch.project)
        self.backend = open_backend(replace(self.launch, memo=self.heard.memo))
        return self.backend

    def confine(self, **settings):
        """From the next `open` on, it is in the sandbox."""
        env = {**self.launch.env, "CALLBOARD_HOME": str(self.launch.scratch.parent)}
        confinement = confine(SandboxSettings(**settings), env, self.checkout, self.worktree)
        assert confinement, probe()
        env = worktree_env(env, self.worktree, self.checkout, borrow=False)
        self.launch = replace(self.launch, env=env, confinement=confinement)

    def turn(self, text="Go on.", **fields):
        return (self.backend or self.open()).turn(Prompt(text, **fields), self.heard)

    def close(self):
        backend, self.backend = self.backend, None
        if backend:
            backend.close()
