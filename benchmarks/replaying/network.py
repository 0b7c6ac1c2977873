"""A network with nothing but loopback, from which only installs reach the package registries."""

import contextlib
import ctypes
import os
import shlex
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

INSTALLERS = ("uv", "poetry", "pdm", "pipenv", "npm", "pnpm", "yarn", "bun", "cargo", "go", "bundle", "composer")
INSTALLING = "install|ci|sync|pip|fetch|mod"
CLONE_NEWNET = 0x40000000


def confine(hosts, folder, env):
    """Moves this thread, and all that it starts, off the network. Returns the environment for installs.

    It needs Linux, root and iproute2. Installers are given a proxy that connects to `hosts` and to nothing else.
    """
    outside = ThreadPoolExecutor(1)
    outside.submit(lambda: None).result()  # its thread starts now, and so stays on the machine's network
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(CLONE_NEWNET):
        raise SystemExit(f"No network namespace can be made: {os.strerror(ctypes.get_errno())}.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listener = socket.create_server(("127.0.0.1", 0))
    outside.submit(lambda: threading.Thread(target=_serve, args=(listener, hosts), daemon=True).start()).result()

    proxy = f"http://127.0.0.1:{listener.getsockname()[1]}"
    folder.mkdir()
    for name in INSTALLERS:
        if real := shutil.which(name, path=env["PATH"]):
            lines = f'case "$1" in {INSTALLING}) export HTTPS_PROXY={proxy};; esac\nexec {shlex.quote(real)} "$@"'
            (folder / name).write_text(f"#!/bin/sh\n{lines}\n")
            (folder / name).chmod(0o755)
    return env | {"PATH": f"{folder}:{env['PATH']}", "PIP_PROXY": proxy}


def _serve(listener, hosts):
    while True:
        threading.Thread(target=_tunnel, args=(listener.accept()[0], hosts), daemon=True).start()


def _tunnel(client, hosts):
    with contextlib.suppress(OSError, ValueError), client, client.makefile("rb", buffering=0) as request:
        method, target, _ = request.readline().decode().split()
        while request.readline().strip():
            pass
        host = target.removesuffix(":443")
        if method != "CONNECT" or host not in hosts:
            client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            return
        with socket.create_connection((host, 443)) as registry:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=_pump, args=(client, registry), daemon=True).start()
            _pump(registry, client)


def _pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
