"""Installs the pinned package managers that the tests of detection drive, into .tools, unless they are there."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = (Path(__file__).resolve().parent.parent / ".tools").resolve() / "managers"
FROM_PYPI = ("uv==0.14.0", "poetry==2.5.4", "pdm==2.29.4", "hishel==1.4.0", "pipenv==2027.0.0")
"""PDM does not work with a newer hishel."""
FROM_NPM = {"pnpm": "10.28.0", "yarn": "1.22.22", "bun": "1.5.0", "berry": "npm:@yarnpkg/cli-dist@4.9.2"}
FROM_CONDA = ("gradle=9.3.1", "dotnet-sdk=10.0.401", "maven=3.9.16")
PROGRAMS = {
    **{name: f"python/bin/{name}" for name in ("uv", "poetry", "pdm", "pipenv")},
    **{name: f"node_modules/.bin/{name}" for name in ("pnpm", "bun")},
    "yarn": "node_modules/yarn/bin/yarn.js",
    "gradle": "conda/bin/gradle",
    "dotnet": "conda/lib/dotnet/dotnet",
}
"""Each is linked into one folder, so that a test's PATH gains these programs and no others."""


def install() -> str | None:
    """Returns why they cannot be had, if so."""
    wanted = json.dumps([FROM_PYPI, FROM_NPM, FROM_CONDA, PROGRAMS])
    stamp = FOLDER / "installed.json"
    if stamp.exists() and stamp.read_text() == wanted:
        return None
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "bin").mkdir(parents=True)
    (FOLDER / "package.json").write_text(json.dumps({"private": True, "dependencies": FROM_NPM}))
    channel = ["--override-channels", "--channel", "conda-forge"]
    for command in (
        [sys.executable, "-m", "venv", "python"],
        [str(FOLDER / "python/bin/pip"), "install", "-qq", *FROM_PYPI],
        ["npm", "install", "--no-audit", "--no-fund", "--no-package-lock"],
        ["micromamba", "create", "--yes", "--quiet", "--prefix", str(FOLDER / "conda"), *channel, *FROM_CONDA],
    ):
        if not shutil.which(command[0]):
            return f"{command[0]} is not installed"
        if subprocess.run(command, cwd=FOLDER).returncode:
            return f"`{' '.join(command)}` failed"
    for name, path in PROGRAMS.items():
        (FOLDER / "bin" / name).symlink_to(FOLDER / path)
    stamp.write_text(wanted)
    return None


if __name__ == "__main__" and (problem := install()):
    print(f"No package managers: {problem}. The tests that drive them will be skipped.", file=sys.stderr)
    sys.exit(os.environ.get("CI") == "true")
