"""What the hooks in Python share. It runs on the project's own Python, which may be as old as 3.7."""

from __future__ import annotations

import json
import os
import time

VARIABLE = "CALLBOARD_REPORTS"
MOST_OUTPUT = 20_000


class Report:
    """The results of one run of one runner. While it is open, no process that starts from here is hooked."""

    def __init__(self) -> None:
        self._folder = os.environ.pop(VARIABLE)
        self._started = time.time_ns()
        self.tests: dict[str, dict[str, str]] = {}
        self.only: list[dict[str, str]] | None = None
        selection = os.path.join(self._folder, "only.json")
        if os.path.exists(selection):
            with open(selection, encoding="utf-8") as file:
                self.only = json.load(file)

    def add(self, file: str, title: str, status: str, output: str = "") -> None:
        """A test may be added once for each of its phases. A failure in any of them stands."""
        test = self.tests.setdefault(f"{file}\0{title}", {"file": file, "title": title, "status": status, "output": ""})
        if test["status"] != "failed":
            test["status"] = status
        test["output"] = (test["output"] + output)[-MOST_OUTPUT:]

    def has_failures(self) -> bool:
        return any(test["status"] in ("failed", "blocked") for test in self.tests.values())

    def close(self) -> None:
        """A process may run its runner again."""
        os.environ[VARIABLE] = self._folder

    def save(self) -> None:
        path = os.path.join(self._folder, f"{self._started // 1000}-{os.getpid()}.report")
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"tests": list(self.tests.values())}, file)


def is_wanted() -> bool:
    return VARIABLE in os.environ
