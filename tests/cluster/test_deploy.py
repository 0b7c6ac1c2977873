"""The Compose file and the systemd units. Those for Kubernetes are in test_deploy_kubernetes.py."""

import configparser
import json
import shlex
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support.containers import DEPLOY, Box, image_env, volume
from support.exporters import total
from support.project import CALLBOARD, task, until
from support.servers import fetch, private_network, server

pytestmark = pytest.mark.cluster

UNITS = sorted((DEPLOY / "systemd").glob("*.service"))


def landed_runs():
    with suppress(OSError):  # it is still starting
        return total(fetch("http://127.0.0.1:9464/metrics"), "runs_finished_total", outcome="landed")
    return 0


def run_plan(project, hub):
    (plan := project.stage / "plan.json").write_text(json.dumps([task("a"), task("b", needs=["a"])]))
    hub.call("callboard", "run", "--plan", plan).exits(0)
    assert {"a.txt", "b.txt"} <= project.landed()
    until(landed_runs)


def compose_config(project, **env):
    argv = [server("docker-compose"), "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    with private_network():
        return subprocess.run(argv, env=project.env | env, capture_output=True, text=True)


@pytest.fixture
def compose(project):
    done = compose_config(project, CALLBOARD_USER="1000:1000", CALLBOARD_REPOSITORY=str(project.repo))
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.replace("$$", "$"))


def test_compose_asks_for_the_repository_and_shows_agents_nothing_of_the_host(project, compose):
    assert "Set CALLBOARD_REPOSITORY" in compose_config(project, CALLBOARD_USER="1000:1000").stderr
    services = compose["services"]
    assert [(each["type"], each.get("source"), each.get("read_only")) for each in services["node"]["volumes"]] == [
        ("volume", None, None),
        ("volume", "node-invite", True),
    ]
    assert all(each["read_only"] and each["cap_drop"] == ["ALL"] for each in services.values())
    assert all(compose["networks"][name]["internal"] for name in services["hub"]["networks"])
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}
    assert Path(services["hub"]["build"]["context"], services["hub"]["build"]["dockerfile"]).is_file()


def test_a_run_lands_through_the_commands_of_the_compose_file(project, compose):
    services = compose["services"]

    def box(service, name):
        mounts = {path.partition(":")[0]: volume(project, f"{name}-tmp") for path in services[service]["tmpfs"]}
        for each in services[service]["volumes"]:
            source = each.get("source", f"{name}-anonymous")
            mounts[each["target"]] = source if each["type"] == "bind" else volume(project, source)
        env = image_env() | services[service].get("environment", {})
        return Box(project, name, mounts, env, services[service].get("working_dir"))

    def healthy(box, service):
        return box.call(*services[service]["healthcheck"]["test"][1:]).code == 0

    hub, invites, metrics = (box(name, name) for name in ("hub", "invites", "metrics"))
    nodes = [box("node", f"node-{n}") for n in range(services["node"]["deploy"]["replicas"])]
    with private_network():
        assert not healthy(hub, "hub") and not healthy(nodes[0], "node")
        hub.start(*services["hub"]["command"])
        until(lambda: healthy(hub, "hub"))
        for _ in range(2):  # as at each `up`
            invites.call(*services["invites"]["command"]).exits(0)
        assert len(hub.call("callboard", "invite", "--list", "--json").rows) == 2
        started = [node.start(*services["node"]["command"]) for node in nodes]
        metrics.start(*services["metrics"]["command"])
        until(lambda: all(healthy(node, "node") for node in nodes))
        run_plan(project, hub)
        assert all("-anonymous/" in turn["cwd"] for turn in project.turns())
        started[0].process.terminate()
        started[0].wait().exits(0)
        assert not healthy(nodes[0], "node")


def test_systemd_accepts_the_units(project, tmp_path):
    if not (analyze := shutil.which("systemd-analyze", path=project.env["PATH"])):
        pytest.skip("systemd-analyze is not installed")
    for unit in UNITS:  # it also checks that the program is there
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/callboard/bin/callboard", CALLBOARD))
    argv = [analyze, "verify", "--man=no", *(tmp_path / unit.name for unit in UNITS)]
    done = subprocess.run(argv, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0 and "callboard" not in done.stderr, done.stderr


def test_a_run_lands_through_the_commands_of_the_systemd_units(project):
    etc = volume(project, "etc")

    def start(name):
        unit = configparser.ConfigParser(interpolation=None)
        unit.read(DEPLOY / f"systemd/callboard-{name}.service")
        service, mounts = unit["Service"], {}
        if state := service.get("StateDirectory"):
            mounts[f"/var/lib/{state}"] = volume(project, state)
        if credential := service.get("LoadCredential"):
            id, source = credential.split(":")
            mounts[f"/run/credentials/{id}"] = etc / Path(source).relative_to("/etc/callboard")
        env = dict(pair.split("=") for pair in shlex.split(service.get("Environment", "")))
        box = Box(project, name, mounts, env | {"CALLBOARD_HOME": ""}, service.get("WorkingDirectory"))
        box.start(*shlex.split(service["ExecStart"].replace("${CREDENTIALS_DIRECTORY}", "/run/credentials")))
        return box

    (volume(project, "callboard") / "repo").symlink_to(project.repo)
    shutil.copy(Path(project.env["HOME"], ".gitconfig"), volume(project, "callboard"))
    with private_network():
        hub = start("hub")
        for role in ("node", "observer"):
            until(lambda role=role: hub.call("callboard", "invite", role, "--out", etc / f"{role}.invite").code == 0)
            # The invite names this machine, a name that the private network cannot look up.
            text = (etc / f"{role}.invite").read_text()
            (etc / f"{role}.invite").write_text(text.replace(f"//{socket.gethostname().lower()}:", "//127.0.0.1:"))
        start("node")
        start("metrics")
        run_plan(project, hub)
    assert all("/volumes/callboard-node/" in turn["cwd"] for turn in project.turns())
