"""Gives a worktree the set-up that its commit calls for, in the cheapest way that is not stale.

From the cheapest: it has it already; it takes the untouched copy of a worktree that is idle; it gets a new copy of
a kept one; it gets the installed packages and builds the rest again; it runs the whole set-up, and that is kept for
the others.
"""

import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, Protocol

from ..bus.checks import CheckResult
from ..detection import Step
from ..processes import Cancel
from ..sandbox import occupants
from . import inputs, setups
from .cargo import CargoBuilds
from .disk import lineage, make_room, remove
from .folder import WorktreeFolder
from .leftovers import is_warm
from .login_setup import LoginSetup
from .outputs import Outputs
from .reads import GIT_INDEX, Reads, watching
from .setups import Kept, KeptSetup
from .tooling import Tooling
from .walking import walk

READY = CheckResult(passed=True, cause="setup")

Run = Callable[[Step], CheckResult]
Use = Literal["others", "itself", "this turn"]
"""Whom a set-up is for. Others will want the commit that a writer starts from, so its set-up replaces a stale kept
one. One that is made while a reader is at work may have that reader's files among its own, so it serves no other job.
"""


class Neighbour(Protocol):
    """Another worktree of the same run."""

    @property
    def path(self) -> Path: ...

    def give_up_copy(self, kept_id: str, taker: Path) -> list[str]: ...


class Readying:
    """For one call, on a worktree whose files are just its commit and what an earlier set-up left."""

    def __init__(
        self,
        folder: WorktreeFolder,
        outputs: Outputs,
        tooling: Tooling,
        steps: Sequence[Step],
        cancel: Cancel | None,
        neighbours: Iterable[Neighbour] = (),
    ) -> None:
        self._folder = folder
        self._contents = folder.contents
        self._root = folder.path
        self._outputs = outputs
        self._tooling = tooling
        self.steps = steps
        self._cancel = cancel
        self._neighbours = neighbours
        self._asked_at = time.time()
        needs_the_list = steps or folder.contents.outputs
        self._tracked: inputs.Tracked = folder.files(tooling.env).tracked() if needs_the_list else {}
        self._key = inputs.setup_key(steps, tooling, self._tracked if steps else {}, folder.path)
        self._kept = KeptSetup(folder.layout.setups, self._key)
        self._reads = Reads()
        """Those of the commands that ran last."""
        self.changed = False
        """Whether any file has been written."""

    def has_run(self) -> bool:
        """Whether the last set-up succeeded, with these commands and lock files."""
        return self._contents.setup_key == self._key and bool(self._contents.fingerprint)

    def reuse(self) -> bool:
        """Readies the worktree if that takes no command."""
        contents = self._contents
        if self.steps and not self._kept.is_that_of_head() and self._is_at_the_users_head():
            self._kept.note_as_that_of_head()
        fits = self.has_run() and contents.fingerprint == self._fingerprint(self._as_kept())
        touched = self._touched_outputs() if fits else contents.outputs
        if fits and not touched:
            return True
        if not self.steps:
            self._leave_only_copies(passed=True)
            return True
        with self._kept.locked(self._cancel, alone=False) as kept:
            if not self._fits(kept):
                return False
            self._copy(kept, touched if fits and kept.id == contents.copy_of else None)
            return True

    def _is_at_the_users_head(self) -> bool:
        return self._folder.files(self._tooling.env).git.resolve("HEAD") == [self._contents.commit]

    def is_kept(self) -> bool:
        """Whether a set-up with these commands and lock files is kept, even one that read other sources."""
        with self._kept.locked(self._cancel, alone=False) as kept:
            return kept.shared

    def install(self, run: Run, use: Use, with_logins: LoginSetup | None = None) -> CheckResult:
        """`with_logins` serves only a whole set-up. Installed packages or a reader's files may hold an agent's code."""
        if use == "this turn":
            result = self._install_all(run)
            self._contents.fingerprint = ""
            self._folder.store()
            return result
        if (rebuilt := self._rebuild(run)) and (rebuilt.passed or not with_logins):
            return rebuilt
        whole = partial(self._install_all, run, with_logins)
        # A set-up with a teardown or a port starts something of its own for each worktree.
        if not (self._tooling.teardown or any(re.search(r"\bPORT\b", step.command) for step in self.steps)):
            with self._kept.locked(self._cancel, alone=True) as kept:
                if self._fits(kept):
                    self._copy(kept)
                    return READY
                # Those who waited for an attempt that failed must not now repeat it one after another.
                in_vain = kept.failed_at > self._asked_at
                if in_vain and (failure := kept.failures.get(self._contents.commit)):
                    self._leave_only_copies(passed=False)
                    return CheckResult.model_validate_json(failure)
                if not in_vain and (not kept.made_in or (kept.shared and use == "others")):
                    result = whole()
                    if result.passed:
                        self._keep()
                    elif not (self._cancel and self._cancel.is_set()):
                        self._kept.note_failure(kept, {self._contents.commit: result.model_dump_json()})
                    return result
        return whole()

    def _keep(self) -> None:
        self._contents.copy_of = os.urandom(8).hex()
        self._kept.keep(self._root, self._as_kept())
        self._folder.store()

    def _as_kept(self) -> Kept:
        contents = self._contents
        in_cargos_cache = any(is_warm(self._root / place) for path in contents.outputs for place in lineage(path))
        return Kept(
            id=contents.copy_of,
            made_in=self._root.name,
            shared=bool(set(contents.outputs) - set(contents.copies)) and not in_cargos_cache,
            fingerprint=contents.fingerprint,
            read_files=contents.read_files,
            installed_from=contents.installed_from,
            read_folders=contents.read_folders,
            words=contents.words,
            outputs=contents.outputs,
            patches=contents.patches,
        )

    def _fingerprint(self, setup: Kept) -> str:
        files = inputs.fingerprint(self._tracked, setup.read_files, setup.read_folders, setup.words, setup.outputs)
        return files + inputs.of_tags(self._folder.refs(self._tooling.env)) if inputs.reads_tags(setup.words) else files

    def _fits(self, kept: Kept) -> bool:
        return kept.shared and kept.fingerprint == self._fingerprint(kept)

    def _touched_outputs(self) -> list[str]:
        touched = {place for path in self._outputs.touched() for place in lineage(path)}
        return [path for path in self._contents.outputs if path in touched]

    def _start(self) -> None:
        self.changed = True
        self._contents.setting_up = True
        self._contents.fingerprint = ""
        self._folder.store()
        # They would pass for the set-up's own once its outputs are noted anew.
        self._outputs.drop_later_caches(bytecode=False)

    def _clear(self, kept: Sequence[str] = ()) -> None:
        self._start()
        if self._contents.outputs:
            self._folder.move(self._contents.commit, self._tooling.env, set(kept))
            self._contents.outputs = list(kept)

    def _finish(self, setup: Kept, *, passed: bool = True) -> None:
        contents = self._contents
        contents.copies = sorted(self._tooling.copies)
        contents.outputs = setup.outputs
        contents.patches = setup.patches
        contents.read_files = setup.read_files
        contents.installed_from = setup.installed_from
        contents.read_folders = setup.read_folders
        contents.words = setup.words
        contents.copy_of = setup.id
        contents.setup_key = self._key
        self._outputs.note()
        contents.fingerprint = self._fingerprint(setup) if passed else ""
        contents.setting_up = False
        self._folder.store()

    def _copy(self, kept: Kept, only: Sequence[str] | None = None) -> None:
        if only is None:
            self._clear()
            taken = self._take_from_a_neighbour(kept)
            only = [path for path in kept.outputs if path not in taken]
        else:
            self._start()
        self._kept.copy_to(self._root, kept, only)
        patches = {path: patch.replace(kept.made_in, self._root.name) for path, patch in kept.patches.items()}
        self._finish(replace(kept, patches=patches))

    def _take_from_a_neighbour(self, kept: Kept) -> set[str]:
        for neighbour in self._neighbours:
            if taken := neighbour.give_up_copy(kept.id, self._root):
                setups.rename(self._root, kept, taken, neighbour.path.name)
                return set(taken)
        return set()

    def _leave_only_copies(self, *, passed: bool) -> None:
        """Those are the user's files that `copy` names."""
        self._clear()
        self._place_copies()
        self._finish(Kept(outputs=sorted(self._tooling.copies)), passed=passed)

    def _place_copies(self) -> None:
        for name, content in self._tooling.copies.items():
            file = make_room(self._root, name)
            file.touch(mode=0o700 if content.startswith(b"#!") else 0o600)
            file.write_bytes(content)

    def _install_all(self, run: Run, with_logins: LoginSetup | None = None) -> CheckResult:
        if not with_logins:
            self._clear()
            return self._run(self.steps, run, Kept())
        # A process that an agent has left running could change the files, and may have done so already.
        occupants.end(self._root)
        self._start()
        self._folder.move(self._contents.commit, self._tooling.env, ())
        self._contents.outputs = []
        # What is left are build caches, which may hold an agent's code.
        for path in self._loose():
            remove(self._root / path)
        return self._run(self.steps, with_logins.run, Kept(), with_logins)

    def _loose(self) -> list[str]:
        return [path for files in self._folder.all_files(self._tooling.env) for path in files.loose()]

    def _share_cache(self, setup: LoginSetup) -> CheckResult:
        """Leaves all as if the set-up had used the shared cache, which installed packages may name."""
        touched = [path for files in self._folder.all_files(self._tooling.env) for path in files.touched()]
        own, shared = setup.cache_names
        naming = list(setups.holding(self._root, [*self._loose(), *touched], own.encode()))
        self._unshare(naming)
        for path in naming:
            setups.rename_in(self._root / path, own, shared)
        return setup.share_cache()

    def _rebuild(self, run: Run) -> CheckResult | None:
        """None where only the whole set-up will do."""
        if any(step.rebuild is None for step in self.steps):
            return None
        before = self._as_kept()
        installed = self._installed(before)
        if self.has_run() and not set(self._touched_outputs()) & set(installed):
            self._clear(installed)
        else:
            with self._kept.locked(self._cancel, alone=False) as before:
                if not before.shared:
                    return None
                self._clear()
                self._kept.copy_to(self._root, before, self._untracked(before))
                installed = self._installed(before)
                for path in set(self._untracked(before)) - set(installed):
                    remove(self._root / path)
        self._contents.outputs = installed
        # Unlike pip, a script that generates files among the packages does not take its earlier ones away.
        packages = self._outputs.in_node_modules()
        built = bool(inputs.builds(self._root, before.outputs, self._tooling.copies, self._tracked))
        if packages and inputs.may_leave_orphans(before.installed_from, self._tracked, built=built):
            return None
        self._outputs.drop_build_notes()
        result = self._run([replace(step, command=step.rebuild) for step in self.steps if step.rebuild], run, before)
        if inputs.concerns_the_install(before.installed_from, self._tracked, self._reads):
            return None
        if packages and packages != self._outputs.in_node_modules():
            return None
        # What did not come back was made by another part of the set-up.
        whole = all(os.path.lexists(self._root / path) for path in self._untracked(before))
        return result if whole or not result.passed else None

    def _untracked(self, setup: Kept) -> list[str]:
        taken = inputs.folders_of(self._tracked)
        return [path for path in setup.outputs if path not in self._tracked and path not in taken]

    def _installed(self, setup: Kept) -> list[str]:
        outputs = self._untracked(setup)
        built = set(inputs.builds(self._root, outputs, self._tooling.copies, self._tracked))
        return [path for path in outputs if path not in built]

    def _run(self, steps: Sequence[Step], run: Run, before: Kept, with_logins: LoginSetup | None = None) -> CheckResult:
        self._place_copies()
        for files in self._folder.all_files(self._tooling.env):
            files.renew_build_files(self._contents.outputs)
        CargoBuilds(self._root, self._tracked).forget(())
        self._folder.renew_scratch(None, self._tooling.env)
        # Git reads every file that is as young as its index, which would count as the set-up's reading it.
        os.utime(self._root / GIT_INDEX, (time.time(), time.time() + 2))
        result = READY
        with watching(self._root, inputs.folders_of(self._tracked)) as reads:
            for step in steps:
                if not (result := run(step).but(cause="setup")).passed:
                    break
        # pnpm and Bun install a local package by linking its files, which opens none of them.
        found = walk(self._root, self._tracked, lambda _: False)
        reads.files |= {path for path, facts in found if stat.S_ISREG(facts.st_mode) and facts.st_nlink > 1}
        self._reads = reads
        if with_logins and not (copied := self._share_cache(with_logins)).passed and result.passed:
            result = copied
        self._finish(self._examine(reads, before), passed=result.passed)
        return result

    def _examine(self, reads: Reads, before: Kept) -> Kept:
        """What the set-up has just read and made."""
        top, *submodules = self._folder.all_files(self._tooling.env)
        diff = ("--literal-pathspecs", "diff-files", "-p", "--binary", "--ignore-submodules", "--")
        patches = {path: patch for path in top.touched() if (patch := top.git.attempt(*diff, path).out)}
        made = {*patches, *self._tooling.copies, *top.loose(), *CargoBuilds(self._root, self._tracked).products()}
        for files in submodules:
            made |= {*files.loose(), *files.touched()}
        # Stale bytecode must never outlive a sweep, and a copy is known by its own name.
        holders = {holder for name in self._tooling.copies for holder in lineage(os.path.dirname(name))}
        outputs = sorted(
            path
            for path, _ in walk(self._root, made, lambda path: path in holders)
            if not (path in holders or path.endswith("__pycache__") or is_warm(self._root / path))
        )
        outputs = sorted({*outputs, *patches})
        self._unshare(outputs)
        built = bool(inputs.builds(self._root, outputs, self._tooling.copies, self._tracked))
        read_files = sorted({*before.read_files, *(reads.files & {*self._tracked, GIT_INDEX})})
        words = inputs.words_of(self.steps, self._root, read_files, self._tracked, built=built)
        folders = inputs.whole_folders(self._root, reads, self._tracked, outputs, words, built=built)
        versions = {path: facts for path, facts in self._tracked.items() if path in reads.files}
        return Kept(
            read_files=read_files,
            installed_from=before.installed_from or versions,
            words=words,
            read_folders=sorted({*before.read_folders, *folders}),
            outputs=outputs,
            patches=patches,
        )

    def _unshare(self, outputs: Sequence[str]) -> None:
        """uv, pnpm and Bun link files to their store, through which an edit here would reach every other worktree."""
        for path, facts in walk(self._root, outputs):
            if stat.S_ISREG(facts.st_mode) and facts.st_nlink > 1:
                place = f"{self._root}/{path}"
                os.replace(shutil.copy2(place, f"{place}.{os.urandom(4).hex()}"), place)
