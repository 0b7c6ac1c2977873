"""What the hooks in Python share. It runs on the project's own Python, which may be as old as 3.7."""

from __future__ import annotations

import json
import os
import time

HOOKS = os.path.dirname(os.path.abspath(__file__))
VARIABLE = "CALLBOARD_REPORTS"
MOST_OUTPUT = 20_000


class Report:
    """The results of one run of one runner. While it is open, no process that starts from here is hooked."""

    def __init__(self) -> None:
        self._folder = os.environ.pop(VARIABLE)
        for variable in ("PYTHONPATH", "PATH"):
            _take_hooks_off(variable)
        self._started = time.time_ns()
        self.tests: dict[tuple[str, str], dict[str, object]] = {}
        self.only: list[dict[str, str]] | None = None
        selection = os.path.join(self._folder, "only.json")
        if os.path.exists(selection):
            with open(selection, encoding="utf-8") as file:
                self.only = json.load(file)

    def add(self, file: str, title: str, status: str, output: str = "", *, in_source: bool = False) -> None:
        """A test may be added once for each of its phases. A failure in any of them stands."""
        new: dict[str, object] = {"file": file, "title": title, "status": status, "output": "", "in_source": in_source}
        test = self.tests.setdefault((file, title), new)
        if test["status"] != "failed":
            test["status"] = status
        test["output"] = f"{test['output']}{output}"[-MOST_OUTPUT:]

    def has_failed(self, file: str, title: str) -> bool:
        return self.tests.get((file, title), {}).get("status") == "failed"

    def has_failures(self) -> bool:
        return any(test["status"] in ("failed", "blocked") for test in self.tests.values())

    def close(self) -> None:
        """A process may run its runner again."""
        os.environ[VARIABLE] = self._folder

    def save(self) -> None:
        path = os.path.join(self._folder, f"{self._started // 1000}-{os.getpid()}.report")
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"tests": list(self.tests.values())}, file)


def _take_hooks_off(variable: str) -> None:
    """Tests see the environment that they would see without us."""
    entries = [entry for entry in os.environ.pop(variable, "").split(os.pathsep) if not entry.startswith(HOOKS)]
    if any(entries):
        os.environ[variable] = os.pathsep.join(entries)


def is_wanted() -> bool:
    return VARIABLE in os.environ
