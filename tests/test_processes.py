"""The process runner reads anything, and leaves nothing behind."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import tracemalloc
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from callboard import processes
from callboard.processes import Cancel, Child, free_port, run_shell, sweep

# Prints the ids of four sleepers: one in the group, one in a new session, one there without the environment,
# and one that has been orphaned as well.
FAMILY = """
import os, subprocess, sys, time
sleep = ["/bin/sleep", "600"]
ids = [subprocess.Popen(sleep, env={}).pid, subprocess.Popen(sleep, start_new_session=True).pid]
ids.append(subprocess.Popen(sleep, start_new_session=True, env={}).pid)
ids.append(int(subprocess.check_output("sleep 600 >/dev/null & echo $!", shell=True, start_new_session=True)))
print(os.getpid(), *ids, flush=True)
time.sleep(600)
"""
OWNER = """
import os, sys, time
from pathlib import Path
from callboard.processes import Child
child = Child([sys.executable, "-c", sys.argv[1]], cwd=Path.cwd(), env=os.environ, records=Path("records"))
print(next(child.lines()), flush=True)
time.sleep(600)
"""


@pytest.fixture
def where(tmp_path):
    return {"cwd": tmp_path, "env": {"PATH": os.defpath}, "records": tmp_path / "records"}


@pytest.fixture
def owned(tmp_path):
    """Another process that owns a family: the owner, its guard, and the family."""
    with subprocess.Popen([sys.executable, "-c", OWNER, FAMILY], cwd=tmp_path, stdout=subprocess.PIPE) as owner:
        family = members(owner.stdout.readline())
        (guard,) = set(psutil.Process(owner.pid).children()) - set(family)
        yield owner, guard, family
        owner.kill()


def python(code, where):
    return Child([sys.executable, "-c", code], **where)


def members(line):
    return [psutil.Process(int(pid)) for pid in line.split()]


def living(family):
    return [process for process in family if processes.start_time(process.pid)]


def await_death(family):
    for _ in range(200):
        if not living(family):
            return
        psutil.wait_procs(family, timeout=0.1)
    pytest.fail(f"still running: {living(family)}")


def test_ending_a_child_ends_descendants_that_left_its_group_and_no_stranger(where):
    child = python(FAMILY, where)
    family = members(next(child.lines()))
    with subprocess.Popen(["sleep", "600"]) as stranger:
        assert len(living(family)) == 5
        child.end()
        child.end()
        assert stranger.poll() is None
        stranger.kill()
    assert not living(family)
    assert not list(where["records"].iterdir())


def test_a_process_that_ignores_the_polite_signal_is_killed(where):
    child = Child(["sh", "-c", "trap '' TERM; echo ready; sleep 600"], **where)
    next(child.lines())
    child.end()
    assert child.wait() == -signal.SIGKILL


def test_the_tree_dies_when_its_owner_is_killed(owned):
    owner, _, family = owned
    owner.kill()
    await_death(family)


def test_sweeping_ends_what_a_dead_owner_left_and_spares_a_live_owner(owned, tmp_path):
    owner, guard, family = owned
    assert sweep(tmp_path / "records") == 0
    guard.kill()
    owner.kill()
    owner.wait()
    assert len(living(family)) == 5
    assert sweep(tmp_path / "records") == 5
    assert not living(family)
    assert not list((tmp_path / "records").iterdir())


def test_sweeping_spares_a_process_that_only_has_a_recorded_id_and_leaves_newer_records(tmp_path):
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as stranger:
        record = {"mark": "feed", "owner": os.getpid(), "owner_started": "1", "pid": stranger.pid, "started": "1"}
        (tmp_path / "old.json").write_text(json.dumps({**record, "format": 1}))
        (tmp_path / "newer.json").write_text(json.dumps({**record, "format": 2}))
        (tmp_path / "torn.json").write_text("{")
        assert sweep(tmp_path) == 0
        assert stranger.poll() is None
        stranger.kill()
    assert {path.name for path in tmp_path.iterdir()} == {"newer.json", "torn.json"}
    assert sweep(tmp_path / "absent") == 0


def test_a_server_left_holding_the_pipe_is_ended_at_the_exit(where):
    finished = run_shell("sleep 600 & echo $!; exit 3", timeout=60, **where)
    assert finished.code == 3
    assert processes.start_time(int(finished.output)) is None


def test_reading_ends_at_the_exit_even_if_the_pipes_holder_cannot_be_known(where):
    code = "import subprocess; print(subprocess.Popen(['/bin/sleep', '600'], env={}, start_new_session=True).pid)"
    with python(code, where) as child:
        (holder,) = members("".join(child.lines()))
    holder.kill()
    assert child.wait() == 0


def test_a_large_input_passes_while_both_outputs_flood_with_invalid_bytes(where):
    code = (
        "import sys; sys.stderr.buffer.write(b'\\xff' * 3_000_000 + b'last words'); "
        "sys.stdout.buffer.write(b'\\xfe\\n' + 'é'.encode() * 2_000_000 + b'\\n'); print(len(sys.stdin.read()), end='')"
    )
    with python(code, where) as child:
        child.send("x" * 2_000_000)
        child.close_input()
        assert list(child.lines()) == ["\ufffd", "é" * 2_000_000, "2000000"]
    assert child.errors.endswith("last words")
    assert len(child.errors) <= 4000


def test_an_endless_line_is_cut_and_the_next_one_is_whole(where):
    with python("print('x' * 33_000_000); print('next')", where) as child:
        assert [len(line) for line in child.lines()] == [processes.MAX_LINE_CHARACTERS, 4]


def test_a_shell_commands_output_is_read_in_bounded_memory(where):
    tracemalloc.start()
    finished = run_shell("echo first; yes | head -c 50000000; echo last >&2", timeout=120, **where)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert finished.output.startswith("first\n")
    assert finished.output.endswith("last\n")
    assert peak < 5_000_000


def test_a_command_that_times_out_has_not_passed_even_if_it_exits_with_zero(where):
    finished = run_shell("trap 'exit 0' TERM; sleep 600 & wait", timeout=0.3, **where)
    assert finished.timed_out
    assert finished.code != 0


def test_time_spent_suspended_does_not_count_towards_a_timeout(tmp_path):
    # The command suspends its owner for longer than the timeout, and then goes on for a moment.
    code = (
        "import os, pathlib; from callboard.processes import run_shell; here = pathlib.Path.cwd(); "
        "command = 'kill -STOP $PPID; sleep 2.5; kill -CONT $PPID; sleep 0.1'; "
        "print(run_shell(command, cwd=here, env=os.environ, records=here, timeout=2).code)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"0\n"


def test_cancelling_ends_a_running_command_and_starts_no_other(where, tmp_path):
    os.mkfifo(tmp_path / "started")
    cancel = Cancel()
    threading.Thread(target=lambda: ((tmp_path / "started").read_text(), cancel.set())).start()
    assert run_shell("echo > started; sleep 600", timeout=60, cancel=cancel, **where).cancelled
    assert run_shell("touch ran", timeout=60, cancel=cancel, **where).cancelled
    assert not (tmp_path / "ran").exists()


def test_many_runs_and_failed_starts_leak_no_descriptor_process_or_record(where):
    me = psutil.Process()
    before = me.num_fds(), set(me.children())
    for _ in range(20):
        assert run_shell("cat", timeout=60, **where).code == 0
        Child(["sleep", "600"], **where).end()
        with pytest.raises(FileNotFoundError):
            Child(["no-such-program"], **where)
    for thread in threading.enumerate():
        if thread.name.startswith(("write-", "watch-")):
            thread.join(5)
    assert me.num_fds() <= before[0]
    assert set(me.children()) <= before[1]
    assert not list(where["records"].iterdir())


def test_a_free_port_can_be_listened_on(own_ports):
    port = free_port()
    with socket.create_server(("127.0.0.1", port)) as server:
        assert server.getsockname()[1] == port


def test_a_tree_is_ended_where_its_processes_variables_cannot_be_read(tmp_path, monkeypatch):
    def as_on_macos(process):
        raise SystemError

    monkeypatch.setattr(psutil.Process, "environ", as_on_macos)
    monkeypatch.setattr("callboard.processes.tree.sys", SimpleNamespace(platform="darwin"))
    apart = "import subprocess as s; p = s.Popen(['sleep', '600'], start_new_session=True); print(p.pid); p.wait()"
    with Child([sys.executable, "-uc", apart], cwd=tmp_path, env=dict(os.environ), records=tmp_path) as child:
        sleeper = psutil.Process(int(next(iter(child.lines()))))
    with suppress(psutil.NoSuchProcess):
        assert sleeper.status() == psutil.STATUS_ZOMBIE
