"""Machines on a switch, each a network namespace that lives as long as the process that holds it."""

import contextlib
import shutil
import subprocess

import pytest

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
TOOLS = {name: shutil.which(name, path=PATH) for name in ("ip", "nsenter", "unshare")}


def require_namespaces():
    if not all(TOOLS.values()):
        reason = "needs Linux with ip, nsenter and unshare"
    elif subprocess.run([TOOLS["unshare"], "--net", "true"], capture_output=True).returncode:
        reason = "needs root, to make network namespaces"
    else:
        return
    pytest.skip(reason)


class Machine:
    def __init__(self, stack, host=""):
        # It speaks once it is in its namespace, and ends when its input closes.
        command = [TOOLS["unshare"], "--net", "sh", "-c", "echo; read _"]
        holder = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout.readline()
        self.pid, self.host = holder.pid, host
        self.inside = (TOOLS["nsenter"], f"--net=/proc/{self.pid}/ns/net")
        self.ip("link set lo up")

    def ip(self, *lines):
        subprocess.run([*self.inside, TOOLS["ip"], "-batch", "-"], input="\n".join(lines), text=True, check=True)


class Switch(contextlib.ExitStack):
    """Its bridge is in a namespace too, so the machine's own network is never touched, and cannot be reached."""

    def __init__(self):
        super().__init__()
        self._own, self._count = Machine(self), 0
        self._own.ip("link add bridge0 type bridge", "link set bridge0 up")

    def add(self):
        self._count += 1
        machine = Machine(self, f"10.77.0.{self._count}")
        port = f"port{machine.pid}"
        self._own.ip(f"link add {port} type veth peer name eth0 netns {machine.pid}", f"link set {port} up")
        machine.ip(f"address add {machine.host}/24 dev eth0", "link set eth0 up")
        self.join(machine)
        return machine

    def join(self, machine):
        self._own.ip(f"link set port{machine.pid} master bridge0")

    def cut_off(self, machine):
        """Its link stays up and its packets vanish, so that neither end is told."""
        self._own.ip(f"link set port{machine.pid} nomaster")
