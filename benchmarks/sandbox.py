"""What the sandbox adds to the start of a command: `python benchmarks/sandbox.py`."""

import resource
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from callboard.config import SandboxSettings
from callboard.sandbox import credentials, restrict
from callboard.sandbox.confinement import confine
from callboard.sandbox.landlock import Landlock
from callboard.sandbox.running import run_confined
from callboard.sandbox.wrappers import Wrappers

REPEATS = 100
FILES_IN_THE_HOME = 100


def processor_seconds():
    """Of this process and of its children. Unlike the clock, it does not depend on what else the machine does."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def main(folder):
    home = folder / "home"
    for name in (*credentials.FILES[:20], *(f"file-{number}" for number in range(FILES_IN_THE_HOME)), "work"):
        (home / name).mkdir(parents=True, exist_ok=True)
    env = {"HOME": str(home), "CALLBOARD_HOME": str(home / "state"), "PATH": "/usr/bin:/bin"}
    confinement = confine(SandboxSettings(), env, home / "repo", home / "work")
    wrappers = Wrappers(confinement, folder / "scratch", None, env)
    wrappers.write(env)
    with patch.object(restrict, "version", lambda: restrict.WITH_REFER):
        guarded = replace(confinement, sandbox=Landlock())
    ways = {
        "no sandbox": (None, "exec /bin/true"),
        "a check or a `command` agent": (confinement, "exec /bin/true"),
        "the same before Linux 7.1": (guarded, "exec /bin/true"),
        "a command of a built-in program": (None, f"exec {wrappers.command} /bin/true"),
    }
    samples = {name: [] for name in ways}
    for _ in range(REPEATS):
        for name, (sandbox, command) in ways.items():
            fresh = sandbox and replace(sandbox)
            began = processor_seconds()
            done = run_confined(fresh, command, cwd=home / "work", env=env, records=folder / "records", timeout=60)
            samples[name].append(1000 * (processor_seconds() - began))
            assert done.code == 0, done.output
    for name, times in samples.items():
        print(f"{name}: {statistics.median(times):.1f} ms of processor time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        main(Path(made).resolve())
