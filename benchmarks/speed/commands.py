"""Times each command, and the Python API, on a stage whose latest run has landed."""

import json
import subprocess

from .stage import CALLBOARD, independent, timed

READING = (
    *("status", "events", "logs backend-dev", "history", "history --export", "approvals", "diff --landed"),
    *("agents", "route Dockerfile", "memory", "prompts", "doctor", "resume", "stop"),
)
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def time_commands(stage):
    """Seconds by name. The hub is running, turns are instant, and the stage is left changed."""
    seconds = {}

    def call(name, *arguments, codes=(0,)):
        seconds[f"`{name}`"] = timed(lambda: stage.call(CALLBOARD, *name.split(), *arguments, codes=codes))

    with stage.client() as client:
        client.resume().wait()
        for name in READING:
            call(name)
        seconds["`Client.status()`"] = timed(client.status)
        seconds["`Client.events()`"] = timed(lambda: list(client.events()))
        seconds["`console`, to its address"] = _to_first_line(stage, "console", "--no-open")
        hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
        seconds["`mcp`, to its first answer"] = _to_first_line(stage, "mcp", says=f"{hello}\n")
        call("say", "Is that all?")
        call("undo")
        stage.order(independent(1, "api"))
        seconds["`Client.run()`, 1 task"] = timed(lambda: client.run(plan=independent(1, "api")).wait())
        for name in ("approve", "deny"):
            stage.call(CALLBOARD, "run", "Write the file", codes=(3,))
            call(name, next(action.id for action in reversed(client.approvals()) if action.type == "plan"))
        for name, arguments in (("revert", ["backend-dev"]), ("merge", [])):
            stage.call(CALLBOARD, "run", "--agent", "backend-dev", "--no-merge", "Write main.txt")
            call(name, *arguments)
        call("clean")
    (stage.repo / "callboard.toml").rename(stage.folder / "callboard.toml")
    call("init")
    (stage.folder / "callboard.toml").replace(stage.repo / "callboard.toml")
    return seconds


def _to_first_line(stage, *arguments, says=""):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([CALLBOARD, *arguments], cwd=stage.repo, env=stage.env, **streams) as server:

        def answer():
            print(says, end="", file=server.stdin, flush=True)
            if not server.stdout.readline():
                raise RuntimeError(f"callboard {arguments[0]} did not start")

        seconds = timed(answer)
        server.kill()
    return seconds
