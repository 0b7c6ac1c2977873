"""What a node remembers of the checks that it has run."""

import threading
from contextlib import suppress
from pathlib import Path

from ..workspace.remembered import Remembered
from .outcomes import Outcome
from .scheduling import Scheduler

FORMAT = 1
MOST_OUTCOMES = 500
MOST_BYTES = 200_000_000
MOST_UNSETTLED = 20


class Memory:
    """Outcomes rest on disk, one file for each. Any of them can be worked out again, so a bad one counts as none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / f"format-{FORMAT}"
        self._lock = threading.Lock()
        self._confirmed: dict[str, set[str]] = {}
        self._in_full: dict[str, str] = {}
        """The run in which this process last ran the whole check."""
        self.unsettled = Remembered[str, Outcome](MOST_UNSETTLED)
        """A failure that was seen only once proves nothing, but shows a flake if the same tree passes later."""
        self.turned: dict[str, tuple[float, str]] = {}
        """When a base was found to fail where it had passed, on the monotonic clock, and what to tell the user."""
        self.flaky: set[str] = set()
        """A test that is known to be flaky gets a third try."""
        self.scheduler = Scheduler()

    def recall(self, key: str) -> Outcome | None:
        file = self._folder / key
        with suppress(OSError, ValueError):
            outcome = Outcome.model_validate_json(file.read_bytes())
            file.touch()
            return outcome
        return None

    def keep(self, key: str, outcome: Outcome, run: str, *, in_full: bool) -> None:
        cases = {name: case.but(output="") for name, case in outcome.cases.items()}
        with self._lock, suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = self._folder / "draft"
            draft.write_text(outcome.but(cases=cases, flaky=(), seconds=0.0).model_dump_json(), encoding="utf-8")
            draft.replace(self._folder / key)
            self._confirmed.setdefault(key, set()).add(run)
            if in_full:
                self._in_full[key] = run
            self._forget_the_oldest()

    def _forget_the_oldest(self) -> None:
        files = sorted(((file.stat(), file) for file in self._folder.iterdir()), key=lambda each: -each[0].st_mtime_ns)
        size = 0
        for number, (facts, file) in enumerate(files):
            size += facts.st_size
            if number >= MOST_OUTCOMES or (number and size > MOST_BYTES):
                file.unlink()
                self._confirmed.pop(file.name, None)
                self._in_full.pop(file.name, None)

    def is_confirmed(self, key: str, run: str) -> bool:
        """Whether this process saw it in this run. An older failure may since have been mended by the user."""
        return run in self._confirmed.get(key, ())

    def ran_in_full(self, key: str, run: str) -> bool:
        """Whether its passes, too, were seen in this run."""
        return self._in_full.get(key) == run

    def doubt(self, run: str) -> None:
        with self._lock:
            for runs in self._confirmed.values():
                runs.discard(run)
