"""The servers that tests/install_servers.py installs, and a private network to run them in."""

import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

import psutil
import pytest
from install_servers import SERVERS

from .network import loopback_only
from .project import alive, until


def server(name, folder=SERVERS):
    """The pinned binary, never one on PATH."""
    if not (path := folder / "bin" / name).exists():
        pytest.skip(f"{name} is not installed: run `python tests/install_servers.py`")
    return path


@contextmanager
def private_network():
    with loopback_only() as private:
        if not private:
            pytest.skip("this needs a network namespace of its own: run it as root on Linux")
        yield


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=20) as reply:
        return reply.read().decode()


@contextmanager
def running(argv, env, log, cwd=None):
    """Yields the process, and afterwards ends it and what it has started."""
    with log.open("a") as output:
        process = subprocess.Popen(
            [*map(str, argv)], env=env, cwd=cwd or log.parent, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        yield process
    finally:
        family = []
        if process.poll() is None:
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
        until(lambda: not any(alive(member.pid) for member in family))
        print(f"--- {log.name}\n{log.read_text(errors='replace')[-3000:]}")


def listen(project, *flags):
    hub = project.start("hub", "--listen", "tcp://127.0.0.1:0", *flags)
    until(lambda: project.places.resident_address() or hub.process.poll() is not None)
    assert hub.process.poll() is None, hub.wait().err
    return hub


def invite(project, role):
    project.call("invite", role, "--name", role, "--out", path := project.stage / f"{role}.invite").exits(0)
    return path
