import pytest
import zmq

from callboard.bus import jobs, messages, requests
from callboard.bus.codec import RELEASE, encode
from callboard.bus.requests import Refused
from callboard.bus.work import Flags
from callboard.errors import CallboardError
from support.cluster import altered
from support.project import task


def test_each_role_may_do_only_its_own_part(cluster):
    peers = {role: cluster.by_hand(cluster.invite(role)) for role in ("node", "observer", "operator")}
    own = {"node": peers["node"].name, "lease": "supervisor#1"}
    result = jobs.Result()
    allowed = [
        (requests.ReadEvents(), {"observer", "operator"}),
        (requests.ShowTeam(), {"observer", "operator"}),
        (requests.ShowActions(), {"observer", "operator"}),
        (requests.Decide(id="none", approved=True), {"operator"}),
        (requests.StartRun(flags=Flags()), {"operator"}),
        (requests.StopRun(), {"operator"}),
        (requests.AttachRun(run="none"), {"operator"}),
        (jobs.Heartbeat(node=own["node"], boot="1", leases=(), release=RELEASE), {"node"}),
        (jobs.Heartbeat(node=own["node"], boot="1", leases=()), set()),
        (jobs.FetchBundle(commit=cluster.project.head(), **own), {"node"}),
        (jobs.Finished(result=result, **own), {"node"}),
        (jobs.Heartbeat(node="local", boot="1", leases=(), release=RELEASE), set()),
        (jobs.Heartbeat(node="node-10/hand", boot="1", leases=(), release=RELEASE), set()),
        (jobs.Inspected(result=result, **own), set()),
        (jobs.Expel(key="node-1"), set()),
        (messages.Forget(run="none"), set()),
    ]
    at_the_door = ("may not do this", "may do this", "only for itself", "not a request", "this node 0.1.0")
    for request, roles in allowed:
        replies = {role: peer.ask(request) for role, peer in peers.items()}
        stopped = {
            r for r, said in replies.items() if isinstance(said, Refused) and any(w in said.reason for w in at_the_door)
        }
        assert set(peers) - stopped == roles, (request, replies)


def test_an_unknown_key_or_none_gets_nothing(cluster):
    invite = cluster.invite("operator")
    with zmq.Context.instance().socket(zmq.DEALER) as plain:
        plain.linger = 0
        plain.connect(cluster.address)
        plain.send(encode("1", requests.ShowTeam()))
        with pytest.raises(CallboardError, match="does not know this invite"):
            cluster.remote(altered(invite, secret_key=zmq.curve_keypair()[1].decode())).team()
        assert cluster.remote(invite).history() == ()
        assert not plain.poll(100)
    # The role in the file only informs.
    with pytest.raises(CallboardError, match="role observer may not"):
        cluster.remote(altered(cluster.invite("observer"), role="operator")).deny("any")


def test_a_revoked_key_gets_nothing_more_even_for_a_read_that_waits(cluster, project):
    invite, kept = cluster.invite("observer", "gone"), cluster.invite("observer", "kept")
    gone, other = cluster.by_hand(invite), cluster.by_hand(kept)
    waiting = [peer.peer.send(requests.ReadEvents(wait=True)) for peer in (gone, other)]
    gone.ask(requests.ShowTeam())  # behind the read in the same mailbox, so that is waiting now
    client = cluster.remote(invite)
    client.team()
    project.call("invite", "--revoke", "gone").exits(0)
    cluster.client.run(plan=[task("a")])
    assert waiting[1].result(60).frames
    assert "revoked" in gone.heard_of.get(timeout=60).reason and not waiting[0].done()
    for each in (client, cluster.remote(invite)):
        with pytest.raises(CallboardError, match="revoked"):
            each.team()
    listed = project.call("invite", "--list", "--json").exits(0).rows
    assert {row["name"]: row["revoked"] for row in listed} == {"gone": True, "kept": False}


def test_an_expired_invite_is_shut_out_until_it_is_renewed(cluster, project):
    invite = cluster.invite("observer", "guest")
    connected = cluster.remote(invite)
    connected.team()
    project.call("invite", "--renew", "guest", "--days", 1e-9).exits(0)
    for client in (connected, cluster.remote(invite)):
        with pytest.raises(CallboardError, match="expired"):
            client.team()
    assert "expired" in project.call("invite", "--list").out
    project.call("invite", "--renew", "guest").exits(0)
    assert cluster.remote(invite).team().hires == ()
