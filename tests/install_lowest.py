"""Installs Callboard into .tools/lowest, with the lowest version of each library that pyproject.toml allows."""

import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOWEST = ROOT / ".tools/lowest"

if __name__ == "__main__":
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = [need.replace(">=", "==") for need in needs]
    pins += [
        line for line in (ROOT / "constraints.txt").read_text().split() if line.startswith(("pytest", "hypothesis"))
    ]
    stamp = LOWEST / "installed.txt"
    wanted = "\n".join([str(ROOT), *pins])
    if not stamp.exists() or stamp.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", "--clear", LOWEST], check=True)
        subprocess.run([LOWEST / "bin/pip", "install", "--quiet", "--editable", ROOT, *pins], check=True)
        stamp.write_text(wanted)
