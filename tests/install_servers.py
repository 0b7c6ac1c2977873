"""Installs the pinned servers that the cluster tests run, into .tools. It does nothing if they are there."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
SERVERS = TOOLS / "servers"
FORGES = TOOLS / "forges"
SCHEMAS = TOOLS / "schemas"
RAY = TOOLS / "ray"
PINNED = (
    "docker-compose=5.5.1",
    "etcd=3.4.16",
    "kubernetes-client=1.34.3",
    "kubernetes-server=1.34.3",
    "prometheus=2.34.0",
)
PINNED_FORGES = ("actionlint=1.7.12", "gh=2.102.0", "gitea=1.25.5", "glab=1.91.0")
PINNED_SCHEMAS = ("@octokit/graphql-schema@16.0.0", "@octokit/openapi@24.0.0")
PINNED_RAY = "ray==2.61.0"


def install_from_conda(folder: Path, pinned: tuple[str, ...]) -> str | None:
    channel = ["--override-channels", "--channel", "conda-forge"]
    return install(folder, pinned, ["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder), *channel])


def install_schemas() -> str | None:
    options = ["--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts"]
    return install(SCHEMAS, PINNED_SCHEMAS, ["npm", "install", *options, "--prefix", str(SCHEMAS)])


def install(folder: Path, pinned: tuple[str, ...], command: list[str]) -> str | None:
    """Returns why they cannot be had, if so."""
    stamp = folder / "installed.txt"
    wanted = "\n".join(pinned)
    if stamp.exists() and stamp.read_text() == wanted:
        return None
    if not shutil.which(command[0]):
        return f"{command[0]} is not installed; put it on PATH and run this again"
    shutil.rmtree(folder, ignore_errors=True)
    if subprocess.run([*command, *pinned]).returncode:
        return f"{command[0]} could not install them"
    stamp.write_text(wanted)
    return None


def install_ray() -> str | None:
    """Ray is large, so it gets an environment of its own, which also sees the one that runs this script."""
    packages = sysconfig.get_path("purelib")
    stamp, wanted = RAY / "installed.txt", f"{PINNED_RAY}\n{packages}"
    if stamp.exists() and stamp.read_text() == wanted:
        return None
    if subprocess.run([sys.executable, "-m", "venv", "--clear", RAY]).returncode:
        return "its environment could not be made"
    own = Path(sysconfig.get_path("purelib", "venv", {"base": str(RAY)}))
    (own / "callboard.pth").write_text(f"import site; site.addsitedir({packages!r})\n")
    if subprocess.run([RAY / "bin/python", "-m", "pip", "install", "--quiet", PINNED_RAY]).returncode:
        return "pip could not install it"
    stamp.write_text(wanted)
    return None


if __name__ == "__main__":
    problems = {
        "Prometheus, Kubernetes or Compose": install_from_conda(SERVERS, PINNED),
        "Gitea, gh, glab or actionlint": install_from_conda(FORGES, PINNED_FORGES),
        "schemas of GitHub's API": install_schemas(),
        "Ray": install_ray(),
    }
    for name, problem in problems.items():
        if problem:
            print(f"No {name}: {problem}. The tests that need it will be skipped.", file=sys.stderr)
    sys.exit(any(problems.values()) and os.environ.get("CI") == "true")
