"""Stand-ins for Claude Code processes that a user started, and their transcripts, in a home of their own."""

import json
import os
import re
import subprocess
import time
from datetime import UTC, datetime


def said(speaker, content, ago=0, **fields):
    stamp = datetime.fromtimestamp(time.time() - ago, UTC).isoformat()
    return json.dumps({"type": speaker, "timestamp": stamp, "message": {"content": content}, **fields}) + "\n"


class Elsewhere:
    def __init__(self, home):
        self.home, self._processes = home, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.communicate()

    def start(self, folder, *arguments, name="claude"):
        """A shell that only waits, under the program's name."""
        folder.mkdir(parents=True, exist_ok=True)
        argv = [name, "-c", "echo; read line", *arguments]
        pipe = subprocess.PIPE
        process = subprocess.Popen(argv, executable="/bin/sh", cwd=folder, env={}, stdin=pipe, stdout=pipe)
        self._processes.append(process)
        process.stdout.readline()  # Popen can return before the kernel shows the new name and arguments
        return process

    def write(self, folder, conversation, lines, ago=0):
        path = self.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(folder)) / f"{conversation}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(lines)
        os.utime(path, (time.time() - ago,) * 2)
        return path
