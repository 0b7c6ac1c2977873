"""Runs the guide's commands on a small project with scripted agents, and writes their output into the page."""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support.project import CALLBOARD, Project, plans  # noqa: E402

PAGE = ROOT / "docs/guide.md"
SESSION = re.compile(r"^```console\n(.*?)^```", re.S | re.M)
RUN_ON_THE_PAGE = "3f9a1c"

TEST = "import unittest\n\nimport shop\n\n\nclass Shop(unittest.TestCase):\n    def {}(self):\n        {}\n"
TOTAL = "def total(prices):\n    return sum(prices)\n"
DISCOUNT = "def total(prices, percent=0):\n{}    return sum(prices) * (100 - percent) / 100\n"
GUARD = "    if not 0 <= percent <= 100:\n        raise ValueError(percent)\n"
START = {
    "README.md": "# Shop\n",
    "shop.py": TOTAL,
    "test_total.py": TEST.format("test_total", "self.assertEqual(shop.total([1, 2]), 3)"),
    "test_tax.py": TEST.format("test_tax", "self.assertEqual(shop.tax(100), 20)"),
}
MOVES = {
    "plan": plans(
        {"id": "discount", "agent": "backend-dev", "task": "Add a percentage discount to total()"},
        {"id": "readme", "agent": "technical-writer", "task": "Describe discounts", "needs": ["discount"]},
        text="Give total() an optional percentage, with a test. Then document it.",
    ),
    "work:discount": {
        "write": {
            "shop.py": DISCOUNT.format(""),
            "test_discount.py": TEST.format("test_half", "self.assertEqual(shop.total([10], 50), 5)"),
        },
        "say": "COMMIT: Add discounts to total()\nSUMMARY: total() takes a percentage.",
    },
    "review:discount": [
        {"say": "VERDICT: FAIL\n1. Over 100 percent, the total is negative."},
        {"say": "VERDICT: PASS"},
    ],
    "fix:discount": {"write": {"shop.py": DISCOUNT.format(GUARD)}, "say": "SUMMARY: It refuses a bad percentage."},
    "work:readme": {
        "write": {"README.md": "# Shop\n\n`total(prices, percent=10)` takes 10% off.\n"},
        "say": "COMMIT: Describe discounts\nSUMMARY: The README has an example.",
    },
    "validate": {"say": "Discounts work, and are documented."},
}


def page(project: Project) -> str:
    project.env["PATH"] = f"{Path(CALLBOARD).parent}:{project.env['PATH']}"
    project.commit(START)
    # Whether a task starts ahead depends on the machine's speed.
    project.configure('setup = ""\nstart_ahead = false', check="python3 -m unittest")
    project.script(MOVES)
    return SESSION.sub(lambda block: f"```console\n{_play(project, block[1])}```", PAGE.read_text(encoding="utf-8"))


def steady_lines(text: str) -> list[str]:
    """Without what differs from run to run: times, commit ids, and the order in which things end."""
    text = re.sub(r"^ ?\d+:\d\d |^  Time .*| \([\d.ms ]+\)|\b[0-9a-f]{8}\b", "", text, flags=re.M)
    return sorted(text.splitlines())


def _play(project: Project, session: str) -> str:
    played = ""
    for line in re.findall(r"^\$ (.*)", session, re.M):
        program, *words = shlex.split(line.replace(RUN_ON_THE_PAGE, _run(project)))
        output = project.git(*words) if program == "git" else _callboard(project, words)
        played += f"$ {line}\n{output.replace(_run(project), RUN_ON_THE_PAGE)}"
    return played


def _callboard(project: Project, words: list[str]) -> str:
    merged = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run([CALLBOARD, *words], cwd=project.repo, env=project.env, text=True, **merged).stdout


def _run(project: Project) -> str:
    with project.client() as client:
        return next((line.run for line in client.history(1)), RUN_ON_THE_PAGE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scratch = Project(Path(folder).resolve())
        try:
            fresh = page(scratch)
        finally:
            scratch.close()
    if steady_lines(fresh) != steady_lines(PAGE.read_text(encoding="utf-8")):
        PAGE.write_text(fresh, encoding="utf-8")
