"""The demo's scripted agent: one turn of demo.toml, as a `command` backend. It calls no model."""

import json
import os
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from typing import Any


def play(turn: dict[str, Any], pace: float) -> None:
    for line in turn.get("narrate", ()):
        print(f"[scripted] {line}", file=sys.stderr, flush=True)
        time.sleep(pace * turn["seconds"] / len(turn["narrate"]))
    for name, text in turn.get("write", {}).items():
        Path(name).write_text(text, encoding="utf-8")
    # The reviewer's verdict comes from running the code, so it changes only once the fix is really there.
    probe = turn.get("probe")
    fails = probe and subprocess.run([sys.executable, "-B", "-c", probe], capture_output=True).returncode
    print(turn["objection"] if fails else turn["reply"])


def main() -> None:
    sys.stdin.buffer.read()
    turns = tomllib.loads(Path(__file__).with_name("demo.toml").read_text(encoding="utf-8"))["turns"]
    step = os.environ["CALLBOARD_STEP"]
    task = os.environ.get("CALLBOARD_TASK", "")
    unscripted = {"reply": "I am the demo's scripted agent, and have no lines for this."}
    play(turns.get(f"{step}:{task}") or turns.get(step) or unscripted, float(sys.argv[1]))
    Path(os.environ["CALLBOARD_USAGE_FILE"]).write_text(json.dumps({"cost_usd": 0}))


if __name__ == "__main__":
    main()
