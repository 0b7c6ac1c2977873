"""A scripted agent for the `command` backend. It calls no model.

`scripted_agent.py STAGE` reads STAGE/script.json, which maps "step:task", "step@agent" or "step" to a move, or to
a list of moves for one turn after another (the last repeats). "step~words" is for a prompt with those words,
and the last that fits counts. A move may have:

    write  {path: text}     sh     a shell command       say   the reply
    wait   a cue's name     sleep  seconds               exit  the exit status
    usage  what to report

Each turn adds a line to STAGE/turns.jsonl when it starts, and another just before it exits.
"""

import json
import os
import sys
import time


def note(stage, **fields):
    with open(f"{stage}/turns.jsonl", "a") as log:
        log.write(json.dumps({"pid": os.getpid(), "time": time.time(), **fields}) + "\n")


def choose(stage, step, task, agent, prompt):
    with open(f"{stage}/script.json") as file:
        script = json.load(file)
    heard = [key for key in reversed(script) if key.startswith(f"{step}~") and key.partition("~")[2] in prompt]
    key = next((key for key in (*heard, f"{step}:{task}", f"{step}@{agent}", step) if key in script), step)
    moves = script.get(key, {})
    if isinstance(moves, list):
        with open(f"{stage}/turns.jsonl") as log:
            earlier = [json.loads(line) for line in log if line.endswith("\n")]
        played = sum((turn.get("key"), turn.get("task")) == (key, task) for turn in earlier)
        moves = moves[min(played, len(moves) - 1)]
    usual = {
        "work": {"write": {f"{task}.txt": f"{task}\n"}, "say": f"SUMMARY: wrote {task}.txt"},
        "review": {"say": "VERDICT: PASS"},
        "decide": {"say": "I give this up."},
        "validate": {"say": "Everything is there."},
    }
    return key, {"say": "Done.", **usual.get(step, {}), **moves}


def main(stage):
    step, task, agent = (os.environ[f"CALLBOARD_{name}"] for name in ("STEP", "TASK", "AGENT"))
    prompt = sys.stdin.buffer.read().decode()
    key, move = choose(stage, step, task, agent, prompt)
    note(stage, key=key, step=step, task=task, agent=agent, cwd=os.getcwd(), files=os.listdir(), prompt=prompt)
    for path, text in move.get("write", {}).items():
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    if "sh" in move and os.system(move["sh"]):
        sys.exit(f"scripted command failed: {move['sh']}")
    while "wait" in move and not os.path.exists(f"{stage}/cue-{move['wait']}"):
        time.sleep(0.01)
    time.sleep(move.get("sleep", 0))
    if "usage" in move:
        with open(os.environ["CALLBOARD_USAGE_FILE"], "w") as file:
            json.dump(move["usage"], file)
    sys.stdout.buffer.write(f"{move['say']}\n".encode())
    sys.stdout.flush()
    note(stage, ended=True)
    os._exit(move.get("exit", 0))


main(sys.argv[1])
