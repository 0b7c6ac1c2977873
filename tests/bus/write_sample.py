"""Writes a sample of the current formats into released/, from runs by scripted agents. Run it for a release."""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from callboard.bus.journal import FORMAT
from callboard.bus.keys import Keyring
from support.project import Project, task

SAMPLE = Path(__file__).with_name("released") / str(FORMAT)
# The journal stores the agent's command, so this one names no file of the machine that it ran on.
SETTINGS = """check = "true"
backend = "scripted"

[backends.scripted]
command = ["sh", "-c", '''
cat >/dev/null
case $CALLBOARD_STEP:$CALLBOARD_TASK in
    work:blocked) echo "BLOCKED: Which version?" ;;
    work:* | fix:*) echo more >>"$CALLBOARD_TASK.txt" && echo "SUMMARY: Wrote a file." ;;
    review:bad) printf "VERDICT: FAIL\\n1. Errors are swallowed.\\n" ;;
    review:*) echo "VERDICT: PASS" ;;
    decide:blocked) echo "BLOCKED: Which version?" ;;
    *) echo "That is all." ;;
esac''']
"""


def play(project):
    project.commit({"callboard.toml": SETTINGS})
    client = project.client()
    client.hire("ada", "backend-dev")
    client.run(plan=[task("a"), task("b", needs=["a"])]).wait()
    client.run(plan=[task("c")]).wait()
    client.undo()
    client.run(plan=[task("bad")]).wait()
    client.run("Write a file", agent="ada", no_merge=True).wait()
    client.run(plan=[task("blocked")]).wait()


def keep(project):
    shutil.rmtree(SAMPLE, ignore_errors=True)
    SAMPLE.mkdir()
    with closing(sqlite3.connect(project.places.journal)) as journal:
        journal.execute("VACUUM INTO ?", [str(SAMPLE / "journal.sqlite")])
    ring = Keyring(project.places.keys)
    ring.invite("node", "", "tcp://127.0.0.1:7420", None)
    (SAMPLE / "keys.json").write_text(ring.path.read_text().replace(ring.hub_secret().decode(), "0" * 40))
    shutil.copyfile(min(project.places.node.glob("worktrees/*.contents")), SAMPLE / "worktree.contents")
    folder = bytes(project.root)
    for file in SAMPLE.iterdir():  # a name of the same length leaves the journal's records whole
        file.write_bytes(file.read_bytes().replace(folder, b"/the/sample".ljust(len(folder), b"_")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="sample-", dir="/tmp") as folder:
        scratch = Project(Path(folder).resolve())
        try:
            play(scratch)
            keep(scratch)
        finally:
            scratch.close()
