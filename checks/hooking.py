"""Lays out the hooks for one run of a check, and gives the variables that bring them into each runner."""

import json
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..workspace.disk import remove
from .outcomes import Case

_SOURCE = Path(__file__).with_name("hooks")
_SHIMMED = ("python", "python3", "pytest", "coverage", "node", "go", "cargo")


class Hooks:
    """The folder has the same path every time, since build caches take the environment into account."""

    def __init__(self, temporary: Path) -> None:
        self.folder = temporary / "callboard-hooks"
        self.reports = self.folder / "reports"
        self.last_command_began = self.reports / "last-command"
        remove(self.folder)
        self.folder.mkdir(parents=True)
        self.reports.mkdir()
        self._stamp = self.reports / "began"
        self._stamp.touch()
        self.began_ns = self._next_tick()
        """By the clock of files, which moves in ticks. Every file that is there already is older."""

    def _next_tick(self) -> int:
        first = self._stamp.stat().st_ctime_ns
        while (now := self._stamp.stat().st_ctime_ns) == first:
            time.sleep(0.0005)
            self._stamp.touch()
        return now

    def install(self, env: Mapping[str, str], *, maven: bool) -> dict[str, str]:
        for file in _SOURCE.iterdir():
            if file.is_file():
                shutil.copyfile(file, self.folder / file.name)
        (self.folder / "shim.sh").chmod(0o700)
        (self.folder / "python").symlink_to(os.path.realpath(sys.executable))
        shims = self.folder / "shims"
        shims.mkdir()
        for name in _SHIMMED:
            if shutil.which(name, path=env["PATH"]):
                (shims / name).symlink_to("../shim.sh")
        first = {
            "PATH": (str(shims), os.pathsep),
            "PYTHONPATH": (str(self.folder), os.pathsep),
            "NODE_OPTIONS": (f'--require "{self.folder}/preload.cjs"', " "),
            "SPEC_OPTS": (shlex.join(["--require", f"{self.folder}/callboard_rspec.rb"]), " "),
            "GRADLE_OPTS": ("-Dorg.gradle.continue=true", " "),
        }
        if maven:
            first["MAVEN_OPTS"] = "-Dmaven.test.failure.ignore=true", " "
        added = {name: joint.join(filter(None, (own, env.get(name)))) for name, (own, joint) in first.items()}
        return {**env, **added, "CALLBOARD_REPORTS": str(self.reports)}

    def kept_on_path(self, script: str) -> str:
        """`PYTHONPATH=src pytest` would drop the hook."""
        return re.sub(
            r"(?<![^\s;&|(])PYTHONPATH=(?=\S)", lambda found: f"{found[0]}{shlex.quote(str(self.folder))}:", script
        )

    def select(self, cases: Iterable[Case], root: Path) -> None:
        only = [{"file": str(root / case.file) if case.file else "", "title": case.title} for case in cases]
        (self.reports / "only.json").write_text(json.dumps(only))

    def written(self) -> list[Path]:
        """In the order in which their runners began."""
        return sorted(path for path in self.reports.glob("*") if path.suffix in (".report", ".tap"))

    def are_intact(self) -> bool:
        """A check that empties its temporary folder may have taken a report of failures with it."""
        return self._stamp.exists()
