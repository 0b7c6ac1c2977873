"""A `command` backend that hands each prompt to whoever plays the part, and waits for the reply.

In callboard.toml:

    backend = "relay"

    [backends.relay]
    command = ["python3", "/path/to/relay.py", "agent", "/tmp/relay"]

    [sandbox]
    write = ["/tmp/relay"]

Each turn becomes a folder in /tmp/relay, with prompt.md and turn.json. The player, a person or a model, then runs:

    python3 relay.py next /tmp/relay                  waits for a turn, and prints its worktree and its prompt
    python3 relay.py reply /tmp/relay TURN < FILE     hands back the reply, once any edits in the worktree are made

The folders stay, as a transcript. Nothing here calls a model.
"""

import argparse
import fcntl
import json
import os
import sys
import time
from pathlib import Path

LOOK_SECONDS = 0.1
BEAT_SECONDS = 20
"""A turn that is silent for long is ended, and a player may think for longer."""


def write_whole(path, text):
    draft = path.with_suffix(".draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def new_turn(folder, label):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        turn = folder / f"{sum(path.is_dir() for path in folder.iterdir()) + 1:03}-{label}"
        turn.mkdir()
    return turn


def agent(options):
    about = {name: os.environ[f"CALLBOARD_{name.upper()}"] for name in ("step", "agent", "task")}
    turn = new_turn(options.folder, f"{about['step']}-{about['agent']}")
    with (turn / "alive").open("w") as alive:
        fcntl.flock(alive, fcntl.LOCK_EX)
        write_whole(turn / "prompt.md", sys.stdin.buffer.read().decode())
        write_whole(turn / "turn.json", json.dumps({**about, "worktree": os.getcwd()}))
        beat = time.monotonic()
        while not (turn / "reply.md").exists():
            time.sleep(LOOK_SECONDS)
            if time.monotonic() - beat > BEAT_SECONDS:
                beat = time.monotonic()
                print(f"Waiting for {turn.name}", file=sys.stderr, flush=True)
    sys.stdout.buffer.write((turn / "reply.md").read_bytes())


def waits(turn):
    """A turn that the run has ended no longer holds its lock."""
    if not (turn / "turn.json").exists() or (turn / "reply.md").exists():
        return False
    with (turn / "alive").open() as alive:
        try:
            fcntl.flock(alive, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def show_next(options):
    deadline = time.monotonic() + options.wait
    while not (waiting := [turn for turn in sorted(options.folder.glob(f"*-{options.only}*")) if waits(turn)]):
        if time.monotonic() > deadline:
            sys.exit(f"No turn has come in {options.wait:g} seconds.")
        time.sleep(LOOK_SECONDS)
    turn, *others = waiting
    about = json.loads((turn / "turn.json").read_text(encoding="utf-8"))
    print(f"turn: {turn.name}", *(f"{name}: {value}" for name, value in about.items() if value), sep="\n")
    if others:
        print("also waiting:", *(other.name for other in others))
    print(f"\n{(turn / 'prompt.md').read_text(encoding='utf-8')}")


def reply(options):
    turn = next((turn for turn in options.folder.glob(f"{options.turn}*") if waits(turn)), None)
    if turn is None:
        sys.exit(f"No turn {options.turn} waits for a reply.")
    write_whole(turn / "reply.md", sys.stdin.buffer.read().decode())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for name, action in {"agent": agent, "next": show_next, "reply": reply}.items():
        parsers[name] = commands.add_parser(name)
        parsers[name].add_argument("folder", type=Path)
        parsers[name].set_defaults(action=action)
    parsers["next"].add_argument("--wait", type=float, default=120, help="seconds to wait for a turn")
    parsers["next"].add_argument("--only", default="", help="a step or an agent, such as review")
    parsers["reply"].add_argument("turn", help="the turn's name, or its number")
    options = parser.parse_args()
    options.action(options)


if __name__ == "__main__":
    main()
