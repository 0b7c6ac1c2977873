"""Nodes as Ray tasks: Ray places each one, and starts it again when it or its machine dies."""

import importlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .bus.keys import Invite, read_invite
from .errors import CallboardError
from .launch import module_command
from .places import state_home

TURNED_AWAY = 78
"""The exit status of a node that no restart would mend. Its standard output says why."""
RESTART_SECONDS = 1
LOOK_SECONDS = 0.2


class NodeEnded(Exception):
    """Has Ray run the task again."""


def keep_nodes(invite: Path, address: str, count: int, slots: int, cpus: float, say: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM, or until a node is turned away."""
    from .actors.node.remote import require_node_invite

    credential = read_invite(invite)
    require_node_invite(credential)
    ray: Any = importlib.import_module("ray")  # by name, so that the types check without the extra
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, logging_level="error")
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise CallboardError(f'Cannot use the Ray cluster "{address}": {error}') from None
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own handler would exit without a drain
    if (offered := ray.cluster_resources().get("CPU", 0)) < count * cpus:
        say(f"The nodes need {count * cpus:g} CPUs, and Ray has {offered:g}. Some wait until it grows; see --cpus.")
    task = ray.remote(num_cpus=cpus, max_retries=-1, retry_exceptions=[NodeEnded], scheduling_strategy="SPREAD")
    hosting = task(host_node)
    tasks = [hosting.remote(credential.model_dump_json(), slots) for _ in range(count)]
    try:
        say(f"Ray keeps {count} nodes running for the hub at {credential.address}.")
        raise CallboardError(ray.get(ray.wait(tasks)[0][0]))
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise CallboardError(f"Ray cannot run a node: {cause} Is this Callboard installed on its workers?") from None
    except KeyboardInterrupt:
        # Only here: Ray 2.61 can abort when a task ends as it is cancelled, as all do once their invite is revoked.
        say("Draining the nodes.")
        for each in tasks:
            ray.cancel(each)
        ray.wait(tasks, num_returns=count)
    finally:
        ray.shutdown()


def host_node(invite: str, slots: int) -> str:
    """Runs in a Ray worker, and returns only with the reason why the node was turned away."""
    # The invite goes through a pipe, so that it is in no file and no command line on the worker's machine.
    command = module_command("ray_nodes", slots)
    pipe = subprocess.PIPE
    node = subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8", start_new_session=True)
    assert node.stdin and node.stdout
    try:
        with node.stdin:
            print(invite, file=node.stdin, flush=True)
            while node.poll() is None:  # Ray's cancellation cannot break into a blocking wait
                time.sleep(LOOK_SECONDS)
    finally:
        node.wait()
    with node.stdout:
        if node.returncode == TURNED_AWAY:
            return node.stdout.read().strip()
    time.sleep(RESTART_SECONDS)
    raise NodeEnded(f"A node exited with status {node.returncode}.")


def _serve(slots: int) -> None:
    """The node's process. It drains when its input closes, which it does however its Ray worker ends."""
    from .actors.node.remote import serve_node

    def lifeline() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    invite = Invite.model_validate_json(sys.stdin.readline())
    threading.Thread(target=lifeline, name="lifeline", daemon=True).start()
    try:
        serve_node(invite, state_home(os.environ), "", slots, None, lambda line: print(line, file=sys.stderr))
    except CallboardError as error:
        print(error)
        sys.exit(TURNED_AWAY)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
