"""Saves what a change leaves out, names it, and gives it back to an author who is asked about it."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..bus.work import LeftOut
from ..text import printable
from .disk import copy, link_or_copy, remove
from .git import Blocked, fields, terminated

KEPT_TOOL_OUTPUTS = 10
_MOST_OF_A_KIND = 10
"""Past this, the files in one folder that are left out for one reason are named as the folder."""
_MOST_NAMED = 50


@dataclass(frozen=True)
class Omission:
    path: str
    why: str
    files: tuple[str, ...]
    """What there is to save of it."""
    may_be_work: bool
    by_tools: bool
    """It can be made again, so it is not kept for long."""


class LeftOutFiles:
    """One folder for each snapshot that left something out."""

    def __init__(self, shared: Path) -> None:
        self.kept = shared / "left-out"
        """It may hold the only copy of some work, so only the user ever deletes from it."""
        self.tool_outputs = shared / "tool-output"

    def place(self, commit: str) -> Path:
        return self.kept / commit[:12]

    def save(self, worktree: Path, commit: str, omissions: Sequence[Omission], *, alone: bool) -> list[LeftOut]:
        """`alone` says that nothing else changed, in which case whatever no tool left may be the work."""
        if not omissions:
            return []
        self._prune_tool_outputs()
        if alone:
            omissions = [replace(each, may_be_work=each.may_be_work or not each.by_tools) for each in omissions]
        for each in omissions:
            link_or_copy(worktree, self._folder(commit, each), each.files)
        if asked := [path for each in omissions if each.may_be_work for path in each.files]:
            self.kept.mkdir(exist_ok=True)
            self.place(commit).with_suffix(".asked").write_bytes(os.fsencode(terminated(asked)))
        named = sorted(_grouped(omissions), key=lambda each: (not each.may_be_work, each.by_tools, each.path))
        left_out = [self._named(commit, each) for each in named[:_MOST_NAMED]]
        if rest := named[_MOST_NAMED:]:
            saved = " and ".join(sorted({str(self._folder(commit, each)) for each in rest}))
            left_out.append(LeftOut(path=f"{len(rest)} more", why="of the same kinds", saved=printable(saved)))
        return left_out

    def save_whole(self, worktree: Path) -> Path:
        place = self.kept / worktree.name
        link_or_copy(worktree, place, set(os.listdir(worktree)) - {".git"})
        return place

    def give_back(self, worktree: Path, commit: str) -> list[str]:
        """Puts what may be work back beside the snapshot that left it out, and returns the paths."""
        try:
            asked = fields(os.fsdecode(self.place(commit).with_suffix(".asked").read_bytes()))
        except FileNotFoundError:
            return []
        for path in asked:
            # A deleted file has no copy, and the user may have taken one away.
            with suppress(OSError, Blocked):
                if os.path.lexists(self.place(commit) / path):
                    copy(self.place(commit), worktree, [path])
        return asked

    def _folder(self, commit: str, omission: Omission) -> Path:
        return self.tool_outputs / commit[:12] if omission.by_tools else self.place(commit)

    def _named(self, commit: str, omission: Omission) -> LeftOut:
        saved = self._folder(commit, omission) / omission.path
        return LeftOut(
            path=printable(omission.path),
            why=omission.why,
            saved=printable(str(saved)) if os.path.lexists(saved) else "",
            may_be_work=omission.may_be_work,
        )

    def _prune_tool_outputs(self) -> None:
        # Another worktree may be pruning too.
        with suppress(OSError):
            outputs = sorted(self.tool_outputs.glob("*"), key=os.path.getmtime, reverse=True)
            for path in outputs[KEPT_TOOL_OUTPUTS:]:
                remove(path)


def _grouped(omissions: Iterable[Omission]) -> Iterable[Omission]:
    kinds: dict[tuple[str, str, bool, bool], list[Omission]] = {}
    for each in omissions:
        kinds.setdefault((each.path.partition("/")[0], each.why, each.may_be_work, each.by_tools), []).append(each)
    for kind in kinds.values():
        if len(kind) > _MOST_OF_A_KIND:
            yield replace(kind[0], path=os.path.commonpath([each.path for each in kind]))
        else:
            yield from kind
