"""Replays a repository's recent commits through Callboard, with a scripted agent and a detected set-up and check.

    python benchmarks/replay.py REPO… [--commits N] [--out FOLDER] [flags for `callboard run`, such as --no-sandbox]

Each commit is given twice on top of its parent: with its tests alone, and whole. The whole commit should land with no
fix turn. Whatever lands is tested again in a fresh clone. It exits 1 if anything landed whose tests fail there.
This runs the repository's own code, so read its test settings first.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from replaying import network, witness

from callboard.launch import local_launcher

CALLBOARD = str(Path(sys.executable).with_name("callboard"))
AGENT = Path(__file__).resolve().parent / "replaying" / "agent.sh"
LOOK_BACK = 300
TEST = re.compile(r"(^|/)(tests?|__tests__|specs?|testdata)/|(^|/)(test_[^/]*|tests?\.\w+)$|[._-](test|spec)\.\w+$")
CODE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|rs|go|java|kt|cs|rb|php)$")


class Replay:
    """One repository, cloned into a scratch folder."""

    def __init__(self, source, folder, env, options):
        self.folder = folder
        self.options = options
        self.seen = {}
        self.repo = folder / "repo"
        self.turn = folder / "turn"
        self.env = env | {"CALLBOARD_HOME": str(folder / "state"), "CALLBOARD_SANDBOX_WRITE": str(self.turn)}
        self.git("config", "user.name", "Replay")
        self.git("config", "user.email", "replay@example.com")
        (self.repo / ".git/info").mkdir(exist_ok=True)
        (self.repo / ".git/info/exclude").write_text("/callboard.toml\n")
        self.name = re.sub(r"\W+", "-", "-".join(Path(source).parts[-2:])).strip("-")

    def git(self, *args, stdin=None):
        done = subprocess.run(
            ["git", *args], cwd=self.repo, env=self.env, input=stdin, stdout=subprocess.PIPE, text=True
        )
        done.check_returncode()
        return done.stdout.rstrip("\n")

    def changed(self, commit, *options):
        return self.git("diff", "-z", "--name-only", "--no-renames", *options, f"{commit}^", commit).split("\0")[:-1]

    def commits(self):
        """The newest on the main line that change both code and its tests. With --every, simply the newest."""
        recent = self.git("rev-list", "--first-parent", "--min-parents=1", f"-{LOOK_BACK}", "HEAD").split()
        chosen = []
        for commit in recent:
            kinds = {bool(TEST.search(path)) for path in self.changed(commit) if CODE.search(path)}
            if len(kinds) == 2 or (self.options.every and self.changed(commit)):
                chosen.append(commit)
            if len(chosen) == self.options.commits:
                break
        return chosen or recent[: self.options.commits]

    def lay_out(self, commit, paths):
        """Puts the files where the agent finds them."""
        shutil.rmtree(self.turn, ignore_errors=True)
        (self.turn / "files").mkdir(parents=True)
        (self.turn / "steps").touch()
        (self.turn / "paths").write_text("".join(f"{path}\0" for path in paths))
        if kept := set(paths) & set(self.changed(commit, "--diff-filter=d")):
            restore = ("restore", f"--source={commit}", "--pathspec-from-file=-", "--pathspec-file-nul")
            self.git("--literal-pathspecs", f"--work-tree={self.turn / 'files'}", *restore, stdin="\0".join(kept))

    def configure(self, kind):
        command = json.dumps(["sh", str(AGENT), str(self.turn)])
        settings = f'backend = "scripted"\n[backends.scripted]\ncommand = {command}\n'
        if kind == "tests alone":  # the agent mends nothing, so further tries would only take time
            settings += "[limits]\nmax_retries = 0\n"
        (self.repo / "callboard.toml").write_text(settings)

    def attempt(self, commit, kind, paths):
        parent = self.git("rev-parse", f"{commit}^")
        self.git("checkout", "-q", "--force", "-B", "replay", parent)
        self.configure(kind)
        self.lay_out(commit, paths)
        request = "Make this change: " + self.git("log", "-1", "--format=%s", commit)
        began = time.monotonic()
        argv = [CALLBOARD, "run", "--agent", "backend-dev", request, *self.options.flags]
        code, said = witness.run(argv, self.repo, self.env, self.options.seconds)
        seconds = round(time.monotonic() - began)
        if code < 0:
            witness.run([CALLBOARD, "stop"], self.repo, self.env, 60)
        head = self.git("rev-parse", "HEAD")
        row = {"repo": self.name, "commit": commit[:10], "kind": kind, "exit": code, "seconds": seconds}
        row["landed"] = head != parent
        row["steps"] = (self.turn / "steps").read_text().split()
        logs = {"said": said} | {file.stem: file.read_text() for file in self.turn.glob("prompt-fix.txt")}
        if row["landed"] and kind == "whole":
            row["same_tree"] = not self.git("diff", "--name-only", head, commit)
        if row["landed"] or kind == "whole":
            # A commit that did not land is looked at too, since it may be broken, or impossible to install here.
            seen = self.look(head if row["landed"] else commit)
            row["fresh_clone"] = seen.state
            row["verdict"] = witness.judge(seen, lambda: self.look(parent))
            logs["fresh-clone"] = seen.output
        return row, logs

    def look(self, commit):
        if commit not in self.seen:
            self.seen[commit] = witness.look(self.repo, commit, self.folder / "clone", self.env, self.options.seconds)
        return self.seen[commit]

    def rows(self):
        for commit in self.commits():
            paths = self.changed(commit)
            tests = [path for path in paths if TEST.search(path)]
            if tests and tests != paths:
                yield self.attempt(commit, "tests alone", tests)
            yield self.attempt(commit, "whole", paths)

    def end_hub(self):
        if pid := local_launcher(self.repo, self.env).places.hub_pid():
            with contextlib.suppress(psutil.NoSuchProcess):
                processes = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
                for process in processes:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()


def keep(row, logs, out):
    out.mkdir(parents=True, exist_ok=True)
    with (out / "results.jsonl").open("a") as results:
        print(json.dumps(row), file=results)
    for name, text in logs.items():
        (out / f"{row['repo']}.{row['commit']}.{row['kind'].split()[0]}.{name}.txt").write_text(text[-100_000:])


def summary(rows):
    whole = [row for row in rows if row["kind"] == "whole"]
    installed = [row for row in whole if row["fresh_clone"] != "no set-up"]
    at_once = [row for row in installed if row["landed"] and "fix" not in row["steps"]]
    alone = [row for row in rows if row["kind"] == "tests alone" and row["steps"]]
    verdicts = [row["verdict"] for row in rows if row["landed"]]
    return (
        f"Whole commits: {len(at_once)} of {len(installed)} landed with no fix turn; "
        f"{len(whole) - len(installed)} more could not be set up in a fresh clone either.\n"
        f"Tests alone: {sum(not row['landed'] for row in alone)} of {len(alone)} were stopped.\n"
        f"Of {len(verdicts)} landings, {verdicts.count('broken')} fail in a fresh clone, "
        f"and {verdicts.count('unknown')} could not be judged there."
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repos", nargs="+", metavar="REPO", help="a path or a git URL")
    parser.add_argument("--commits", type=int, default=1, help="how many of each repository")
    parser.add_argument("--every", action="store_true", help="also take commits that change no test")
    parser.add_argument("--seconds", type=float, default=600, help="time limit for each run and each command")
    parser.add_argument("--out", type=Path, help="a folder for the results and the logs")
    parser.add_argument(
        "--registry", action="append", metavar="HOST", help="give tests loopback only, and installs only these hosts"
    )
    options, flags = parser.parse_known_args()
    options.flags = flags
    rows = []
    for source in options.repos:
        with tempfile.TemporaryDirectory(prefix="replay-") as scratch, ThreadPoolExecutor(1) as thread:
            subprocess.run(["git", "clone", "-q", "--", source, f"{scratch}/repo"], check=True)
            # In a thread of its own, so that this one keeps the network for the next clone.
            rows += thread.submit(replay, source, Path(scratch).resolve(), options).result()
    print(summary(rows))
    return any(row["landed"] and row["verdict"] == "broken" for row in rows)


def replay(source, folder, options):
    env = dict(os.environ)
    if options.registry:
        env = network.confine(options.registry, folder / "installers", env)
    repository = Replay(source, folder, env, options)
    rows = []
    try:
        for row, logs in repository.rows():
            print(json.dumps(row), flush=True)
            rows.append(row)
            if options.out:
                keep(row, logs, options.out)
    finally:
        repository.end_hub()
    return rows


if __name__ == "__main__":
    sys.exit(main())
