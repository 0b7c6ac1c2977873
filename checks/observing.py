"""Finds a check's outcome on a commit: from memory where that can be trusted, and else by running it."""

import hashlib
import math
import threading
import time
from collections.abc import Callable, Collection, Generator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from ..bus import jobs
from ..bus.timing import Stopwatch
from ..detection import Check
from ..errors import CallboardError
from ..processes import Cancel
from ..workspace.git import Git
from ..workspace.tooling import Tooling
from ..workspace.worktree import Worktree
from .memory import Memory
from .outcomes import Case, Outcome
from .running import Trial
from .scheduling import Stopped
from .trees import Trees
from .verdicts import settled, turned_since

SPARE_SECONDS = 15
LEAST_SILENCE = 300

Acceptable = Callable[[Outcome], bool]


class Observer:
    """Works in one job's worktree, which it moves to whichever commit it needs."""

    def __init__(
        self,
        job: jobs.Check,
        worktree: Worktree,
        tooling: Tooling,
        memory: Memory,
        cancel: Cancel,
        stopwatch: Stopwatch,
    ) -> None:
        self._job = job
        self._worktree = worktree
        self._tooling = tooling
        self._memory = memory
        self._cancel = cancel
        self._stopwatch = stopwatch
        self._began = time.monotonic()
        self._at = job.commit
        self._used = False
        self._with_old_failures: set[Check] = set()
        self._silences: dict[Check, float] = {}
        self.trees = Trees(Git(worktree.repo, tooling.env))

    def go_to(self, commit: str, *, afresh: bool = False) -> None:
        """`afresh` takes back whatever a check has written."""
        if commit != self._at or (afresh and self._used):
            self._worktree.begin(self._job.id, commit, self._tooling.env, writes=False)
            self._at = commit
            self._used = False

    def checks_at(self, commit: str) -> tuple[Check, ...]:
        recipes = self._worktree.recipes
        if self._tooling.check is None and not self._tooling.checks:
            if (known := recipes.known_checks(commit, self._tooling)) is not None:
                return known
            self.go_to(commit, afresh=True)
        return recipes.of(self._tooling).checks

    def known(self, commit: str, check: Check) -> Outcome | None:
        """What is remembered, if it can be trusted. A pass can, unless work is to land by it."""
        key = self._key(commit, check)
        outcome = self._memory.recall(key)
        return outcome if outcome and (outcome.green or self._memory.is_confirmed(key, self._job.run)) else None

    def awaited(self, commit: str, check: Check) -> Outcome | None:
        """As `known`, once any job that is working it out has done so."""
        with self._working_out(self._key(commit, check)):
            return self.known(commit, check)

    def as_found(self, commit: str, check: Check) -> Outcome:
        """For a commit whose failures are nobody's fault. One that is remembered needs only to be seen once more."""
        key = self._key(commit, check)
        with self._working_out(key):
            self._stop_if_turned(key)
            outcome = self.known(commit, check) or self._found_anew(commit, check, key)
        if outcome.failing:
            self._with_old_failures.add(check)
        return outcome

    def _found_anew(self, commit: str, check: Check, key: str) -> Outcome:
        old = self._memory.recall(key)
        if old and not old.broken and (outcome := self._confirmed(commit, check, old)):
            self._keep(key, outcome, in_full=False)
            return outcome
        outcome = self._settle(
            commit, check, lambda new: new.green or bool(old and _alike(old, new)), *self._run(commit, check)
        )
        self._keep(key, outcome)
        return outcome

    def _confirmed(self, commit: str, check: Check, old: Outcome) -> Outcome | None:
        again, _ = self._run(commit, check, only=[old.cases[name] for name in old.failing])
        return old.but(seconds=again.seconds) if set(old.failing) <= set(again.failing) else None

    def question_the_base(self, check: Check, failure: Outcome) -> None:
        """Before work is blamed. A pass on the base may date from a day when some service was still up.

        What fails there now is not simply excused, since the work's own check may have broken what the two share.
        The run waits for the user instead.
        """
        base = self._job.base
        key = self._key(base, check)
        with self._working_out(key):
            old = self._memory.recall(key)
            if old and not old.broken and not self._memory.ran_in_full(key, self._job.run):
                passed = [case for name in failure.failing if (case := old.cases.get(name)) and not case.fails]
                if failure.broken or (passed and not self._run(base, check, only=passed)[0].green):
                    self._run_the_base_again(check, key, old)
            self._stop_if_turned(key)

    def _run_the_base_again(self, check: Check, key: str, old: Outcome) -> None:
        base = self._job.base
        new = self._settle(base, check, lambda each: not turned_since(old, each), *self._run(base, check))
        self._keep(key, new)
        if account := turned_since(old, new):
            self._memory.doubt(self._job.run)  # the user may mend it before the run goes on
            self._memory.turned[key] = time.monotonic(), account

    def _stop_if_turned(self, key: str) -> None:
        """A job that began later than the finding was started by the user, who has been told."""
        if (turned := self._memory.turned.get(key)) and turned[0] >= self._began:
            raise CallboardError(turned[1])

    @contextmanager
    def _working_out(self, key: str) -> Generator[None]:
        """A wait for another job's check, even of another run, is time that goes to checks."""
        with ExitStack() as held:
            with self._stopwatch.timing("check"):
                held.enter_context(self._memory.scheduler.working_out(key, self._cancel))
            yield

    def judged(self, commit: str, check: Check, acceptable: Acceptable) -> Outcome:
        """For work. Nobody is blamed for a failure that is only remembered, or that was seen only once.

        Nor does work pass on the word of another run, since the machine's tools may have changed.
        """
        key = self._key(commit, check)
        known = self.awaited(commit, check)
        if known and self._memory.ran_in_full(key, self._job.run) and acceptable(known):
            return known
        # Whoever builds on this tree waits for its first run. The rest may need the base, and so must hold up nobody.
        with self._working_out(key):
            first, crowded = self._run(commit, check)
            if first.green:
                self._keep(key, first)
        earlier = self._memory.unsettled.take(key)
        seen_before = known and _alike(known, first)
        if first.cause == "check" and not acceptable(first) and not seen_before:
            if self._job.parts and not self._may_be_flaky(first):  # each task's own check is the second look
                self._memory.unsettled.put(key, first)
                return first
            with self._stopwatch.timing("check"):
                self._memory.scheduler.give_way(self._cancel, 2 * first.seconds)
        outcome = first if seen_before else self._settle(commit, check, acceptable, first, crowded)
        if not acceptable(outcome) and set(outcome.failing) & self._memory.flaky:
            outcome = settled(outcome, self._run(commit, check, alone=True)[0])
        if earlier and acceptable(outcome):
            outcome = outcome.but(flaky=(*outcome.flaky, *settled(earlier, outcome).flaky))
        if outcome is not first or not first.green:
            self._keep(key, outcome)
        return outcome

    def _may_be_flaky(self, failure: Outcome) -> bool:
        return not self._memory.flaky.isdisjoint((*failure.failing, failure.command))

    def selected(self, commit: str, check: Check, only: Collection[Case], usual_seconds: float) -> Outcome:
        """The work waits for this run, and a test of a mended endless loop never ends without the change."""
        return self._run(commit, check, only=only, seconds=SPARE_SECONDS + 2 * usual_seconds)[0]

    def _settle(
        self, commit: str, check: Check, acceptable: Acceptable, first: Outcome, crowded: threading.Event
    ) -> Outcome:
        """The whole check is run again, since a test that another one breaks would pass if it ran by itself."""
        if first.cause != "check" or acceptable(first):
            return first
        # A check must never fail for our hooks, so a failure that no test accounts for is tried without them too.
        # That is of no use where it passes only with them, because they let it go on past an excused test.
        needs_hooks = check in self._with_old_failures
        outcome = settled(first, self._run(commit, check, alone=True, observed=needs_hooks or bool(first.failing))[0])
        if outcome.broken and outcome.failing and not needs_hooks:
            plain, _ = self._run(commit, check, alone=True, observed=False)
            if plain.green:
                return plain.but(seconds=outcome.seconds + plain.seconds)
        if outcome.flaky and crowded.is_set():
            self._memory.scheduler.one_at_a_time = True
        return outcome

    def _run(
        self,
        commit: str,
        check: Check,
        *,
        alone: bool = False,
        observed: bool = True,
        only: Collection[Case] = (),
        seconds: float = math.inf,
    ) -> tuple[Outcome, threading.Event]:
        """The event is set if another check ran beside it."""
        self.go_to(commit, afresh=True)
        self._used = True
        with self._stopwatch.timing("setup", counts=bool(self._worktree.recipes.steps(self._tooling))):
            ready = self._worktree.ready_for_check(self._tooling, self._cancel)
        crowded = threading.Event()
        if ready.passed:
            with self._stopwatch.timing("check"), self._memory.scheduler.running(self._cancel, alone=alone) as crowded:
                tooling = replace(self._tooling, timeout=min(seconds, self._tooling.timeout))
                silence = self._longest_silence(commit, check)
                # Where nothing says how long the check should take, only the user can tell that it hangs.
                warns = self._job.scope in ("base", "final") and silence == math.inf
                trial = Trial(self._worktree, tooling if warns else replace(tooling, warn=None), check, self._cancel)
                outcome = trial.run(silence, observed=observed, only=only)
            self._worktree.note_check_outputs(self._tooling)
        else:
            outcome = Outcome(
                broken=True, cause="setup", command=ready.command, log=ready.output, seconds=ready.seconds
            )
        if self._cancel.is_set():
            raise Stopped
        return outcome, crowded

    def _longest_silence(self, commit: str, check: Check) -> float:
        """A test that hangs prints nothing, unlike a build or a suite that has grown."""
        if self._job.base in ("", commit):
            return math.inf
        if check not in self._silences and (base := self._memory.recall(self._key(self._job.base, check))):
            took = base.took if base.judges_by_test and base.took else math.inf
            self._silences[check] = max(LEAST_SILENCE, self._tooling.timeout / 10) + 3 * took
        return self._silences.get(check, math.inf)

    def _keep(self, key: str, outcome: Outcome, *, in_full: bool = True) -> None:
        self._memory.flaky.update(outcome.flaky)
        if outcome.cause in ("check", "overtime"):
            self._memory.keep(key, outcome, self._job.run, in_full=in_full)

    def _key(self, commit: str, check: Check) -> str:
        tooling = self._tooling
        tree = self._job.tree if commit == self._job.commit and self._job.tree else self.trees.tree(commit)
        setups = tooling.setup, [(each.folder, each.setup) for each in tooling.checks.values()]
        facts = tree, check.command, check.folder, check.junit, setups, sorted(tooling.copies.items())
        return hashlib.sha256(repr(facts).encode()).hexdigest()


def _alike(old: Outcome, new: Outcome) -> bool:
    return old.broken == new.broken and set(old.failing) == set(new.failing)
