"""A scripted agent that gives the replies in $STAGE/script.json in turn, and keeps each prompt.

With --acp it keeps a conversation, so that it is sent only what is new. Otherwise it is a plain command.
"""

import json
import os
import sys
from pathlib import Path

STAGE = Path(os.environ["STAGE"])


def reply(prompt):
    number = len(list(STAGE.glob("prompt-*")))
    (STAGE / f"prompt-{number}").write_text(prompt)
    _, text, files = json.loads((STAGE / "script.json").read_text())[number]
    for name, content in files.items():
        Path(name).write_text(content)
    return text


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def converse():
    for request in map(json.loads, sys.stdin):
        result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}, "sessionId": "scripted"}
        if request.get("method") == "session/prompt":
            text = reply("".join(part["text"] for part in request["params"]["prompt"]))
            update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
            send(method="session/update", params={"sessionId": "scripted", "update": update})
            result = {"stopReason": "end_turn"}
        if "id" in request:
            send(id=request["id"], result=result)


if __name__ == "__main__":
    converse() if "--acp" in sys.argv else print(reply(sys.stdin.read()))
