"""A scratch repository with a scrubbed environment, and every process that is started on it."""

import contextlib
import itertools
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from callboard.client import Client
from callboard.launch import local_launcher

from .peers import QUIET

CALLBOARD = str(Path(sys.executable).with_name("callboard"))
AGENT = Path(__file__).with_name("agent.sh")
CHECK = Path(__file__).with_name("check.sh")
TOOLS = (
    *("git", "sh", "bash", "env", "cat", "sleep", "yes", "head", "grep", "sed", "cut", "sort", "tr", "curl"),
    *("ps", "uname", "ls", "mkdir", "cp", "rm", "dirname", "basename", "true"),
)
"""All that is on the stage's PATH, so that no peer finds a real agent program."""


class Turn(NamedTuple):
    began: float
    ended: float
    step: str
    task: str
    prompt_bytes: int


def independent(count, prefix="t"):
    return [{"id": f"{prefix}{n}", "agent": "backend-dev", "task": f"Write {prefix}{n}.txt"} for n in range(count)]


def chain(count):
    tasks = independent(count)
    return tasks[:1] + [task | {"needs": [before["id"]]} for before, task in itertools.pairwise(tasks)]


def until(condition, seconds=120, every=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"not so after {seconds} s")
        time.sleep(every)
    return value


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


class Stage:
    """Turns take `lead`, `work` and `review` seconds. One stage is in use at a time.

    Its repository holds the folder `source`, or else so many small `files`. A `check` of None is detected.
    """

    def __init__(
        self, files=100, lead=0.5, work=1.0, review=0.5, check="", gates=("review",), source=None, program=CALLBOARD
    ):
        self.program = program
        self.gates = gates
        self.folder = Path(tempfile.mkdtemp(prefix="bench-"))
        self.repo = self.folder / "repo"
        for name in ("repo", "home", "bin", "turns"):
            (self.folder / name).mkdir()
        for tool in TOOLS:
            if found := shutil.which(tool):
                (self.folder / "bin" / tool).symlink_to(found)
        (self.folder / "home/.gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n"
        )
        self.env = {
            **QUIET,
            "PATH": str(self.folder / "bin"),
            "HOME": str(self.folder / "home"),
            "LANG": "C.UTF-8",
            "CALLBOARD_HOME": str(self.folder / "state"),
            "STAGE": str(self.folder),
            "CALLBOARD_SANDBOX_WRITE": str(self.folder),
        }
        self.pace(lead, work, review)
        self.call("git", "init", "-q", "-b", "main")
        if source:
            shutil.copytree(source, self.repo, dirs_exist_ok=True)
        for number in range(0 if source else files):
            file = self.repo / f"src/part{number // 100}/module{number}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"line of module {number}\n" * 20)
        self._configure(check)
        self.places = local_launcher(self.repo, self.env).places

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end_processes()
        shutil.rmtree(self.folder)

    def _configure(self, check):
        named = "" if check is None else f"check = {json.dumps(check)}\n"
        (self.repo / "callboard.toml").write_text(
            f'backend = "scripted"\n{named}gates = {json.dumps(list(self.gates))}\n'
            f"[backends.scripted]\ncommand = {json.dumps([str(AGENT)])}\n[limits]\nmax_delegations = 2000\n"
        )
        self.call("git", "add", "-A")
        self.call("git", "commit", "-q", "-m", "Start")

    def use_check(self, kind, seconds):
        """Makes the scripted check the project's, and returns its command."""
        command = shlex.join([str(CHECK), str(self.folder), kind, str(seconds)])
        self._configure(command)
        return command

    def checks(self):
        """How often that check has been started."""
        file = self.folder / "checks"
        return len(file.read_text().split()) if file.exists() else 0

    def pace(self, lead, work, review):
        self.env |= {"LEAD_SECONDS": str(lead), "WORK_SECONDS": str(work), "REVIEW_SECONDS": str(review)}

    def call(self, *command, codes=(0,)):
        done = subprocess.run(command, cwd=self.repo, env=self.env, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode not in codes:
            said = (done.stdout[-1000:] + done.stderr[-3000:]).decode(errors="replace")
            raise RuntimeError(f"{command} exited with {done.returncode}:\n{said}")
        return done.stdout.decode()

    def start(self, *command, **env):
        with (self.folder / "output").open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            return subprocess.Popen(command, cwd=self.repo, env=self.env | env, **streams)

    def client(self):
        return Client(self.repo, env=self.env)

    def order(self, tasks, planned=False, parallel=4):
        """The command that runs `tasks`, from a plan file or `planned` by the scripted lead."""
        (self.folder / "plan.json").write_text(json.dumps(tasks))
        shutil.rmtree(self.folder / "turns")
        (self.folder / "turns").mkdir()
        source = ("Write the files", "--yes") if planned else ("--plan", self.folder / "plan.json")
        return self.program, "run", *source, *(("--parallel", str(parallel)) if parallel else ())

    def run(self, tasks, *flags, **options):
        """Seconds from the command's start to its exit, with all the work landed."""
        command = self.order(tasks, **options)
        seconds = timed(lambda: self.call(*command, *flags))
        if not self.landed(tasks):
            raise RuntimeError("the run ended without landing its work")
        return seconds

    def landed(self, tasks):
        return {f"{task['id']}.txt" for task in tasks} <= set(
            self.call("git", "ls-tree", "--name-only", "main").split()
        )

    def turns(self):
        """Those of the last order that have ended, by when they began."""
        return sorted(
            Turn(
                ended.with_suffix(".began").stat().st_mtime,
                ended.stat().st_mtime,
                *ended.name.split(".")[:2],
                ended.with_suffix(".prompt").stat().st_size,
            )
            for ended in (self.folder / "turns").glob("*.ended")
        )

    def begun(self, step):
        return len(list((self.folder / "turns").glob(f"{step}.*.began")))

    def processes(self):
        """All that was started here and lives. The benchmark adopts orphans, so daemons are among them."""
        found = []
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                found += [process] if process.status() != psutil.STATUS_ZOMBIE else []
        return found

    def orchestrators(self):
        """The processes that are neither a scripted agent nor git."""
        found = []
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                found += [process] if "python" in Path(process.exe()).name else []
        return found

    def end_processes(self):
        while left := self.processes():
            for process in left:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(left, timeout=1)


def megabytes(processes):
    """Resident memory. Pages that processes share are counted for each."""
    return sum(process.memory_info().rss for process in processes) / 1e6


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def cpu_seconds(processes):
    # A process's own clock counts nanoseconds, where psutil counts ticks of 10 ms.
    return sum(time.clock_gettime((~process.pid << 3) | 2) for process in processes)


def cpu_percent(processes, seconds):
    before = cpu_seconds(processes)
    time.sleep(seconds)
    return (cpu_seconds(processes) - before) / seconds * 100
