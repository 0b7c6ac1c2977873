"""Installs the pinned commit-hook tools that the tests drive, into .tools. It does nothing if they are there."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / ".tools" / "hooks"
FROM_NPM = {
    "@commitlint/cli": "19.8.1",
    "@commitlint/config-conventional": "19.8.1",
    "husky": "9.1.7",
    "lint-staged": "15.5.2",
    "prettier": "3.6.2",
}
FROM_PYPI = ("pre-commit==4.3.0", "pre-commit-hooks==6.0.0")


def install() -> str | None:
    """Returns why they cannot be had, if so."""
    wanted = json.dumps([FROM_NPM, FROM_PYPI])
    stamp = FOLDER / "installed.json"
    if stamp.exists() and stamp.read_text() == wanted:
        return None
    if not shutil.which("npm"):
        return "npm is not installed"
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "package.json").write_text(json.dumps({"private": True, "dependencies": FROM_NPM}))
    for command in (
        ["npm", "install", "--no-audit", "--no-fund", "--no-package-lock"],
        [sys.executable, "-m", "venv", "python"],
        [str(FOLDER / "python/bin/pip"), "install", "--quiet", *FROM_PYPI],
    ):
        if subprocess.run(command, cwd=FOLDER).returncode:
            return f"`{' '.join(command)}` failed"
    stamp.write_text(wanted)
    return None


if __name__ == "__main__" and (problem := install()):
    print(f"No hook tools: {problem}. The tests that drive them will be skipped.", file=sys.stderr)
    sys.exit(os.environ.get("CI") == "true")
