"""The programs that Callboard is measured beside: pinned, and each in an environment of its own under .tools."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / ".tools" / "peers"
EARLIER = "Callboard-0.1"
LATEST = "Callboard-latest"
"""The last commit here, installed in the same way as the earlier release. A developer's install starts more slowly."""
_HEAD = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True).stdout.strip()
PINNED = {
    EARLIER: [f"git+{ROOT.as_uri()}@a57fd93", "-c", str(ROOT / "constraints.txt")],
    LATEST: [f"git+{ROOT.as_uri()}@{_HEAD}", "-c", str(ROOT / "constraints.txt")],
    "Bernstein": ["bernstein==3.23.0"],
    "Ray": ["ray==2.61.0"],
    "AutoGen": ["autogen-ext[grpc]==0.7.5"],
    "LangGraph": ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.2.0"],
    "DBOS": ["dbos==3.9.0"],
}
OLDEST_PYTHON = {"Bernstein": 12}
QUIET = {
    "DO_NOT_TRACK": "1",
    "BERNSTEIN_TELEMETRY": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray dials an outside address to learn its own
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}


def programs(peer):
    return FOLDER / peer.lower() / "bin"


def interpreter(minor):
    """This Python if it is new enough, else one on PATH, of pyenv's or of uv's."""
    if sys.version_info.minor >= minor:
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    uv = Path.home() / ".local/share/uv/python"
    for name in (f"python3.{newer}" for newer in range(minor, minor + 3)):
        for found in (shutil.which(name), *pyenv.glob(f"versions/*/bin/{name}"), *uv.glob(f"*/bin/{name}")):
            if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
                return found
    return None


def install(peer):
    """Does nothing if it is there. Returns why it cannot be had, if so."""
    folder, wanted = programs(peer).parent, " ".join(PINNED[peer])
    stamp = folder / "installed.txt"
    if stamp.exists() and stamp.read_text() == wanted:
        return None
    minor = OLDEST_PYTHON.get(peer, 11)
    if not (python := interpreter(minor)):
        return f"it needs Python 3.{minor}"
    print(f"Installing {wanted} into {folder}", file=sys.stderr)
    for command in (
        [python, "-m", "venv", "--clear", folder],
        [programs(peer) / "python", "-m", "pip", "install", "-qq", *PINNED[peer]],
    ):
        if subprocess.run(command).returncode:
            return "its installation failed"
    stamp.write_text(wanted)
    return None
