"""A listening hub for a scratch repository, peers that share only the bus with it, and a node worked by hand."""

import json
import queue

from callboard.bus.codec import RELEASE
from callboard.bus.jobs import Heartbeat, Lease
from callboard.bus.keys import read_invite
from callboard.bus.peer import Peer
from callboard.client import Client

from .project import CALLBOARD, Command, until


class Cluster:
    """`inside` is a command prefix, such as one that enters a network namespace."""

    def __init__(self, project, host="127.0.0.1", inside=()):
        self.project, self.address, self._inside = project, f"tcp://{host}:0", inside
        self.client = project.client()
        self.peers = []

    def start_hub(self, *flags):
        """On the last one's port, if there was one."""
        self.hub = self.start(self._inside, self.project.repo, {}, "hub", "--listen", self.address, *flags)
        places = self.project.places
        self.address = until(lambda: places.hub_pid() == self.hub.process.pid and places.resident_address())

    def kill_hub(self):
        self.hub.process.kill()
        self.hub.wait()

    def start(self, inside, cwd, env, *args):
        self.project.commands.append(Command([*inside, CALLBOARD, *map(str, args)], cwd, self.project.env | env))
        return self.project.commands[-1]

    def invite(self, role, name=""):
        path = self.project.stage / f"{name or role}.invite"
        self.client.invite(role, path, name=name)
        return path

    def away(self, machine, invite, *args, inside=(), **env):
        """A command in a folder that is no repository, with a state folder of its own."""
        (folder := self.project.stage / machine).mkdir(exist_ok=True)
        return self.start(inside, folder, {"CALLBOARD_HOME": str(folder / "state"), **env}, *args, "--invite", invite)

    def remote(self, invite):
        self.project.clients.append(Client(invite=invite, env={}))
        return self.project.clients[-1]

    def by_hand(self, invite, name="hand"):
        self.peers.append(ByHand(invite, name))
        return self.peers[-1]

    def nodes(self):
        return {node.name: node for node in self.client.team().nodes}

    def close(self):
        for peer in self.peers:
            peer.peer.close()
        self.project.kill_all()
        for command in self.project.commands:
            assert "Traceback" not in (errors := command.wait().err), errors


def altered(invite, **fields):
    path = invite.with_name(f"{'-'.join(fields)}-{invite.name}")
    path.write_text(json.dumps(json.loads(invite.read_text()) | fields))
    return path


class ByHand:
    """Speaks the wire protocol with an invite's key, and says whatever the test wants."""

    def __init__(self, invite, name):
        invite = read_invite(invite)
        self.name, self.heard_of, self._beating, self._taken = f"{invite.name}/{name}", queue.Queue(), False, set()
        self.peer = Peer(invite.address, self, invite.options())
        self.peer.start()

    def ask(self, request):
        return self.peer.send(request).result(60)

    def join(self):
        self._beating = True
        self.beat()

    def lease(self):
        """Joins as a node, and returns the next lease that it is given."""
        self.join()
        while True:
            message = self.heard_of.get(timeout=60)
            if isinstance(message, Lease) and message.id and message.id not in self._taken:
                self._taken.add(message.id)
                return message

    def beat(self):
        if self._beating:
            self.peer.post(Heartbeat(node=self.name, boot="by hand", leases=(), slots=1, release=RELEASE))

    connected = beat

    def away(self, seconds):
        pass

    def heard(self, message):
        self.heard_of.put(message)
