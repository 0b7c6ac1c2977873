"""Runs the commands of a deployment file as plain processes, where no container engine is at hand.

Only the paths and the hub's host name are changed. It stands in for no isolation, user id or limit.
"""

import re
import shlex
import sys
from pathlib import Path

from .project import CALLBOARD, Command

DEPLOY = Path(__file__).parents[2] / "deploy"
OWN_PATHS = re.compile(r"(?<![\w/.])(?=/(state|repo|invites|tmp|etc/callboard|var/lib|opt|run/credentials)\b)")


def image_env():
    (line,) = re.findall(r"^ENV (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    return dict(pair.split("=", 1) for pair in shlex.split(line))


class Box:
    """A folder that stands for a container's root. `mounts` gives the real folder behind each path in it."""

    def __init__(self, project, name, mounts, env, workdir):
        self.project, self.root = project, project.stage / "boxes" / name
        programs = {"/opt/callboard/bin/callboard": CALLBOARD, "/opt/callboard/bin/python": sys.executable}
        for path, source in {**programs, **mounts}.items():
            (link := self.root / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)
        self.env = project.env | {name: self.place(value) for name, value in env.items()}
        self.env["PATH"] = f"{self.root}/opt/callboard/bin:{project.env['PATH']}"
        self.workdir = self.place(workdir) if workdir else self.root

    def place(self, text):
        if text.startswith((str(self.project.stage), str(self.project.repo))):
            return text
        return OWN_PATHS.sub(str(self.root), text).replace("tcp://hub:", "tcp://127.0.0.1:")

    def start(self, *argv):
        # Through env, since Command keeps its output under HOME, which this box may not have.
        settings = [f"{name}={value}" for name, value in self.env.items()]
        command = Command(["env", "-i", *settings, *map(self.place, map(str, argv))], self.workdir, self.project.env)
        self.project.commands.append(command)
        return command

    def call(self, *argv):
        return self.start(*argv).wait()


def volume(project, name):
    (folder := project.stage / "volumes" / name).mkdir(parents=True, exist_ok=True)
    return folder
