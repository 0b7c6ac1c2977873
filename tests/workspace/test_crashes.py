"""The whole path of a task, with every process killed at seeded moments, and with no room to write."""

import os
import random
import shutil
import signal
import sys
import time
from contextlib import suppress

import psutil
import pytest

from callboard.workspace import pool, stacking
from callboard.workspace.git import Blocked, Git
from callboard.workspace.run_branch import RunBranch
from support.checking import run_check

WORK = {"notes.txt": "new\n", **{f"new/{n}.txt": f"{n}\n" * 1000 for n in range(100)}}
ROUNDS = int(os.environ.get("CALLBOARD_TEST_KILL_ROUNDS", "3"))


def task(repo, base):
    """As an actor would: each finished step is noted, and is not run again."""

    def once(name, step):
        note = repo.folder / name
        if not note.is_symlink():
            note.symlink_to(step() or "done")
        return os.readlink(note)

    workers = pool.Pool(repo.root, repo.state / "worktrees", repo.state / "processes")
    tooling = repo.tooling(
        copies={".env": b"A=1\n"}, setup="echo x > made", check="test -e made && touch left && cat new/9.txt"
    )

    def begin(job, commit, writes):
        worktree = workers.claim("r1/dev", "dev", commit, repo.env)
        worktree.begin(job, commit, repo.env, writes=writes)
        assert worktree.set_up(tooling).passed
        return worktree

    def check():
        assert run_check(begin("check", commit, False), tooling).passed

    once("turn", lambda: repo.write(WORK, begin("turn", base, True).path))
    commit = once("commit", lambda: begin("turn", base, True).snapshot(base, "r1/a", tooling).commit)
    once("check", check)
    tip = once(
        "tip", lambda: repo.stacker.stack(base, [stacking.Entry(base, commit, "Task")], tooling).commits[0].commit
    )
    repo.run_branch.move(tip)
    assert repo.history.land("main", base, tip).landed
    repo.history.drop_refs("work/r1")
    workers.release("r1/")
    workers.clean(repo.env)


def kill_tree(pid):
    frozen, waiting = [], [psutil.Process(pid)]
    for process in waiting:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
            frozen.append(process)
            waiting.extend(process.children())
    for process in frozen:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def finishes_within(seconds, step):
    if not (pid := os.fork()):
        try:
            step()
            os._exit(0)
        finally:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    time.sleep(seconds)
    kill_tree(pid)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_task_lands_once_and_whole_however_often_it_is_killed(repo, seed):
    base, moments = repo.head(), random.Random(seed)
    repo.change({})
    repo.pool.clean(repo.env, only="r1/dev")
    repo.write({"draft": "mine"})
    for attempt in range(25):
        if finishes_within(moments.uniform(0, 0.02 + attempt * 0.003), lambda: task(repo, base)):
            break
    task(repo, base)
    assert repo.tree() == {".gitignore", *WORK} and repo.head("main^") == base
    assert repo.git("status", "--porcelain") == "?? draft" and not list(repo.state.glob("worktrees/callboard-*"))
    assert repo.git("branch", "--list", "agent/*") == "" and not (repo.root / ".git/index.lock").exists()
    repo.git("fsck", "--no-dangling")


def test_a_write_that_finds_no_room_stops_with_the_cause_and_goes_through_later(repo):
    # A limit on file size makes git's writes fail as they do on a full disk.
    real = repo.sh("command -v git")
    repo.hook("git", f'[ -e "$HOME/full" ] && trap "" XFSZ && ulimit -f 100; exec {real} "$@"', "../bin")
    repo.env["PATH"] = f"{repo.folder / 'bin'}:{repo.env['PATH']}"
    base, big, full = repo.head(), random.Random(1).randbytes(500_000), repo.folder / "home/full"

    def despite_a_full_disk(step):
        full.touch()
        with pytest.raises(Blocked, match="Make room"):
            step()
        full.unlink()
        return step()

    worktree = repo.start()
    repo.write({"a": "a", "big.bin": big, "notes.txt": "new"}, worktree.path)
    tip = repo.stack(despite_a_full_disk(lambda: worktree.snapshot(base, "r1/a", repo.tooling()))).commits[0].commit
    assert despite_a_full_disk(lambda: repo.history.land("main", base, tip)).landed
    assert (repo.root / "big.bin").read_bytes() == big and repo.git("status", "--porcelain") == ""


def test_the_run_branch_moves_although_git_is_killed_just_after_moving_it(repo, tmp_path):
    repo.git("commit", "--allow-empty", "-qm", "First")
    repo.run_branch.move(repo.git("rev-parse", "HEAD"))
    repo.git("commit", "--allow-empty", "-qm", "Second")
    second = repo.git("rev-parse", "HEAD")
    (dying := tmp_path / "dying/git").parent.mkdir()
    dying.write_text(
        f'#!/bin/sh\n{shutil.which("git")} "$@" || exit\n'
        f'case "$*" in *update-ref*) mkdir {dying}.killed && kill -9 $$ ;; esac\nexit 0\n'
    )
    dying.chmod(0o755)
    env = repo.env | {"PATH": f"{dying.parent}:{repo.env['PATH']}"}
    branch = RunBranch(Git(repo.root, env, "quiet"), "r1", "callboard/r1")
    assert branch.move(second) == ()
    assert dying.with_suffix(".killed").exists()
    assert repo.git("rev-parse", "callboard/r1") == second
    assert branch.moved_by_hand() is None
