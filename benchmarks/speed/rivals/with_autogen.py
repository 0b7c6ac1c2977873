"""Round trips to an AutoGen agent through its gRPC host. Host and agent share a second process. Nothing is stored."""

import asyncio
import os
import subprocess
import sys
from dataclasses import dataclass

from autogen_core import AgentId, MessageContext, RoutedAgent, message_handler, try_get_known_serializers_for_type
from autogen_ext.runtimes.grpc import GrpcWorkerAgentRuntime, GrpcWorkerAgentRuntimeHost
from timing import PAYLOAD, pipeline, report

ADDRESS = "127.0.0.1:50051"


@dataclass
class Text:
    text: str


class Echo(RoutedAgent):
    @message_handler
    async def echo(self, message: Text, ctx: MessageContext) -> Text:
        return message


async def join():
    runtime = GrpcWorkerAgentRuntime(host_address=ADDRESS)
    runtime.add_message_serializer(try_get_known_serializers_for_type(Text))
    await runtime.start()
    return runtime


async def serve():
    host = GrpcWorkerAgentRuntimeHost(address=ADDRESS)
    host.start()
    await Echo.register(await join(), "echo", lambda: Echo("echo"))
    print("ready", flush=True)
    await asyncio.Event().wait()


def pipelined(count):
    pipeline(
        count,
        lambda: loop.create_task(caller.send_message(Text(PAYLOAD), AgentId("echo", "default"))),
        lambda sent: [reply.text for reply in loop.run_until_complete(asyncio.gather(*sent))],
    )


if "--serve" in sys.argv:
    asyncio.run(serve())
server = subprocess.Popen([sys.executable, *sys.argv, "--serve"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
assert server.stdout.readline()
loop = asyncio.new_event_loop()
caller = loop.run_until_complete(join())
report("pipelined", pipelined)
server.kill()
os._exit(0)
