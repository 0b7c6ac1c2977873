import json
from collections import Counter
from pathlib import Path

import pytest
import zmq

from support.cluster import Cluster, altered
from support.namespaces import Switch, require_namespaces
from support.project import alive, task, until

pytestmark = pytest.mark.cluster

NODES = ("one", "two", "three")


@pytest.fixture
def switch():
    require_namespaces()
    with Switch() as made:
        yield made


@pytest.mark.timeout(900)
def test_thirty_tasks_land_once_through_a_killed_node_a_partition_and_a_hub_restart(switch, project):
    project.configure("[limits]\nmax_delegations = 30")
    # Three waves of ten. Each wave's turns wait for a cue, so every fault strikes while turns are under way.
    waves = [[f"t{wave}{number}" for number in range(10)] for wave in range(3)]
    tasks = [task(id, needs=waves[wave - 1] if wave else []) for wave, ids in enumerate(waves) for id in ids]
    project.script({f"work:{id}": {"wait": str(wave)} for wave, ids in enumerate(waves) for id in ids})
    (plan := project.stage / "plan.json").write_text(json.dumps(tasks))
    base, centre, desk = project.head(), switch.add(), switch.add()
    machines = {name: switch.add() for name in NODES}
    cluster = Cluster(project, centre.host, centre.inside)
    cluster.start_hub("--no-local-node")
    invite, operator, observer = (cluster.invite(role) for role in ("node", "operator", "observer"))

    def start_node(name):
        return cluster.away(name, invite, "node", "--name", name, "--slots", 2, inside=machines[name].inside)

    def waiting(wave, name):
        turns = (turn for turn in project.turns("work") if turn["task"] in waves[wave] and alive(turn["pid"]))
        return [turn for turn in turns if Path(turn["cwd"]).is_relative_to(project.stage / name)]

    def all_at_work(wave):
        until(lambda: cluster.hub.process.poll() or all(len(waiting(wave, name)) == 2 for name in NODES), 240)
        assert cluster.hub.process.poll() is None, cluster.hub.wait().err

    nodes = {name: start_node(name) for name in NODES}
    until(lambda: len(cluster.nodes()) == 3)
    run = cluster.away("desk", operator, "run", "--plan", plan, "--parallel", 6, "--json", inside=desk.inside)
    watcher = cluster.away("desk", observer, "events", "--follow", "--json", inside=desk.inside)

    all_at_work(0)
    orphans = waiting(0, "one")
    nodes["one"].process.kill()
    until(lambda: not any(alive(turn["pid"]) for turn in orphans))
    project.cue("0")
    until(lambda: "node-1/one" not in cluster.nodes())
    nodes["one"] = start_node("one")

    all_at_work(1)
    stranded = waiting(1, "two")
    switch.cut_off(machines["two"])
    until(lambda: "node-1/two" not in cluster.nodes())
    assert not any(alive(turn["pid"]) for turn in stranded), "its turns must have ended before their work moves"
    project.cue("1")
    switch.join(machines["two"])
    until(lambda: "node-1/two" in cluster.nodes())

    all_at_work(2)
    cluster.kill_hub()
    project.cue("2")
    cluster.start_hub("--no-local-node")

    ran = run.wait(400).exits(0)
    ids = [each["id"] for each in tasks]
    trailers = project.git("log", "--format=%(trailers:key=Callboard-Task,valueonly)", f"{base}..main").split()
    assert Counter(trailers) == Counter(ids) == Counter(event["task"] for event in ran.events("worktree:merged"))
    assert all(project.text(f"{id}.txt") == f"{id}\n" for id in ids)
    assert [event["node"] for event in ran.events("node:lost")] == ["node-1/one", "node-1/two"]
    again = {id for id, count in Counter(turn["task"] for turn in project.turns("work")).items() if count > 1}
    assert again - set(waves[2]) == {turn["task"] for turn in (*orphans, *stranded)}
    assert watcher.wait().exits(0).rows[-len(ran.rows) :] == ran.rows
    assert all(node.process.poll() is None for node in nodes.values())

    stranger = altered(operator, secret_key=zmq.curve_keypair()[1].decode())
    cluster.client.revoke("observer-1")
    for shut_out in (stranger, observer):
        refused = cluster.away("desk", shut_out, "events", "--json", inside=desk.inside).wait().exits(1)
        assert refused.out == "" and "does not know this invite, or has revoked it" in refused.err
    cluster.client.revoke("node-1")
    assert all("revoked" in node.wait().exits(1).err for node in nodes.values())
    cluster.close()
