"""Times what worktrees cost: `worktrees.py REPO...` on clones of real projects, and with no argument at 50,000 files.

The set-up is the one that Callboard detects, and it needs the project's package registry. Agents are scripted.
Disk is what the file system loses, which counts shared blocks once. So point TMPDIR at one that nothing else writes to.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from callboard.workspace.disk import empty_trash, size_of
from callboard.workspace.pool import Pool
from callboard.workspace.tooling import Tooling

CALLBOARD = str(Path(sys.executable).with_name("callboard"))
AGENT = 'cat >/dev/null; case $CALLBOARD_STEP in work) echo x > "$CALLBOARD_TASK.txt";; esac; echo VERDICT: PASS'
IDENTITY = {f"GIT_{who}_{what}": "bench" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def timed(action, *args, **options):
    began = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - began


def call(*command, cwd, env=None):
    return subprocess.run(command, cwd=cwd, env=env, check=True, capture_output=True, text=True).stdout.strip()


def used(folder):
    """Without the package cache, which an agent that works alone has too."""
    os.sync()
    return shutil.disk_usage(folder).used - size_of(folder / "state")


def real_project(source, folder):
    repo = folder / "repo"
    call("git", "clone", "-q", os.path.abspath(source), repo, cwd=folder)
    commit = call("git", "rev-parse", "HEAD", cwd=repo)
    pool = Pool(repo, folder / "worktrees", folder / "processes")
    tooling = Tooling(None, None, {}, dict(os.environ) | {"CALLBOARD_HOME": str(folder / "state")}, 1200)
    made = []
    before = used(folder)

    def ready(seat):
        made.append(pool.claim(f"run/{seat}", "dev", commit, tooling.env))
        made[-1].begin(str(seat), commit, tooling.env, writes=False)
        result = made[-1].set_up(tooling)
        assert result.passed, result.output

    def disk():
        return f"{(used(folder) - before) / one:.1f}"

    def median(seats):
        return f"{statistics.median(timed(ready, seat) for seat in seats):.2f} s"

    first = timed(ready, 0)
    one = size_of(made[0].path)
    copied = median(range(1, 4))
    job_over = threading.Event()
    job_over.set()
    for worktree in made:
        worktree.job_over = job_over
    taken = median(range(4, 8))
    four = disk()
    for worktree in made:
        worktree.job_over = None
    for seat in range(4):
        ready(seat)
    eight = disk()
    pool.release("run/")
    pool.free_copies()
    empty_trash(folder / "worktrees", seconds=600)
    print(
        f"{source}: first worktree {first:.2f} s, a new copy {copied}, an idle one's copy {taken}. One takes "
        f"{one / 1e6:.0f} MB; eight take {eight} times that, {four} with four of them idle, {disk()} after the run"
    )


def many_files(folder, count=50_000):
    repo = folder / "repo"
    settings = f'backend = "scripted"\ncheck = ""\n[backends.scripted]\ncommand = {json.dumps(["sh", "-c", AGENT])}\n'
    files = {f"{n % 50}/{n // 50 % 40}/{n}.txt": f"{n}\n" for n in range(count)} | {"callboard.toml": settings}
    stream = "commit refs/heads/main\ncommitter bench <bench> 0 +0000\ndata 0\n"
    stream += "".join(f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items())
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "CALLBOARD_HOME": str(folder / "state"), **IDENTITY}
    call("git", "init", "-q", "-b", "main", repo, cwd=folder, env=env)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, env=env, input=stream, text=True, check=True)
    call("git", "reset", "-q", "--hard", cwd=repo, env=env)
    for name in ("first", "second"):
        (folder / "plan.json").write_text(json.dumps([{"id": name, "agent": "backend-dev", "task": "Write a file"}]))
        seconds = timed(call, CALLBOARD, "run", "--plan", folder / "plan.json", cwd=repo, env=env)
        print(f"{count:,} files: {name} run {seconds:.1f} s")
    made = len(list(folder.glob("state/projects/*/node/worktrees/callboard-*")))
    print(f"clean, {made} worktrees: {timed(call, CALLBOARD, 'clean', cwd=repo, env=env):.1f} s")
    checkout = timed(call, "git", "worktree", "add", "--detach", folder / "plain", cwd=repo, env=env)
    print(
        f"for comparison, git worktree add {checkout:.1f} s, rm -r {timed(call, 'rm', '-r', 'plain', cwd=folder):.1f} s"
    )


if __name__ == "__main__":
    for source in sys.argv[1:] or [None]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            if source:
                real_project(source, Path(name))
            else:
                many_files(Path(name))
