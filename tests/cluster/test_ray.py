import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from install_servers import RAY

from support.project import Command, alive, task, until
from support.servers import invite, listen, private_network, running, server

pytestmark = pytest.mark.cluster

ADDRESS = "127.0.0.1:6379"
QUIET = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray dials an outside address to learn its own
    "RAY_USAGE_STATS_ENABLED": "0",
}


@contextmanager
def ray_cluster(project):
    """Yields its first process, and a function that starts `callboard ray` on it."""
    ray, python = server("ray", RAY), server("python", RAY)
    # A short folder, since Ray's sockets go in it.
    with private_network(), tempfile.TemporaryDirectory(prefix="ray") as folder:
        env = project.env | QUIET | {"RAY_TMPDIR": folder, "CALLBOARD_HOME": str(project.stage / "workers")}

        def keep(*flags):
            argv = [python, "-P", "-m", "callboard.cli", "ray", "--address", ADDRESS, *map(str, flags)]
            project.commands.append(Command(argv, project.stage / "home", env))
            return project.commands[-1]

        subprocess.run([ray, "get-auth-token", "--generate"], env=env, check=True, capture_output=True)
        start = [ray, "start", "--head", "--block", "--node-ip-address=127.0.0.1", "--port=6379", "--num-cpus=2"]
        quiet = ["--include-dashboard=false", "--disable-usage-stats", "--object-store-memory=100000000"]
        with running([*start, *quiet], env | {"PYTHONUNBUFFERED": "1"}, log := project.stage / "ray.log") as head:
            until(lambda: "Ray runtime started" in log.read_text() or head.poll() is not None)
            assert head.poll() is None
            yield psutil.Process(head.pid), keep


def is_node(process):
    return process is not None and "callboard.ray_nodes" in process.cmdline()


def nodes_under(head):
    nodes = []
    for process in head.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if is_node(process) and not is_node(process.parent()):
                nodes.append(process)
    return nodes


def test_a_run_finishes_on_ray_after_a_node_is_killed_and_ray_keeps_the_count(project):
    project.script({"work": {"wait": "go"}, "work:late": {"wait": "end"}})
    with ray_cluster(project) as (head, keep):
        listen(project, "--no-local-node")
        client, key = project.client(), invite(project, "node")
        keeper = keep("--invite", key, "--nodes", 2, "--slots", 1)
        until(lambda: len(client.team().nodes) == 2)
        job = project.start_plan([task("a"), task("b"), task("c", needs=["a", "b"])])
        until(lambda: len(project.turns("work")) == 2)
        assert all(Path(turn["cwd"]).is_relative_to(project.stage / "workers") for turn in project.turns())
        victim, survivor = nodes_under(head)
        victim.kill()
        until(lambda: len(project.turns("work")) == 3)
        project.cue()
        assert job.wait().exits(0).events("node:lost")
        assert {"a.txt", "b.txt", "c.txt"} <= project.landed() and project.git("rev-list", "--count", "HEAD") == "4\n"

        # When Ray's own worker dies, its node leaves, and another takes its place.
        survivor.parent().kill()
        until(lambda: not alive(survivor.pid) and len(nodes_under(head)) == len(client.team().nodes) == 2)

        # SIGTERM lets the turn under way finish, and leaves no node.
        project.start_plan([task("late")])
        (turn,) = until(lambda: project.turns("work", "late"))
        keeper.process.send_signal(signal.SIGTERM)
        until(lambda: [node.slots for node in client.team().nodes] == [0])
        assert alive(turn["pid"]) and keeper.process.poll() is None
        project.cue("end")
        keeper.wait().exits(0)
        assert project.turns("work", "late")[0]["end"] and not nodes_under(head)

        # Nodes that Ray has no room for are announced, and do not hold up the end.
        keeper = keep("--invite", key, "--nodes", 3)
        until(lambda: len(client.team().nodes) == 2)
        keeper.process.send_signal(signal.SIGTERM)
        assert "need 3 CPUs" in keeper.wait().exits(0).out and not nodes_under(head)

        # A node that the hub turns away is not started again and again.
        project.call("invite", "--revoke", "node").exits(0)
        assert "revoked" in keep("--invite", key, "--nodes", 2).wait().exits(1).err
        assert "role observer" in keep("--invite", invite(project, "observer"), "--nodes", 1).wait().exits(2).err
        until(lambda: not nodes_under(head))


def test_without_a_ray_cluster_it_says_so_and_starts_none(project, tmp_path):
    python = server("python", RAY)
    with private_network():
        listen(project, "--no-local-node")
        argv = [python, "-P", "-m", "callboard.cli", "ray", "--invite", invite(project, "node"), "--nodes", "1"]
        project.commands.append(Command(argv, tmp_path, project.env | QUIET | {"RAY_TMPDIR": str(tmp_path)}))
        assert 'Cannot use the Ray cluster "auto"' in project.commands[-1].wait().exits(1).err
