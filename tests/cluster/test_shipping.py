import random

from callboard.bus.checks import CheckResult
from callboard.bus.jobs import CHUNK_BYTES, Check, FetchBundle, Finished, PutBundle, PutLog, Result
from callboard.bus.requests import Ok, Refused
from callboard.bus.work import Change, Usage
from callboard.config import MAX_WORK_BYTES
from callboard.workspace import bundles
from support.project import task, until


def finish(node, lease, **result):
    assert node.ask(Finished(node=node.name, lease=lease.id, result=Result(**result))) == Ok()


def next_turn(node):
    while isinstance((lease := node.lease()).job, Check):
        finish(node, lease, check=CheckResult(passed=True))
    return lease


def work(project, base, files, parents=None):
    """A commit that the hub's repository does not have, and its bundle."""
    clone, bundle = project.stage / "clone", project.stage / "work.bundle"
    if not clone.exists():
        project.git("clone", "-q", str(project.repo), str(clone))
    project.git("reset", "-q", "--hard", base, cwd=clone)
    for name, data in files.items():
        (clone / name).write_bytes(data)
    project.git("add", "-A", cwd=clone)
    tree = project.git("write-tree", cwd=clone).strip()
    commit = project.git("commit-tree", "-m", "Work", "-p", parents or base, tree, cwd=clone).strip()
    bundles.pack(clone, commit, [base], bundle, project.env)
    return Change(base=base, commit=commit, tree=tree, files=tuple(sorted(files))), bundle.read_bytes()


def test_a_result_that_its_commit_does_not_bear_out_is_not_believed(cluster, project):
    project.configure("gates = []\n[limits]\nmax_retries = 20")
    node, base = cluster.by_hand(cluster.invite("node")), project.head()
    run = cluster.client.run(plan=[task("a")]).run
    protected = ("callboard.toml",)
    lies = [
        ("has not arrived", lambda change, data: (change, b"")),
        ("index-pack failed", lambda change, data: (change, data[:-30])),
        ("not a commit id", lambda change, data: (change.but(commit="--all"), data)),
        ("not so: tree", lambda change, data: (change.but(tree=project.git("rev-parse", "HEAD^{tree}").strip()), data)),
        ("not so: base", lambda change, data: (change.but(base=change.commit), data)),
        ("not so: files", lambda change, data: (change.but(files=protected), data)),
        ("not so: protected", lambda change, data: (change.but(protected=()), data)),
        ("not one commit on top", lambda *_: work(project, base, {"a.txt": b"a"}, parents=f"{base}^")),
    ]
    lease = next_turn(node)
    for complaint, lie in lies:
        change, data = work(project, base, {"a.txt": complaint.encode(), "callboard.toml": b"check = ''"})
        change, data = lie(change.but(protected=protected), data)
        if data:
            node.ask(PutBundle(node=node.name, lease=lease.id, name="lie", data=data))
        finish(node, lease, change=change, usage=Usage(cost_usd=0.25))
        lease = next_turn(node)
        assert complaint in lease.error and (lease.job.step, lease.job.commit) == ("work", base)
    assert project.git("for-each-ref", "refs/callboard/work", "refs/callboard/received") == ""
    until(lambda: cluster.client.status(run).spend.turns >= len(lies))  # a lease can outrun the last charge
    assert cluster.client.status(run).cost_usd == 0.25 * len(lies)

    # A key that the node says nothing of still goes back to its author.
    change, data = work(project, base, {"a.txt": b"AKIA" + b"Q7RX2M4KD9TB5WZ3"})
    node.ask(PutBundle(node=node.name, lease=lease.id, name="key", data=data))
    finish(node, lease, change=change)
    lease = next_turn(node)
    assert (lease.job.step, lease.job.brief.feedback) == ("fix", "a.txt adds an AWS access key.")


def test_a_transfer_is_for_ones_own_lease_and_outlasts_a_restart_of_the_hub(cluster, project):
    noise = random.Random(1).randbytes(CHUNK_BYTES * 3)
    private, _ = project.head(), project.git("checkout", "-q", "--orphan", "public")
    project.branch = "public"
    (project.repo / "old.bin").write_bytes(noise[: CHUNK_BYTES * 3 // 2])
    project.configure("gates = []", check="")
    node, other = cluster.by_hand(cluster.invite("node", "one")), cluster.by_hand(cluster.invite("node", "other"))
    following = cluster.client.run(plan=[task("a")])
    lease = next_turn(node)
    assert lease.env is None
    ask = FetchBundle(node=node.name, lease=lease.id, commit=lease.job.commit)
    change, data = work(project, lease.job.base, {"new.bin": noise[CHUNK_BYTES * 3 // 2 :]})
    put = PutBundle(node=node.name, lease=lease.id, name="work", data=data[:CHUNK_BYTES])

    done = Finished(node=node.name, lease=lease.id, result=Result())
    for request in (ask, put, done, PutLog(node=node.name, lease=lease.id, data=b"forged")):
        assert "another node's" in other.ask(request.but(node=other.name)).reason
    for request in (ask.but(commit=private), ask.but(commit="HEAD"), put.but(offset=MAX_WORK_BYTES)):
        assert isinstance(node.ask(request), Refused)

    first = node.ask(ask)
    assert [node.ask(put).size for _ in range(2)] == [CHUNK_BYTES] * 2  # a repeat adds nothing
    cluster.kill_hub()
    rest = node.peer.send(ask.but(offset=CHUNK_BYTES))
    cluster.start_hub("--no-local-node")
    assert rest.result(60).name == first.name
    (bundle := project.stage / "in.bundle").write_bytes(first.data + rest.result().data)
    bundles.init_bare(bare := project.stage / "bare", project.env)
    bundles.unpack(bare, bundle, lease.job.commit, project.env)
    assert node.ask(put.but(offset=CHUNK_BYTES, data=data[CHUNK_BYTES:])).size == len(data)
    finish(node, lease, change=change)
    while (lease := node.lease()) and isinstance(lease.job, Check):
        finish(node, lease, check=CheckResult(passed=True))
    finish(node, lease, text="Everything is there.")
    assert following.wait().outcome == "landed"
    assert (project.repo / "new.bin").read_bytes() == noise[CHUNK_BYTES * 3 // 2 :]
    assert list(project.places.shipments.iterdir()) == []


def test_work_whose_lfs_content_would_stay_on_its_node_is_not_passed(cluster, project):
    project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    project.script({"work": {"write": {"new.bin": "precious"}, "usage": {"cost_usd": 1}}})
    cluster.away("far", cluster.invite("node"), "node")
    finished = cluster.client.run(plan=[task("a")], no_merge=True).wait()
    assert finished.outcome == "waiting" and "cannot send to its hub: new.bin" in finished.reason
    assert cluster.client.status().spend.usd == 1
    assert cluster.client.resume().wait().outcome == "waiting"
    assert cluster.client.status().spend.usd == len(project.turns()) == 1
