"""Local sockets, with this kernel's Landlock and as on a kernel before 7.1. The tests make every socket."""

import errno
import os
import resource
import signal
import socket
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from callboard.backends.catalogue import open_backend
from callboard.backends.protocol import Launch, Prompt
from callboard.config import BackendSettings, SandboxSettings
from callboard.sandbox import connects, restrict
from callboard.sandbox.confinement import confine
from callboard.sandbox.landlock import Landlock
from callboard.sandbox.running import run_confined
from support.conversations import Recorder

REACH = r"""
import socket, sys
with socket.socket(socket.AF_UNIX) as client:
    client.connect(sys.argv[1].replace("@", "\0"))
print("reached")
"""
ORDINARY = r"""
import asyncio, ctypes, multiprocessing, os, socket, sys

def talk(family, address):
    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind(address)
        server.listen()
        client.connect(server.getsockname())
        client.send(b"x")
        assert server.accept()[0].recv(1) == b"x"
        return server.getsockname()

async def without_blocking():
    server = await asyncio.start_server(lambda reader, writer: writer.write(b"x"), "127.0.0.1")
    pairs = await asyncio.gather(*(asyncio.open_connection(*server.sockets[0].getsockname()) for _ in range(50)))
    assert [await reader.read(1) for reader, _ in pairs] == [b"x"] * 50

if __name__ == "__main__":
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # as programs do that keep keys in memory
    for address in ("own.sock", os.environ["TMPDIR"] + "/own.sock", f"\0own-{os.getpid()}"):
        talk(socket.AF_UNIX, address)
    assert socket.socket().connect_ex(talk(socket.AF_INET, ("127.0.0.1", 0))) == 111
    asyncio.run(without_blocking())
    with multiprocessing.get_context("forkserver").Manager() as manager:
        print("worked", manager.list([1])[0])
"""
WAITING_CLIENTS = r"""
import socket, sys
address = sys.argv[1].replace("@", "\0")
with socket.socket(socket.AF_UNIX) as server:
    server.bind(address)
    server.listen()
    clients = [socket.socket(socket.AF_UNIX) for _ in range(3)]
    print([client.connect_ex(address) for client in clients])
print(socket.socket(socket.AF_UNIX).connect_ex(address))
"""
CROWD = r"""
import socket, threading

def connect():
    with socket.socket(socket.AF_UNIX) as client:
        together.wait()
        results.append(client.connect_ex("crowd.sock"))

def serve():
    while True:
        server.accept()[0].close()

results = []
together = threading.Barrier(80)
server = socket.socket(socket.AF_UNIX)
server.bind("crowd.sock")
server.listen(0)
clients = [threading.Thread(target=connect) for _ in range(80)]
for client in clients:
    client.start()
clients[0].join(1)
clients[1].join(1)  # the queue holds one, so all the others now wait
threading.Thread(target=serve, daemon=True).start()
for client in clients:
    client.join()
print(set(results))
"""


@pytest.fixture(params=["this kernel", "Linux 5.19"])
def confinement(request, tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "reach.py").write_text(REACH)
    (work / "waiting.py").write_text(WAITING_CLIENTS)
    (work / "ordinary.py").write_text(ORDINARY)
    env = {"HOME": str(tmp_path), "CALLBOARD_HOME": str(tmp_path / "state"), "PATH": "/usr/bin:/bin"}
    found = confine(SandboxSettings(), env | {"PYTHON": sys.executable}, tmp_path / "repo", work)
    if request.param == "Linux 5.19":
        return replace(found, sandbox=request.getfixturevalue("older_landlock"))
    return found


def run(confinement, command):
    work = confinement.write[0]
    return run_confined(confinement, command, cwd=work, env=confinement.env, records=work.parent, timeout=60)


def test_another_programs_socket_is_out_of_reach_until_the_user_opens_it(confinement, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    abstract = f"@stand-in-{os.getpid()}"
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as unnamed:
        for server, address in ((named, "agent.sock"), (unnamed, abstract.replace("@", "\0"))):
            server.bind(address)
            server.listen()
        (tmp_path / "work/link").symlink_to("../agent.sock")
        for address in ("../agent.sock", "link", "/proc/self/cwd/../agent.sock", abstract):
            assert "PermissionError" in run(confinement, f"$PYTHON reach.py {address}").output, address
        opened = replace(confinement, env=confinement.env | {"CALLBOARD_SANDBOX_WRITE": f"{tmp_path}/agent.sock"})
        assert run(opened, "$PYTHON reach.py ../agent.sock").output == "reached\n"


def test_a_commands_own_sockets_and_the_network_work_even_once_its_parent_has_gone(confinement):
    assert "worked 1" in run(confinement, "(setsid $PYTHON ordinary.py 2>&1 &) | cat").output


def test_clients_queue_at_a_commands_own_socket_in_a_shared_folder_and_find_it_dead_later(confinement):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as shared:
        for address in (f"{shared}/own.sock", f"@own-{os.getpid()}"):
            assert run(confinement, f"$PYTHON waiting.py {address}").output == f"[0, 0, 0]\n{errno.ECONNREFUSED}\n"


def test_as_many_connections_can_wait_as_the_command_may_open_files(confinement):
    (confinement.write[0] / "crowd.py").write_text(CROWD)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = len(os.listdir("/proc/self/fd")) + 100
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
    try:
        assert run(confinement, "$PYTHON crowd.py; ulimit -n").output == f"{{0}}\n{limit}\n"
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_another_programs_socket_in_a_shared_folder_is_out_of_reach(confinement):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as shared, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{shared}/agent.sock")
        server.listen()
        assert "PermissionError" in run(confinement, f"$PYTHON reach.py {shared}/agent.sock").output


def test_the_guard_is_tried_with_only_the_rights_that_it_will_have(confinement, monkeypatch):
    def rights(status):
        return [line for line in status.splitlines() if line.startswith(("CapEff", "NoNewPrivs"))]

    def record(child):
        tried.extend(rights(Path(f"/proc/{each}/status").read_text()) for each in ("thread-self", child))

    tried = []
    inside = rights(run(confinement, "cat /proc/self/status").output)
    monkeypatch.setattr(connects, "try_out", record)
    monkeypatch.setattr(restrict, "version", lambda: restrict.WITH_REFER)
    Landlock()
    assert tried == [inside, inside]


def test_a_program_that_is_not_there_is_reported_as_missing(confinement, tmp_path):
    settings = BackendSettings(command=("no-such-agent",))
    launch = Launch("own", settings, tmp_path / "work", confinement.env, "edit", tmp_path / "scratch", tmp_path)
    backend = open_backend(replace(launch, confinement=confinement))
    assert backend.turn(Prompt("Go on."), Recorder()).fault == "missing"


def test_a_command_ends_as_it_would_outside(confinement):
    assert run(confinement, "yes | head -1; exit 3").output == "y\n"
    assert run(confinement, "exit 3").code == 3
    assert run(confinement, "kill -TERM $$").code == -signal.SIGTERM
