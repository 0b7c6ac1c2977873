"""An agent's worktree: its jobs, its set-up, its checks and the snapshots of its work."""

import re
import threading
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ..bus.checks import CheckResult
from ..bus.work import Change
from ..detection import detect
from ..processes import Cancel, free_port
from ..sandbox.confinement import Confinement, confine
from ..sandbox.running import run_confined
from ..text import clip, printable, redact
from . import readying
from .environment import own_venv, worktree_env
from .findings import copied_secrets
from .git import PRIVATE_REFS, Git, listing, ref_name, terminated
from .leftovers import is_usual, remove, seal, sweep, under
from .site import Site
from .staging import look, stage
from .tooling import Tooling

MAX_CHECK_OUTPUT = 16_000
WORK_REFS = f"{PRIVATE_REFS}work/"
SAVED_REFS = f"{PRIVATE_REFS}saved/"

_KILLED = (-9, 128 + 9)
"""A command that something else has killed, as for want of memory, has not judged the work. It gets one more try."""
SNAPSHOT_SUBJECT = "Callboard snapshot of "

_ports: set[int] = set()
_handing_out_ports = threading.Lock()


class Worktree:
    """One call runs at a time. Others wait for it."""

    def __init__(self, site: Site, records: Path) -> None:
        self.site, self.path = site, site.path
        self.branch = ""
        self.fresh = False
        self.lock = threading.RLock()
        self.env: Mapping[str, str] | None = None
        """The environment of the last job, for calls that bring none."""
        self._records = records
        self._port = 0
        self._exact: str | None = None
        """The commit that the tracked files are known to be, because nobody has been handed them since."""
        self._checked: str | None = None
        """What `_exact` was when the check began."""
        self._swept: list[str] = []

    def ensure(self, commit: str, env: Mapping[str, str]) -> bool:
        """Makes the worktree if it is missing or half made, and says whether it did."""
        with self.lock:
            self.env = env
            if self.site.exists():
                return False
            self.site.make(commit, env)
            self._exact = commit
            self._take_branch(self.site.open(env), commit)
            return True

    def assign(self, branch: str, commit: str, env: Mapping[str, str]) -> bool:
        """Gives it to the agent whose branch this is, and says whether it had to be made."""
        with self.lock:
            old, self.branch = self.branch, branch
            made = self.ensure(commit, env)
            if not made and old != branch:
                git = self.site.open(env)
                self._take_branch(git, self._exact or git.resolve("HEAD")[0] or commit)
            if old and old != branch:
                Git(self.path, env).set_refs({f"refs/heads/{old}": None})
            return made

    def _take_branch(self, git: Git, commit: str) -> None:
        if self.branch:
            git.set_refs({f"refs/heads/{self.branch}": commit})
        self.site.attach(git, self.branch, commit)

    def begin(self, job: str, commit: str, env: Mapping[str, str], *, writes: bool) -> None:
        """Makes the files exactly `commit`, unless `job` is a writing job that is taken up again."""
        with self.lock:
            self.ensure(commit, env)
            contents = self.site.contents
            git = self.site.open(env)
            if not (writes and job == contents.job):
                self.park(env)
                start = contents.parked.get(f"{job} {commit}", commit) if writes else commit
                if contents.job and start != self._exact:
                    # Were we killed during the reset, the job must not take the half-reset files for its own.
                    contents.job = ""
                    self.site.store()
                self._swept = []
                if start != self._exact:
                    self._reset(git, start)
                if start != self._exact or writes:
                    self._swept = sweep(git, self.site.kept(), contents.folders)
                if writes:
                    contents.parked.pop(f"{job} {commit}", None)
                contents.job, contents.start, contents.before_setup = job if writes else "", commit, None
            contents.unsaved, self._exact = writes, None
            self.site.store()

    def _reset(self, git: Git, commit: str) -> None:
        self.site.attach(git, self.branch, commit)
        self.site.reveal(git)
        copies = seal(self.path, self.site.contents.copies)
        git("reset", "-q", "--hard", commit, "--")
        self.site.trust_index()
        readying.reapply_patches(self.site, git)
        # A copy may stand in for a tracked file, which the reset has just put back.
        overwritten = copies != seal(self.path, self.site.contents.copies)
        if overwritten or ((self.path / ".gitmodules").exists() and look(git).submodules):
            self.site.contents.fingerprint = ""

    def park(self, env: Mapping[str, str], *, whatever_the_job: bool = False) -> str | None:
        """Saves the files of a writing job that has had no snapshot, and returns the ref if there were any."""
        with self.lock:
            contents = self.site.contents
            if not (self.site.exists() and (contents.unsaved or whatever_the_job)):
                return None
            git = self.site.open(env)
            parents = self._heads(git) or [contents.start or git.stand_in()]
            start = contents.start if contents.unsaved else parents[0]
            findings = stage(self.site, git, start).findings
            ref = None
            if findings.deltas or parents != [start]:
                commit = git.private_commit(findings.tree, parents, "Unfinished work")
                ref = self.keep_saved(git, commit)
                contents.parked = dict([*contents.parked.items(), (f"{contents.job} {start}", commit)][-20:])
            contents.job, contents.unsaved, self._exact = "", False, None
            self.site.store()
            return ref

    def _heads(self, git: Git) -> list[str]:
        """An agent may have committed on its own branch and then left it."""
        return [commit for commit in dict.fromkeys(git.resolve("HEAD", f"refs/heads/{self.branch}")) if commit]

    def keep_saved(self, git: Git, commit: str) -> str:
        ref = f"{SAVED_REFS}{self.branch.removeprefix('agent/') or self.site.key}-{commit[:8]}"
        git.set_refs({ref: commit})
        return ref

    def commands(self, tooling: Tooling) -> tuple[str, str]:
        """The set-up and the check, as given or as detected here."""
        found = detect(self.path, tooling)
        return found.setup, found.check

    def confinement(self, tooling: Tooling) -> Confinement | None:
        """The sandbox for whatever runs here, if there is one."""
        return confine(tooling.sandbox, tooling.env, self.site.repo, self.path)

    def environment(self, tooling: Tooling) -> dict[str, str]:
        return self._environment(tooling, borrow=not own_venv(self.path))

    def _environment(self, tooling: Tooling, *, borrow: bool) -> dict[str, str]:
        with _handing_out_ports:
            while not self._port:
                self._port = 0 if (port := free_port()) in _ports else port
            _ports.add(self._port)
        return worktree_env(tooling.env, self.path, self.site.repo, borrow=borrow) | {"PORT": str(self._port)}

    def set_up(self, tooling: Tooling, cancel: Cancel | None = None) -> CheckResult:
        def shell(step: str) -> CheckResult:
            # Our own commands build on the user's Python. Theirs must not install into it.
            env = self._environment(tooling, borrow=tooling.setup is None or step == "python3 -m venv .venv")
            return self.run(step, tooling, cancel, {"CI": "true", "GIT_TERMINAL_PROMPT": "0", **env})

        with self.lock:
            return readying.set_up(self.site, self.site.open(tooling.env), tooling, self.commands(tooling)[0], shell)

    def ready_for_check(self, tooling: Tooling, cancel: Cancel | None = None) -> CheckResult:
        """Leaves the files that would land and a fresh set-up. A pass's output names what had to be removed."""
        git, contents = self.site.open(tooling.env), self.site.contents
        self._checked, self._exact = self._exact, None
        if contents.unsaved:
            stage(self.site, git, contents.start)
        swept = self._swept + sweep(git, self.site.kept(), contents.folders)
        readying.forget_if_tampered(self.site, git)
        if not (ready := self.set_up(tooling, cancel)).passed:
            return ready
        if missed := [path for path in swept if not is_usual(self.path, path)]:
            note = f"Git ignores or cannot hold these, so they were removed before the check: {listing(missed)}."
            return ready.but(output=note)
        return ready.but(output="")

    def tidy(self, tooling: Tooling) -> None:
        """Takes back what a check wrote, and remembers the paths for when an agent runs it."""
        git = self.site.open(tooling.env)
        exact = self._checked
        contents, status = self.site.contents, look(git)
        left = [path for path in status.untracked if not under(path, self.site.kept())]
        self.site.learned.add(git, left)
        for path in left:
            if not path.startswith("target/") or not is_usual(self.path, path):
                remove(self.path / path)
        if changed := [path for path in status.changed if path not in (*contents.patches, *contents.copies)]:
            git("checkout-index", "--force", "-z", "--stdin", stdin=terminated(changed))
        readying.reseal(self.site)
        if not (status.staged or contents.job or contents.patches) and status.head == (exact or contents.start):
            self._exact = status.head

    def run(self, command: str, tooling: Tooling, cancel: Cancel | None, env: Mapping[str, str]) -> CheckResult:
        started = time.monotonic()
        shell = partial(
            run_confined,
            self.confinement(tooling),
            cwd=self.path,
            env=env,
            records=self._records,
            timeout=tooling.timeout,
            cancel=cancel,
        )
        done = shell(command)
        if done.code in _KILLED and not (done.timed_out or done.cancelled):
            done = shell(command)
        output = clip(
            redact(printable(done.output), (*tooling.secrets, *copied_secrets(tooling.copies))), MAX_CHECK_OUTPUT
        )
        result = CheckResult(passed=not done.code, command=command, output=output, seconds=time.monotonic() - started)
        if done.timed_out:
            return result.but(cause="overtime", output=f"{output}\nEnded after {tooling.timeout:g} seconds.".lstrip())
        # A script or a dependency that is missing may be the agent's to add. A program that the command names is not.
        unknown = re.findall(r"^\S*sh: (?:(?:line )?\d+: )?([^\s/]+): (?:command )?not found", output, re.M)
        if done.code == 127 and set(unknown) & set(re.split(r"[\s;&|()]+", command)):
            return result.but(cause="missing")
        return result

    def snapshot(self, base: str, ref: str, tooling: Tooling, conflicts: Sequence[str] = ()) -> Change:
        """All that the agent left, as one private commit on top of `base`."""
        with self.lock:
            self.ensure(self.site.contents.start or base, tooling.env)
            git, contents = self.site.open(tooling.env), self.site.contents
            contents.copies = sorted({*contents.copies, *tooling.copies})
            staged = stage(self.site, git, base)
            commit = git.private_commit(staged.findings.tree, [base], SNAPSHOT_SUBJECT + ref_name(ref))
            head = f"refs/heads/{self.branch}" if self.branch else "HEAD"
            git.set_refs({WORK_REFS + ref_name(ref): commit, head: commit})
            self.site.attach(git, self.branch, commit)
            contents.unsaved, self._exact = False, commit if staged.exact else None
            self.site.store()
            return staged.findings.change(commit, tooling, self.commands(tooling)[1], conflicts, staged.notes)
