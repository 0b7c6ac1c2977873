"""Installs the pinned agent programs that the tests drive, into .tools. It does nothing if they are there."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / ".tools" / "agents"
PINNED = {
    "@anthropic-ai/claude-code": "2.1.358",
    "@openai/codex": "0.177.4",
    "@google/gemini-cli": "0.72.0",
    "opencode-ai": "1.19.5",
}


def install() -> str | None:
    """Returns why they cannot be had, if so."""
    wanted = json.dumps({"private": True, "dependencies": PINNED}, indent=2)
    stamp = FOLDER / "installed.json"
    if stamp.exists() and stamp.read_text() == wanted:
        return None
    if not shutil.which("npm"):
        return "npm is not installed"
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "package.json").write_text(wanted)
    if subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--no-package-lock"], cwd=FOLDER).returncode:
        return "npm install failed"
    stamp.write_text(wanted)
    return None


if __name__ == "__main__" and (problem := install()):
    print(f"No agent programs: {problem}. The tests that drive them will be skipped.", file=sys.stderr)
    sys.exit(os.environ.get("CI") == "true")
