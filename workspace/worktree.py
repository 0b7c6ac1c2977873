"""An agent's worktree: its jobs and its set-up."""

import stat
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from ..bus.checks import CheckResult
from ..bus.work import Change
from ..detection import Step
from ..processes import Cancel
from ..text import clip
from . import branches, scratch
from .cargo import CargoBuilds
from .disk import make_room, move_to_trash
from .folder import WorktreeFolder
from .git import Blocked, Git
from .leftovers import CheckOutputs, is_cache, is_installed
from .login_setup import LoginSetup
from .outputs import Outputs
from .readying import READY, Readying, Use
from .recipes import Recipes
from .saving import Parked, save_unfinished
from .shell import Shell
from .snapshots import Snapshots, carry_over
from .staging import stage_tracked
from .tooling import MOST_FILE_BYTES, Tooling
from .upgrading import take_over
from .walking import walk


class NeedsLogin(Blocked):
    """A set-up failed for want of a registry login, which no agent can mend."""


class Worktree:
    """One call runs at a time. Others wait for it."""

    def __init__(self, folder: WorktreeFolder, records: Path) -> None:
        self.folder = folder
        self.repo = folder.layout.repo
        self.agent = ""
        """Empty for a worktree that no agent works in, which has no branch."""
        self.fresh = False
        self.stocking = False
        self.lock = threading.RLock()
        self.env: Mapping[str, str] | None = None
        """The environment of the last job, for calls that bring none."""
        self.job_over: threading.Event | None = None
        """Once it is set, the worktree is idle and may give up its copy of the set-up."""
        self.neighbours: Callable[[], Iterable[Worktree]] = list
        """The other worktrees of its run."""
        self.shell = Shell(folder, records)
        self._outputs = Outputs(folder)
        self._unused = False
        """Nothing has run here since the files were made those of their commit."""
        self._resumed = False
        """The files may hold the work of a job that was taken up again."""
        self.recipes = Recipes(folder)
        self._failures: dict[tuple[str, tuple[Step, ...]], CheckResult] = {}
        """By its commit and its steps, the last set-up here, if that failed."""

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def branch(self) -> str:
        return self.folder.contents.branch

    def _own_branch(self, env: Mapping[str, str]) -> str | None:
        return branches.branch_name(self.agent, self.folder.key, self.folder.refs(env)) if self.agent else None

    def ensure(self, commit: str, env: Mapping[str, str]) -> bool:
        """Makes the worktree if it is missing or half made, and says whether it did."""
        with self.lock:
            self.env = env
            if self.folder.exists():
                self._take_over(env)
                return False
            self.folder.make(commit, env)
            self._outputs = Outputs(self.folder)
            self.recipes.files_changed(to_the_commit=True)
            self._unused = True
            return True

    def _take_over(self, env: Mapping[str, str]) -> None:
        if self.folder.contents.git_dir:
            take_over(self.folder, self._own_branch(env), env)
            self._outputs.note()

    def begin(self, job: str, commit: str, env: Mapping[str, str], *, writes: bool) -> None:
        """Makes the files a fresh clone of `commit`, unless `job` is a writing job that is taken up again."""
        with self.lock:
            self.ensure(commit, env)
            contents = self.folder.contents
            self._resumed = writes and job == contents.job and not contents.setting_up
            if not self._resumed:
                self.park(env)
                start = contents.parked.get(f"{job} {commit}", commit) if writes else commit
                self._move(start, env)
                self.folder.renew_scratch(self._own_branch(env), env)
                if writes:
                    contents.parked.pop(f"{job} {commit}", None)
                    contents.job = job
                    contents.asked = []
                    contents.caused = []
                contents.start = commit
                contents.saved_tree = ""
            else:
                scratch.relink(self.path, self.folder.files(env).origin)
                self.recipes.files_changed(to_the_commit=False)
            contents.unsaved = writes
            self._unused = False
            self.folder.store()

    def show_branch(self, env: Mapping[str, str]) -> None:
        """Gives a writer its branch in the user's repository, without waiting for its first snapshot."""
        with self.lock:
            contents = self.folder.contents
            if contents.unsaved and (branch := self._own_branch(env)) and branch != contents.branch:
                branches.show(Git(self.repo, env), contents, branch, contents.start, {})
                self.folder.store()

    def _move(self, commit: str, env: Mapping[str, str]) -> None:
        contents = self.folder.contents
        if contents.job:
            # Were we killed during the move, the job must not take the half-moved files for its own.
            contents.job = ""
            self.folder.store()
        if contents.setting_up:
            contents.outputs = []
        if commit != contents.commit or not self._unused:
            self._unused = False
            self.folder.move(commit, env, set(contents.outputs))
            self.recipes.files_changed(to_the_commit=True)
        contents.setting_up = False

    def stock(self, commit: str, tooling: Tooling, cancel: Cancel) -> bool:
        """Readies a worktree that no job holds, and says whether it has a set-up that others can copy."""
        with self.lock:
            self.stocking = True
            try:
                self.ensure(commit, tooling.env)
                self.park(tooling.env)
                self._move(commit, tooling.env)
                self._unused = self._set_up(tooling, cancel, "others").passed
            finally:
                self.stocking = False
            contents = self.folder.contents
            return self._unused and bool(set(contents.outputs) - set(contents.copies))

    def free_copy(self, env: Mapping[str, str]) -> None:
        """Moves a free worktree's copy of the set-up to the trash."""
        with self.lock:
            contents = self.folder.contents
            if self.folder.exists() and contents.outputs and not (contents.unsaved or contents.teardown):
                contents.setting_up = True
                contents.fingerprint = ""
                self.folder.store()
                self._unused = False
                for path in self._output_folders():
                    move_to_trash(self.path / path, self.folder.layout.shared)
                self._move(contents.commit, env)
                self.folder.store()

    def give_up_copy(self, kept_id: str, taker: Path) -> list[str]:
        """Moves the folders of an idle, untouched copy of that set-up to another worktree, and returns their paths."""
        # The taker holds its own lock, so waiting for this one could last for ever.
        if not self.lock.acquire(blocking=False):
            return []
        try:
            contents = self.folder.contents
            idle = self.job_over and self.job_over.is_set() and not contents.unsaved
            if not (idle and contents.fingerprint and contents.copy_of == kept_id and self.folder.exists()):
                return []
            if not (folders := self._output_folders()) or self._outputs.touched():
                return []
            contents.fingerprint = ""
            self.folder.store()
            self._outputs.drop_later_caches(bytecode=True)
            for path in folders:
                (self.path / path).rename(make_room(taker, path))
            return folders
        except OSError:  # such as a read-only folder, so the taker gets a new copy
            return []
        finally:
            self.lock.release()

    def _output_folders(self) -> list[str]:
        found = walk(self.path, self.folder.contents.outputs, lambda _: False)
        return [path for path, facts in found if stat.S_ISDIR(facts.st_mode)]

    def park(self, env: Mapping[str, str], *, whatever_the_job: bool = False) -> Parked:
        """Saves the files and the commits of a writing job that has had no snapshot."""
        with self.lock:
            contents = self.folder.contents
            if not self.folder.exists() or not (contents.unsaved or whatever_the_job):
                return Parked()
            self._take_over(env)
            parked = save_unfinished(self.folder, self._outputs, self.agent, env)
            contents.job = ""
            contents.unsaved = False
            self.folder.store()
            return parked

    def commands(self, tooling: Tooling) -> tuple[str, str]:
        """The set-up and the check, as given or as detected when the job began."""
        found = self.recipes.of(tooling)
        return found.setup, found.check

    def set_up(
        self, tooling: Tooling, cancel: Cancel | None = None, *, last_snapshot: str = "", retry: bool = True
    ) -> CheckResult:
        """Follows `begin`. It gives the worktree a set-up that is what a fresh clone of its commit would get.

        A writer also gets back what may be work and was left out of its parked files, or else of `last_snapshot`.
        Without `retry`, a set-up that has just failed here on this commit is not run again.
        """
        with self.lock:
            contents = self.folder.contents
            if self._resumed:
                readying = self._readying(tooling, cancel)
                if not readying or readying.has_run():
                    return READY
                # Set-up must not run among an agent's loose files, so these become a commit first.
                job = contents.job
                self.park(tooling.env)
                self.begin(job, contents.start, tooling.env, writes=True)
            result = self._set_up(tooling, cancel, "others" if contents.job else "itself", retry=retry)
            if contents.job:
                self._resumed = True
                carry_over(self.folder, last_snapshot, tooling)
            return result

    def copy_setup(self, tooling: Tooling, cancel: Cancel, over: threading.Event) -> bool:
        """As `set_up_meanwhile`, if that takes no command. It says whether there is nothing left to do."""
        with self.lock:
            if over.is_set() or not (readying := self._readying(tooling, cancel)):
                return True
            return readying.reuse()

    def set_up_meanwhile(self, tooling: Tooling, cancel: Cancel, over: threading.Event) -> None:
        """For a reader that has begun without its set-up, unless its turn is `over`."""
        with self.lock:
            if not over.is_set():
                self._set_up(tooling, cancel, "this turn")

    def build_ahead(self, tooling: Tooling, cancel: Cancel, needless: threading.Event) -> None:
        """Repeats a kept set-up on these sources. New packages are left to the check, whose install is then kept."""
        with self.lock:
            if not needless.is_set() and (readying := self._readying(tooling, cancel)) and readying.is_kept():
                self._set_up(tooling, cancel, "itself")

    def _set_up(self, tooling: Tooling, cancel: Cancel | None, use: Use, *, retry: bool = True) -> CheckResult:
        if not (readying := self._readying(tooling, cancel)):
            return READY
        attempt = self.folder.contents.commit, tuple(readying.steps)
        if not retry and attempt in self._failures:
            return self._failures[attempt]
        if readying.steps:
            self.shell.note_teardown(tooling)
        result = READY if readying.reuse() else self._install(readying, tooling, cancel, use)
        self._failures = {} if result.passed or (cancel and cancel.is_set()) else {attempt: result}
        if readying.changed:
            self.folder.renew_scratch(self._own_branch(tooling.env), tooling.env)
        return result

    def _install(self, readying: Readying, tooling: Tooling, cancel: Cancel | None, use: Use) -> CheckResult:
        """A set-up may run any file, so it has the user's registry logins only while the files are the base's."""
        run = partial(self.shell.run_step, tooling, cancel)
        if use == "this turn" or not (logins := self.shell.logins(tooling)):
            return readying.install(run, use)
        (base,) = Git(self.repo, tooling.env).resolve(tooling.base)
        if base == self.folder.contents.commit:
            return readying.install(run, use, LoginSetup(self.shell, tooling, cancel))
        if base and not readying.is_kept():
            self._set_up_base(base, tooling, cancel)
            if readying.reuse():
                return READY
        result = readying.install(run, use)
        if not result.passed and (advice := logins.explain(result.output)):
            raise NeedsLogin(f"The set-up `{result.command}` failed.\n{clip(result.output, 2000)}\n{advice}")
        return result

    def _set_up_base(self, base: str, tooling: Tooling, cancel: Cancel | None) -> None:
        """Goes to `base` and back. Its set-up may serve as it is, and otherwise has filled the cache."""
        env = tooling.env
        contents = self.folder.contents
        job = contents.job
        commit = contents.commit
        if job and commit != contents.start:
            # Were we killed on the way, the job must find the work of its earlier try again.
            contents.parked[f"{job} {contents.start}"] = commit
        contents.unsaved = False
        self._move(base, env)
        self.folder.store()
        self._set_up(tooling, cancel, "itself")
        if job:
            self.begin(job, contents.start, env, writes=True)
        else:
            self._move(commit, env)
            self.folder.store()
            self.folder.renew_scratch(self._own_branch(env), env)

    def _readying(self, tooling: Tooling, cancel: Cancel | None) -> Readying | None:
        """None if there is nothing to set up, and nothing that an earlier set-up has left."""
        steps = self.recipes.steps(tooling)
        if not (steps or tooling.copies or self.folder.contents.outputs):
            return None
        return Readying(self.folder, self._outputs, tooling, steps, cancel, self.neighbours())

    def ready_for_check(self, tooling: Tooling, cancel: Cancel | None = None) -> CheckResult:
        """Follows `begin` of a job that does not write."""
        for files in self.folder.all_files(tooling.env):
            files.restore_modes(set(self.folder.contents.outputs))
            files.renew_build_files(self.folder.contents.outputs)
        result = self.set_up(tooling, cancel)
        self._outputs.drop_later_caches(bytecode=False)
        CargoBuilds(self.path, self.folder.files(tooling.env).tracked()).forget(set(self.folder.contents.outputs))
        return result.but(output="") if result.passed else result

    def note_check_outputs(self, tooling: Tooling) -> None:
        """Remembers the files that a check wrote, for when an agent runs it. The next `begin` takes them back."""
        outputs = set(self.folder.contents.outputs)

        def counts(path: str) -> bool:
            return not (path in outputs or is_cache(self.path / path) or is_installed(self.path, path))

        found = walk(self.path, self.folder.files(tooling.env).loose(), counts)
        written = (path for path, facts in found if stat.S_ISREG(facts.st_mode) and counts(path))
        CheckOutputs(self.folder.layout.check_outputs).add(self.path, written)

    def reset_git_settings(self, env: Mapping[str, str]) -> None:
        """For a person, whose git runs outside the sandbox and must not obey an agent's settings or hooks."""
        with self.lock:
            all_files = self.folder.all_files(env)
            git_dirs = (files.path / ".git" for files in all_files)
            if all(each.is_dir() and each.resolve() == each for each in git_dirs):
                for files in all_files:
                    files.reset_scratch_settings(self.folder.contents.commit)
            else:
                self.folder.renew_scratch(self._own_branch(env), env)

    def show_staged(self, branch: str | None, parent: str) -> Path:
        """For hooks: `branch` is current and at `parent`, with the files staged on it. Returns the git folder."""
        assert self.env is not None
        self.folder.renew_scratch(branch, self.env, head=parent)
        return self.path / ".git"

    def tree_after_hooks(self) -> str:
        """The tracked files as they are now, and the new ones that a hook added."""
        assert self.env is not None
        return stage_tracked(self.folder, self._outputs, self.env, MOST_FILE_BYTES)

    def snapshot(self, base: str, ref: str, tooling: Tooling, conflicts: Sequence[str] = ()) -> Change:
        """All that the agent left, as one private commit on top of `base`."""
        with self.lock:
            self.ensure(self.folder.contents.start or base, tooling.env)
            self.recipes.files_changed(to_the_commit=False)
            snapshots = Snapshots(self.folder, self._outputs, tooling, self._own_branch(tooling.env))
            return snapshots.take(base, ref, lambda: self.commands(tooling)[1], conflicts)
