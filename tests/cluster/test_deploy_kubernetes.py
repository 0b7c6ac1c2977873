"""The manifests on a real API server. It has no kubelet, so the pods' commands are run as plain processes."""

import base64
import json
import re
import secrets
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest

from support.containers import DEPLOY, Box, image_env, volume
from support.exporters import total
from support.project import task, until
from support.servers import fetch, private_network, running, server

pytestmark = pytest.mark.cluster


class Kubernetes:
    def __init__(self, project, token):
        self.project = project
        self.argv = [server("kubectl"), "--server=https://127.0.0.1:6443", f"--token={token}", "--namespace=callboard"]
        self.argv += [f"--certificate-authority={project.stage}/certificates/apiserver.crt", "--warnings-as-errors"]

    def attempt(self, *words, stdin=""):
        return subprocess.run([*self.argv, *words], env=self.project.env, input=stdin, capture_output=True, text=True)

    def __call__(self, *words, stdin=""):
        done = self.attempt(*words, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *words):
        return json.loads(self("get", *words, "--output=json"))

    def pod(self, workload, name):
        """What its controller would make of it."""
        spec = self.get(workload)["spec"]
        claims = [claim["metadata"]["name"] for claim in spec.get("volumeClaimTemplates", ())]
        pod = {"apiVersion": "v1", "kind": "Pod", **spec["template"]}
        pod["metadata"]["name"] = name
        pod["spec"]["volumes"] += [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claims]
        return pod

    def box(self, pod, container):
        """As a kubelet would set it up, from what the API server holds."""
        name, folders = pod["metadata"]["name"], {}
        for each in pod["spec"]["volumes"]:
            folders[each["name"]] = folder = volume(self.project, f"{name}-{each['name']}")
            if "secret" in each:
                for key, data in self.get("secret", each["secret"]["secretName"])["data"].items():
                    (folder / key).write_bytes(base64.b64decode(data))
            if "configMap" in each:
                for key, text in self.get("configmap", each["configMap"]["name"])["data"].items():
                    (folder / key).write_text(text)
        env = image_env()
        for source in container.get("envFrom", ()):
            data = self.get("secret", source["secretRef"]["name"])["data"]
            env |= {key: base64.b64decode(value).decode() for key, value in data.items()}
        for each in container.get("env", ()):
            source = each.get("valueFrom", {}).get("configMapKeyRef")
            env[each["name"]] = (
                self.get("configmap", source["name"])["data"][source["key"]] if source else each["value"]
            )
        mounts = {mount["mountPath"]: folders[mount["name"]] for mount in container["volumeMounts"]}
        return Box(self.project, f"{name}-{container['name']}", mounts, env, container.get("workingDir"))


@contextmanager
def kubernetes(project):
    stage, token = project.stage, secrets.token_hex()
    (stage / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    etcd = [server("etcd"), "--listen-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380"]
    etcd += ["--advertise-client-urls=http://127.0.0.1:2379"]
    api = [
        server("kube-apiserver"),
        "--etcd-servers=http://127.0.0.1:2379",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--authorization-mode=RBAC",
        "--token-auth-file=tokens.csv",
        "--cert-dir=certificates",
        "--service-account-issuer=https://127.0.0.1:6443",
        # It makes this key for itself before it reads these two flags.
        "--service-account-key-file=certificates/apiserver.key",
        "--service-account-signing-key-file=certificates/apiserver.key",
    ]
    kubectl = Kubernetes(project, token)
    with (
        private_network(),
        running(etcd, project.env, stage / "etcd.log"),
        running(api, project.env, stage / "apiserver.log") as process,
    ):
        until(lambda: process.poll() is not None or not kubectl.attempt("get", "--raw=/readyz").returncode)
        yield kubectl


def passes(box, container, kind):
    probe, ports = container[kind], {port["name"]: port["containerPort"] for port in container.get("ports", ())}
    if "exec" in probe:
        return box.call(*probe["exec"]["command"]).code == 0
    with suppress(OSError):
        if "httpGet" in probe:
            return bool(fetch(f"http://127.0.0.1:{ports[probe['httpGet']['port']]}{probe['httpGet']['path']}"))
        socket.create_connection(("127.0.0.1", ports[probe["tcpSocket"]["port"]])).close()
        return True
    return False


def start(kubectl, workload, name):
    """Has the pod admitted, and runs it until its probes pass."""
    pod = kubectl.pod(workload, name)
    kubectl("create", "--filename=-", stdin=json.dumps(pod))
    for container in pod["spec"].get("initContainers", ()):
        box = kubectl.box(pod, container)
        for _ in range(2):  # as after a restart
            box.call(*container["args"]).exits(0)
    (container,) = pod["spec"]["containers"]
    box = kubectl.box(pod, container)
    assert not passes(box, container, "readinessProbe")
    command = box.start(*container["args"])
    probes = [kind for kind in container if kind.endswith("Probe")]
    until(lambda: command.process.poll() is not None or all(passes(box, container, kind) for kind in probes))
    assert command.process.poll() is None, command.wait().err
    return box


def test_the_manifests_meet_the_restricted_standard_and_a_run_lands_through_their_commands(project):
    project.script({"work": {"sh": 'test "$MODEL_KEY" = scripted -a -z "$GH_TOKEN"'}})
    with kubernetes(project) as kubectl:
        kubectl("apply", "--kustomize", DEPLOY / "kubernetes", "--validate=strict")
        kubectl("create", "secret", "generic", "agents", "--from-literal=MODEL_KEY=scripted")
        kubectl("create", "secret", "generic", "git", "--from-literal=GH_TOKEN=scripted")
        (settings,) = (each["metadata"]["name"] for each in kubectl.get("configmaps")["items"])
        kubectl("patch", "configmap", settings, "--patch", json.dumps({"data": {"REPOSITORY": str(project.repo)}}))

        as_root = kubectl.pod("deployment/node", "root")
        as_root["spec"]["securityContext"]["runAsUser"] = 0
        refusal = kubectl.attempt("create", "--filename=-", stdin=json.dumps(as_root)).stderr
        assert 'forbidden: violates PodSecurity "restricted' in refusal

        hub = start(kubectl, "statefulset/hub", "hub-0")
        for role in ("node", "observer"):
            made = hub.call("callboard", "invite", role, "--out", "-").exits(0).out
            kubectl("create", "secret", "generic", f"{role}-invite", "--from-file=invite=/dev/stdin", stdin=made)
        kubectl("scale", "deployment/node", "--replicas=3")
        for number in range(kubectl.get("deployment/node")["spec"]["replicas"]):
            start(kubectl, "deployment/node", f"node-{number}")
        start(kubectl, "deployment/metrics", "metrics-0")

        (plan := project.stage / "plan.json").write_text(json.dumps([task("a"), task("b")]))
        hub.call("callboard", "run", "--plan", plan).exits(0)
        assert {"a.txt", "b.txt"} <= set(hub.call("git", "ls-tree", "--name-only", "HEAD").out.split())
        assert all("/volumes/node-" in turn["cwd"] for turn in project.turns())
        until(lambda: total(fetch("http://127.0.0.1:9464/metrics"), "runs_finished_total", outcome="landed"))
        until(lambda: total(fetch("http://127.0.0.1:9464/metrics"), "nodes") == 3)
        login = hub.call("sh", "-c", "printf 'url=https://git.example.com\\n' | git credential fill").exits(0).out
        assert "password=scripted" in login

        for service in kubectl.get("services")["items"]:
            (pod,) = kubectl.get("pods", f"--selector=app={service['spec']['selector']['app']}")["items"]
            assert (
                service["spec"]["ports"][0]["targetPort"] == pod["spec"]["containers"][0]["ports"][0]["containerPort"]
            )
        selected = set(re.findall(r"callboard-\w+", json.dumps(kubectl.get("networkpolicies"))))
        assert selected == {pod["metadata"]["labels"]["app"] for pod in kubectl.get("pods")["items"]}
