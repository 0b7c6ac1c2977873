"""Runs a commit's tests in a fresh clone. It shares the detected commands with Callboard, and nothing else."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from typing import NamedTuple

from callboard.config import Settings
from callboard.detection import detect

_FAILURE = re.compile(
    r"^\s*(?:FAILED|ERROR|FAIL:?|--- FAIL:|not ok \d+ -|\(fail\)|✖|✘|●|\[ERROR\]  ) +"
    r"(\S.*?)(?: - .*| [(\[][\d.]+ ?m?s[)\]])?$|"
    r"^test (\S+) \.\.\. FAILED$|^\s+\d+\) (\S.*)$|^_+ (\S+) _+$",
    re.M,
)


class Seen(NamedTuple):
    state: str
    """green, red, unchecked, or "no set-up" if that failed."""
    failures: frozenset[str]
    """The lines of the output that name a failing test."""
    output: str


def run(argv, cwd, env, seconds):
    """The exit code and the output. At the time limit, or when the command ends, all that it started is ended."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(argv, cwd=cwd, env=env, start_new_session=True, **streams)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        log.seek(0)
        return process.returncode, re.sub(r"\x1b\[[\d;]*m", "", log.read())


def look(repo, commit, folder, env, seconds):
    """A red check is run twice, and only what fails both times counts."""
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", repo, folder], env=env, check=True)
    subprocess.run(["git", "checkout", "-q", commit], cwd=folder, env=env, check=True)
    recipe = detect(folder, Settings())
    env = env | {"CI": "true", "PATH": f"{folder}/.venv/bin:{env['PATH']}"}
    setup = f"git submodule update -q --init --recursive && {recipe.setup or 'true'}"
    code, output = run(["sh", "-c", setup], folder, env, seconds)
    if code or not recipe.checks:
        return Seen("no set-up" if code else "unchecked", frozenset(), output)
    failures = []
    for _ in range(2):
        results = [run(["sh", "-c", check.line], folder, env, seconds) for check in recipe.checks]
        output = "".join(text for _, text in results)
        if not any(code for code, _ in results):
            return Seen("green", frozenset(), output)
        failures.append({"".join(groups) for groups in _FAILURE.findall(output)})
    return Seen("red", frozenset(failures[0] & failures[1]), output)


def judge(after, look_before):
    """Whether a commit is sound or broken, or unknown where the outputs do not tell."""
    if after.state == "green":
        return "sound"
    before = look_before()
    if before.state == "green":
        return "broken"
    if (before.state, after.state) != ("red", "red"):
        return "unknown"
    if after.failures - before.failures:
        return "broken"
    return "sound" if after.failures else "unknown"
