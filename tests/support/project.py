"""A scratch repository with scripted agents, driven through the installed command or the Python API."""

import contextlib
import importlib
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from callboard.client import Client
from callboard.launch import local_launcher

CALLBOARD = str(Path(sys.executable).with_name("callboard"))
AGENT = Path(__file__).with_name("scripted_agent.py")
PASS = {"say": "VERDICT: PASS"}
FAIL = {"say": "VERDICT: FAIL\n1. Errors are swallowed in the handler."}


def task(id, agent="backend-dev", **fields):
    return {"id": id, "agent": agent, "task": f"Write {id}.txt", **fields}


def assigns(*tasks):
    return {"say": json.dumps(tasks)}


def plans(*tasks, text="Write the files."):
    return {"say": f"[PLAN]\n{text}\n[/PLAN]\n{json.dumps(tasks)}"}


def until(condition, seconds=120):
    """For what gives no event to wait on, such as a file that an agent writes."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not so after {seconds} s"
        time.sleep(0.02)
    return value


def alive(pid):
    """A killed process shows as a zombie while its other threads still hold its locks and sockets."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False


def command_line(process):
    """It is empty once the process has ended."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.cmdline()
    return []


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    def events(self, kind):
        return [row for row in self.rows if row["type"] == kind]

    def exits(self, code):
        assert self.code == code, f"exit {self.code}\n{self.out[-2000:]}\n{self.err[-2000:]}"
        assert "Traceback" not in self.err
        return self


def local_node(hub):
    """The hub's oldest child that runs an actor's code, if any. A hub's first node is a fork, and looks like it."""
    nodes = [child for child in hub.children() if any("callboard.actors." in word for word in command_line(child))]
    return min(nodes, key=lambda node: (node.create_time(), node.pid), default=None)


class Command:
    def __init__(self, argv, cwd, env, stdin=""):
        folder = Path(tempfile.mkdtemp(dir=env["HOME"], prefix="command-"))
        self._out, self._err = folder / "out", folder / "err"
        (folder / "in").write_text(stdin, encoding="utf-8")
        with (folder / "in").open() as source, self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(argv, cwd=cwd, env=env, stdin=source, stdout=out, stderr=err)

    @property
    def out(self):
        return self._out.read_text(encoding="utf-8", errors="replace")

    def wait(self, seconds=300):
        return Outcome(self.process.wait(seconds), self.out, self._err.read_text(encoding="utf-8", errors="replace"))


class Project:
    """Its environment is scrubbed: no agent program is on its PATH, and its home is temporary.

    `stage` is the one folder outside their worktree where agents, checks and hooks may write. The home lies in it, and
    the repository and the state lie beside it, in `root`.
    """

    def __init__(self, root, folder="repo", branch="main", state="state"):
        self.root, self.repo, self.branch = root, root / folder, branch
        self.stage = stage = root / "stage"
        self.env = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(stage / "home")}
        self.env["CALLBOARD_HOME"] = str(root / state)
        self.env["CALLBOARD_SANDBOX_WRITE"] = str(stage)
        self.commands, self.clients = [], []
        self.repo.mkdir(parents=True)
        (stage / "home").mkdir(parents=True)
        (stage / "home/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        (stage / "turns.jsonl").touch()
        self.git("init", "-q", "-b", branch)
        self.script({})
        self.write({"notes.txt": "one\ntwo\nthree\n", ".gitignore": ".env\n"})
        self.configure()

    @property
    def places(self):
        return local_launcher(self.repo, self.env).places

    def git(self, *args, cwd=None):
        done = subprocess.run(["git", *args], cwd=cwd or self.repo, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(self, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text, encoding="utf-8")

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--no-verify", "--allow-empty", "-m", "A commit of the user's")

    def configure(self, extra="", check="! grep -s BROKEN *.txt"):
        """`extra` goes before the tables. A `check` of None is detected."""
        head = 'backend = "scripted"\n' + ("" if check is None else f"check = {json.dumps(check)}\n")
        command = json.dumps([sys.executable, "-S", "-I", str(AGENT), str(self.stage)])
        self.commit({"callboard.toml": f"{head}{extra}\n[backends.scripted]\ncommand = {command}\n"})

    def script(self, moves):
        (self.stage / "script.new").write_text(json.dumps(moves))
        (self.stage / "script.new").replace(self.stage / "script.json")

    def add_scripted_forge(self):
        """A bare `origin`, which it returns, and a `gh` that only prints an address."""
        remote = self.stage / "origin.git"
        self.git("clone", "-q", "--bare", str(self.repo), str(remote))
        self.git("remote", "add", "origin", str(remote))
        program = self.stage / "bin/gh"
        program.parent.mkdir(exist_ok=True)
        program.write_text("#!/bin/sh\necho https://forge.example/o/r/pull/7\n")
        program.chmod(0o755)
        self.env["PATH"] = f"{program.parent}:{self.env['PATH']}"
        return remote

    def lengthen(self, module, *names):
        """Makes these of Callboard's short waits so long that a busy machine cannot use them up."""
        assert set(names) <= set(vars(importlib.import_module(f"callboard.{module}")))
        lines = [f"import callboard.{module} as module", *(f"module.{name} = 60" for name in names)]
        self.write({self.root / "python/sitecustomize.py": "\n".join(lines)})
        self.env["PYTHONPATH"] = str(self.root / "python")

    def cue(self, name="go"):
        (self.stage / f"cue-{name}").touch()

    def client(self, **options):
        self.clients.append(Client(self.repo, env=self.env, **options))
        return self.clients[-1]

    def start(self, *args, cwd=None, stdin="", **env):
        self.commands.append(Command([CALLBOARD, *map(str, args)], cwd or self.repo, self.env | env, stdin))
        return self.commands[-1]

    def call(self, *args, **options):
        return self.start(*args, **options).wait()

    def start_plan(self, tasks, *flags, **options):
        (self.stage / "plan.json").write_text(json.dumps(tasks))
        return self.start("run", "--plan", self.stage / "plan.json", "--json", *flags, **options)

    def run_plan(self, tasks, *flags, **options):
        return self.start_plan(tasks, *flags, **options).wait()

    def pending(self, kind):
        with Client(self.repo, env=self.env) as client:
            return [action for action in client.approvals() if action.type == kind]

    def head(self):
        return self.git("rev-parse", self.branch).strip()

    def landed(self):
        return set(self.git("ls-tree", "-rz", "--name-only", self.branch).split("\0")) - {""}

    def text(self, name):
        return (self.repo / name).read_text(encoding="utf-8")

    def turns(self, step=None, task=None):
        """Each has step, task, agent, pid, cwd, files, prompt, time, and `end` once it has ended."""
        lines = [json.loads(line) for line in (self.stage / "turns.jsonl").read_text().split("\n")[:-1]]
        ends = {line["pid"]: line["time"] for line in lines if "ended" in line}
        turns = ({**line, "end": ends.get(line["pid"])} for line in lines if "step" in line)
        return [turn for turn in turns if step in (None, turn["step"]) and task in (None, turn["task"])]

    def steps(self, task=None):
        return [turn["step"] for turn in self.turns(task=task)]

    def hub(self):
        """The process that holds this project's lock."""
        pid = self.places.hub_pid()
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(pid) if pid and alive(pid) else None
        return None

    def node(self):
        return local_node(self.hub())

    def processes(self):
        """The commands that were started here, the hub, and all their descendants."""
        found = []
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [psutil.Process(each.process.pid) for each in self.commands if each.process.poll() is None]
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [hub] if (self.repo / ".git").exists() and (hub := self.hub()) else []
        for parent in list(found):
            with contextlib.suppress(psutil.NoSuchProcess):
                found += parent.children(recursive=True)
        return [process for process in dict.fromkeys(found) if alive(process.pid)]

    def freeze_all(self):
        """Returns them. It looks again for any that was started while the others were being frozen."""
        frozen = []
        while new := [process for process in self.processes() if process not in frozen]:
            for process in new:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.suspend()
            frozen += new
        return frozen

    def kill_all(self):
        """As at one moment: none reacts to the death of another, and none leaves a new child behind."""
        while left := self.freeze_all():
            # Children go first, since the kernel wakes a frozen group whose parent has died.
            for process in reversed(left):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            until(lambda: not any(alive(process.pid) for process in left))

    def close(self):
        for client in self.clients:
            client.close()
        self.kill_all()
