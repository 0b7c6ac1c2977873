"""Installs Chromium for the console's tests, where that needs no password. It does nothing if one is there."""

import os
import shutil
import subprocess
import sys


def install() -> str | None:
    """Returns why it cannot be had, if so."""
    if any(shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome")):
        return None
    if os.geteuid() or not shutil.which("apt-get"):
        return "install Chromium with your package manager"
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for command in (["update", "-qq"], ["install", "-qq", "-y", "--no-install-recommends", "chromium"]):
        if subprocess.run(["apt-get", *command], env=env, stdout=subprocess.DEVNULL).returncode:
            return "apt-get failed"
    return None


if __name__ == "__main__" and (problem := install()):
    print(f"No browser: {problem}. The tests that need one will be skipped.", file=sys.stderr)
    sys.exit(os.environ.get("CI") == "true")
