"""Commits what an agent's turn left, and hands the next turn what that commit does not hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..bus.work import Change
from . import branches, patched_files
from .branches import SNAPSHOT_SUBJECT, WORK_REFS
from .detours import with_earlier_work
from .findings import Findings
from .folder import WorktreeFolder
from .git import Git, ref_name
from .left_out import LeftOutFiles
from .outputs import Outputs
from .overlap import meanwhile
from .saving import give_back_side_commits, save_side_commits
from .staging import stage
from .tooling import Tooling


@dataclass(frozen=True)
class Snapshots:
    folder: WorktreeFolder
    outputs: Outputs
    tooling: Tooling
    branch: str | None
    """The agent's."""

    def take(self, base: str, ref: str, check: Callable[[], str], conflicts: Sequence[str]) -> Change:
        """`check` gives the project's check, which may have to be detected first."""
        folder = self.folder
        tooling = self.tooling
        contents = folder.contents
        contents.copies = sorted({*contents.copies, *tooling.copies})
        git = Git(folder.layout.repo, tooling.env)
        staged = stage(folder, self.outputs, tooling.env, tooling.most_file_bytes)
        mended = with_earlier_work(folder, git, staged.tree, base)
        message = f"{SNAPSHOT_SUBJECT}{ref_name(ref)}{patched_files.note(contents, tooling)}"
        commit = git.private_commit(mended.tree, [base], message)
        findings = Findings(git, base, mended.tree)
        with meanwhile(lambda: findings.change(commit, tooling, check(), conflicts)) as reading:
            work = {WORK_REFS + ref_name(ref): commit}
            if self.branch:
                branches.show(git, contents, self.branch, commit, work)
            else:
                git.set_refs(work)
        change = reading.result()
        files = LeftOutFiles(folder.layout.shared).save(folder.path, commit, staged.omissions, alone=not change.files)
        side_commits = save_side_commits(folder, change, tooling.env)
        contents.unsaved = False
        contents.saved_tree = staged.tree
        folder.store()
        return change.but(left_out=(*files, *mended.left_out, *side_commits))


def carry_over(folder: WorktreeFolder, last_snapshot: str, tooling: Tooling) -> None:
    """For a writer whose worktree has just been set up."""
    contents = folder.contents
    parked = contents.commit != contents.start
    source = last_snapshot if last_snapshot and not parked else contents.commit
    give_back_side_commits(folder, source, tooling.env)
    asked = LeftOutFiles(folder.layout.shared).give_back(folder.path, source)
    caused = patched_files.caused_by(last_snapshot, contents, tooling, Git(folder.layout.repo, tooling.env))
    if asked or caused:
        contents.asked = asked or contents.asked
        contents.caused = caused
        folder.store()
