"""Round trips to a Ray actor in another process. Nothing is stored."""

import os

import ray
from timing import PAYLOAD, pipeline, report


@ray.remote
class Echo:
    def echo(self, text):
        return text


def pipelined(count):
    pipeline(count, lambda: actor.echo.remote(PAYLOAD), ray.get)


ray.init(
    address="local",
    _node_ip_address="127.0.0.1",
    _temp_dir=f"{os.environ['STAGE']}/ray",
    include_dashboard=False,
    log_to_driver=False,
    object_store_memory=200_000_000,
)
actor = Echo.options(enable_task_events=False).remote()
report("pipelined", pipelined)
ray.shutdown()
