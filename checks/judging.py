"""Answers a check job: which checks a commit meets, whether it passes them, and what it does to the tests."""

from ..bus import jobs
from ..bus.checks import CheckResult, Evidence
from ..bus.timing import Stopwatch
from ..detection import Check
from ..processes import Cancel
from ..text import printable
from ..workspace.tooling import Tooling
from ..workspace.worktree import Worktree
from . import sharing, verdicts
from .memory import Memory
from .observing import Observer
from .outcomes import Case, Outcome
from .own_files import as_they_were
from .running import read_file
from .scheduling import Stopped
from .scripts import is_test_file
from .verdicts import Finding


def judge(
    job: jobs.Check,
    worktree: Worktree,
    tooling: Tooling,
    memory: Memory,
    cancel: Cancel,
    stopwatch: Stopwatch | None = None,
) -> CheckResult:
    """The worktree must be at the job's commit."""
    with worktree.lock, memory.scheduler.job(cancel):
        observer = Observer(job, worktree, tooling, memory, cancel, stopwatch or Stopwatch())
        if job.scope == "base":  # the run has begun or resumed, and the user may have mended what failed
            memory.doubt(job.run)
        try:
            judging = _Judging(job, worktree, observer)
            return judging.base() if job.scope == "base" else judging.work()
        except Stopped:
            return CheckResult(passed=False, output="The check was stopped.")


class _Judging:
    def __init__(self, job: jobs.Check, worktree: Worktree, observer: Observer) -> None:
        self._scope = job.scope
        self._commit = job.commit
        # A job that release 0.1 left in the journal names neither, and so has nothing excused.
        self._base = job.base
        self._since = job.since or job.base
        self._parts = job.parts
        self._root = worktree.path
        self._observer = observer
        self._trees = observer.trees
        self._own = observer.checks_at(job.commit)
        self._of_base = observer.checks_at(job.base) if job.base else ()

    def base(self) -> CheckResult:
        findings: list[Finding] = []
        for check in self._own:
            findings.append(verdicts.on_base(self._observer.as_found(self._commit, check)))
            if findings[-1].outcome.cause == "setup":
                break
        result = verdicts.result_of(findings, Evidence())
        return result.but(others_judge=bool(result.unjudged) and len(result.unjudged) < len(findings))

    def work(self) -> CheckResult:
        """A check that the base has stays, so that no change can swap it for another."""
        checks = _joined(self._of_base, self._own)
        if self._scope == "task" and self._since and checks:
            checks = _joined(self._of_base, self._observer.checks_at(self._since), self._own)
        removed = [check for check in checks if self._is_removed(check)]
        due = [check for check in checks if check not in removed]
        findings: dict[Check, Finding] = {}
        for check in filter(self._is_met, due):
            finding = self._own_part(check, self._finding(self._commit, check))
            if not (finding.as_before and self._is_left_for_the_end(check)):
                findings[check] = finding
            if finding.outcome.cause == "setup":
                break
        if self._parts:
            result = verdicts.result_of(list(findings.values()), Evidence())
            shares = self._shares(findings) if result.passed and not removed else {}
            return result.but(evidence_by_task=shares, partial=len(findings) < len(due))
        shown: list[Evidence] = []
        altered = [f"{check.folder}/" for check in removed if self._scope == "task" and check.concerns(self._changed())]
        if self._scope == "task" and self._since and all(finding.passed for finding in findings.values()):
            for check, finding in findings.items():
                found = verdicts.evidence(self._before(check, finding.outcome), finding.outcome)
                shown.append(self._tried_without(check, finding.outcome, found, self._since, self._commit))
                altered += self._altered(check, finding.outcome, shown[-1])
        result = verdicts.result_of(list(findings.values()), verdicts.joined(shown))
        unloadable = [file for finding in findings.values() for file in finding.unloadable if file in self._changed()]
        return result.but(
            altered=tuple(map(printable, dict.fromkeys(altered))),
            unloadable=tuple(dict.fromkeys(unloadable)),
            partial=len(findings) < len(due) or bool(result.inherited),
        )

    def _shares(self, findings: dict[Check, Finding]) -> dict[str, Evidence]:
        """Each task's own evidence. There is none if the work changes a check, which only its author may answer for."""
        if any(each.unloadable or self._is_new(check) or self._as_it_was(check) for check, each in findings.items()):
            return {}
        files = {part.task: self._trees.deltas(part.base, part.commit) for part in self._parts}
        shown: dict[str, list[Evidence]] = {task: [] for task in files}
        for check, finding in findings.items():
            now = finding.outcome
            added = sharing.added_by(verdicts.evidence(self._before(check, now), now), now, files)
            if added is None:
                return {}
            for part in self._parts:
                shown[part.task].append(self._tried_without(check, now, added[part.task], part.base, part.commit))
        return {task: verdicts.joined(each) for task, each in shown.items()}

    def _changed(self) -> list[str]:
        return list(self._trees.deltas(self._since, self._commit))

    def _is_removed(self, check: Check) -> bool:
        """A package that is deleted or moved takes its check with it, once the user has approved."""
        return check not in self._own and check.folder != "." and not self._trees.has(self._commit, check.folder)

    def _is_met(self, check: Check) -> bool:
        if self._scope == "final" or not self._since:
            return True
        if not (check.concerns(self._changed() if check.paths is not None else ()) or self._edits_its_files(check)):
            return False
        known = self._observer.known(self._base, check) if len(self._of_base) > 1 else None
        return not (known and known.broken and not known.cases and self._is_left_for_the_end(check))

    def _edits_its_files(self, check: Check) -> bool:
        """Such work could weaken the check for all that follows, so it meets the check whatever its `paths` say."""
        return self._scope == "task" and not check.final_only and bool(self._as_it_was(check))

    def _is_left_for_the_end(self, unjudged: Check) -> bool:
        """If no check can judge tasks, the rules ask for one only where the task is the whole of the run."""
        others = (self._on_base(check) for check in self._of_base if check != unjudged)
        return self._scope != "final" and any(outcome and outcome.judges_by_test for outcome in others)

    def _on_base(self, check: Check) -> Outcome | None:
        return self._observer.as_found(self._base, check) if check in self._of_base else None

    def _finding(self, commit: str, check: Check) -> Finding:
        def held_against_base(outcome: Outcome) -> Finding:
            if (outcome.green and not outcome.empty) or outcome.cause == "setup" or not self._base:
                return verdicts.against_base(outcome, None, ())
            return verdicts.against_base(outcome, self._on_base(check), self._trees.deltas(self._base, commit))

        def is_acceptable(outcome: Outcome) -> bool:
            finding = held_against_base(outcome)
            return finding.passed or finding.as_before

        outcome = self._observer.judged(commit, check, is_acceptable)
        blames = not self._parts and outcome.cause != "setup" and not is_acceptable(outcome)
        if blames and check in self._of_base:
            self._observer.question_the_base(check, outcome)
        return held_against_base(outcome)

    def _own_part(self, check: Check, finding: Finding) -> Finding:
        """Earlier work outside the check's `paths` may have broken it. That is left for the final tree."""
        if finding.passed or finding.as_before or finding.outcome.cause not in ("check", "overtime"):
            return finding
        if check.paths is None or self._scope == "final" or self._parts or self._since == self._base:
            return finding
        beneath = self._observer.as_found(self._since, check)
        return verdicts.against_beneath(finding, beneath, self._changed())

    def _is_new(self, check: Check) -> bool:
        return check not in self._of_base and check not in self._observer.checks_at(self._since)

    def _before(self, check: Check, now: Outcome) -> Outcome:
        """Its outcome without the task. A check that names no tests now is not run for that."""
        if self._is_new(check):
            return Outcome()
        if now.cases or now.empty:
            return self._observer.as_found(self._since, check)
        on_base = self._observer.awaited(self._base, check)
        if on_base and not on_base.cases:  # it has never named any, so no other job's run is worth waiting for
            return self._observer.known(self._since, check) or Outcome()
        return self._observer.awaited(self._since, check) or Outcome()

    def _tried_without(self, check: Check, now: Outcome, evidence: Evidence, since: str, commit: str) -> Evidence:
        """Adds which of a change's new tests fail without the rest of it."""
        deltas = self._trees.deltas(since, commit)
        tests = {path: (delta.new_mode, delta.new_id) for path, delta in deltas.items() if is_test_file(path)}
        added = {name: now.cases[name] for name in evidence.added if _is_separable(now.cases[name])}
        if not (added and tests):
            return evidence
        if len(tests) == len(deltas):
            return evidence.but(fail_without=())
        without = self._observer.selected(self._trees.variant(since, tests), check, added.values(), now.seconds)
        failing = verdicts.failing_without(added, without)
        return evidence.but(fail_without=failing if failing or len(added) == len(evidence.added) else None)

    def _as_it_was(self, check: Check) -> dict[str, str | None]:
        deltas = self._trees.deltas(self._since, self._commit)

        def text_before(path: str) -> str | None:
            return self._trees.text(deltas[path].old_id) if path in deltas else read_file(self._root, path)

        self._observer.go_to(self._commit)
        return as_they_were(
            check.command,
            check.folder,
            deltas,
            text_before,
            lambda path: read_file(self._root, path),
            lambda: self._trees.paths(self._since),
            lambda folder: bool(folder) and not self._trees.has(self._since, folder),
        )

    def _altered(self, check: Check, now: Outcome, evidence: Evidence) -> list[str]:
        if self._is_new(check):
            return []
        deltas = self._trees.deltas(self._since, self._commit)
        restored = self._as_it_was(check)
        if not restored:
            # Whatever keeps every test from running, such as a property in pom.xml, is a setting of the check.
            silenced = evidence.no_longer_run and not any(case.ran for case in now.cases.values())
            return [path for path in deltas if not is_test_file(path)][:20] if silenced else []
        entries = {
            path: (deltas[path].old_mode, deltas[path].old_id) if text is None else ("100644", self._trees.blob(text))
            for path, text in restored.items()
        }
        finding = self._finding(self._trees.variant(self._commit, entries), check)
        new_files = [path for path, delta in deltas.items() if delta.status == "A"]
        return [] if verdicts.passes_as_it_was(finding, (*evidence.added, *now.failing), new_files) else list(restored)


def _is_separable(case: Case) -> bool:
    """Whether a test can be had without the change to the code that it tests."""
    return not case.in_source and (not case.file or is_test_file(case.file))


def _joined(*lists: tuple[Check, ...]) -> list[Check]:
    """A check is left out if an earlier list has one of its name, or with its command."""
    checks: list[Check] = []
    for later in lists:
        taken = {key for check in checks for key in (check.name, check.line)}
        checks += [check for check in later if check.name not in taken and check.line not in taken]
    return checks
