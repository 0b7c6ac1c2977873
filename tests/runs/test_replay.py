"""The replay benchmark, on a repository of two commits."""

import json
import subprocess
import sys
from pathlib import Path

REPLAY = Path(__file__).parents[2] / "benchmarks" / "replay.py"


def test_a_commit_lands_whole_and_its_tests_alone_are_stopped(project):
    project.git("rm", "-q", "callboard.toml")
    project.commit({"Makefile": "test:\n\tsh tests/net.sh\n", "tests/net.sh": "", "old.py": "", "net.py": "NET = 7"})
    project.git("rm", "-q", "old.py")
    project.commit({"net.py": "NET = 8", "tests/net.sh": "grep 8 net.py", "tests/test_net.js": ""})
    done = subprocess.run([sys.executable, REPLAY, project.repo], env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    alone, whole = (json.loads(line) for line in done.stdout.split("\n")[:2])
    assert (alone["kind"], alone["exit"], alone["landed"]) == ("tests alone", 1, False)
    assert (whole["steps"], whole["same_tree"], whole["verdict"]) == (["work", "review"], True, "sound")
    assert "1 of 1 landed with no fix turn" in done.stdout
