"""What a node's actors have in common."""

import os

import pykka


class NodeActor(pykka.ThreadingActor):
    """A node holds nothing that the hub cannot give it again, so a crash here restarts the whole process."""

    use_daemon_thread = True

    def on_failure(self, exception_type: object, exception_value: object, traceback: object) -> None:
        os._exit(1)
