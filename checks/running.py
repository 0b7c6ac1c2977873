"""Runs one check once, in a worktree that is ready for it, and reads each test's result."""

import os
import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ..bus.checks import CheckResult
from ..detection import ROOT, Check
from ..processes import Cancel
from ..text import clip, printable, redact
from ..workspace.findings import secrets_of
from ..workspace.hanging import Listener
from ..workspace.tooling import Tooling
from ..workspace.worktree import Worktree
from . import go, reports, scripts, shell
from .hooking import Hooks
from .outcomes import Case, Outcome

MOST_LOG = 32_000_000
"""Characters of a check's output that are searched for TAP."""
MOST_SCRIPT_BYTES = 1_000_000
MOST_NAME = 500

_STOPS_EARLY = re.compile(r"(^|\s)(-x|--(exitfirst|bail|fail-?fast|maxfail|stop-on-\w+))\b")
_LOAD_ERROR = re.compile(r"(?:(?:Error|Exception)(?: \[\w+\])?: |Cannot find ).*")
_MAVEN_FAILURES = re.compile(r"There (are|were) test failures|\[ERROR\] Tests run:")
_MAVEN_CRASH = re.compile(r"forked VM terminated|error in the forked process|There was a timeout")


def read_file(root: Path, path: str) -> str | None:
    file = root / path
    with suppress(OSError, ValueError, RuntimeError):
        if file.resolve().is_relative_to(root) and file.is_file() and file.stat().st_size <= MOST_SCRIPT_BYTES:
            return file.read_text(encoding="utf-8-sig", errors="replace")
    return None


class Trial:
    def __init__(self, worktree: Worktree, tooling: Tooling, check: Check, cancel: Cancel) -> None:
        self._listener = Listener(
            tooling, f"The check `{check.line}`", "mend the test or set `check` in callboard.toml"
        )
        self._worktree = worktree
        self._tooling = tooling
        self._check = check
        self._cancel = cancel
        self._folder = worktree.path / check.folder
        self._hooks = Hooks(worktree.shell.temp)
        self._printed: list[str] = []
        self._room = MOST_LOG
        self._secrets = secrets_of(tooling)
        called = scripts.reach(
            check.command,
            check.folder,
            lambda path: read_file(worktree.path, path),
            lambda: worktree.folder.files(tooling.env).tracked(),
        )
        self._chained = called.chained
        self._maven = any(os.path.basename(word) in ("mvn", "mvnw") for word in called.words)

    def run(self, longest_silence: float, *, observed: bool = True, only: Collection[Case] = ()) -> Outcome:
        """Unless `observed`, it runs just as the user would run it. `only` spares other tests where it can."""
        # Under CI, test runners don't wait for a key or write new snapshots.
        env = self._worktree.shell.environment(self._tooling, self._check.folder) | {"CI": "true"}
        env |= go.marks(env, self._worktree.folder.files(self._tooling.env).tracked())
        script = self._check.command
        if observed:
            env = self._hooks.install(env, maven=self._maven)
            script = self._hooks.kept_on_path(script)
        if only:
            self._hooks.select(only, self._worktree.path)
        if len(shell.working_commands(script)) > 1:
            script = shell.marking_the_last(script, str(self._hooks.last_command_began))
        else:
            self._hooks.last_command_began.touch()
        script = shell.strict(script)
        if self._check.folder != ROOT:
            script = f"cd {shlex.quote(f'./{self._check.folder}')} || exit\n{script}"
        # Jest, for one, keeps its cache there. It is set in the script, since the sandbox sets its own.
        temp = shlex.quote(str(self._worktree.shell.new_temp()))
        script = f"export TMPDIR={temp} TMP={temp} TEMP={temp}; {script}"
        done = self._run_watched(script, env, longest_silence)
        outcome = Outcome(
            command=self._check.line,
            cause=done.cause,
            log=done.output,
            seconds=done.seconds,
            took=done.seconds,
            observed=observed,
        )
        try:
            return self._with_cases(outcome, done)
        except reports.Unreadable as error:
            return outcome.but(broken=True, log=f"{done.output}\nA report of the check cannot be read: {error}.")

    def _run_watched(self, script: str, env: Mapping[str, str], longest_silence: float) -> CheckResult:
        ending = Cancel()

        def look(silence: float) -> None:
            if silence > longest_silence or self._cancel.is_set():
                ending.set()

        with self._listener.listening(look):
            done = self._worktree.shell.run(script, self._tooling, ending, env, self._hear)
        if done.passed or not ending.is_set():
            return done
        note = f"Ended after {longest_silence:.0f} seconds with no output. A test may hang."
        return done.but(cause="overtime", output=f"{done.output}\n{note}".lstrip())

    def _hear(self, text: str) -> None:
        self._listener.hear(text)
        self._room -= len(text)
        if self._room >= 0:
            self._printed.append(text)

    def _with_cases(self, outcome: Outcome, done: CheckResult) -> Outcome:
        if outcome.observed and not self._hooks.are_intact():
            raise reports.Unreadable("it was deleted")
        printed = printable("".join(self._printed))
        written = self._hooks.written()
        cases = [case for path in written for case in reports.from_hook(path, self._worktree.path)]
        # A hook lets its runner exit with 0 if failed tests are all that went wrong, and so does Maven.
        broken = not done.passed
        if self._maven or not written:
            others, whole = self._unhooked_cases(printed)
            cases += others
            fails = any(case.fails for case in others)
            if self._maven:
                broken |= bool(_MAVEN_CRASH.search(printed) or (_MAVEN_FAILURES.search(printed) and not fails))
            elif fails and done.cause == "check":
                broken &= not (whole and self._ran_to_its_end(printed))
        alone = not self._chained and len(shell.working_commands(self._check.command)) == 1
        empty = bool(written) and alone and not cases and not broken
        return outcome.but(cases=reports.by_name(map(self._safe, cases)), broken=broken, empty=empty)

    def _unhooked_cases(self, printed: str) -> tuple[list[Case], bool]:
        """From JUnit XML or else from TAP, and whether the report is whole."""
        began = self._hooks.began_ns
        if self._check.junit:
            found = [path for path in sorted(self._folder.glob(self._check.junit)) if path.lstat().st_ctime_ns >= began]
            files = [file for path in found for file in (reports.new_xml(path, began) if path.is_dir() else [path])]
        else:
            files = list(filter(reports.is_junit, reports.new_xml(self._folder, began)))
        if cases := [case for file in files for case in reports.from_junit(file)]:
            return cases, True
        return reports.from_tap(printed) if re.search(r"^1\.\.\d", printed, re.M) else ([], False)

    def _ran_to_its_end(self, printed: str) -> bool:
        """Where no hook vouches for it, a failed test explains the exit code only if nothing was to come after it."""
        # Gradle has been told to go on, and says why each of its tasks failed.
        others_fail = printed.count("Execution failed for task") > printed.count("> There were failing tests")
        stops = others_fail or self._chained or _STOPS_EARLY.search(self._check.command)
        return self._hooks.last_command_began.exists() and not stops

    def _safe(self, case: Case) -> Case:
        """A name must not depend on which worktree the test ran in."""
        root = f"{self._worktree.path}/"
        title = case.title.replace(root, "").replace(root[:-1], ".").replace(str(self._hooks.folder.parent), "$TMPDIR")
        output = redact(printable(case.output.replace(root, "")), self._secrets) if case.fails else ""
        errors = _LOAD_ERROR.findall(output.replace(root[:-1], ".")) if case.status == "blocked" else []
        return case.but(
            file=printable(case.file),
            title=" ".join(redact(printable(title), self._secrets).split("\n"))[:MOST_NAME],
            output=clip(output, 8000),
            error=errors[-1][:MOST_NAME] if errors else "",
        )
