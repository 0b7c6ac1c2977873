"""Turns what an agent left in a worktree into a tree, without what tools and set-up left."""

from dataclasses import dataclass

from .findings import Findings
from .git import Git, listing, terminated
from .leftovers import is_usual, lineage, under
from .site import Site
from .status import Status, read_status


@dataclass(frozen=True)
class Staged:
    findings: Findings
    notes: list[str]
    """A sentence on each thing that was left out."""
    exact: bool
    """Whether the tracked files are now just the tree, plus what set-up did to them."""


def look(git: Git, *options: str) -> Status:
    return read_status(git, "--untracked-files=all", "--ignore-submodules=untracked", *options)


def stage(site: Site, git: Git, base: str, *, new_files: bool = True) -> Staged:
    kept, learned = site.kept(), site.learned.paths()

    def is_leftover(path: str) -> bool:
        return under(path, kept) or under(path, learned) or is_usual(site.path, path)

    site.reveal(git)
    status = look(git)
    # A folder with a repository of its own is listed whole. Its files are the work, so they become plain files.
    while nested := [path for path in status.untracked if path.endswith("/") and not is_leftover(path)]:
        for path in nested:
            site.set_aside(site.path / path / ".git")
        status = look(git)

    untracked = status.untracked if new_files else []
    if paths := [*status.changed, *(path for path in untracked if not is_leftover(path))]:
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=terminated(paths))
    for patch in site.contents.patches.values():
        # Where the agent rewrote the same lines this fails, and its version stands.
        git.attempt("apply", "--cached", "--reverse", "-C1", "--whitespace=nowarn", stdin=patch)
    findings = Findings(git, base, git("write-tree"))

    # The agent may have staged or committed any of these itself.
    if links := [d.path for d in findings.deltas if d.new_mode == "160000" != d.old_mode and _is_stray(git, d.path)]:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(links))
        for path in links:
            site.set_aside(site.path / path / ".git")
        return stage(site, git, base, new_files=new_files)
    new = [d.path for d in findings.deltas if d.status in "AR" and is_leftover(d.path)]
    restored = [d for d in findings.deltas if d.status not in "AR" and d.path in site.contents.copies]
    # Bytecode that was once committed by accident changes whenever the tests run.
    restored += [d for d in findings.deltas if d.status == "M" and d.path.endswith(".pyc")]
    if new or restored:
        entries = [f"0 {'0' * len(findings.tree)}\t{path}" for path in new]
        entries += [f"{delta.old_mode} {delta.old_id}\t{delta.path}" for delta in restored]
        git("update-index", "-z", "--index-info", stdin=terminated(entries))
        findings = Findings(git, base, git("write-tree"))
    site.trust_index()

    notes = [f"Edits inside the submodule {path} are not part of the change." for path in status.submodules]
    if seen := {place for path in (*untracked, *new) for place in lineage(path) if place in learned} - kept:
        notes.append(f"Left out, because the set-up or the check also makes them: {listing(sorted(seen))}.")
    return Staged(findings, notes, exact=not status.submodules)


def _is_stray(git: Git, path: str) -> bool:
    """Whether a gitlink is a nested repository that was added by accident, and not a submodule."""
    paths = git.attempt("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$").out
    return f"\n{path}\0" not in paths
