"""Installs the pinned test runners that the tests of checks drive, into .tools. It does nothing if they are there."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / ".tools" / "runners"
FROM_NPM = {"c8": "10.1.3", "jest": "29.7.0", "mocha": "11.7.1", "nyc": "17.1.0", "tape": "5.9.0", "vitest": "3.2.4"}
FROM_PYPI = ("coverage==7.10.6",)
FROM_CONDA = {"go": "go-nocgo=1.24.5", "cargo": "rust=1.88.0"}
"""By program. A cargo that the machine has already is used as it is."""


def install() -> str | None:
    """Returns why they cannot be had, if so."""
    from_conda = [package for program, package in FROM_CONDA.items() if program == "go" or not shutil.which(program)]
    wanted = json.dumps([FROM_NPM, FROM_PYPI, from_conda])
    stamp = FOLDER / "installed.json"
    if stamp.exists() and stamp.read_text() == wanted:
        return None
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "package.json").write_text(json.dumps({"private": True, "dependencies": FROM_NPM}))
    shutil.rmtree(FOLDER / "conda", ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    for command in (
        ["npm", "install", "--no-audit", "--no-fund", "--no-package-lock"],
        [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", "python", *FROM_PYPI],
        ["micromamba", "create", "--yes", "--quiet", "--prefix", str(FOLDER / "conda"), *channel, *from_conda],
    ):
        if not shutil.which(command[0]):
            return f"{command[0]} is not installed"
        if subprocess.run(command, cwd=FOLDER).returncode:
            return f"`{' '.join(command)}` failed"
    stamp.write_text(wanted)
    return None


if __name__ == "__main__" and (problem := install()):
    print(f"No test runners: {problem}. The tests that drive them will be skipped.", file=sys.stderr)
    sys.exit(os.environ.get("CI") == "true")
