import random
import signal
from pathlib import Path

import psutil
import pytest

from callboard.errors import CallboardError
from support.cluster import Cluster
from support.project import alive, task, until


def machine(project, turn):
    return Path(turn["cwd"]).relative_to(project.stage).parts[0]


def test_an_attachment_reaches_a_node_from_another_machine(cluster, project):
    (project.stage / "spec.bin").write_bytes(noise := random.Random(2).randbytes(700_000))
    project.script({"work": {"sh": "cp .callboard-attachments/spec.bin copy.bin"}})
    cluster.away("far", cluster.invite("node"), "node")
    order = ("run", "--agent", "backend-dev", "Copy it", "--attach", project.stage / "spec.bin")
    cluster.away("desk", cluster.invite("operator"), *order).wait().exits(0)
    assert (project.repo / "copy.bin").read_bytes() == noise and "spec.bin" not in project.landed()


def test_an_operator_runs_on_a_node_from_anywhere_and_the_hub_keeps_its_secrets(cluster, project):
    (project.repo / "old.bin").write_bytes(noise := random.Random(1).randbytes(1_200_000))
    project.configure('copy = [".env"]')
    project.write({".env": "KEY=only-on-the-hub\n"})
    sh = "tr a-z A-Z < old.bin > new.bin; echo $WHERE > where.txt"
    project.script({"work": {"sh": sh, "say": "x" * 50_000 + "\nSUMMARY: the end of a long reply"}})
    health = project.stage / "health"
    node = cluster.away("far", cluster.invite("node"), "node", "--health-file", health, WHERE="on the node")
    run = cluster.away("desk", cluster.invite("operator"), "run", "--solo", "Write a file", WHERE="at the desk")
    run.wait().exits(0)
    assert project.text("where.txt") == "on the node\n" and (project.repo / "new.bin").read_bytes() == noise.upper()
    (work,) = project.turns("work")
    assert machine(project, work) == "far" and ".env" not in work["files"]
    log = "".join(cluster.client.project.logs(work["agent"]))
    assert log.count(work["prompt"]) == 1 and "x" * 50_000 + "\nSUMMARY: the end" in log
    assert health.exists()
    node.process.terminate()
    node.wait().exits(0)
    assert not health.exists()


def test_a_node_drains_hands_back_its_files_and_is_shut_out_when_revoked(cluster, project):
    project.configure('gates = []\ncopy = [".env"]\ncopy_to_nodes = true', check="")
    project.write({".env": "KEY=for-every-node\n"})
    project.script({"work:a": {"wait": "a"}, "work:b": [{"wait": "never"}, {"wait": "never", "write": {}}, {}]})
    shared = cluster.invite("node", "shared")
    first = cluster.away("first", shared, "node", "--name", "first")
    following = cluster.client.run(plan=[task("a"), task("b", needs=["a"])])
    until(lambda: project.turns("work", "a"))
    second = cluster.away("second", shared, "node")
    first.process.terminate()
    until(lambda: cluster.nodes()["shared/first"].slots == 0)
    project.cue("a")
    first.wait().exits(0)

    until(lambda: project.turns("work", "b") and Path(project.turns("work", "b")[0]["cwd"], "b.txt").exists())
    third = cluster.away("third", cluster.invite("node", "third"), "node")
    second.process.terminate()
    second.process.send_signal(signal.SIGINT)
    second.wait().exits(0)
    until(lambda: len(project.turns("work", "b")) == 2)
    assert {"b.txt", ".env"} <= set(project.turns("work", "b")[1]["files"])

    cluster.client.revoke("third")
    assert cluster.nodes() == {}
    assert "revoked" in third.wait().exits(1).err
    assert not any(alive(turn["pid"]) for turn in project.turns())
    cluster.away("first", shared, "node", "--name", "first")
    assert following.wait().outcome == "landed" and {"a.txt", "b.txt"} <= project.landed()
    assert [machine(project, turn) for turn in project.turns("work")] == ["first", "second", "third", "first"]


def test_replicas_in_one_home_resolve_a_conflict_and_are_sent_the_history_once(cluster, project):
    (project.repo / "old.bin").write_bytes(random.Random(1).randbytes(size := 600_000))
    project.configure("gates = []", check="")
    moves = {f"work:{id}": {"write": {"x.txt": f"{id}\n"}, "wait": "go"} for id in "ab"}
    project.script({**moves, "resolve": {"write": {"x.txt": "a\nb\n"}}, "validate": {"wait": "end"}})
    invite = cluster.invite("node")
    for _ in range(2):
        cluster.away("far", invite, "node", "--slots", 1)
    following = cluster.client.run(plan=[task("a"), task("b")])
    until(lambda: len(project.turns("work")) == 2)
    project.cue()
    until(lambda: project.turns("validate"))
    packs = [list(repo.glob("objects/pack/*.pack")) for repo in project.stage.glob("far/state/hubs/*/*/repo.git")]
    assert [sum(pack.stat().st_size for pack in each) // size for each in packs] == [1, 1]
    assert max(map(len, packs)) > 1
    project.cue("end")
    assert following.wait().outcome == "landed" and project.text("x.txt") == "a\nb\n"


def test_of_two_nodes_with_one_name_the_older_leaves(cluster):
    invite = cluster.invite("node")
    older = cluster.away("one", invite, "node", "--name", "twin")
    until(cluster.nodes)
    cluster.by_hand(invite, "twin").join()
    assert "Another node has joined as node-1/twin" in older.wait().exits(1).err


def test_the_hub_takes_over_from_one_that_a_command_started(project):
    cluster = Cluster(project)
    with pytest.raises(CallboardError, match="No hub listens"):
        cluster.invite("node")
    with pytest.raises(CallboardError):
        cluster.client.deny("none")  # this starts a hub, and the open client keeps it up
    started = project.hub()
    cluster.start_hub()
    assert started.pid != project.hub().pid
    assert "already runs" in project.call("hub").exits(1).err
    assert cluster.client.run(plan=[task("a")]).wait().outcome == "landed"
    invite = cluster.invite("observer")
    cluster.hub.process.terminate()
    cluster.hub.wait().exits(0)
    assert f"No hub answers at {cluster.address}" in cluster.away("far", invite, "status").wait().exits(1).err
    assert project.hub() is None  # the client waits for the operator's hub, and starts none in its place
    cluster.close()


def test_the_agents_of_a_frozen_node_are_paused_before_their_jobs_move_and_go_on_if_it_wakes(cluster, project):
    project.configure("gates = []", check="")
    project.script({"work": {"wait": "go"}})
    node = cluster.away("far", cluster.invite("node"), "node")
    following = cluster.client.run(plan=[task("a")])
    (turn,) = until(lambda: project.turns("work"))
    node.process.send_signal(signal.SIGSTOP)
    try:
        until(lambda: psutil.Process(turn["pid"]).status() == psutil.STATUS_STOPPED, 30)
        assert cluster.nodes()
    finally:
        node.process.send_signal(signal.SIGCONT)
    project.cue()
    assert following.wait().outcome == "landed" and len(project.turns("work")) == 1
